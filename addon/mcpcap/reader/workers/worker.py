"""The worker process: it takes pickled jobs, and gives each result as a line of JSON.

`re` can't be interrupted from a thread, and holds the GIL, so patterns must not run in the proxy.
"""

import gc
import json
import pickle
import sys
from contextlib import suppress

from mcpcap.reader.answer import answer
from mcpcap.reader.arguments import Refusal
from mcpcap.reader.workers.job import ReaderJob
from mcpcap.reader.workers.watchdog import watchdog

# A pattern such as `(?:a?){999999999}` takes gigabytes sooner than the watchdog can stop it.
MAX_MEMORY = 512 * 1024**2


def main() -> None:
    """Returns when the input ends, which it does when the parent dies."""
    _limit_memory()
    gc.set_threshold(100_000)  # Parsed rows come and go by the thousand, and hold no cycles.
    while True:
        try:
            job: ReaderJob = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        watchdog.start(job.bounds.stall)
        try:
            result = job.budget.result(answer(job))
        except (Refusal, OSError, MemoryError) as error:
            result = job.budget.error(error)
        watchdog.stop()
        sys.stdout.buffer.write(json.dumps(result).encode() + b"\n")
        sys.stdout.buffer.flush()


def _limit_memory() -> None:
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # A lower limit is in force.
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
