"""Finds the rows in a part of an original, and reads them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from mcpcap.jsonscan.pieces import child_path
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.reader.original.detect import json_in
from mcpcap.reader.original.lines import LineIndex
from mcpcap.reader.original.pointer import Selection
from mcpcap.reader.original.strings import StringView
from mcpcap.reader.original.trim import FIELDS_SHOWN
from mcpcap.reader.original.values import ContainerView, LargeItem, skip_space
from mcpcap.reader.original.views import View, blocks
from mcpcap.rows.batch import RowBatch
from mcpcap.rows.formats import JsonItems, JsonLines, RowFormat, RowReader, RowStretch
from mcpcap.rows.layout import SAMPLE, find_table

LONGEST_ROW = 16 * 1024**2


@dataclass(slots=True)
class RowSource:
    view: View
    format: RowFormat
    start: int
    """Of the first row."""
    path: str
    first: int = 0
    """The index of the first row."""
    count: int = 0
    size: int = 0
    """These two are of the rows that have been read."""

    def stretches(self) -> Iterator[RowStretch]:
        reader = RowReader(self.format, LONGEST_ROW)
        for block in blocks(self.view, self.start):
            yield from self._counted(reader.feed(block))
            if reader.stopped:
                return
        yield from self._counted(reader.end())

    def batches(self) -> Iterator[tuple[RowBatch, RowStretch]]:
        """Up to the first row that doesn't parse."""
        for stretch in self.stretches():
            try:
                yield self.format.parse(*stretch), stretch
            except ValueError:
                self.count, self.size = self.count - stretch.rows, self.size - len(stretch.written)
                comma = b"," * isinstance(self.format, JsonItems)
                for row in self.format.split(stretch.written):
                    try:
                        batch = self.format.parse(row, 1)
                    except ValueError:
                        return
                    self.count, self.size = self.count + 1, self.size + len(row + comma)
                    yield batch, RowStretch(row, 1)
                self.size -= len(comma) * (not stretch.written.endswith(b","))

    def _counted(self, stretches: Iterator[RowStretch]) -> Iterator[RowStretch]:
        for stretch in stretches:
            # After the bracket that closes them, anything may look like more items.
            if self.count and self._is_closed():
                return
            self.count, self.size = self.count + stretch.rows, self.size + len(stretch.written)
            yield stretch

    def _is_closed(self) -> bool:
        return isinstance(self.format, JsonItems) and self.view.read(self.start + self.size - 1, 1) != b","

    def shortfall(self) -> str:
        """Once they have been read: a remark, if what follows them might have been taken for more rows."""
        end = skip_space(self.view, self.start + self.size)
        follows = self.view.read(end, 3)
        is_json = isinstance(self.format, JsonItems)
        if follows.startswith((b"]", b"}") if is_json else (b"```", b"</")) or not (is_json or follows):
            return ""
        where = "what follows" if is_json else f"line {LineIndex(self.view).number_at(end)}"
        return f"The rows end after {self.count:,}, since {where} is no such row."


def find_rows(part: Selection, chosen: bool) -> RowSource | None:
    """The outermost list that holds most of the part. An object with none is a map, whose members are the rows.

    Unless a path has `chosen` the part, the largest of an object's few lists will do.
    """
    view = part.view
    if table := table_in(view, part.path):
        return table
    container = view if isinstance(view, ContainerView) else json_in(view)
    if container is None:
        return None
    members: list[LargeItem] = []
    try:
        members.extend(container.first_items(FIELDS_SHOWN + 1) if container.brackets == b"{}" else ())
    except Unreadable:  # A server has cut it short, within the last of these.
        if members and isinstance(members[-1].value, ContainerView):
            return find_rows(_inside(part, members[-1]), chosen)
        raise
    if 0 < len(members) <= FIELDS_SHOWN:
        largest = max(members, key=_written_size)
        value = largest.value
        is_list = isinstance(value, ContainerView) and value.brackets == b"[]"
        if 2 * _written_size(largest) > container.size() or (is_list and not chosen):
            rows = find_rows(_inside(part, largest), chosen)
            is_text = isinstance(value, StringView) and not chosen  # JSON around one long text is no map of rows.
            if rows or is_text:
                return rows
    return items_of(container, part.path, part.first)


def items_of(container: ContainerView, path: str, first: int = 0) -> RowSource:
    return RowSource(container.parent, JsonItems(container.brackets), container.start + 1, path, first)


def table_in(view: View, path: str) -> RowSource | None:
    """Rows that are lines."""
    if isinstance(view, ContainerView):
        return None
    if table := find_table(view.read(0, SAMPLE)):
        return RowSource(view, table.format, table.start, path)
    # JSON Lines whose rows are too long to tell by their start.
    with suppress(Unreadable):
        first = json_in(view)
        if first and first.brackets == b"{}" and view.read(first.end(), 3).lstrip(b"\r").startswith(b"\n{"):
            return RowSource(view, JsonLines(), first.start, path)
    return None


def _inside(part: Selection, member: LargeItem) -> Selection:
    return Selection(member.value, child_path(part.path, member.key or ""))


def _written_size(member: LargeItem) -> int:
    return member.value.end() - member.value.start
