"""CSV and its kin: a header, and lines with as many delimiters as it has.

Not every writer quotes. So a cell is quoted only if its closing quote ends it, and other quotes are text. In a line
with too many commas, those that a space follows are text too.
"""

import codecs
import csv
import io
import re
from contextlib import suppress
from itertools import chain, islice

from mcpcap.common.limits import count_newlines
from mcpcap.reading.notations import header
from mcpcap.reading.notations.notation import FoundRows, Notation, RowStretch
from mcpcap.reading.rows.batch import CellBatch, RowBatch
from mcpcap.reading.withdrawn import Withdrawn

_DELIMITERS = (b"\t", b",", b";", b"|")
_COMPARED_ROWS = 12
_INSIDE_QUOTES = rb'(?:[^"]++|"")*+'
# In a column of numbers these are values that are missing, and not the names of another table's columns.
_NO_VALUE = re.compile(r"n/?a|nan|null|none|nil|unknown|missing|tbd|pending|free|inf|total|error", re.IGNORECASE)


def find(opening: bytes, start: int) -> FoundRows | None:
    end = opening.find(b"\n", start) + 1
    line = opening[start:end]
    for delimiter in _DELIMITERS:
        if delimiter not in line:
            continue
        names, *rows = _first_rows(opening[start:], delimiter) or [[]]
        is_even = 2 * sum(len(row) == len(names) for row in rows) >= len(rows) or delimiter + b" " not in line
        if is_even and any(len(row) == len(names) for row in rows) and header.is_header(names, rows):
            return FoundRows(Delimited(line, delimiter, rows, is_double_spaced=opening[end : end + 1] in b"\r\n"), end)
    return None


def _first_rows(text: bytes, delimiter: bytes) -> list[list[str]]:
    """Roughly, to judge a header by."""
    lines = (line.decode(errors="replace").rstrip("\r\n") + "\n" for line in io.BytesIO(text) if line.endswith(b"\n"))
    rows: list[list[str]] = []
    with suppress(csv.Error):
        parsed = csv.reader(lines, delimiter=delimiter.decode(), skipinitialspace=True)
        rows.extend([cell.strip() for cell in row] for row in islice(filter(None, parsed), _COMPARED_ROWS))
    return rows


class Delimited(Notation):
    label = "delimited rows"
    has_cells = True

    def __init__(
        self, header_line: bytes, delimiter: bytes, first_rows: list[list[str]], *, is_double_spaced: bool
    ) -> None:
        self._header_line = header_line
        self._delimiter = delimiter
        unquoted = re.sub(rb'"[^"]*"', b'""', header_line.rstrip().rstrip(delimiter))
        self._is_spaced = unquoted.count(delimiter + b" ") == unquoted.count(delimiter) > 0
        self._is_double_spaced = is_double_spaced
        self._not_delimiters = bytes(range(256)).translate(None, delimiter + b"\n")

        escaped = re.escape(delimiter)
        padding = rb" *+" if self._is_spaced else b""
        quoted = rb'%s"%s"(?=%s|\r*+\n)' % (padding, _INSIDE_QUOTES, escaped)
        strict = rb"[^%s\n]*+" % escaped
        takes_prose = delimiter in b",;" and not self._is_spaced
        loose = rb"(?:[^%s\n]++|%s(?= ))*+" % (escaped, escaped) if takes_prose else strict
        self._strict_cells, self._loose_cells = (
            re.compile((rb"(%s\r*+|%s)[%s\n]" % (quoted, bare, escaped)).decode()) for bare in (strict, loose)
        )

        self.header_cells = [_unquoted(cell.strip()).strip() for cell in self._strict_cells.findall(_text(header_line))]
        self._names = header.distinct_names(self.header_cells)
        self._width = len(self._names)
        self.is_log = header.names_a_log(self._names)

        def rows(guard: bytes) -> re.Pattern[bytes]:
            """The last branch swallows whatever follows the last whole row."""
            cells = (rb"(?>%s\r*+|%s%s)" % (quoted, guard, bare) for bare in (strict, loose))
            lines = b"|".join(rb"(?:%s%s){%d}%s\n" % (cell, escaped, self._width - 1, cell) for cell in cells)
            return re.compile(rb"(%s(?:%s))|.+" % (self._filler.pattern, lines), re.DOTALL)

        # A spreadsheet writes its empty rows as bare delimiters.
        self._filler = re.compile(rb"(?:%s*+\r*+\n|(?:%s)?%s)*+" % (escaped, codecs.BOM_UTF8, re.escape(header_line)))
        self._empty_row = re.compile(rb"\n%s++\r*+\n" % escaped)
        self._blank_line = re.compile(rb"\n%s*+\r*+\n" % escaped)
        self._rows_of_all = rows(guard=b"")
        # A quote that is still open where the bytes run out may yet be closed.
        self._rows_so_far = rows(guard=rb'(?!%s"%s\Z)' % (padding, _INSIDE_QUOTES))

        first_rows = [row for row in first_rows if len(row) == self._width and any(row)]
        self._first_rows = first_rows
        self._numbers_at = [
            at for at in range(self._width) if first_rows and all(header.is_number(row[at]) for row in first_rows)
        ]
        skipped = self._numbers_at[0] if self._numbers_at else 0
        self._word_for_number = re.compile(rb'\n(?:%s%s){%d} ?"?[A-Za-z_]' % (strict, escaped, skipped))

    def take(self, data: bytes, is_last: bool) -> RowStretch:
        data = data[: data.rfind(b"\n") + 1]
        has_word_for_number = bool(self._numbers_at) and self._word_for_number.search(b"\n" + data) is not None
        if not has_word_for_number and self._is_plain(data):
            return RowStretch(data, count_newlines(data), is_plain=True)
        found = list(filter(None, (self._rows_of_all if is_last else self._rows_so_far).findall(data)))
        if has_word_for_number or (not self._is_double_spaced and self._blank_line.search(b"\n" + data)):
            found = found[: next((at for at in range(len(found)) if not self._belongs(found, at)), len(found))]
        written = b"".join(found)
        self.has_empty_rows |= self._empty_row.search(b"\n" + data) is not None
        if written.count(b"\n") > len(found):
            for row in found:
                self._check_quotes(row)
        return RowStretch(written, len(found))

    def split(self, written: bytes) -> list[bytes]:
        if self._is_plain(written):
            return [line + b"\n" for line in written.split(b"\n")[:-1]]
        return list(filter(None, self._rows_of_all.findall(written)))

    def parse(self, stretch: RowStretch) -> RowBatch:
        written = stretch.written
        if not stretch.is_plain and self._has_filler(written):
            written = b"".join(map(self._bare, self.split(written)))
        cells = self._cells_of_tidy_rows(_text(written))
        if len(cells) != stretch.rows * self._width:
            cells = list(chain.from_iterable(map(self._cells_of, self.split(written))))
        if len(cells) != stretch.rows * self._width:
            raise Withdrawn("a row has another number of cells than the header")
        return CellBatch(self._names, (cells[position :: self._width] for position in range(self._width)))

    def may_go_on(self, data: bytes) -> bool:
        has_open_quote = self._bare(data).partition(b"\n")[0].count(b'"') % 2 == 1
        return has_open_quote or super().may_go_on(data)

    def holds_row(self, text: bytes) -> bool:
        lines = (line for line in text.split(b"\n") if self._bare(line + b"\n"))
        return any(self._tight_delimiters(line) >= self._width - 1 for line in lines)

    def breaks_off(self, rest: bytes) -> bool:
        line = rest.partition(b"\n")[0]
        if not self._bare(line + b"\n"):
            return False
        is_one_word = line.strip().isalnum() and rest.strip() == line.strip()
        has_open_quote = line.count(b'"') % 2 == 1
        return is_one_word or has_open_quote or 0 < self._tight_delimiters(line) < self._width - 1

    def check_end(self, rest: bytes, count: int) -> None:
        header.check_footer(rest, count)

    def _is_plain(self, lines: bytes) -> bool:
        """Whether each line is one row with no quotes. It is told for all of them at once."""
        if b'"' in lines:
            return False
        empty_row = self._delimiter * (self._width - 1)
        delimiters = lines.translate(None, self._not_delimiters)
        if delimiters != (empty_row + b"\n") * (len(delimiters) // self._width):
            return False
        return self._header_line not in lines and b"\n" + empty_row not in lines and not lines.startswith(empty_row)

    def _has_filler(self, written: bytes) -> bool:
        return self._header_line in written or self._blank_line.search(b"\n" + written) is not None

    def _bare(self, row: bytes) -> bytes:
        filler = self._filler.match(row)
        return row[filler.end() :] if filler else row

    def _cells_of_tidy_rows(self, text: str) -> list[str]:
        """All at once, which is several times as fast. With a stray quote or delimiter, the number comes out wrong."""
        delimiter = self._delimiter.decode()
        if '"' not in text and "\r" not in text and not self._is_spaced:
            return text[:-1].replace("\n", delimiter).split(delimiter)
        lines = io.StringIO(text, newline="\n")
        try:
            rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=self._is_spaced, strict=True)
            return list(chain.from_iterable(rows))
        except csv.Error:
            return []

    def _cells_of(self, row: bytes) -> list[str]:
        cells: list[str] = self._strict_cells.findall(_text(row))
        if len(cells) != self._width:
            cells = self._loose_cells.findall(_text(row))
        cells[-1] = cells[-1].rstrip("\r")
        return [_unquoted(cell.lstrip(" ") if self._is_spaced else cell) for cell in cells]

    def _tight_delimiters(self, line: bytes) -> int:
        """Those that are not the punctuation of a sentence."""
        if self._is_spaced or self._delimiter not in b",;":
            return line.count(self._delimiter)
        return line.count(self._delimiter) - line.count(self._delimiter + b" ")

    def _belongs(self, rows: list[bytes], at: int) -> bool:
        """False for the header of another table, and for a sentence after this one."""
        row = rows[at]
        bare = self._bare(row)
        is_set_off = len(bare) < len(row) and not self._is_double_spaced and self._header_line not in row
        if not is_set_off and not (self._numbers_at and self._word_for_number.match(b"\n" + bare)):
            return True
        cells = next(iter(_first_rows(bare, self._delimiter)), [])
        if len(cells) != self._width or any(header.is_number(cells[place]) for place in self._numbers_at):
            return True
        if is_set_off and not self._tight_delimiters(bare):
            return False
        if not is_set_off and any(_NO_VALUE.fullmatch(cell) or not cell for cell in cells):
            return True
        before, after = rows[max(at - _COMPARED_ROWS, 0) : at], rows[at + 1 : at + _COMPARED_ROWS]
        neighbours = [row for near in (before, after) for row in _first_rows(b"".join(near), self._delimiter)]
        is_repeated = cells in neighbours
        return is_repeated or not header.is_header(cells, [*self._first_rows, *neighbours])

    def _check_quotes(self, row: bytes) -> None:
        """Two stray quotes can make the rows between them look like one cell."""
        lines = self._bare(row).split(b"\n")[:-1]
        if len(lines) < 2 or any(self._tight_delimiters(line) != self._width - 1 for line in lines):
            return
        rows = [_text(line).split(self._delimiter.decode()) for line in lines]
        if all(header.is_number(row[at].strip(' "\r')) for row in rows for at in self._numbers_at):
            raise Withdrawn("a quoted cell holds lines that look like rows, so its quotes may be text")


def _text(written: bytes) -> str:
    return written.decode(errors="replace")


def _unquoted(cell: str) -> str:
    inside = cell[1:-1]
    if len(cell) < 2 or cell[0] != '"' or cell[-1] != '"' or '"' in inside.replace('""', ""):
        return cell
    return inside.replace('""', '"')
