"""Columns that only white space sets apart, under a header: kubectl, docker, ps, df and `sqlite3 -column`.

A row's cells stand under their names. Where a wide value has pushed them aside, runs of spaces tell them apart.
"""

import re
from enum import Enum, auto
from itertools import pairwise, takewhile
from typing import NamedTuple

from mcpcap.reading.notations import header
from mcpcap.reading.notations.notation import FoundRows
from mcpcap.reading.notations.padded import RULE, DrawnRow, PaddedTable, lines_of
from mcpcap.reading.withdrawn import Withdrawn

_SAMPLE_BYTES = 12 * 1024
_SAMPLE_LINES = 60
_FEWEST_ROWS = 3
_WORD = re.compile(r"\S+")
_GAP = re.compile(r" {2,}")
_LIKE_HEADER = re.compile(rb" *+[A-Za-z#%_][^\t\n|,;=\"{}]*+\n")
# Of the rows whose cells are where their names are, this part must be, in a column that has an alignment.
_NEARLY_ALL = 0.6

type _Span = tuple[int, int]


class Alignment(Enum):
    LEFT = auto()
    RIGHT = auto()
    FREE = auto()


class AlignedColumn(NamedTuple):
    name: _Span
    start: int
    end: int | None
    """The place of the space that follows its cells. The last column has none."""
    alignment: Alignment

    def pattern(self) -> str:
        lead, through_name = self.name[0] - self.start, self.name[1] - self.start
        if self.end is None:
            cells = {Alignment.LEFT: rf" {{{lead}}}\S.*", Alignment.RIGHT: rf".{{{through_name - 1}}}\S *"}
            return f"({cells.get(self.alignment, '.*')}| *)"
        width = self.end - self.start
        cells = {
            Alignment.LEFT: rf" {{{lead}}}\S.{{{width - lead - 1}}}",
            Alignment.RIGHT: rf".{{{through_name - 1}}}\S {{{width - through_name}}}",
        }
        return f"({cells.get(self.alignment, f'.{{{width}}}')}| {{{width}}}) "


def find(opening: bytes, start: int) -> FoundRows | None:
    line = _LIKE_HEADER.match(opening, start)
    if line is None:
        return None
    next_line_may_be_rule = opening.startswith((b"-", b"=", b" -", "─".encode()), line.end())
    if not (next_line_may_be_rule or b"  " in line[0].strip() or line[0].isupper()):
        return None
    header_line, *lines = (each.rstrip("\r") for each in lines_of(opening[start : start + _SAMPLE_BYTES] + b"\n"))
    end = line.end()
    has_rule = bool(lines) and RULE.fullmatch(lines[0]) is not None
    spans = [word.span() for word in _WORD.finditer(lines[0])] if has_rule else []
    if has_rule:
        end = opening.find(b"\n", end) + 1
    sample = [each for each in lines[has_rule:-1][:_SAMPLE_LINES] if each.strip() and not RULE.fullmatch(each)]
    if len(sample) < _FEWEST_ROWS or not header.is_header(header_line.split(), [each.split() for each in sample[:8]]):
        return None
    if len(spans) < 2:
        spans = _names_in(header_line, sample)
    if len(spans) < 2:
        return None
    table = AlignedTable(header_line, _columns(spans, sample), sample)
    is_marked_out = has_rule or header_line.isupper() or (table.has_numbers and len(spans) > 2)
    return FoundRows(table, end) if is_marked_out and table.fits_sample else None


def _names_in(header_line: str, sample: list[str]) -> list[_Span]:
    """A word that follows another by one space is part of its name, unless cells stand under it."""
    words = [word.span() for word in _WORD.finditer(header_line)]
    spans = words[:1]
    for word in words[1:]:
        is_set_apart = _filled((word[0] - 1, word[0]), sample) < len(sample) / 2 < _filled(word, sample)
        has_cells = is_set_apart and _alignment(word, sample) is not Alignment.FREE
        if word[0] - spans[-1][1] == 1 and not has_cells:
            spans[-1] = spans[-1][0], word[1]
        else:
            spans.append(word)
    # pandas gives its index no name.
    if spans[0][0] > 1 and all(line[0] != " " and " " in line[: spans[0][0]] for line in sample):
        spans.insert(0, (0, 1))
    return spans


def _filled(span: _Span, sample: list[str]) -> int:
    return sum(bool(line[span[0] : span[1]].strip()) for line in sample)


def _alignment(span: _Span, sample: list[str]) -> Alignment:
    start, end = span
    padded = [f" {line} ".ljust(end + 2) for line in sample if line[start:end].strip()]
    left = sum(line[start] == " " != line[start + 1] for line in padded)
    right = sum(line[end] != " " == line[end + 1] for line in padded)
    if max(left, right) < _NEARLY_ALL * len(padded):
        return Alignment.FREE
    return Alignment.LEFT if left >= right else Alignment.RIGHT


def _columns(spans: list[_Span], sample: list[str]) -> list[AlignedColumn]:
    alignments = [_alignment(span, sample) for span in spans]
    ends: list[int] = []
    for (before, after), alignment in zip(pairwise(spans), alignments[1:], strict=True):
        filled = {at: _filled((at, at + 1), sample) for at in range(before[1], after[0])}
        blank = [at for at in filled if filled[at] == min(filled.values())]
        # Later cells may be wider. Those of a column that is aligned left don't grow towards the one before it.
        ends.append(blank[-1] if alignment is Alignment.LEFT else blank[len(blank) // 3])
    starts = [0, *(end + 1 for end in ends)]
    return [AlignedColumn(*each) for each in zip(spans, starts, [*ends, None], alignments, strict=True)]


class AlignedTable(PaddedTable):
    label = "aligned columns"

    def __init__(self, header_line: str, columns: list[AlignedColumn], sample: list[str]) -> None:
        super().__init__([header_line[column.name[0] : column.name[1]].strip() for column in columns])
        self._header_words = header_line.split()
        self._has_upper_header = header_line.isupper() and not any(line.isupper() for line in sample)
        self._width = columns[-1].name[1]
        self._second_column = columns[1].start
        self._in_place = re.compile("".join(column.pattern() for column in columns))

        rows = [cells for line in sample if (cells := self._cells_in_place(line))]
        self._numbers_at = [
            at for at in range(len(columns)) if rows and all(header.is_number(cells[at]) for cells in rows)
        ]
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
            elif not line or line.isspace():
                follows_blank = True
            elif not (line[-1] in "-= " and RULE.fullmatch(line) and ("---" in line or "===" in line)):
                cells = None if follows_blank else self._cells(line)
                if cells is None:
                    break
                if rows and not cells[0]:
                    header.check_not_wrapped(rows[-1].cells, cells)
                rows.append(DrawnRow(end, cells))
        return rows

    def holds_row(self, text: bytes) -> bool:
        lines = (line.rstrip("\r") for line in lines_of(text + b"\n"))
        return any(self._cells(line) for line in lines if line.strip() and not RULE.fullmatch(line))

    def check_end(self, rest: bytes, count: int) -> None:
        super().check_end(rest, count)
        if sum(b"  " in line.strip() for line in takewhile(bytes.strip, rest.split(b"\n", 4)[:4])) > 1:
            raise Withdrawn(f"the cells after row {count:,} are not under their names")

    def breaks_off(self, rest: bytes) -> bool:
        line, _, after = rest.partition(b"\n")
        return b"  " in line.strip() and not after.strip() and not RULE.fullmatch(line.decode(errors="replace"))

    def _cells(self, line: str) -> list[str] | None:
        if self._has_upper_header and line.isupper() and header.is_header(line.split(), rows=()):
            return None  # It is the header of another table.
        count = len(self._names)
        cells = self._cells_in_place(line)
        if cells is not None and all(cells):
            return cells
        apart = _GAP.split(line.strip())
        if cells is not None:
            return cells if len(apart) != count else None
        if len(apart) == count and self._has_its_numbers(apart):
            return apart
        words = line.strip().split(None, count - 1)
        if self._has_one_word_cells and self._numbers_at and len(words) == count and self._has_its_numbers(words):
            return words
        return None

    def _cells_in_place(self, line: str) -> list[str] | None:
        """A line that ends in the first column is a remark, such as `Done`, and no row."""
        found = self._in_place.fullmatch(line.ljust(self._width))
        if found is None or len(line) < self._second_column:
            return None
        return list(map(str.strip, found.groups()))

    def _has_its_numbers(self, cells: list[str]) -> bool:
        return all(cells[at][0] in "0123456789-<" for at in self._numbers_at)
