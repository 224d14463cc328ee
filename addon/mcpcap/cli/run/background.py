"""The process that is the proxy of `mcpcap run`. It has no terminal, and decides for itself when to end."""

import asyncio
import json
import logging
import os
import signal
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import IO

from mcpcap.cli.run.address_file import ProxyAddress, published
from mcpcap.cli.run.options import RunOptions
from mcpcap.clients.daemons import has_background_session
from mcpcap.clients.places import Places
from mcpcap.common.hosts import covers_loopback, no_proxy_entries
from mcpcap.common.startup import StartupError, missing_dependency
from mcpcap.process.holders import can_find_holders, has_holders

logger = logging.getLogger("mcpcap")

# Where we can't tell whether anything still has the address, the proxy stays until it has been unused for this long.
IDLE_SECONDS = 24 * 3600
# The wait between two looks for holders doubles from the first of these to the second.
SHORTEST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 0.1, 5.0


class _Answers(logging.Handler):
    """Our side of the talk with the command. As a log handler, it gathers the warnings of the start."""

    def __init__(self, pipe: IO[bytes]) -> None:
        super().__init__()
        self._pipe = pipe
        self.warnings: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING:
            self.warnings.append(record.getMessage())

    def send(self, **answer: object) -> None:
        # The command may have been killed.
        with suppress(OSError):
            self._pipe.write(json.dumps(answer).encode() + b"\n")


def main() -> None:
    """Standard error is the log. So is standard output from here on, in case a user's script prints."""
    answers = _Answers(os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    logging.basicConfig(level=logging.INFO, format="%(asctime)s [%(process)d] %(message)s")
    logging.captureWarnings(True)
    request = json.loads(sys.stdin.readline())
    try:
        asyncio.run(_serve(RunOptions(request["settings"]), request["fingerprint"], answers))
    except (StartupError, OSError) as error:
        answers.send(error=str(error))
    except ModuleNotFoundError as error:
        answers.send(error=missing_dependency(error))
    except asyncio.CancelledError:
        logger.info("mcpcap: the proxy was told to end")


async def _serve(options: RunOptions, fingerprint: str, answers: _Answers) -> None:
    # Imported here, so that a missing mitmproxy is reported like any other failure to start.
    from mcpcap.proxy.private import private_proxy

    if sys.platform != "win32" and (task := asyncio.current_task()):
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    places = Places.here()
    logging.getLogger().addHandler(answers)
    async with private_proxy(options.settings) as proxy:
        logging.getLogger().removeHandler(answers)
        variables = proxy_variables(proxy.url, os.environ) | proxy.trust_variables
        with published(options.addresses, variables, fingerprint) as address:
            if not options.may_name_relative_paths:
                # Else the project's folder couldn't be unmounted, or on Windows deleted, while the proxy stays.
                os.chdir(places.cwd.anchor)
            answers.send(ready=str(address.file), variables=variables, warnings=answers.warnings)
            await _end_of_input()
            if not await _is_needed(address, places, proxy.idle_seconds()):
                return
            answers.send(stays=True)
            logger.info("mcpcap: the client has ended, and the proxy stays for what it may have left running")
            wait = SHORTEST_WAIT_SECONDS
            while await _is_needed(address, places, proxy.idle_seconds()):
                await asyncio.sleep(wait)
                wait = min(2 * wait, LONGEST_WAIT_SECONDS)
            logger.info("mcpcap: nothing needs the proxy any more, so it ends")


def proxy_variables(url: str, environ: Mapping[str, str]) -> dict[str, str]:
    """An empty value means that the variable must not be set."""
    variables = {"NODE_USE_ENV_PROXY": "1"}
    # Windows has one variable for both spellings.
    for spell in (str.upper,) if sys.platform == "win32" else (str.upper, str.lower):
        variables[spell("http_proxy")] = variables[spell("https_proxy")] = url
        entries = no_proxy_entries(environ.get(spell("no_proxy"), ""))
        variables[spell("no_proxy")] = ",".join(entry for entry in entries if not covers_loopback(entry))
    return variables


async def _end_of_input() -> None:
    loop, ended = asyncio.get_running_loop(), asyncio.Event()

    def read() -> None:
        os.read(sys.stdin.fileno(), 1)
        loop.call_soon_threadsafe(ended.set)

    # Not a thread of asyncio's pool, for which a proxy that is told to end would wait.
    threading.Thread(target=read, daemon=True).start()
    await ended.wait()


async def _is_needed(address: ProxyAddress, places: Places, idle_seconds: float) -> bool:
    def look() -> bool:
        if not can_find_holders():
            return idle_seconds < IDLE_SECONDS
        # A daemon that crashed leaves its sessions on the list.
        return has_holders(address.url) or (
            idle_seconds < IDLE_SECONDS and has_background_session(address.file, places)
        )

    if await asyncio.to_thread(look):
        return True
    # One look can miss a daemon, if that forks and its parent ends just as the list of processes is read.
    await asyncio.sleep(SHORTEST_WAIT_SECONDS)
    return await asyncio.to_thread(look)
