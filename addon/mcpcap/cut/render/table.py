"""Cuts a text that is rows between two of them. The rare rows and the index stand in the gap, each with its line."""

from collections.abc import Sequence
from dataclasses import replace

from mcpcap.common.marker import Gap
from mcpcap.cut.render.marks import safe_names
from mcpcap.cut.render.selection import Costs, ItemChoice, select
from mcpcap.cut.render.text import TextCut, closing_lines, cut_as_text, left_out
from mcpcap.cut.sketch.table import TableSketch
from mcpcap.cut.sketch.values import Text
from mcpcap.maps import cutpoints
from mcpcap.maps.ends import TAIL_LABEL
from mcpcap.maps.layout import LINES_LABEL
from mcpcap.reading.rows.digest import Digest, IndexEntry, RareRow

# Rows without names are listed by how they start, if fewer than this many would fit whole.
_FEW_ROWS = 8
_INDEX_LABEL = b"[the name of each row]\n"
# Stands in for the number of the tail's line while the length of its label is reckoned.
_LONG_LINE_NUMBER = 1234567890


def cut_as_table(text: Text, table: TableSketch, *, budget: int, head_ratio: float) -> TextCut | None:
    """None if the header, the prose or single rows are so long that little would be shown."""
    digest = table.digest
    if table.is_log and digest and (log := _cut_as_log(text, table, digest, budget, head_ratio)):
        return log

    before = _preamble(table, budget)
    for_rows = budget - len(before) - len(table.after)
    if for_rows < budget // 2:
        return None
    rows = table
    if before != table.before:
        # The first rows would seem to follow what is shown of the preamble, so only the last are shown.
        rows = replace(table, head=[], tail=table.tail or table.head[1:])

    has_long_rows = _FEW_ROWS * text.plain_size > table.count * for_rows
    lists_starts = False
    if digest and not digest.index and has_long_rows:
        digest = replace(digest, index=table.row_starts)
        lists_starts = True
    writer = _Writer(table, digest, lists_starts=lists_starts)
    choice = select(rows, digest, budget=for_rows, head_ratio=head_ratio, costs=writer.costs)

    head = b"".join(choice.first)
    if len(head) > choice.budget:
        if not choice.index:
            return None
        # Not even the first row fits, so its start is shown.
        for_head = choice.budget - sum(map(len, choice.last))
        head = cutpoints.first(head, max(for_head, 0))
        choice.first = []
    if not choice.missing:
        return None
    return writer.write(text, choice, head=before + head)


def _cut_as_log(text: Text, table: TableSketch, digest: Digest, budget: int, head_ratio: float) -> TextCut | None:
    """Rows that are a log are cut as one, if that shows failures. They keep their digest, and any short index."""
    words = f"{table.count:,} rows. {digest.words(table.count, budget)}"
    index = _INDEX_LABEL + b"".join(_listed(digest.index, table))
    if not digest.index or len(index) > budget // 2:
        index = b""
    for_log = budget - len(words.encode())
    if index:
        for_log -= len(index) + len(LINES_LABEL)
    excerpt = text.map.cut(max(for_log, 0), head_ratio)
    if not excerpt.has_failures or not excerpt.middle:
        return None

    if index:
        if not excerpt.middle.startswith(b"["):
            index += LINES_LABEL  # Otherwise the single lines would seem to be names.
        mapped = " + ".join(filter(None, ["the rows' names", excerpt.mapped]))
        excerpt = replace(excerpt, middle=index + excerpt.middle, mapped=mapped)
    cut = cut_as_text(text, excerpt)
    return cut._replace(gap=replace(cut.gap, digest=words))


def _listed(index: Sequence[IndexEntry], table: TableSketch) -> list[bytes]:
    """A line for each entry."""
    first_line = table.first_line
    lines = []
    for entry, name in zip(index, safe_names(index), strict=True):
        place = first_line + entry.line if table.has_lines else f"row {entry.position}"
        lines.append(f"{place}: {name}\n".encode())
    return lines


def _preamble(table: TableSketch, budget: int) -> bytes:
    """What is shown of the text before the rows. A long preamble, as feeds have, gives way to an index."""
    has_index = table.digest is not None and bool(table.digest.index)
    if has_index and len(table.before) > budget // 3:
        return cutpoints.first(table.before, budget // 4)
    return table.before


class _Writer:
    def __init__(self, table: TableSketch, digest: Digest | None, *, lists_starts: bool) -> None:
        """With `lists_starts`, the digest's index holds the starts of the rows, which have no names."""
        self._table = table
        self._digest = digest
        self._lists_starts = lists_starts
        self.costs = Costs(
            gap=len(TAIL_LABEL % _LONG_LINE_NUMBER),
            rare_row=lambda row, _: len(self._labelled(row)),
            index_frame=0,
            index_entries=lambda index: list(map(len, _listed(index, table))),
            digest=lambda words: len(words.encode()),
        )

    def write(self, text: Text, choice: ItemChoice[bytes], *, head: bytes) -> TextCut:
        table = self._table
        tail = b"".join(choice.last) + table.after
        first_missing_line = head.count(b"\n") + 1
        tail_line = (text.map.ends.line_ends or 0) + 1 - tail.count(b"\n")

        # The index comes first, so that no entry of it is taken for a line of a rare row.
        middle = b"".join(_listed(choice.index, table))
        middle += b"".join(map(self._labelled, choice.rare))
        if middle and tail:
            middle += self._tail_label(line=tail_line, position=choice.missing.stop)

        shown = len(head) + len(tail) + sum(len(row.written) for row in choice.rare)
        may_name_next_page = bool(table.after.strip()) or not table.has_lines
        gap = Gap(
            amount=left_out(text, shown=shown, pieces=head + middle + tail),
            returned=choice.returned("rows"),
            remark=self._remark(choice),
            digest=choice.digest,
            way="sql",
            missing=choice.missing,
            total=table.count,
            lines=range(first_missing_line, tail_line) if table.has_lines else range(0),
            asides=closing_lines(tail) if may_name_next_page else b"",
        )
        return TextCut(head, middle, tail, gap, in_view=gap.returned + gap.remark)

    def _remark(self, choice: ItemChoice[bytes]) -> str:
        remark = choice.remark(self._digest)
        if self._lists_starts:
            remark = remark.replace("an index of the others", "how the others start")
        if self._table.breaks_off:
            remark += "; one more breaks off"
        return remark

    def _tail_label(self, *, line: int, position: int) -> bytes:
        if self._table.has_lines:
            return TAIL_LABEL % line
        return b"[row %d to the end]\n" % position

    def _labelled(self, row: RareRow) -> bytes:
        written = row.written.removesuffix(b"\n") + b"\n"
        if self._table.has_lines:
            return b"[line %d]\n%s" % (self._table.first_line + row.line, written)
        return b"[row %d]\n%s" % (row.position, written)
