"""How a time, a peak of memory and a delay to other calls are taken."""

import queue
import re
import statistics
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from scripts.benchmark.client import Client

MOST_SAMPLES = 400
FEWEST_SAMPLES = 9
# A contender stops short of those after this many times the seconds that it was given: its noise is small beside its
# time, and the run must stay short.
MOST_OVERRUN = 5
SMALL_CALL_INTERVAL = 0.02


def medians[K](trials: dict[K, Callable[[], float]], seconds: float) -> dict[K, float]:
    """Each trial returns one sample. They take turns, the one that has had least time next, for about `seconds` each.

    So a drift in the machine's speed reaches all alike, and the quick ones get more samples.
    """
    samples: dict[K, list[float]] = {name: [] for name in trials}
    spent = dict.fromkeys(trials, 0.0)

    def wants_more(name: K) -> bool:
        count = len(samples[name])
        allowed = MOST_OVERRUN * seconds if count < FEWEST_SAMPLES else seconds
        return count == 0 or (count < MOST_SAMPLES and spent[name] < allowed)

    while waiting := [name for name in trials if wants_more(name)]:
        name = min(waiting, key=spent.get)
        started = time.monotonic()
        samples[name].append(trials[name]())
        spent[name] += time.monotonic() - started
    return {name: statistics.median(values) for name, values in samples.items()}


def workers(process: psutil.Process) -> list[psutil.Process]:
    """Over stdio the server is a child too, but no part of mcpcap."""
    found = []
    for child in process.children():
        with suppress(psutil.Error):
            if "scripts.benchmark.server" not in child.cmdline():
                found.append(child)
    return found


def memory(process: psutil.Process, field: str = "VmRSS") -> int:
    """Of a process and its workers."""
    total = 0
    for member in [process, *workers(process)]:
        with suppress(OSError):
            status = Path(f"/proc/{member.pid}/status").read_text()
            total += sum(int(kb) * 1024 for kb in re.findall(rf"{field}:\s*(\d+)", status))
    return total


def peak_memory[T](process: psutil.Process, work: Callable[[], T]) -> tuple[int, T]:
    """The kernel's high-water marks miss no peak. They are polled only because a worker may exit before the end."""
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        finished = threading.Event()
        future = pool.submit(work)
        future.add_done_callback(lambda _: finished.set())
        while not finished.wait(0.1):
            peak = max(peak, memory(process, "VmHWM"))
    return max(peak, memory(process, "VmHWM")), future.result()


def latencies_during(
    work: Callable[[], object], clients: Iterable[Client], call: Callable[[Client], object]
) -> list[float]:
    """Calls start on a fixed beat and count from it, so that a long freeze shows in every call that it holds up."""
    idle: queue.Queue[Client] = queue.Queue()
    for client in clients:
        call(client)
        idle.put(client)

    def timed(due: float) -> float:
        client = idle.get()
        try:
            call(client)
        finally:
            idle.put(client)
        return time.monotonic() - due

    with ThreadPoolExecutor(idle.qsize() + 1) as pool:
        working, calls, due = pool.submit(work), [], time.monotonic()
        while not calls or not working.done():
            calls.append(pool.submit(timed, due))
            due += SMALL_CALL_INTERVAL
            time.sleep(max(0, due - time.monotonic()))
        working.result()
        return sorted(future.result() for future in calls)
