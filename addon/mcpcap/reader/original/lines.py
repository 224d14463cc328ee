"""From line numbers to offsets and back, at the cost of one block. Lines end with LF, and count from 1."""

from bisect import bisect_left

from mcpcap.common.limits import count_newlines
from mcpcap.reader.arguments import Refusal
from mcpcap.reader.original.views import BLOCK, View


class LineIndex:
    def __init__(self, view: View) -> None:
        self.view = view
        self._newlines_before = [0]
        """For each block, as far as they have been counted."""

    def number_at(self, offset: int) -> int:
        """The line that holds the byte at `offset`."""
        block, within = divmod(offset, BLOCK)
        while len(self._newlines_before) <= block and self._count_next_block():
            pass
        return self._newlines_before[block] + count_newlines(self.view.read(block * BLOCK, within)) + 1

    def start_of(self, line: int) -> int:
        """The offset of a line. Raises Refusal if there are fewer."""
        start = self.find(line)
        if start is None:
            last = self.number_at(max(self.view.size() - 1, 0))
            raise Refusal(f"Line {line} is past the end: the last line is {last}.")
        return start

    def find(self, line: int) -> int | None:
        """The offset of a line, or None if there are fewer."""
        if line <= 1:
            return 0
        newlines = line - 1
        while self._newlines_before[-1] < newlines:
            if not self._count_next_block():
                return None
        block = bisect_left(self._newlines_before, newlines) - 1
        data = self.view.read(block * BLOCK, BLOCK)
        rest_of_block = data.split(b"\n", newlines - self._newlines_before[block])[-1]
        start = block * BLOCK + len(data) - len(rest_of_block)
        # After the text's last LF, no line begins.
        return start if self.view.read(start, 1) else None

    def _count_next_block(self) -> bool:
        """False if there is none."""
        data = self.view.read((len(self._newlines_before) - 1) * BLOCK, BLOCK)
        if data:
            self._newlines_before.append(self._newlines_before[-1] + count_newlines(data))
        return bool(data)
