"""Starts the reader's worker processes when they are first needed, and reuses them."""

import json
import logging
import marshal
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from mcpcap.common.cancellation import Cancellation
from mcpcap.common.printable import printable
from mcpcap.reader.arguments import Refusal
from mcpcap.reader.workers.job import ReaderJob
from mcpcap.reader.workers.snapshot import take_snapshot

logger = logging.getLogger("mcpcap")

# More than one, so that a runaway pattern doesn't hold up other callers' searches.
MAX_WORKERS = 4
MAX_IDLE = 2
QUEUE_SECONDS = 30.0

# A worker's input is the snapshot, and then its jobs.
_START = """
import marshal, sys
sys.path += sys.argv[1:]
snapshot = marshal.loads(marshal.load(sys.stdin.buffer))
exec(snapshot["mcpcap.reader.workers.snapshot"][2])
import_from(snapshot)
from mcpcap.reader.workers.worker import main
main()
"""
# This is the interpreter itself, not the link to it in a virtual environment, which an upgrade may remove.
_PYTHON = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
# -I and -S keep the working directory, PYTHONPATH and installed packages out. PyYAML's folder is named, and goes last,
# where nothing in it can shadow the standard library.
_COMMAND = (_PYTHON, "-I", "-S", "-W", "ignore", "-c", _START, str(Path(yaml.__file__).absolute().parents[1]))

_SHUTTING_DOWN = "mcpcap is shutting down. Try again once it is back."
_CANCELLED = "The call was cancelled."
_KILLED = "The reader's worker process ended before it could answer. Try again, or page by offset."
_FAULT = "The reader failed on this call, and would again. Ask in another way, or page by offset."
_CANNOT_RUN = (
    "The reader can't run its worker process, as happens when Python is upgraded or removed while mcpcap runs. "
    "Ask the user to restart this MCP server, or mcpcap's proxy: the handle stays valid. Until then, page by offset."
)

type _Worker = subprocess.Popen[bytes]


class Stalled(Exception):
    """The worker's watchdog ended it."""


class Workers:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._snapshot = take_snapshot()
        self._changed = threading.Condition()
        """Guards what follows. Calls wait on it for a free worker."""
        self._idle: list[_Worker] = []
        self._busy: dict[Cancellation, _Worker] = {}
        self._closed = False

    def run(self, job: ReaderJob, cancellation: Cancellation) -> dict[str, Any]:
        """Blocks. Raises Stalled or Refusal."""
        cancellation.on_cancel = partial(self._interrupt, cancellation)
        worker, greeting = self._take(cancellation)
        line = b""
        try:
            line = _exchange(worker, greeting + pickle.dumps(job))
        finally:
            self._release(cancellation, is_sound=_is_result(line))
        if _is_result(line):
            result: dict[str, Any] = json.loads(line)
            return result
        self._refuse_if_unwanted(cancellation)
        if line.startswith(b"Timeout"):
            raise Stalled
        last_words = line.decode(errors="replace").strip()
        if not last_words:
            raise _failure(_KILLED, cause="it was killed")
        lacks_code = last_words.startswith(("ImportError", "ModuleNotFoundError"))
        raise _failure(_CANNOT_RUN if lacks_code else _FAULT, cause=last_words)

    def close(self) -> None:
        """Calls that are running or waiting get an error at once."""
        with self._changed:
            self._closed = True
            idle, self._idle = self._idle, []
            for cancellation in self._busy:
                self._interrupt(cancellation)
            self._changed.notify_all()
        for worker in idle:
            _end(worker)

    def _interrupt(self, cancellation: Cancellation) -> None:
        with self._changed:
            if cancellation in self._busy:
                self._busy[cancellation].kill()  # The thread that waits for it clears up.
            self._changed.notify_all()

    def _refuse_if_unwanted(self, cancellation: Cancellation) -> None:
        if self._closed:
            raise Refusal(_SHUTTING_DOWN)
        if cancellation.is_cancelled:
            raise Refusal(_CANCELLED)

    def _take(self, cancellation: Cancellation) -> tuple[_Worker, bytes]:
        """A worker, and what it must be sent before its job."""

        def wait_is_over() -> bool:
            return len(self._busy) < MAX_WORKERS or self._closed or cancellation.is_cancelled

        with self._changed:
            if not self._changed.wait_for(wait_is_over, QUEUE_SECONDS):
                raise Refusal("The reader is busy with other searches. Try again shortly.")
            self._refuse_if_unwanted(cancellation)
            while self._idle and self._idle[-1].poll() is not None:
                _end(self._idle.pop())
            if self._idle:
                worker, greeting = self._idle.pop(), b""
            else:
                # As one string, it is read in one go.
                worker, greeting = _start(self._scratch), marshal.dumps(marshal.dumps(self._snapshot))
            self._busy[cancellation] = worker
            return worker, greeting

    def _release(self, cancellation: Cancellation, is_sound: bool) -> None:
        with self._changed:
            worker = self._busy.pop(cancellation)
            self._changed.notify_all()
            may_be_killed = self._closed or cancellation.is_cancelled
            if is_sound and not may_be_killed and len(self._idle) < MAX_IDLE:
                self._idle.append(worker)
                return
        _end(worker)


def _start(scratch: Path) -> _Worker:
    # What SQLite sorts is as private as the original, and the system's temporary folder is often memory.
    environment = os.environ | {"SQLITE_TMPDIR": str(scratch), "TMP": str(scratch)}
    try:
        return subprocess.Popen(
            _COMMAND,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            # So that the worker doesn't get the Ctrl-C that is meant for a client on the same terminal.
            start_new_session=True,
        )
    except OSError as error:
        raise _failure(_CANNOT_RUN if isinstance(error, FileNotFoundError) else _KILLED, cause=str(error)) from error


def _exchange(worker: _Worker, job: bytes) -> bytes:
    """The result. If there is none, the watchdog's first line, or else the last line, which names a fault."""
    assert worker.stdin and worker.stdout
    with suppress(OSError):
        worker.stdin.write(job)
        worker.stdin.flush()
    line = b""
    for line in worker.stdout:
        if line.startswith((b"{", b"Timeout")):
            break
    return line


def _is_result(line: bytes) -> bool:
    return line.startswith(b"{") and line.endswith(b"\n")


def _failure(advice: str, cause: str) -> Refusal:
    """The log gets the cause, and the model the advice."""
    logger.warning("mcpcap: the reader's worker failed (%s): %s", printable(_COMMAND[0]), printable(cause))
    return Refusal(advice)


def _end(worker: _Worker) -> None:
    with suppress(OSError), worker:  # Leaving the block closes its pipes and waits for it.
        worker.kill()
