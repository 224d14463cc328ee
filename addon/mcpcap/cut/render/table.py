"""Cuts a text that is rows between two of them. The rare rows and the index stand in the gap, each with its line."""

from dataclasses import replace

from mcpcap.common.marker import LONGEST_NAME, Gap
from mcpcap.common.printable import map_line
from mcpcap.cut.render.selection import Costs, ItemChoice, select
from mcpcap.cut.render.text import TextCut, closing_lines, cut_as_text, left_out
from mcpcap.cut.sketch.table import TableSketch
from mcpcap.cut.sketch.values import Text
from mcpcap.maps import cutpoints
from mcpcap.maps.ends import TAIL_LABEL
from mcpcap.reading.rows.digest import Digest, IndexEntry, RareRow

# Rows without names are listed by how they start, if fewer than this many would fit whole.
_FEW_ROWS = 8


def cut_as_table(text: Text, table: TableSketch, *, budget: int, head_ratio: float) -> TextCut | None:
    """None if the header, the prose or single rows are so long that little would be shown."""
    digest = table.digest
    if table.is_log and digest:
        words = f"{table.count:,} rows. {digest.words(table.count, budget)}"
        excerpt = text.map.cut(max(budget - len(words.encode()), 0), head_ratio)
        if excerpt.search and excerpt.middle:  # It shows failures.
            log = cut_as_text(text, excerpt)
            return log._replace(gap=replace(log.gap, digest=words))

    # A long preamble, as feeds have, gives way to an index.
    before = table.before
    if digest and digest.index and len(before) > budget // 3:
        before = cutpoints.first(before, budget // 4)
    for_rows = budget - len(before) - len(table.after)
    if for_rows < budget // 2:
        return None
    lists_starts = False
    if digest and not digest.index and _FEW_ROWS * text.plain_size > table.count * for_rows:
        digest, lists_starts = replace(digest, index=table.row_starts), True
    writer = _Writer(table)
    rows = table if before == table.before else replace(table, head=[], tail=table.tail or table.head[1:])
    selection = select(rows, digest, budget=for_rows, head_ratio=head_ratio, costs=writer.costs)

    head = b"".join(selection.first)
    if len(head) > selection.budget:
        if not selection.index:
            return None
        # Not even the first row fits, so its start is shown.
        head = cutpoints.first(head, max(selection.budget - sum(map(len, selection.last)), 0))
        selection.first = []
    if not selection.missing:
        return None
    cut = writer.write(text, selection, head=before + head, digest=digest)
    if lists_starts and selection.index:
        remark = cut.gap.remark.replace("an index of the others", "how the others start")
        return cut._replace(gap=replace(cut.gap, remark=remark))
    return cut


class _Writer:
    def __init__(self, table: TableSketch) -> None:
        self._table = table
        self._first_line = table.before.count(b"\n") + 1
        self.costs = Costs(
            gap=len(TAIL_LABEL % 1234567890),
            rare_row=lambda row, _: len(self._labelled(row)),
            index_frame=0,
            index_entry=lambda entry: len(self._listed(entry)),
            digest=lambda words: len(words.encode()),
        )

    def write(self, text: Text, selection: ItemChoice[bytes], *, head: bytes, digest: Digest | None) -> TextCut:
        table = self._table
        tail = b"".join(selection.last) + table.after
        first_missing = head.count(b"\n") + 1
        tail_line = (text.map.ends.line_ends or 0) + 1 - tail.count(b"\n")
        # The index comes first, so that no entry of it is taken for a line of a rare row.
        middle = b"".join(map(self._listed, selection.index)) + b"".join(map(self._labelled, selection.rare))
        if middle and tail:
            middle += TAIL_LABEL % tail_line if table.has_lines else b"[row %d to the end]\n" % selection.missing.stop

        shown = len(head) + len(tail) + sum(len(row.written) for row in selection.rare)
        remark = selection.remark(digest)
        if table.breaks_off:
            remark += "; one more breaks off"
        gap = Gap(
            amount=left_out(text, shown=shown, pieces=head + middle + tail),
            returned=selection.returned("rows"),
            remark=remark,
            digest=selection.digest,
            way="sql",
            missing=selection.missing,
            total=table.count,
            lines=range(first_missing, tail_line) if table.has_lines else range(0),
            asides=closing_lines(tail) if table.after.strip() or not table.has_lines else b"",
        )
        return TextCut(head, middle, tail, gap, in_view=gap.returned + remark)

    def _labelled(self, row: RareRow) -> bytes:
        written = row.written if row.written.endswith(b"\n") else row.written + b"\n"
        if self._table.has_lines:
            return b"[line %d]\n%s" % (self._first_line + row.line, written)
        return b"[row %d]\n%s" % (row.position, written)

    def _listed(self, entry: IndexEntry) -> bytes:
        name = entry.name if len(entry.name) <= LONGEST_NAME else entry.name[:LONGEST_NAME] + "…"
        safe = map_line(name.encode(errors="replace"))
        if self._table.has_lines:
            return b"%d: %s\n" % (self._first_line + entry.line, safe)
        return b"row %d: %s\n" % (entry.position, safe)
