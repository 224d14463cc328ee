"""Tells when a message is too small to break any limit, so that it can pass without being parsed."""

import sys

from mcpcap.protocol.calls import Call

# With no cap in force, a message is looked at after this many bytes, to let it through.
_UNCAPPED_LOOK = 64 * 1024


class Smallness:
    """Follows one message that may answer any of some calls."""

    def __init__(self, calls: list[Call]) -> None:
        limits = [call.tightest_settings.limits(failed=True) for call in calls if call.is_capped]
        self.most_bytes = min((each.surely_within_but_lines for each in limits), default=_UNCAPPED_LOOK)
        self.most_lines = min((each.lines for each in limits if each.lines), default=sys.maxsize)
        self.size = 0
        self.is_small = True
        self._lines = 1

    def add(self, data: bytes) -> None:
        self.size += len(data)
        if self.is_small and self.most_lines < sys.maxsize:
            # A line ends with an escape, or in a plain body with itself. A client may put a blank line between blocks.
            self._lines += data.count(b"\\") + data.count(b"\n") + 2 * data.count(b"{")
        self.is_small = self.size <= self.most_bytes and self._lines <= self.most_lines


def lowest_cap(calls: list[Call]) -> int:
    """A message no longer than this is within its cap, whichever of the calls it answers."""
    smallness = Smallness(calls)
    return min(smallness.most_bytes, smallness.most_lines)
