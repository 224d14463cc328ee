"""Starts the reader's worker processes when they are first needed, and reuses them."""

import json
import logging
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from mcpcap.common.printable import printable
from mcpcap.reader.arguments import Refusal
from mcpcap.reader.workers.job import ReaderJob

logger = logging.getLogger("mcpcap")

# More than one, so that a runaway pattern doesn't hold up other callers' searches.
MAX_WORKERS = 4
MAX_IDLE = 2
QUEUE_SECONDS = 30.0

# -I and -S keep the working directory, PYTHONPATH and installed packages out. Under `mitmdump -s` mcpcap isn't
# installed, so its folder and PyYAML's are named. They go last, where nothing in them can shadow the standard library.
_COMMAND = (
    *(sys.executable, "-I", "-S", "-W", "ignore", "-c"),
    "import sys; sys.path += sys.argv[1:]; from mcpcap.reader.workers.worker import main; main()",
    str(Path(__file__).absolute().parents[3]),
    str(Path(yaml.__file__).absolute().parents[1]),
)

type _Worker = subprocess.Popen[bytes]


class Stalled(Exception):
    """The worker's watchdog ended it."""


class Workers:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._slots = threading.Semaphore(MAX_WORKERS)
        self._lock = threading.Lock()
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._closed = False

    def run(self, job: ReaderJob) -> dict[str, Any]:
        """Blocks. Raises Stalled or Refusal."""
        if not self._slots.acquire(timeout=QUEUE_SECONDS):
            raise Refusal("The reader is busy with other searches. Try again shortly.")
        try:
            worker = self._take()
            line = _exchange(worker, pickle.dumps(job))
            answered = line.startswith(b"{") and line.endswith(b"\n")
            self._release(worker, reusable=answered)
        except OSError as error:
            line, answered = str(error).encode(), False
        finally:
            self._slots.release()
        if answered:
            result: dict[str, Any] = json.loads(line)
            return result
        if line.startswith(b"Timeout"):
            raise Stalled
        if not self._closed:
            cause = printable(line.decode(errors="replace").strip()) or "it was killed"
            logger.warning("mcpcap: the reader's worker failed (%s): %s", printable(_COMMAND[0]), cause)
        raise Refusal("The reader's worker process ended before it could answer. Try again, or page by offset.")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            idle, self._idle = self._idle, []
            for worker in self._busy:
                worker.kill()  # The thread that waits for it clears up.
        for worker in idle:
            _end(worker)

    def _take(self) -> _Worker:
        with self._lock:
            if self._closed:
                raise Refusal("mcpcap is shutting down. Try again once it is back.")
            while self._idle and self._idle[-1].poll() is not None:
                _end(self._idle.pop())
            worker = self._idle.pop() if self._idle else _start(self._scratch)
            self._busy.add(worker)
            return worker

    def _release(self, worker: _Worker, reusable: bool) -> None:
        with self._lock:
            self._busy.remove(worker)
            if reusable and not self._closed and len(self._idle) < MAX_IDLE:
                self._idle.append(worker)
                return
        _end(worker)


def _start(scratch: Path) -> _Worker:
    # What SQLite sorts is as private as the original, and the system's temporary folder is often memory.
    environment = os.environ | dict.fromkeys(("SQLITE_TMPDIR", "TMP"), str(scratch))
    # In a session of its own, the worker doesn't get the Ctrl-C that is meant for a client on the same terminal.
    pipe = subprocess.PIPE
    return subprocess.Popen(
        _COMMAND, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, env=environment, start_new_session=True
    )


def _exchange(worker: _Worker, job: bytes) -> bytes:
    """The result. If there is none, the watchdog's first line, or else the last of a traceback."""
    assert worker.stdin and worker.stdout
    with suppress(OSError):
        worker.stdin.write(job)
        worker.stdin.flush()
    line = b""
    for line in worker.stdout:
        if line.startswith((b"{", b"Timeout")):
            break
    return line


def _end(worker: _Worker) -> None:
    with suppress(OSError), worker:  # Leaving the block closes its pipes and waits for it.
        worker.kill()
