"""Columns that only white space sets apart, under a header: kubectl, docker, ps, df and `sqlite3 -column`.

A row's cells stand under their names (`aligned_columns.py`). Where a wide value has pushed them aside, runs of spaces
tell them apart.
"""

import re
from itertools import islice, takewhile

from mcpcap.reading.notations import header
from mcpcap.reading.notations.aligned_columns import AlignedColumn, columns_under, names_in, words_in
from mcpcap.reading.notations.notation import FoundRows
from mcpcap.reading.notations.padded import RULE, DrawnRow, PaddedTable, lines_of
from mcpcap.reading.withdrawn import Withdrawn

_SAMPLE_BYTES = 12 * 1024
_SAMPLE_LINES = 60
_FEWEST_ROWS = 3
_COMPARED_ROWS = 8
_MOST_WORDS = 256
_GAP = re.compile(r" {2,}")
# It starts like a name, and has none of the punctuation of code or of the other notations.
_LIKE_HEADER = re.compile(rb" *+[A-Za-z#%_][^\t\n|,;=\"{}]*+\n")
_RULE_STARTS = (b"-", b"=", b" -", "─".encode())
# As in `12`, `-3` and `<none>`.
_NUMBER_STARTS = "0123456789-<"


def find(opening: bytes, start: int) -> FoundRows | None:
    line = _LIKE_HEADER.match(opening, start)
    if line is None:
        return None
    first_row = line.end()
    may_have_rule = opening.startswith(_RULE_STARTS, first_row)
    if not may_have_rule and b"  " not in line[0].strip() and not line[0].isupper():
        return None

    header_line, *lines = lines_of(opening[start : start + _SAMPLE_BYTES]) or [""]
    header_line = header_line.rstrip("\r")
    has_rule = bool(lines) and RULE.fullmatch(lines[0]) is not None
    sample = list(islice((line.rstrip("\r") for line in lines if _has_words(line)), _SAMPLE_LINES))
    words = header_line.split()
    if len(sample) < _FEWEST_ROWS or len(words) > _MOST_WORDS:
        return None
    if not header.is_header(words, map(str.split, sample[:_COMPARED_ROWS])):
        return None

    names = []
    if has_rule:
        first_row = opening.index(b"\n", first_row) + 1
        names = words_in(lines[0])
    if not 2 <= len(names) <= _MOST_WORDS:
        names = names_in(header_line, sample)
    is_marked_out = has_rule or header_line.isupper()
    if len(names) < (2 if is_marked_out else 3):
        return None
    table = AlignedTable(header_line, columns_under(names, sample), sample)
    if table.fits_sample and (is_marked_out or table.has_numbers):
        return FoundRows(table, first_row)
    return None


def _has_words(line: str) -> bool:
    return bool(line.strip()) and not RULE.fullmatch(line)


class AlignedTable(PaddedTable):
    label = "aligned columns"

    def __init__(self, header_line: str, columns: list[AlignedColumn], sample: list[str]) -> None:
        super().__init__([header_line[column.name.start : column.name.end].strip() for column in columns])
        self._header_words = header_line.split()
        self._has_upper_header = header_line.isupper() and not any(line.isupper() for line in sample)
        self._width = columns[-1].name.end
        # A line that ends in the first column is a remark, such as `Done`. And a row has a byte for each of its cells.
        self._shortest_row = max(columns[1].start, len(columns))
        self._in_place = re.compile("".join(column.pattern() for column in columns))

        rows = [cells for line in sample if (cells := self._cells_in_place(line))]
        self._numbers_at = header.places_of_numbers(rows)
        self._has_one_word_cells = all(cell and " " not in cell for cells in rows for cell in cells[:-1])
        self.has_numbers = bool(self._numbers_at)
        self.fits_sample = 3 * len(rows) >= len(sample)

    def rows_in(self, lines: list[str]) -> list[DrawnRow]:
        rows: list[DrawnRow] = []
        follows_blank = False
        first_name = self._header_words[0]
        for end, line in enumerate(lines, 1):
            line = line.rstrip("\r")
            if first_name in line and line.split() == self._header_words:
                follows_blank = False
                continue
            if not line or line.isspace():
                follows_blank = True
                continue
            if line[-1] in "-= " and _is_rule(line):
                continue
            cells = None if follows_blank else self._cells(line)
            if cells is None:
                break
            if rows and not cells[0]:
                header.check_not_wrapped(rows[-1].cells, cells)
            rows.append(DrawnRow(end, cells))
        return rows

    def holds_row(self, text: bytes) -> bool:
        return any(self._cells(line.rstrip("\r")) for line in lines_of(text + b"\n") if _has_words(line))

    def check_end(self, rest: bytes, count: int) -> None:
        super().check_end(rest, count)
        next_lines = takewhile(bytes.strip, rest.split(b"\n", 4)[:4])
        if sum(map(_has_gap, next_lines)) > 1:
            raise Withdrawn(f"the cells after row {count:,} are not under their names")

    def breaks_off(self, rest: bytes) -> bool:
        line, _, after = rest.partition(b"\n")
        return _has_gap(line) and not after.strip() and _has_words(line.decode(errors="replace"))

    def _cells(self, line: str) -> list[str] | None:
        if self._has_upper_header and line.isupper() and header.is_header(line.split(), rows=()):
            return None  # It is the header of another table.
        in_place = self._cells_in_place(line)
        if in_place is not None and all(in_place):
            return in_place

        count = len(self._names)
        between_gaps = _GAP.split(line.strip())
        if in_place is not None:
            # If its gaps give a cell for every column, the empty one may only seem so, since others were pushed aside.
            return None if len(between_gaps) == count else in_place
        if len(between_gaps) == count and self._has_its_numbers(between_gaps):
            return between_gaps
        if self._has_one_word_cells and self.has_numbers:
            words = line.strip().split(None, count - 1)
            if len(words) == count and self._has_its_numbers(words):
                return words
        return None

    def _cells_in_place(self, line: str) -> list[str] | None:
        found = self._in_place.fullmatch(line.ljust(self._width))
        if found is None or len(line) < self._shortest_row:
            return None
        return list(map(str.strip, found.groups()))

    def _has_its_numbers(self, cells: list[str]) -> bool:
        return all(cells[at][0] in _NUMBER_STARTS for at in self._numbers_at)


def _is_rule(line: str) -> bool:
    """A row of single dashes is none."""
    return ("---" in line or "===" in line) and RULE.fullmatch(line) is not None


def _has_gap(line: bytes) -> bool:
    return b"  " in line.strip()
