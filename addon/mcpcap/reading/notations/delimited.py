"""CSV and its kin: a header, and lines with as many delimiters as it has.

Not every writer quotes. So a cell is quoted only if its closing quote ends it, and other quotes are text. In a line
with too many commas, those that a space follows are text too.
"""

import codecs
import re
from itertools import chain, takewhile

from mcpcap.reading.notations import header
from mcpcap.reading.notations.notation import MAX_PROSE, FoundRows, Notation, RowStretch
from mcpcap.reading.rows.batch import CellBatch, RowBatch
from mcpcap.reading.withdrawn import Withdrawn

_DELIMITERS = (b"\t", b",", b";", b"|")
_COMPARED_ROWS = 12
_BLANK_LINE = re.compile(rb"\n\r*+\n")
_INSIDE_QUOTES = rb'(?:[^"]++|"")*+'
# In a column of numbers these are values that are missing, and not the names of another table's columns.
_NO_VALUE = re.compile(r"n/?a|nan|null|none|nil|unknown|missing|tbd|pending|free|inf|total|error", re.IGNORECASE)


def find(opening: bytes, start: int) -> FoundRows | None:
    end = opening.find(b"\n", start) + 1
    line = opening[start:end]
    for delimiter in _DELIMITERS:
        if delimiter not in line:
            continue
        rough_cells = _rough_rows(line + opening[end : end + MAX_PROSE], delimiter)
        if b'"' in line or header.is_header(rough_cells[0], rough_cells[1:]):
            notation = Delimited(line, delimiter, following=opening[end : end + MAX_PROSE])
            if header.is_header(notation.header_cells, rough_cells[1:]):
                return FoundRows(notation, end)
    return None


def _rough_rows(text: bytes, delimiter: bytes) -> list[list[str]]:
    """The cells of the first lines, with no regard for quotes."""
    lines = text.decode(errors="replace").split("\n", _COMPARED_ROWS)[:_COMPARED_ROWS]
    return [[cell.strip(' "\r') for cell in line.split(delimiter.decode())] for line in lines]


class Delimited(Notation):
    label = "delimited rows"
    has_cells = True

    def __init__(self, header_line: bytes, delimiter: bytes, following: bytes) -> None:
        """`following` is the start of what comes after the header."""
        self._header_line = header_line
        self._delimiter = delimiter
        self._is_spaced = delimiter + b" " in header_line
        self._is_double_spaced = following.startswith((b"\n", b"\r\n"))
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

        self._filler = re.compile(rb"(?:\r*+\n|(?:%s)?%s)*+" % (codecs.BOM_UTF8, re.escape(header_line)))
        self._rows_of_all = rows(guard=b"")
        # A quote that is still open where the bytes run out may yet be closed.
        self._rows_so_far = rows(guard=rb'(?!%s"%s\Z)' % (padding, _INSIDE_QUOTES))

        first_rows = [row for row in _rough_rows(following, delimiter)[:-1] if len(row) == self._width]
        self._first_rows = first_rows
        self._numbers_at = [
            at for at in range(self._width) if first_rows and all(header.is_number(row[at]) for row in first_rows)
        ]
        skipped = self._numbers_at[0] if self._numbers_at else 0
        self._word_for_number = re.compile(rb'\n(?:%s%s){%d} ?"?[A-Za-z_]' % (strict, escaped, skipped))

    def take(self, data: bytes, is_last: bool) -> RowStretch:
        data = data[: data.rfind(b"\n") + 1]
        may_hold_header = self._may_hold_header(data)
        if not may_hold_header and self._is_plain(data):
            delimiters = data.translate(None, self._not_delimiters)
            rows = len(delimiters) // self._width
            if delimiters == (self._delimiter * (self._width - 1) + b"\n") * rows:
                return RowStretch(data, rows)
        found = list(filter(None, (self._rows_of_all if is_last else self._rows_so_far).findall(data)))
        if may_hold_header:
            found = list(takewhile(self._belongs, found))
        written = b"".join(found)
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
        if self._is_plain(written):
            cells = _text(written[:-1].replace(b"\n", self._delimiter)).split(self._delimiter.decode())
        else:
            if self._has_filler(written):
                written = b"".join(map(self._bare, self.split(written)))
            cells = self._strict_cells.findall(_text(written))
        if len(cells) != stretch.rows * self._width:
            cells = list(chain.from_iterable(map(self._cells_of, self.split(written))))
        if len(cells) != stretch.rows * self._width:
            raise Withdrawn("a row has another number of cells than the header")

        columns = [cells[position :: self._width] for position in range(self._width)]
        if b"\r" in written:
            columns[-1] = [cell.rstrip("\r") for cell in columns[-1]]
        if self._is_spaced:
            columns = [[cell.lstrip(" ") for cell in column] for column in columns]
        if b'"' in written:
            columns = [list(map(_unquoted, column)) if '"' in "".join(column) else column for column in columns]
        return CellBatch(self._names, columns)

    def may_go_on(self, data: bytes) -> bool:
        has_open_quote = self._bare(data).partition(b"\n")[0].count(b'"') % 2 == 1
        return has_open_quote or super().may_go_on(data)

    def holds_row(self, text: bytes) -> bool:
        lines = (line for line in text.split(b"\n") if line != self._header_line[:-1])
        return any(self._tight_delimiters(line) >= self._width - 1 for line in lines)

    def breaks_off(self, rest: bytes) -> bool:
        line = rest.partition(b"\n")[0]
        is_one_word = line.strip().isalnum() and rest.strip() == line.strip()
        has_open_quote = line.count(b'"') % 2 == 1
        return is_one_word or has_open_quote or 0 < self._tight_delimiters(line) < self._width - 1

    def check_end(self, rest: bytes, count: int) -> None:
        header.check_footer(rest, count)

    def _is_plain(self, written: bytes) -> bool:
        return b'"' not in written and not self._has_filler(written)

    def _has_filler(self, written: bytes) -> bool:
        return written.startswith((b"\r", b"\n")) or self._header_line in written or bool(_BLANK_LINE.search(written))

    def _bare(self, row: bytes) -> bytes:
        filler = self._filler.match(row)
        return row[filler.end() :] if filler else row

    def _cells_of(self, row: bytes) -> list[str]:
        cells: list[str] = self._strict_cells.findall(_text(row))
        return cells if len(cells) == self._width else self._loose_cells.findall(_text(row))

    def _tight_delimiters(self, line: bytes) -> int:
        """Those that are not the punctuation of a sentence."""
        if self._is_spaced or self._delimiter not in b",;":
            return line.count(self._delimiter)
        return line.count(self._delimiter) - line.count(self._delimiter + b" ")

    def _may_hold_header(self, data: bytes) -> bool:
        if not self._is_double_spaced and _BLANK_LINE.search(b"\n" + data):
            return True
        return bool(self._numbers_at) and self._word_for_number.search(b"\n" + data) is not None

    def _belongs(self, row: bytes) -> bool:
        """False for the header of another table, and for a sentence after this one."""
        bare = self._bare(row)
        is_set_off = row.startswith((b"\r", b"\n")) and not self._is_double_spaced and self._header_line not in row
        if not is_set_off and not (self._numbers_at and self._word_for_number.match(b"\n" + bare)):
            return True
        cells = _rough_rows(bare, self._delimiter)[0]
        if len(cells) != self._width or any(header.is_number(cells[at]) for at in self._numbers_at):
            return True
        if is_set_off and not self._tight_delimiters(bare):
            return False
        if not is_set_off and any(_NO_VALUE.fullmatch(cell) or not cell for cell in cells):
            return True
        return not header.is_header(cells, self._first_rows)

    def _check_quotes(self, row: bytes) -> None:
        """Two stray quotes can make the rows between them look like one cell."""
        lines = self._bare(row).split(b"\n")[:-1]
        if len(lines) > 1 and all(self._tight_delimiters(line) == self._width - 1 for line in lines):
            raise Withdrawn("a quoted cell holds lines that look like rows, so its quotes may be text")


def _text(written: bytes) -> str:
    return written.decode(errors="replace")


def _unquoted(cell: str) -> str:
    inside = cell[1:-1]
    if len(cell) < 2 or cell[0] != '"' or cell[-1] != '"' or '"' in inside.replace('""', ""):
        return cell
    return inside.replace('""', '"')
