"""The sketch of a text that is rows: its first and last rows as they were written, and their digest."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from mcpcap.cut.sketch.first_last import FirstLast
from mcpcap.reading.notations.notation import FoundRows, RowStretch
from mcpcap.reading.rows.digest import Digest, IndexEntry
from mcpcap.reading.rows.survey import TableSurvey

# In a table of up to this many rows, those that have no names are known by this many of their first bytes.
_SHORT_TABLE = 100
_START_BYTES = 150


@dataclass(slots=True, kw_only=True, eq=False)
class TableSketch(FirstLast[bytes]):
    before: bytes
    """Any prose, and the header."""
    after: bytes
    digest: Digest | None
    row_starts: tuple[IndexEntry, ...]
    is_log: bool
    breaks_off: bool
    has_lines: bool
    """Whether each row starts a line. Otherwise they are known by their positions."""

    @property
    def first_line(self) -> int:
        """The number of the line on which the rows start."""
        return self.before.count(b"\n") + 1

    def costs(self, items: Iterable[bytes], budget: int) -> list[int]:
        """A row is whole or left out."""
        return list(map(len, items))

    def trim(self, room: int) -> None:
        first = self.choose(room, head_ratio=1).first
        last = self.choose(room, head_ratio=0).last
        if len(first) + len(last) < self.count:
            self.head, self.tail = first, last


class TableScanner:
    """Its methods raise Withdrawn if the text is not to be cut as rows."""

    def __init__(self, found: FoundRows, room: int) -> None:
        self.is_log = found.notation.is_log
        self._notation, self._start = found
        self._room = room
        self._survey = TableSurvey(found.notation, room)
        self._before = b""
        self._head: list[bytes] = []
        self._head_size = 0
        self._tail: deque[RowStretch] = deque()
        self._row_starts: list[IndexEntry] = []
        self._rows = self._line_ends = 0

    @property
    def accounted(self) -> int:
        """How much of the text is known to be rows, or what stands before them."""
        return self._start + self._survey.size

    def feed(self, piece: bytes) -> None:
        lacking = self._start - len(self._before)
        self._before += piece[:lacking]
        self._keep(self._survey.feed(piece[lacking:]))

    def end(self) -> TableSketch:
        summary = self._survey.end()
        self._keep(summary.last_stretches)
        tail = [row for stretch in self._tail for row in self._notation.split(stretch.written)]
        if summary.added_line_end:
            ending = tail or self._head
            ending[-1] = ending[-1][:-1]
        return TableSketch(
            head=self._head,
            tail=tail,
            count=summary.count,
            before=self._before,
            after=summary.after,
            digest=summary.digest,
            row_starts=tuple(self._row_starts) if summary.count <= _SHORT_TABLE else (),
            is_log=self.is_log,
            breaks_off=summary.breaks_off,
            has_lines=self._rows_start_lines(),
        )

    def _rows_start_lines(self) -> bool:
        """Whether most of the first rows follow a line end."""
        before_rows = [text for text in [self._before, *self._head[:-1][:_SHORT_TABLE]] if text]
        line_ends = sum(text.endswith(b"\n") for text in before_rows)
        return not before_rows or line_ends > len(before_rows) / 2

    def _keep(self, stretches: list[RowStretch]) -> None:
        for stretch in stretches:
            self._rows += stretch.rows
            if self._rows <= _SHORT_TABLE:
                self._keep_starts(stretch)
            if self._head_size <= self._room:
                self._head += self._notation.split(stretch.written)
                self._head_size += len(stretch.written)
            else:
                self._keep_in_tail(stretch)

    def _keep_in_tail(self, stretch: RowStretch) -> None:
        """The earliest stretch is dropped once the later ones fill the room without it."""
        self._tail.append(stretch)
        size = sum(len(each.written) for each in self._tail)
        while size - len(self._tail[0].written) > self._room:
            size -= len(self._tail.popleft().written)

    def _keep_starts(self, stretch: RowStretch) -> None:
        for row in self._notation.split(stretch.written):
            self._line_ends += row.count(b"\n")
            bare = row.lstrip(b"\r\n")
            line = self._line_ends - bare.count(b"\n")
            start = bare[: _START_BYTES + 1].partition(b"\n")[0].decode(errors="ignore")
            if len(bare) > len(start) + len("\r\n"):
                start += "…"
            self._row_starts.append(IndexEntry(position=len(self._row_starts), line=line, name=start))
