"""Finds the processes that hold the address of a proxy, so that it can stay for as long as they live.

The address is in their environment, which Linux shows. But nginx, Ruby, Perl and Electron write their title over it.
So the client also gets a *mark* that all its descendants inherit and none overwrites: an odd value for its limit on
file locks, a limit that Linux still keeps and shows, and has not enforced since version 2.4.25.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

if sys.platform == "linux":
    import resource

# Python has no name for it.
_RLIMIT_LOCKS = 10
_FIRST_MARK = 2_000_000_000


def can_find_holders() -> bool:
    return sys.platform == "linux" and Path("/proc/self/limits").exists()


@contextmanager
def marking_children(url: str) -> Iterator[None]:
    """A process that starts inside this block has the mark of the proxy at `url`."""
    if sys.platform != "linux":
        yield
        return
    soft, hard = resource.getrlimit(_RLIMIT_LOCKS)
    # Under a lower hard limit, only the environment tells.
    with suppress(ValueError, OSError):
        resource.setrlimit(_RLIMIT_LOCKS, (_mark(url), hard))
    try:
        yield
    finally:
        resource.setrlimit(_RLIMIT_LOCKS, (soft, hard))


def has_holders(url: str) -> bool:
    mark, variable = b" %d " % _mark(url), f"={url}\0".encode()
    for process in Path("/proc").glob("[0-9]*"):
        # It may have ended just now, or be another user's.
        with suppress(OSError):
            # One that has ended keeps its limits until it is reaped, but not its command line.
            if mark in (process / "limits").read_bytes() and (process / "cmdline").read_bytes():
                return True
            if variable in (process / "environ").read_bytes():
                return True
    return False


def _mark(url: str) -> int:
    return _FIRST_MARK + (urlsplit(url).port or 0)
