"""CSV and its kin: a header, and lines with as many delimiters as it has.

This file says which lines belong to the table. `delimited_syntax.py` splits them.
"""

import csv
import io
import re
from contextlib import suppress
from itertools import chain, islice

from mcpcap.common.limits import count_newlines
from mcpcap.reading.notations import header
from mcpcap.reading.notations.delimited_syntax import DelimitedSyntax, is_spaced
from mcpcap.reading.notations.notation import FoundRows, Notation, RowStretch
from mcpcap.reading.rows.batch import CellBatch, RowBatch
from mcpcap.reading.withdrawn import Withdrawn

_DELIMITERS = (b"\t", b",", b";", b"|")
# As sqlcmd draws one under the names.
_RULE = re.compile(rb"(?=[^\n]*?--)[-\t,;|+: ]++\r?\n")
_COMPARED_ROWS = 12
# Where a stretch has more lines than this that might start another table, and don't, such lines are what its rows are.
_MOST_DOUBTS = 24
# In a column of numbers these are values that are missing, and not the names of another table's columns.
_NO_VALUE = re.compile(r"n/?a|nan|null|none|nil|unknown|missing|tbd|pending|free|inf|total|error|", re.IGNORECASE)


def find(opening: bytes, start: int) -> FoundRows | None:
    end = opening.find(b"\n", start) + 1
    line = opening[start:end]
    is_set_off = opening.startswith((b"\n", b"\r"), end)
    for delimiter in _DELIMITERS:
        if delimiter not in line:
            continue
        names, *rows = _first_rows(opening[start:], delimiter) or [[]]
        first_row = end
        if rule := _RULE.match(opening, end):
            if delimiter == b"|":
                continue  # It is a ruled table, or none.
            first_row, rows = rule.end(), rows[1:]
        fitting = [row for row in rows if len(row) == len(names)]
        if not fitting or (delimiter + b" " in line and 2 * len(fitting) < len(rows)):
            continue
        if _is_second_header(fitting[0], fitting[1:]):
            continue
        if header.is_header(names, rows) and not _is_sentence(line, delimiter, following=opening[end:]):
            table = Delimited(DelimitedSyntax(line, delimiter), rows, is_double_spaced=is_set_off)
            return FoundRows(table, first_row)
    return None


def _is_second_header(first_row: list[str], others: list[list[str]]) -> bool:
    """Whether it has different words over the columns of numbers. Then the line before it may be a comment."""
    over_numbers = [first_row[place] for place in header.places_of_numbers(others)]
    is_all_words = not any(_NO_VALUE.fullmatch(cell) or re.search(r"\d", cell) for cell in over_numbers)
    return is_all_words and len(set(over_numbers)) > 1


def _is_sentence(line: bytes, delimiter: bytes, following: bytes) -> bool:
    """Such as `Here they are, as CSV:`, which would pass for the header of two columns."""
    if not is_spaced(line, delimiter):
        return False
    if line.rstrip().endswith(b":"):
        return True
    is_closed = line.rstrip().endswith((b".", b"!")) or following.startswith((b"\n", b"\r"))
    next_line = following.lstrip().partition(b"\n")[0]
    return is_closed and not is_spaced(next_line, delimiter)


def _first_rows(text: bytes, delimiter: bytes) -> list[list[str]]:
    """Roughly, to judge a header by."""
    whole_lines = (line for line in io.BytesIO(text) if line.endswith(b"\n"))
    lines = (line.decode(errors="replace").rstrip("\r\n") + "\n" for line in whole_lines)
    rows: list[list[str]] = []
    with suppress(csv.Error):
        parsed = csv.reader(lines, delimiter=delimiter.decode(), skipinitialspace=True)
        for row in islice(filter(None, parsed), _COMPARED_ROWS):
            rows.append(list(map(str.strip, row)))
    return rows


class Delimited(Notation):
    label = "delimited rows"
    has_cells = True

    def __init__(self, syntax: DelimitedSyntax, first_rows: list[list[str]], *, is_double_spaced: bool) -> None:
        self._syntax = syntax
        self._is_double_spaced = is_double_spaced
        self._names = header.distinct_names(syntax.header_cells)
        self.is_log = header.names_a_log(self._names)
        self._first_rows = [row for row in first_rows if len(row) == syntax.width and any(row)]
        self._numbers_at = header.places_of_numbers(self._first_rows)
        self._word_for_number = syntax.word_pattern(self._numbers_at[0]) if self._numbers_at else None

    def take(self, data: bytes, is_last: bool) -> RowStretch:
        syntax = self._syntax
        lines = data[: data.rfind(b"\n") + 1]
        has_word_for_number = self._has_word_for_number(lines)
        if not has_word_for_number and syntax.is_plain(lines):
            return RowStretch(lines, count_newlines(lines), is_plain=True)

        rows = syntax.rows(lines, is_all=is_last)
        if has_word_for_number or (not self._is_double_spaced and syntax.has_blank_line(lines)):
            rows = self._before_other_text(rows)
        if syntax.has_empty_row(lines):
            self.has_empty_rows = True
        written = b"".join(rows)
        if written.count(b"\n") > len(rows):
            for row in rows:
                self._check_quotes(row)
        return RowStretch(written, len(rows))

    def split(self, written: bytes) -> list[bytes]:
        if self._syntax.is_plain(written):
            return io.BytesIO(written).readlines()
        return self._syntax.rows(written, is_all=True)

    def parse(self, stretch: RowStretch) -> RowBatch:
        syntax, written = self._syntax, stretch.written
        if not stretch.is_plain and syntax.has_filler(written):
            written = b"".join(map(syntax.without_filler, self.split(written)))
        cells = syntax.cells_of_tidy_rows(written)
        if len(cells) != stretch.rows * syntax.width:
            cells = list(chain.from_iterable(map(syntax.cells_of, self.split(written))))
        if len(cells) != stretch.rows * syntax.width:
            raise Withdrawn("a row has another number of cells than the header")
        return CellBatch(self._names, (cells[position :: syntax.width] for position in range(syntax.width)))

    def may_go_on(self, data: bytes) -> bool:
        first_line = self._syntax.without_filler(data).partition(b"\n")[0]
        return _has_open_quote(first_line) or super().may_go_on(data)

    def holds_row(self, text: bytes) -> bool:
        syntax = self._syntax
        lines = (line for line in text.split(b"\n") if syntax.without_filler(line + b"\n"))
        return any(syntax.tight_delimiters(line) >= syntax.width - 1 for line in lines)

    def breaks_off(self, rest: bytes) -> bool:
        line, _, after = rest.partition(b"\n")
        if not self._syntax.without_filler(line + b"\n"):
            return False
        is_last_word = line.strip().isalnum() and not after.strip()
        has_few_cells = 0 < self._syntax.tight_delimiters(line) < self._syntax.width - 1
        return is_last_word or has_few_cells or _has_open_quote(line)

    def check_end(self, rest: bytes, count: int) -> None:
        header.check_footer(rest, count)

    def _has_word_for_number(self, lines: bytes) -> bool:
        """Whether some line has a word in the first column of numbers, as another header would."""
        return self._word_for_number is not None and self._word_for_number.search(b"\n" + lines) is not None

    def _before_other_text(self, rows: list[bytes]) -> list[bytes]:
        """The rows up to any header of another table, or any sentence after this one."""
        doubts = 0
        for at, row in enumerate(rows):
            bare = self._syntax.without_filler(row)
            is_set_off = len(bare) < len(row) and not self._is_double_spaced and self._syntax.header_line not in row
            if not is_set_off and not self._has_word_for_number(bare):
                continue
            cells = self._syntax.cells_of(bare)
            if any(header.is_number(cells[place].strip()) for place in self._numbers_at):
                continue
            if is_set_off and not self._syntax.tight_delimiters(bare):
                return rows[:at]
            if not is_set_off and any(_NO_VALUE.fullmatch(cell.strip()) for cell in cells):
                continue
            if self._is_other_header(list(map(str.strip, cells)), rows, at):
                return rows[:at]
            doubts += 1
            if doubts > _MOST_DOUBTS:
                break
        return rows

    def _is_other_header(self, cells: list[str], rows: list[bytes], at: int) -> bool:
        before = b"".join(rows[max(at - _COMPARED_ROWS, 0) : at])
        after = b"".join(rows[at + 1 : at + _COMPARED_ROWS])
        neighbours = _first_rows(before, self._syntax.delimiter) + _first_rows(after, self._syntax.delimiter)
        return cells not in neighbours and header.is_header(cells, self._first_rows + neighbours)

    def _check_quotes(self, row: bytes) -> None:
        """Two stray quotes can make the rows between them look like one cell."""
        syntax = self._syntax
        lines = syntax.without_filler(row).split(b"\n")[:-1]
        if len(lines) < 2 or any(syntax.tight_delimiters(line) != syntax.width - 1 for line in lines):
            return
        rows = [line.decode(errors="replace").split(syntax.delimiter.decode()) for line in lines]
        if all(header.is_number(cells[at].strip(' "\r')) for cells in rows for at in self._numbers_at):
            raise Withdrawn("a quoted cell holds lines that look like rows, so its quotes may be text")


def _has_open_quote(line: bytes) -> bool:
    return line.count(b'"') % 2 == 1
