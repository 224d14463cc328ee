"""Tables with bars between their cells and a rule under their header: Markdown, psql, mysql and the boxes of shells."""

import re

from mcpcap.common.limits import count_newlines
from mcpcap.reading.notations import header
from mcpcap.reading.notations.notation import MAX_PROSE, FoundRows, RowStretch
from mcpcap.reading.notations.padded import RULE, DrawnRow, PaddedTable, lines_of
from mcpcap.reading.rows.batch import CellBatch, RowBatch
from mcpcap.reading.withdrawn import Withdrawn

_HEAVY_BARS = str.maketrans("┃║", "││")
# Lines need reading one by one if any is a rule or has an empty first cell, or has psql's sign that a cell goes on.
_IRREGULAR = re.compile(rb"\n(?:[|+: ]*+[-=]{2}|\|? ++\|)")
_GOES_ON = re.compile(rb"\+[|\r\n]")
_NOT_BARS = bytes(range(256)).translate(None, b"|\n")


def find(opening: bytes, start: int) -> FoundRows | None:
    raw_lines = opening[start : start + 2 * MAX_PROSE].split(b"\n", 4)[:-1]
    lines = [line.decode(errors="surrogateescape") for line in raw_lines]
    has_top = bool(lines) and lines[0].startswith(("+", "┌", "┏", "╭", "╔", "╒")) and bool(RULE.fullmatch(lines[0]))
    names_at = 1 if has_top else 0
    # In a box, a line of types may follow the names.
    rules = [at for at in (names_at + 1, names_at + 2) if at < len(lines) and RULE.fullmatch(lines[at])]
    if not rules or (rules[0] > 1 and not has_top) or RULE.fullmatch(lines[names_at]):
        return None
    names, rule = lines[names_at].translate(_HEAVY_BARS).rstrip("\r"), lines[rules[0]].rstrip("\r")
    is_one_column_of_psql = names.startswith(" ") and set(rule) == {"-"} and len(rule) >= len(names)
    has_joint = re.search(r"[|+\u2502-\u254b\u2551-\u257f]", rule) is not None
    if not is_one_column_of_psql and not (has_joint and ("|" in names or "│" in names)):
        return None
    return FoundRows(RuledTable(names, rule), start + sum(len(line) + 1 for line in raw_lines[: rules[0] + 1]))


class RuledTable(PaddedTable):
    label = "a ruled table"

    def __init__(self, header_line: str, rule: str) -> None:
        self._bar = "│" if "│" in header_line else "|"
        self._is_psql = rule.startswith("-") and "|" not in rule
        self._is_markdown = self._bar == "|" and "+" not in rule and not self._is_psql
        self._is_padded = len(rule) == len(header_line) and "  " in header_line
        self._bars_at = [at for at, character in enumerate(header_line) if character == self._bar]
        pieces = self._pieces(header_line)
        self._bars = len(pieces) - 1
        # The bars at the two ends of a line have no cell beyond them.
        has_first = not self._is_psql and not pieces[0].strip()
        has_last = not self._is_psql and not pieces[-1].strip()
        self._inside = slice(1 if has_first else 0, len(pieces) - 1 if has_last else len(pieces))
        self._is_framed = has_first and has_last
        super().__init__([piece.strip() for piece in pieces[self._inside]])

    def take(self, data: bytes, is_last: bool) -> RowStretch:
        # The last line is left for the next call, as it may be a header whose rule is yet to come.
        regular = data[: data.rfind(b"\n", 0, data.rfind(b"\n")) + 1]
        if not is_last and self._is_regular(data[: data.rfind(b"\n") + 1]) and regular:
            return RowStretch(regular, count_newlines(regular), is_plain=True)
        return super().take(data, is_last)

    def parse(self, stretch: RowStretch) -> RowBatch:
        if not stretch.is_plain and (stretch.batch or not self._is_regular(stretch.written)):
            return super().parse(stretch)
        pieces = stretch.written[:-1].replace(b"\n", b"|").decode(errors="replace").split("|")
        width = self._bars + 1
        columns = (list(map(str.strip, pieces[position::width])) for position in range(width)[self._inside])
        return CellBatch(self._names, columns)

    def split(self, written: bytes) -> list[bytes]:
        if self._is_regular(written):
            return [line + b"\n" for line in written.split(b"\n")[:-1]]
        return super().split(written)

    def _is_regular(self, lines: bytes) -> bool:
        """Whether each line is one row, which is five times as fast to tell for all of them at once."""
        if self._bar != "|" or not self._bars or b"\\" in lines or (self._is_psql and _GOES_ON.search(lines)):
            return False
        bars = lines.translate(None, _NOT_BARS)
        is_even = bars == (b"|" * self._bars + b"\n") * (len(bars) // (self._bars + 1))
        return is_even and not _IRREGULAR.search(b"\n" + lines)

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
            follows_rule = not self._is_markdown and not self._is_psql and self._is_rule(lines[at])
            row = self._row_at(lines, at + 1 if follows_rule else at)
            if row is None:
                break
            if rows and follows_rule:
                has_rules_between = True
            elif rows and rows[-1].end == at:
                has_neighbours = True
                if self._is_padded and not self._is_psql:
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
        lines = (line for line in lines_of(text + b"\n") if not RULE.fullmatch(line) and not header.FOOTER.match(line))
        return bool(self._bars) and any(len(self._pieces(line)) > self._bars for line in lines)

    def breaks_off(self, rest: bytes) -> bool:
        line = rest.partition(b"\n")[0].decode(errors="replace")
        return 0 < line.count(self._bar) < self._bars and not header.FOOTER.match(line)

    def _is_rule(self, line: str) -> bool:
        """A row of dashes, as in `| - | - |`, is none."""
        return RULE.fullmatch(line) is not None and ("--" in line or "==" in line or not line.isascii())

    def _after_header(self, lines: list[str], at: int) -> int | None:
        """If the table's own header comes again, after any footer, the place of the line that follows it."""
        line = lines[at]
        if line.strip() and line[0] in "| │" and (at + 1 == len(lines) or not self._is_rule(lines[at + 1])):
            return None
        while at < len(lines) and (not lines[at].strip() or self._is_rule(lines[at]) or header.FOOTER.match(lines[at])):
            at += 1
        if at + 1 < len(lines) and self._is_rule(lines[at + 1]):
            pieces = self._cut(lines[at].translate(_HEAVY_BARS))
            if pieces is not None and [piece.strip() for piece in pieces] == self._header_cells:
                return at + 2
        return None

    def _row_at(self, lines: list[str], at: int) -> DrawnRow | None:
        pieces = self._cut(lines[at]) if at < len(lines) else None
        if pieces is None:
            return None
        has_rule_below = at + 1 < len(lines) and self._is_rule(lines[at + 1])
        if has_rule_below and (self._is_markdown or self._is_psql):
            return None  # It is the header of another table.
        if not self._is_psql:
            return DrawnRow(at + 1, [piece.strip() for piece in pieces])

        # psql ends each line of a cell but its last with a plus, in place of the padding.
        cells = [""] * len(pieces)
        while True:
            at += 1
            following = self._cut(lines[at]) if at < len(lines) and "+" in lines[at - 1] else None
            goes_on = [piece.endswith("+") for piece in pieces]
            if following is None or any(piece.strip() for piece, on in zip(following, goes_on, strict=True) if not on):
                return DrawnRow(at, [(cell + piece[1:]).strip() for cell, piece in zip(cells, pieces, strict=True)])
            if not any(goes_on):
                return DrawnRow(at, [(cell + piece[1:]).strip() for cell, piece in zip(cells, pieces, strict=True)])
            for position, piece in enumerate(pieces):
                cells[position] += piece[1:-1].rstrip() + "\n" if goes_on[position] else piece[1:].rstrip()
            pieces = following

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
        if len(pieces) != self._bars + 1 or (self._is_framed and (pieces[0].strip() or pieces[-1].strip())):
            return None
        return pieces[self._inside]

    def _pieces(self, line: str) -> list[str]:
        if not self._is_markdown or "\\|" not in line:
            return line.split(self._bar)
        return [piece.replace("\\|", "|") for piece in re.split(r"(?<!\\)\|", line)]
