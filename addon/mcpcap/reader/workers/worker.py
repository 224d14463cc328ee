"""The worker process: it takes pickled jobs, and gives each result as a line of JSON."""

import gc
import json
import os
import pickle
import queue
import signal
import sys
import threading
from contextlib import suppress

from mcpcap.reader.answer import answer
from mcpcap.reader.arguments import Refusal
from mcpcap.reader.workers.job import ReaderJob
from mcpcap.reader.workers.watchdog import watchdog

# A pattern such as `(?:a?){999999999}` takes gigabytes sooner than the watchdog can stop it.
MAX_MEMORY = 512 * 1024**2
_TURN_SECONDS = 0.1


def main() -> None:
    _limit_memory()
    _let_threads_run()
    gc.set_threshold(100_000)  # Parsed rows come and go by the thousand, and hold no cycles.
    jobs: queue.SimpleQueue[ReaderJob] = queue.SimpleQueue()
    threading.Thread(target=_take_jobs, args=(jobs,), daemon=True).start()
    try:
        while True:
            _work_on(jobs.get())
    except Exception as fault:
        _die_of(fault)


def _work_on(job: ReaderJob) -> None:
    watchdog.start(job.bounds.stall)
    try:
        result = job.budget.result(answer(job))
    except (Refusal, OSError, MemoryError) as error:
        result = job.budget.error(error)
    watchdog.stop()
    sys.stdout.buffer.write(json.dumps(result).encode() + b"\n")
    sys.stdout.buffer.flush()


def _take_jobs(jobs: queue.SimpleQueue[ReaderJob]) -> None:
    """The input ends when the parent dies, however it does. The process then ends too, even in the middle of a job."""
    try:
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    except EOFError:
        os._exit(0)
    except Exception as fault:
        _die_of(fault)


def _die_of(fault: Exception) -> None:
    """A usual exit would wait for the other thread."""
    with suppress(OSError):
        print(f"{type(fault).__name__}: {str(fault)!a}", flush=True)
    os._exit(1)


def _let_threads_run() -> None:
    """A running pattern gives no other thread a turn, unless it is interrupted by a signal that has a handler."""
    if sys.platform != "win32":
        signal.signal(signal.SIGVTALRM, lambda *_: None)
        # This timer counts only the time that the process computes, so an idle worker is never woken.
        signal.setitimer(signal.ITIMER_VIRTUAL, _TURN_SECONDS, _TURN_SECONDS)


def _limit_memory() -> None:
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # A lower limit is in force.
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
