"""Takes a text from its first row on, gives it back in stretches of whole rows, and accounts for what follows them."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain

from mcpcap.common.sizes import human
from mcpcap.reading.notations.notation import EMPTY_ROWS, MAX_PROSE, NO_ROWS, Notation, RowStretch
from mcpcap.reading.withdrawn import Withdrawn

# A stretch has about this many rows, within these sizes. Each field costs some Python steps for a stretch, and the
# parsed rows take ten times its memory.
_ROWS_AT_ONCE = 400
_SMALLEST_STRETCH = 64 * 1024
_LARGEST_STRETCH = 256 * 1024
# A server may say in a few words that it cut the rows short.
_LONGEST_REMARK = 256


class RowSplitter:
    """Its methods raise Withdrawn if the text contradicts the notation."""

    def __init__(self, notation: Notation, *, longest_row: int, most_steps: float = math.inf) -> None:
        """It gives up on a row that goes on after `most_steps` of its notation's `step_bytes`."""
        self.count = 0
        self.size = 0
        """Of the rows so far."""
        self.rest = b""
        """What has come after them."""
        self.is_stopped = False
        """What follows the rows is known to be none. Nothing more is taken."""
        self.last_row: RowStretch | None = None
        """After the end, of a table of cells. It is given in no stretch, since it may hold the totals of the others."""
        self.added_line_end = False
        """The text's last line had none."""
        self._notation = notation
        self._longest_row = longest_row
        self._most_steps = most_steps
        self._window = _SMALLEST_STRETCH
        self._held: RowStretch | None = None
        """The latest stretch of a table of cells, which may turn out to hold its last row."""

    def feed(self, data: bytes) -> Iterator[RowStretch]:
        if not self.is_stopped:
            self.rest += data
            yield from self._stretches(has_ended=False)

    def end(self) -> Iterator[RowStretch]:
        if not self.is_stopped and self.rest and not self.rest.endswith(b"\n"):
            self.added_line_end = True
            self.rest += b"\n"
        yield from self._stretches(has_ended=True)
        held = self._held
        if held is None:
            return
        last = self._notation.split(held.written)[-1]
        self.last_row = RowStretch(last, rows=1)
        if held.rows > 1:
            yield RowStretch(held.written[: -len(last)], rows=held.rows - 1, is_plain=held.is_plain)

    def _stretches(self, *, has_ended: bool) -> Iterator[RowStretch]:
        """Until the text has ended it takes only full windows, so the stretches don't depend on how it was split."""
        at = 0
        while not self.is_stopped and at < len(self.rest):
            unread = len(self.rest) - at
            if unread < self._window and not has_ended:
                break
            data = self.rest[at : at + self._window]
            is_all = has_ended and len(data) == unread
            stretch = self._notation.take(data, is_last=is_all)
            if not stretch.rows and not is_all:
                if self._window <= self._longest_row and self._notation.may_go_on(data):
                    self._widen_window(data)
                    continue
                stretch = self._last_rows(data)
            if not stretch.rows:
                self.is_stopped = not is_all
                break
            at += len(stretch.written)
            yield from self._accept(stretch)
        self.rest = self.rest[at:]

    def _widen_window(self, start_of_row: bytes) -> None:
        steps = sum(map(start_of_row.count, self._notation.step_bytes))
        if steps > self._most_steps:
            raise Withdrawn("a row has too many parts")
        self._window *= 2

    def _last_rows(self, data: bytes) -> RowStretch:
        """Where more text wouldn't help, the notation may still find rows that it was unsure were whole."""
        stretch = self._notation.take(data, is_last=True)
        last_line_end = data.rfind(b"\n")
        if stretch.rows == 1 and 0 <= last_line_end < len(stretch.written):
            return NO_ROWS  # It is only as much of a row as the window holds.
        return stretch

    def _accept(self, stretch: RowStretch) -> Iterator[RowStretch]:
        """Counts a stretch and gives it on. A table of cells is given one stretch behind."""
        self.count += stretch.rows
        self.size += len(stretch.written)
        suitable = _ROWS_AT_ONCE * len(stretch.written) // stretch.rows
        self._window = min(max(suitable, _SMALLEST_STRETCH), _LARGEST_STRETCH)
        if not self._notation.has_cells:
            yield stretch
            return
        earlier, self._held = self._held, stretch
        if earlier is not None:
            yield earlier

    def account_for_rest(self, later: Iterable[bytes] = ()) -> str:
        """After the end: what a reader of the rows must be told of the text after them, if anything.

        `later` is the part of that text which wasn't fed, since the rows had stopped.
        """
        notation, rest = self._notation, self.rest
        notation.check_end(rest, self.count)
        if not self.count:
            raise Withdrawn("not even its first row is whole")
        if self.is_stopped and notation.may_go_on(rest):
            raise Withdrawn(f"row {self.count + 1:,} is longer than {human(self._longest_row)}, or not well formed")
        if not self.is_stopped and notation.breaks_off(rest):
            if notation.has_cells and not self._is_only_remark(rest.partition(b"\n")[2]):
                raise Withdrawn(f"row {self.count + 1:,} has fewer cells than the header")
            return f"The rows break off after {self.count:,}, and what there is of the next is left out."

        size = self._size_of_other_text(chain([rest], later))
        if size <= MAX_PROSE:
            return ""
        if size > self.size and not notation.has_cells:
            raise Withdrawn("most of it is other text")
        return f"The rows are followed by {human(size)} of other text."

    def _is_only_remark(self, lines: bytes) -> bool:
        """Whether the lines after a broken row are few, and hold no row and no part of one."""
        if len(lines) > _LONGEST_REMARK or self._notation.holds_row(lines):
            return False
        return not lines.strip() or not self._notation.breaks_off(lines)

    def _size_of_other_text(self, blocks: Iterable[bytes]) -> int:
        size = 0
        for lines in _whole_lines(blocks):
            if self._notation.holds_row(lines):
                raise Withdrawn(f"what follows row {self.count:,} doesn't read as the next row, yet looks like rows")
            size += len(lines.rstrip(EMPTY_ROWS))
        return size


def _whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    begun = b""
    for block in blocks:
        lines, line_end, begun = (begun + block).rpartition(b"\n")
        yield lines + line_end
        if len(begun) > _LARGEST_STRETCH:
            yield begun
            begun = b""
    yield begun
