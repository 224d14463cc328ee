"""From line numbers to offsets and back, at the cost of one block. Lines end with LF, and count from 1."""

from bisect import bisect_left
from collections.abc import Callable

from mcpcap.common.limits import count_newlines
from mcpcap.reader.arguments import Refusal
from mcpcap.reader.views import BLOCK, View


class LineIndex:
    """The number of LFs before each block, counted only as far as has been needed."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._before = [0]

    def number_at(self, offset: int) -> int:
        """The line that holds the byte at `offset`."""
        block, within = divmod(offset, BLOCK)
        self._count_until(lambda: len(self._before) > block)
        return self._before[block] + count_newlines(self._view.read(block * BLOCK, within)) + 1

    def start_of(self, line: int) -> int:
        """The offset of a line. Raises Refusal if there are fewer."""
        if (start := self.find(line)) is None:
            last = self.number_at(max(self._view.size() - 1, 0))
            raise Refusal(f"Line {line} is past the end: the last line is {last}.")
        return start

    def find(self, line: int) -> int | None:
        if line <= 1:
            return 0
        self._count_until(lambda: self._before[-1] >= line - 1)
        block = bisect_left(self._before, line - 1) - 1
        if block + 1 == len(self._before):
            return None
        data = self._view.read(block * BLOCK, BLOCK)
        start = block * BLOCK + len(data) - len(data.split(b"\n", line - 1 - self._before[block])[-1])
        return start if self._view.read(start, 1) else None

    def _count_until(self, enough: Callable[[], bool]) -> None:
        while not enough() and (data := self._view.read((len(self._before) - 1) * BLOCK, BLOCK)):
            self._before.append(self._before[-1] + count_newlines(data))
