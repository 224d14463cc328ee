"""`mcpcap run`: a client behind a proxy of its own."""

import asyncio
import contextlib
import logging
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from mcpcap.cli.check import coverage
from mcpcap.common.hosts import covers_loopback, no_proxy_entries
from mcpcap.common.printable import escaped
from mcpcap.process.child import Child, find_program
from mcpcap.proxy.chain import Routes
from mcpcap.proxy.private import PrivateProxy, private_proxy
from mcpcap.proxy.trust import BUNDLE_VARIABLES
from mcpcap.runtime.runtime import DEFAULT_CONFDIR

# A log over this size becomes run.log.1 at the next start.
MAX_LOG_BYTES = 5 * 1024**2


def run(settings: list[str], command: list[str]) -> int:
    """`settings` are mitmproxy's options, as for `--set`. Returns the client's exit status."""
    # Looked up first, so that a typo gets its error alone.
    find_program(command[0])
    return asyncio.run(_behind_proxy(settings, command))


def client_environment(environ: Mapping[str, str], proxy: PrivateProxy) -> dict[str, str]:
    changed = dict(environ) | dict.fromkeys(BUNDLE_VARIABLES, str(proxy.bundle)) | {"NODE_USE_ENV_PROXY": "1"}
    # Windows has one variable for both spellings.
    for spell in (str.upper,) if sys.platform == "win32" else (str.upper, str.lower):
        changed[spell("http_proxy")] = changed[spell("https_proxy")] = proxy.url
        entries = no_proxy_entries(changed.pop(spell("no_proxy"), ""))
        if kept := [entry for entry in entries if not covers_loopback(entry)]:
            changed[spell("no_proxy")] = ",".join(kept)
    return changed


async def _behind_proxy(settings: list[str], command: list[str]) -> int:
    confdir = dict(setting.partition("=")[::2] for setting in settings).get("confdir", DEFAULT_CONFDIR)
    log = _log_to_file(Path(confdir, "mcpcap", "run.log").expanduser())
    # Until the client has the terminal, a warning belongs there too.
    terminal = logging.StreamHandler()
    terminal.addFilter(lambda record: record.levelno == logging.WARNING)
    logging.getLogger().addHandler(terminal)
    async with private_proxy(settings, Routes(os.environ)) as proxy:
        logging.getLogger().removeHandler(terminal)
        print(f"mcpcap: {coverage(proxy.rules, command[0])}. Log: {escaped(str(log))}", file=sys.stderr, flush=True)
        return await asyncio.to_thread(Child(command, client_environment(os.environ, proxy)).wait)


def _log_to_file(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    # It may not exist yet, and on Windows another run may hold it.
    with contextlib.suppress(OSError):
        if path.stat().st_size > MAX_LOG_BYTES:
            path.replace(path.with_suffix(".log.1"))
    path.touch(0o600)
    logging.basicConfig(
        filename=path, encoding="utf-8", level=logging.INFO, format="%(asctime)s [%(process)d] %(message)s"
    )
    # Else a full disk would print tracebacks over the client's screen.
    logging.raiseExceptions = False
    logging.captureWarnings(True)
    return path
