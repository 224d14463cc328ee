"""What the tables that are drawn for people share: they are read a line at a time, and their cells are padded."""

import re
from abc import abstractmethod
from itertools import pairwise
from typing import NamedTuple

from mcpcap.reading.notations import header
from mcpcap.reading.notations.notation import NO_ROWS, Notation, RowStretch
from mcpcap.reading.rows.batch import CellBatch, RowBatch
from mcpcap.reading.withdrawn import Withdrawn

# A line that is drawn across a table: under its header, around it or between its rows.
RULE = re.compile(r"(?=.*[-=─━═])[-=+|: \u2500-\u257f]++\r?")


class DrawnRow(NamedTuple):
    end: int
    """How many lines there are up to its end."""
    cells: list[str]


class PaddedTable(Notation):
    has_cells = True
    step_bytes = b"\n"

    def __init__(self, header_cells: list[str]) -> None:
        self._header_cells = header_cells
        self._names = header.distinct_names(header_cells)
        self._counted_by_footers = 0
        """The rows of the pages before this one."""
        self.is_log = header.names_a_log(self._names)

    @abstractmethod
    def rows_in(self, lines: list[str]) -> list[DrawnRow]:
        """The rows that the lines start with."""

    def take(self, data: bytes, is_last: bool) -> RowStretch:
        lines = lines_of(data)
        rows = self.rows_in(lines)
        if not is_last:
            # Only the line after a row can show that it was a header, or that it goes on.
            while rows and rows[-1].end >= len(lines) - 1:
                rows.pop()
        if not rows:
            return NO_ROWS
        text = "\n".join(lines[: rows[-1].end]) + "\n"
        if len(rows) < rows[-1].end and " row" in text:
            footers = filter(None, map(header.FOOTER.match, lines[: rows[-1].end]))
            self._counted_by_footers += sum(int(footer[1]) for footer in footers)
        return RowStretch(text.encode(errors="surrogateescape"), len(rows), self._batch(rows))

    def split(self, written: bytes) -> list[bytes]:
        lines = written.split(b"\n")
        ends = [0, *(row.end for row in self.rows_in(lines_of(written)))]
        return [b"\n".join(lines[start:end]) + b"\n" for start, end in pairwise(ends)]

    def parse(self, stretch: RowStretch) -> RowBatch:
        if stretch.batch:
            return stretch.batch
        rows = self.rows_in(lines_of(stretch.written))
        if len(rows) != stretch.rows:
            raise Withdrawn("a row has another number of cells than the header")
        return self._batch(rows)

    def check_end(self, rest: bytes, count: int) -> None:
        header.check_footer(rest, count, counted_before=self._counted_by_footers)

    def _batch(self, rows: list[DrawnRow]) -> RowBatch:
        return CellBatch(self._names, zip(*(row.cells for row in rows), strict=True))


def lines_of(data: bytes) -> list[str]:
    """Its whole lines."""
    return data.decode(errors="surrogateescape").split("\n")[:-1]
