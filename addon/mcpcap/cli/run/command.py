"""The process of `mcpcap run` that the user started. It never loads mitmproxy."""

import http.client
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit

from mcpcap.cli.check import coverage
from mcpcap.cli.run.address_file import ProxyAddress, find_running
from mcpcap.cli.run.options import RunOptions
from mcpcap.clients.daemons import launch
from mcpcap.clients.places import Places
from mcpcap.common.printable import escaped
from mcpcap.common.startup import StartupError
from mcpcap.process.child import Child, find_program
from mcpcap.process.holders import can_find_holders, marking_children
from mcpcap.rules.load import RulesError, load_rules
from mcpcap.store.files import private

# A log over this size becomes run.log.1 at the next start.
MAX_LOG_BYTES = 5 * 1024**2
KEEP_ALIVE_SECONDS = 3600

# The proxy gets our import path, and so runs the same code however we were started.
_PROXY_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from mcpcap.cli.run.background import main; main()"


def run(settings: list[str], command: list[str]) -> int:
    """`settings` are mitmproxy's options, as for `--set`. Returns the client's exit status."""
    # Looked up first, so that a typo gets its error alone.
    find_program(command[0])
    options = RunOptions(settings)
    with _proxy(options) as address:
        command, caveat = launch(command, address.file, address.variables, Places.here())
        _say(f"mcpcap: {caveat or _coverage(options, command[0])}. Log: {escaped(str(options.log))}")
        environment = {name: value for name, value in os.environ.items() if name not in address.variables}
        environment |= {name: value for name, value in address.variables.items() if value}
        with marking_children(address.url):
            client = Child(command, environment)
        return client.wait()


def _coverage(options: RunOptions, program: str) -> str:
    try:
        return coverage(load_rules(options.rules_file), program)
    except RulesError as error:
        # The proxy has started, so the mistake is in the file of a stdio server.
        return str(error)


def _proxy(options: RunOptions) -> AbstractContextManager[ProxyAddress]:
    # Where each proxy stays for a day, a loop of runs would fill the memory with them. So like runs share one.
    if not can_find_holders():
        address = find_running(options.addresses, options.fingerprint())
        if address is not None and _ping(address):
            threading.Thread(target=_keep_alive, args=(address,), daemon=True).start()
            return nullcontext(address)
    return _new_proxy(options)


@contextmanager
def _new_proxy(options: RunOptions) -> Iterator[ProxyAddress]:
    with _open_log(options.log) as log:
        process = _start_detached([sys.executable, "-X", "utf8", "-P", "-c", _PROXY_PROGRAM, *sys.path], log)
    assert process.stdin is not None and process.stdout is not None
    try:
        request = {"settings": options.settings, "fingerprint": options.fingerprint()}
        process.stdin.write(json.dumps(request).encode() + b"\n")
        answer: dict[str, Any] = json.loads(process.stdout.readline() or "{}")
        if "ready" not in answer:
            raise StartupError(answer.get("error", f"the proxy failed to start: see {escaped(str(options.log))}"))
        for warning in answer["warnings"]:
            _say(warning)
        yield ProxyAddress(Path(answer["ready"]), answer["variables"])
    finally:
        process.stdin.close()
        # A proxy that doesn't stay has saved its statistics by the time that we return.
        if not process.stdout.readline():
            process.wait()


def _start_detached(command: list[str], log: IO[bytes]) -> subprocess.Popen[bytes]:
    """Out of reach of Ctrl-C and of a terminal that closes, and with none of our streams, which it would hold open."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command, bufsize=0, stdin=pipe, stdout=pipe, stderr=log, start_new_session=True, creationflags=flags
    )


def _open_log(path: Path) -> IO[bytes]:
    path.parent.mkdir(parents=True, exist_ok=True)
    # It may not exist yet, and on Windows another run may hold it.
    with suppress(OSError):
        if path.stat().st_size > MAX_LOG_BYTES:
            path.replace(path.with_suffix(".log.1"))
    return open(path, "ab", opener=private)


def _ping(address: ProxyAddress) -> bool:
    """To the proxy this counts as use."""
    connection = http.client.HTTPConnection(urlsplit(address.url).netloc, timeout=10)
    try:
        connection.request("GET", "/mcpcap/health")
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


def _keep_alive(address: ProxyAddress) -> None:
    while True:
        time.sleep(KEEP_ALIVE_SECONDS)
        _ping(address)


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
