"""Keep freed memory at hand while traffic flows, and give it back afterwards. Only glibc's allocator needs telling."""

import ctypes
import gc
import sys
import time

# The parameters of `mallopt`, from malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
# With less work than this between two ticks, traffic has paused.
_IDLE_CPU_SECONDS = 0.02
# A collection takes tens of milliseconds, so it waits for this much work.
_BURST_CPU_SECONDS = 1.0


class Heap:
    def __init__(self) -> None:
        self._libc = _glibc()
        self._last_tick = self._last_release = time.process_time()
        if self._libc is not None:
            # By default each block's pages go back to the kernel and are faulted in again: 2 ms of a 1 MB call.
            self._libc.mallopt(_M_TRIM_THRESHOLD, 8 * 1024**2)
            self._libc.mallopt(_M_MMAP_THRESHOLD, 2 * 1024**2)

    def tick(self) -> None:
        """When traffic pauses, give back what a burst has left: flows in cycles, and free blocks among live ones."""
        now = time.process_time()
        has_paused = now - self._last_tick <= _IDLE_CPU_SECONDS
        follows_burst = now - self._last_release >= _BURST_CPU_SECONDS
        if has_paused and follows_burst:
            gc.collect()
            if self._libc is not None:
                self._libc.malloc_trim(0)
            self._last_release = now
        self._last_tick = now


def _glibc() -> ctypes.CDLL | None:
    libc = ctypes.CDLL(None) if sys.platform == "linux" else None
    return libc if hasattr(libc, "malloc_trim") else None
