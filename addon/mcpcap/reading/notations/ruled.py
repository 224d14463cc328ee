"""Tables with bars between their cells and a rule under their header: Markdown, psql, mysql and the boxes of shells."""

import io
import re
from enum import Enum, auto

from mcpcap.common.limits import count_newlines
from mcpcap.reading.notations import header
from mcpcap.reading.notations.notation import FEW_LINES, MAX_PROSE, FoundRows, RowStretch
from mcpcap.reading.notations.padded import RULE, DrawnRow, PaddedTable, lines_of
from mcpcap.reading.rows.batch import CellBatch, RowBatch
from mcpcap.reading.withdrawn import Withdrawn

_LONGEST_HEAD = 2 * MAX_PROSE
# In UTF-8, the characters for drawing boxes are made of these bytes.
_RULE_BYTES = rb"[-=|+: \r\xe2\x80-\xbf]"
# Most lines are given up at once, since none of the three after them could be a rule.
_RULE_IS_NEAR = re.compile(rb"(?:[^\n]*+\n){1,3}%s{2,}+\n|[^\n]*+\n-\n" % _RULE_BYTES)
_TOP_CORNERS = ("+", "┌", "┏", "╭", "╔", "╒")
# Any part of a rule but its level lines.
_JOINT = re.compile(r"[|+\u2502-\u254b\u2551-\u257f]")
_HEAVY_BARS = str.maketrans("┃║", "││")
_UNESCAPED_BAR = re.compile(r"(?<!\\)\|")

# Lines need reading one by one if any may be a rule or the rest of a wrapped cell, or ends a cell with psql's plus.
_MAY_BE_RULE = re.compile(rb"\n(?:[|+: \r]|[-=](?![-=]))*+[-=\xe2]%s*+\n" % _RULE_BYTES)
_EMPTY_FIRST_CELL = re.compile(rb"\n(?:\|? ++\||\|\|)")
_GOES_ON = re.compile(rb"\+[|\r\n]")
_NOT_BARS = bytes(range(256)).translate(None, b"|\n")


class Style(Enum):
    MARKDOWN = auto()
    PSQL = auto()
    BOX = auto()


def find(opening: bytes, start: int) -> FoundRows | None:
    if not _RULE_IS_NEAR.match(opening, start):
        return None
    written = opening[start : start + _LONGEST_HEAD].split(b"\n", 4)[:-1]
    lines = [line.decode(errors="surrogateescape").rstrip("\r") for line in written]
    if len(lines) < 2:
        return None
    has_top = lines[0].startswith(_TOP_CORNERS) and RULE.fullmatch(lines[0]) is not None
    # In a box, a line of types may follow the names.
    names_at, places_for_rule = (1, (2, 3)) if has_top else (0, (1,))
    rule_at = next((at for at in places_for_rule if at < len(lines) and RULE.fullmatch(lines[at])), None)
    if rule_at is None or RULE.fullmatch(lines[names_at]):
        return None

    names, rule = lines[names_at].translate(_HEAVY_BARS), lines[rule_at]
    has_columns = ("|" in names or "│" in names) and _JOINT.search(rule) is not None
    if "+" in rule and "|" not in rule and names.count("|") > rule.count("+"):
        return None  # It is a row of a grid, and one of its cells holds a bar.
    is_one_column_of_psql = names.startswith(" ") and set(rule) == {"-"} and len(rule) >= len(names)
    if not has_columns and not is_one_column_of_psql:
        return None
    first_row = start + sum(len(line) + 1 for line in written[: rule_at + 1])
    table = RuledTable(names, rule)
    return FoundRows(table, first_row) if table.has_names else None


def _style_of(rule: str, bar: str) -> Style:
    if rule.startswith("-") and "|" not in rule:
        return Style.PSQL
    if bar == "|" and "+" not in rule:
        return Style.MARKDOWN
    return Style.BOX


class RuledTable(PaddedTable):
    label = "a ruled table"

    def __init__(self, header_line: str, rule: str) -> None:
        self._bar = "│" if "│" in header_line else "|"
        self._style = _style_of(rule, self._bar)
        self._is_psql = self._style is Style.PSQL
        self._may_wrap = not self._is_psql and len(rule) == len(header_line) and "  " in header_line
        self._bars_at = [at for at, character in enumerate(header_line) if character == self._bar]

        pieces = self._pieces(header_line)
        self._bars = len(pieces) - 1
        # The bars at the two ends of a line have no cell beyond them.
        has_unnamed_column = header_line.startswith(" ") and rule.startswith(("-", ":"))
        self._opens_with_bar = not self._is_psql and not pieces[0].strip() and not has_unnamed_column
        self._ends_with_bar = not self._is_psql and not pieces[-1].strip()
        self._inside = slice(1 if self._opens_with_bar else 0, -1 if self._ends_with_bar else None)
        self.has_names = bool(pieces[self._inside])
        super().__init__(_stripped(pieces[self._inside]))

    def take(self, data: bytes, is_last: bool) -> RowStretch:
        lines = data[: data.rfind(b"\n") + 1]
        # The last line is left for the next call, as it may be a header whose rule is yet to come.
        all_but_last = lines[: lines.rfind(b"\n", 0, -1) + 1]
        if not is_last and all_but_last and self._is_plain(lines):
            return RowStretch(all_but_last, count_newlines(all_but_last), is_plain=True)
        return super().take(data, is_last)

    def parse(self, stretch: RowStretch) -> RowBatch:
        if not stretch.is_plain and (stretch.batch or not self._is_plain(stretch.written)):
            return super().parse(stretch)
        pieces = stretch.written[:-1].replace(b"\n", b"|").decode(errors="replace").split("|")
        width = self._bars + 1
        return CellBatch(self._names, (_stripped(pieces[position::width]) for position in range(width)[self._inside]))

    def split(self, written: bytes) -> list[bytes]:
        if self._is_plain(written):
            return io.BytesIO(written).readlines()
        return super().split(written)

    def _is_plain(self, lines: bytes) -> bool:
        """Whether each line is one row, which is five times as fast to tell for all of them at once."""
        if self._bar != "|" or b"\\" in lines or (self._is_psql and _GOES_ON.search(lines)):
            return False
        bars = lines.translate(None, _NOT_BARS)
        count = len(bars) // (self._bars + 1)
        if bars != (b"|" * self._bars + b"\n") * count:
            return False
        if not self._all_have_margins(lines, count):
            return False
        if self._may_wrap and _EMPTY_FIRST_CELL.search(b"\n" + lines):
            return False
        return not _MAY_BE_RULE.search(b"\n" + lines)

    def _all_have_margins(self, lines: bytes, count: int) -> bool:
        """Whether each of `count` lines starts and ends as a row does."""
        start = b"|" if self._opens_with_bar else b" " if self._is_psql else b""
        end = b"\n"
        if self._ends_with_bar:
            end = b"|\r\n" if lines.endswith(b"\r\n") else b"|\n"
        return lines.startswith(start) and lines.endswith(end) and lines.count(end + start, 0, -1) == count - 1

    def rows_in(self, lines: list[str]) -> list[DrawnRow]:
        rows: list[DrawnRow] = []
        at = 0
        # In a box whose rows have rules between them, two lines with none are one row.
        has_rules_between = has_neighbours = False
        while at < len(lines):
            next_page = self._after_header(lines, at)
            if next_page is not None:
                at = next_page
                continue
            follows_rule = self._style is Style.BOX and _is_rule(lines[at])
            row = self._row_at(lines, at + 1 if follows_rule else at)
            if row is None:
                break
            if rows and follows_rule:
                has_rules_between = True
            elif rows and rows[-1].end == at:
                has_neighbours = True
                if self._may_wrap:
                    header.check_not_wrapped(rows[-1].cells, row.cells)
            rows.append(row)
            at = row.end
        is_only_last_set_off = has_rules_between and rows[-2].end == len(rows) - 1
        if has_rules_between and has_neighbours and not is_only_last_set_off:
            raise Withdrawn("a cell takes several lines, and it can't be told whether it was wrapped or holds them")
        return rows

    def may_go_on(self, data: bytes) -> bool:
        return super().may_go_on(data) or (self._is_psql and b"+" in data.partition(b"\n")[0])

    def holds_row(self, text: bytes) -> bool:
        if not self._bars:
            return False
        lines = (line for line in lines_of(text + b"\n") if not RULE.fullmatch(line) and not header.FOOTER.match(line))
        return any(len(self._pieces(line)) > self._bars for line in lines)

    def breaks_off(self, rest: bytes) -> bool:
        line = rest.partition(b"\n")[0].decode(errors="replace")
        return 0 < line.count(self._bar) < self._bars and not header.FOOTER.match(line)

    def _after_header(self, lines: list[str], at: int) -> int | None:
        """If the table's own header comes again, after any footer, the place of the line that follows it."""
        line = lines[at]
        starts_like_row = line.startswith(("|", " ", "│")) and not line.isspace()
        if starts_like_row and not _is_rule_at(lines, at + 1):
            return None
        for names_at in range(at, min(at + FEW_LINES, len(lines))):
            line = lines[names_at]
            if line.strip() and not _is_rule(line) and not header.FOOTER.match(line):
                pieces = self._cut(line.translate(_HEAVY_BARS)) if _is_rule_at(lines, names_at + 1) else None
                return names_at + 2 if pieces and _stripped(pieces) == self._header_cells else None
        return None

    def _row_at(self, lines: list[str], at: int) -> DrawnRow | None:
        pieces = self._cut(lines[at]) if at < len(lines) else None
        if pieces is None:
            return None
        if self._style is not Style.BOX and _is_rule_at(lines, at + 1):
            return None  # It is the header of another table.
        if self._is_psql and "+" in lines[at]:
            return self._row_of_several_lines(lines, at, pieces)
        return DrawnRow(at + 1, _stripped(pieces))

    def _row_of_several_lines(self, lines: list[str], at: int, pieces: list[str]) -> DrawnRow:
        """psql ends each line of a cell but its last with a plus, in place of the padding."""
        cells: list[list[str]] = [[] for _ in pieces]
        while True:
            at += 1
            following = self._cut(lines[at]) if at < len(lines) else None
            if following is None or not _goes_on(pieces, following):
                break
            for cell, piece in zip(cells, pieces, strict=True):
                cell.append(piece[1:-1].rstrip() + "\n" if piece.endswith("+") else piece[1:].rstrip())
            pieces = following
        return DrawnRow(at, [("".join(cell) + piece[1:]).strip() for cell, piece in zip(cells, pieces, strict=True)])

    def _cut(self, line: str) -> list[str] | None:
        """The cells of a line with their padding, if it has as many as the header."""
        line = line.rstrip("\r")
        if self._is_psql and not line.startswith(" "):
            return None
        pieces = self._pieces(line)
        if len(pieces) > self._bars + 1 and all(line.startswith(self._bar, at) for at in self._bars_at):
            # Some cell holds a bar. Those between cells stand under the header's.
            edges = zip([-1, *self._bars_at], [*self._bars_at, len(line)], strict=True)
            pieces = [line[before + 1 : after] for before, after in edges]
        if len(pieces) != self._bars + 1:
            return None
        if (self._opens_with_bar and pieces[0].strip()) or (self._ends_with_bar and pieces[-1].strip()):
            return None
        return pieces[self._inside]

    def _pieces(self, line: str) -> list[str]:
        if "\\|" in line and self._style is Style.MARKDOWN:
            return [piece.replace("\\|", "|") for piece in _UNESCAPED_BAR.split(line)]
        return line.split(self._bar)


def _goes_on(pieces: list[str], following: list[str]) -> bool:
    """Whether some cell of psql's ends with a plus, and the next line has text only under those that do."""
    has_plus = False
    for piece, below in zip(pieces, following, strict=True):
        if piece.endswith("+"):
            has_plus = True
        elif below.strip():
            return False
    return has_plus


def _is_rule(line: str) -> bool:
    """A row of dashes, as in `| - | - |`, is none."""
    has_level_line = "--" in line or "==" in line or not line.isascii()
    return has_level_line and RULE.fullmatch(line) is not None


def _is_rule_at(lines: list[str], at: int) -> bool:
    return at < len(lines) and _is_rule(lines[at])


def _stripped(pieces: list[str]) -> list[str]:
    return list(map(str.strip, pieces))
