"""How the rows and cells of one delimited table are written, going by its header.

Not every writer quotes. So a cell is quoted only if its closing quote ends it, and other quotes are text. In a line
with too many commas, those that a space follows are text too.
"""

import codecs
import csv
import io
import re
from itertools import chain

_INSIDE_QUOTES = rb'(?:[^"]++|"")*+'
_QUOTED_NAME = re.compile(rb'"[^"]*"')
# The delimiters that a sentence may hold.
_PUNCTUATION = (b",", b";")


class DelimitedSyntax:
    def __init__(self, header_line: bytes, delimiter: bytes) -> None:
        self.header_line = header_line
        self.delimiter = delimiter
        self._is_spaced = is_spaced(header_line, delimiter)
        self._takes_prose = delimiter in _PUNCTUATION and not self._is_spaced
        self._other_bytes = bytes(range(256)).translate(None, delimiter + b"\n")

        self._separator = separator = re.escape(delimiter)
        self._opening_quote = rb' *+"' if self._is_spaced else b'"'
        self._quoted_cell = rb'%s%s"(?=%s|\r*+\n)\r*+' % (self._opening_quote, _INSIDE_QUOTES, separator)
        self._strict_cell = rb"[^%s\n]*+" % separator
        self._prose_cell = self._strict_cell
        if self._takes_prose:
            self._prose_cell = rb"(?:[^%s\n]++|%s(?= ))*+" % (separator, separator)
        self._strict_cells = self._cells_pattern(self._strict_cell)
        self._prose_cells = self._cells_pattern(self._prose_cell)
        self.header_cells = [_unquoted(cell.strip()).strip() for cell in self._strict_cells.findall(_text(header_line))]
        self.width = len(self.header_cells)

        # Filler is what may stand between two rows. A spreadsheet writes its empty rows as bare delimiters.
        blank_line = rb"%s*+ *+\r*+\n" % separator
        header_again = rb"(?:%s)?%s" % (codecs.BOM_UTF8, re.escape(header_line))
        self._filler = re.compile(rb"(?:%s|%s)*+" % (blank_line, header_again))
        self._blank_line = re.compile(rb"\n" + blank_line)
        self._empty_row = re.compile(rb"\n%s++\r*+\n" % separator)

        self._rows_of_all = self._rows_pattern(guard=b"")
        # A quote that is still open where the bytes run out may yet be closed.
        self._rows_so_far = self._rows_pattern(guard=rb"(?!%s%s\Z)" % (self._opening_quote, _INSIDE_QUOTES))

    def _cells_pattern(self, unquoted_cell: bytes) -> re.Pattern[str]:
        return re.compile((rb"(%s|%s)[%s\n]" % (self._quoted_cell, unquoted_cell, self._separator)).decode())

    def _rows_pattern(self, *, guard: bytes) -> re.Pattern[bytes]:
        """`guard` stands before each cell that isn't quoted. The last branch swallows what follows the last row."""
        lines = []
        for unquoted_cell in dict.fromkeys((self._strict_cell, self._prose_cell)):
            cell = rb"(?>%s|%s%s)" % (self._quoted_cell, guard, unquoted_cell)
            lines.append(rb"(?:%s%s){%d}%s\n" % (cell, self._separator, self.width - 1, cell))
        return re.compile(rb"(%s(?:%s))|.+" % (self._filler.pattern, b"|".join(lines)), re.DOTALL)

    def word_pattern(self, column: int) -> re.Pattern[bytes]:
        """Matches a line end, and a line whose cell in that column starts with a letter."""
        return re.compile(rb'\n(?:%s%s){%d} ?"?[A-Za-z_]' % (self._strict_cell, self._separator, column))

    def rows(self, lines: bytes, *, is_all: bool) -> list[bytes]:
        """Those that the lines start with, each with the filler before it."""
        pattern = self._rows_of_all if is_all else self._rows_so_far
        return list(filter(None, pattern.findall(lines)))

    def is_plain(self, lines: bytes) -> bool:
        """Whether each line is one row with no quotes. It is told for all of them at once."""
        if b'"' in lines:
            return False
        empty_row = self.delimiter * (self.width - 1)
        delimiters = lines.translate(None, self._other_bytes)
        if delimiters != (empty_row + b"\n") * (len(delimiters) // self.width):
            return False
        may_have_empty_row = lines.startswith(empty_row) or b"\n" + empty_row in lines
        return not may_have_empty_row and self.header_line not in lines

    def has_blank_line(self, lines: bytes) -> bool:
        """One of bare delimiters counts."""
        return self._blank_line.search(b"\n" + lines) is not None

    def has_empty_row(self, lines: bytes) -> bool:
        return self._empty_row.search(b"\n" + lines) is not None

    def has_filler(self, lines: bytes) -> bool:
        return self.header_line in lines or self.has_blank_line(lines)

    def without_filler(self, row: bytes) -> bytes:
        filler = self._filler.match(row)
        return row[filler.end() :] if filler else row

    def tight_delimiters(self, line: bytes) -> int:
        """How many it has that are not the punctuation of a sentence."""
        if self._takes_prose:
            return line.count(self.delimiter) - line.count(self.delimiter + b" ")
        return line.count(self.delimiter)

    def cells_of(self, row: bytes) -> list[str]:
        cells: list[str] = self._strict_cells.findall(_text(row))
        if len(cells) != self.width:
            cells = self._prose_cells.findall(_text(row))
        cells[-1] = cells[-1].rstrip("\r")
        if self._is_spaced:
            cells = [cell.lstrip(" ") for cell in cells]
        return list(map(_unquoted, cells))

    def cells_of_tidy_rows(self, rows: bytes) -> list[str]:
        """All at once, which is several times as fast. With a stray quote or delimiter, the number comes out wrong."""
        text, delimiter = _text(rows), self.delimiter.decode()
        if '"' not in text and "\r" not in text and not self._is_spaced:
            return text[:-1].replace("\n", delimiter).split(delimiter)
        lines = io.StringIO(text, newline="\n")
        try:
            parsed = csv.reader(lines, delimiter=delimiter, skipinitialspace=self._is_spaced, strict=True)
            return list(chain.from_iterable(parsed))
        except csv.Error:
            return []


def is_spaced(line: bytes, delimiter: bytes) -> bool:
    """Whether a space follows each of its delimiters, as in `id, name`."""
    unquoted = _QUOTED_NAME.sub(b'""', line.rstrip().rstrip(delimiter))
    return unquoted.count(delimiter + b" ") == unquoted.count(delimiter) > 0


def _text(written: bytes) -> str:
    return written.decode(errors="replace")


def _unquoted(cell: str) -> str:
    inside = cell[1:-1]
    is_in_quotes = len(cell) >= 2 and cell[0] == '"' and cell[-1] == '"'
    if not is_in_quotes or '"' in inside.replace('""', ""):
        return cell
    return inside.replace('""', '"')
