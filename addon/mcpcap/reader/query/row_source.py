"""Finds the rows in a part of an original, and reads them."""

import re
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from itertools import accumulate, islice, repeat
from typing import Any, Protocol

from mcpcap.jsonscan.pieces import child_path
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.reader.original.pointer import Selection
from mcpcap.reader.original.strings import StringView
from mcpcap.reader.original.values import ContainerView, LargeItem, value_at
from mcpcap.reader.original.views import View, blocks
from mcpcap.reading.json_document import FEW_ITEMS, check_after_json, is_wrapper, may_name_cells
from mcpcap.reading.notations.json_items import JsonItems
from mcpcap.reading.notations.json_values import PageCheck, are_records
from mcpcap.reading.notations.notation import MAX_PROSE, OPENING, FoundRows, RowStretch
from mcpcap.reading.readings import READ_AGAIN, readings, rows_in
from mcpcap.reading.rows.batch import ColumnBatch, RowBatch, ValueBatch
from mcpcap.reading.rows.splitter import RowSplitter
from mcpcap.reading.rows.totals import ColumnSum, check_for_inner_totals, is_totals
from mcpcap.reading.withdrawn import Withdrawn

LONGEST_ROW = 16 * 1024**2
# A list of names that stands beside rows is no longer than this.
_LONGEST_NAMES = 1024**2
_ZIPPED_AT_ONCE = 2000
_ARRAY_OF_PAGES = re.compile(rb"\[\s*+\[\s*+\{")

type Sums = Callable[[], Mapping[str, ColumnSum]]
"""Gives the sums of the columns of numbers, over the rows that have been read."""


class RowSource(Protocol):
    view: View
    path: str
    label: str
    first: int
    """The index of the first row."""
    siblings: list[bytes]
    """The values beside the rows that may name their cells."""
    remarks: list[str]
    """Once the rows have been read: what a query's note must say of them."""

    def batches(self, sums: Sums) -> Iterator[RowBatch]:
        """Raises Withdrawn if the text turns out not to be these rows. It can be called again."""


class _WrittenRows:
    """Rows that follow one another in some notation."""

    def __init__(self, view: View, found: FoundRows, path: str, first: int = 0) -> None:
        self.view = view
        self.path = path
        self.label = found.notation.label
        self.first = first
        self.siblings: list[bytes] = []
        self.remarks: list[str] = []
        self._found = found

    def batches(self, sums: Sums) -> Iterator[RowBatch]:
        notation = deepcopy(self._found.notation)  # It learns as it reads.
        splitter = RowSplitter(notation, longest_row=LONGEST_ROW)
        later = blocks(self.view, self._found.start)
        for stretch in _stretches(splitter, later):
            batch = notation.parse(stretch)
            if batch.has_cells:
                check_for_inner_totals(stretch.written, batch, sums())
            yield batch

        is_in_json = isinstance(notation, JsonItems) and not notation.may_go_on(splitter.rest)
        if not is_in_json:
            self.remarks.append(splitter.account_for_rest(later))
        if notation.has_empty_rows:
            self.remarks.append("Lines whose cells are all empty are left out.")
        if notation.has_cells:
            self._check_for_other_table(splitter)
        if splitter.last_row is not None:
            last_row = notation.parse(splitter.last_row)
            if is_totals(last_row, sums()):
                self.remarks.append("The last line holds the totals of the others, and is left out.")
            else:
                yield last_row

    def _check_for_other_table(self, splitter: RowSplitter) -> None:
        end = self._found.start + splitter.size
        if next(rows_in(self.view.read(end, OPENING)), None) is None:
            return
        if self.view.size() - end > splitter.size:
            raise Withdrawn(f"another table follows the first {splitter.count:,} rows")
        self.remarks = ["Another, smaller table follows these rows, and is left out."]


def _stretches(splitter: RowSplitter, text: Iterator[bytes]) -> Iterator[RowStretch]:
    """It leaves in `text` what comes after the rows have stopped."""
    for block in text:
        yield from splitter.feed(block)
        if splitter.is_stopped:
            break
    yield from splitter.end()


class _PagesInArray(_WrittenRows):
    """An array of arrays of rows, as `gh api --slurp` gives the pages of a list."""

    def batches(self, sums: Sums) -> Iterator[RowBatch]:
        pages = PageCheck()
        self.remarks.append("Its items are pages, whose rows are all in the table.")
        for batch in super().batches(sums):
            for page in batch.values if isinstance(batch, ValueBatch) else ():
                if page != [] and not are_records(page):
                    raise Withdrawn("only some of its items are lists of rows")
                pages.add(page)
                if page:
                    yield ValueBatch(page)


@dataclass(slots=True, kw_only=True)
class _ZippedColumns:
    """An object whose members are lists of equal length, each a column, as pandas writes a table."""

    view: View
    path: str
    columns: dict[str, ContainerView]
    siblings: list[bytes]
    remarks: list[str]
    label: str = "JSON"
    first: int = 0

    def batches(self, sums: Sums) -> Iterator[RowBatch]:
        cells = {name: self._cells(column, sums) for name, column in self.columns.items()}
        while True:
            stretch = {name: list(islice(each, _ZIPPED_AT_ONCE)) for name, each in cells.items()}
            keys = {tuple(key for key, _ in column) for column in stretch.values()}
            if len(keys) > 1:
                raise Withdrawn("its members have different keys, so they are not the columns of one table")
            row_keys = [key for key in keys.pop() if key is not None]
            if not next(iter(stretch.values())):
                return
            yield ColumnBatch(
                {name: [cell for _, cell in column] for name, column in stretch.items()}, row_keys or None
            )

    def _cells(self, column: ContainerView, sums: Sums) -> Iterator[tuple[str | None, Any]]:
        for batch in items_of(column, self.path).batches(sums):
            if list(batch.names()) != ["value"]:
                raise Withdrawn("its members hold more than plain values")
            yield from zip(batch.keys or repeat(None), batch.column("value"), strict=False)


def items_of(container: ContainerView, path: str, first: int = 0) -> _WrittenRows:
    return _WrittenRows(container.parent, FoundRows(JsonItems(container.brackets), container.start + 1), path, first)


def row_sources(part: Selection, *, is_chosen: bool) -> Iterator[RowSource]:
    """The rows that the part may be, the likeliest first. An array that a path has chosen is itself the rows."""
    view = part.view
    if isinstance(view, ContainerView):
        yield from _rows_in_json(view, part, is_chosen=is_chosen)
        return
    last_resort: list[RowSource] = []
    for reading in readings(view.read(0, OPENING)):
        if isinstance(reading, FoundRows):
            yield _WrittenRows(view, reading, part.path)
            continue
        container = value_at(view, reading.start)
        assert isinstance(container, ContainerView)
        try:
            after = text_after(container)
        except Withdrawn:
            continue
        if after is not None and after <= MAX_PROSE:
            yield from _rows_in_json(container, part, is_chosen=is_chosen)
            return
        if after is None or after < container.size():
            last_resort += _rows_in_json(container, part, is_chosen=is_chosen)
            for source in last_resort if after else ():
                source.remarks.append("The rows are in the JSON at the start, which much other text follows.")
    yield from last_resort


def text_after(document: ContainerView) -> int | None:
    """How many bytes follow a text's JSON, or None if it breaks off. Raises Withdrawn if more of its like follow."""
    try:
        end = document.end()
    except Unreadable:
        return None
    check_after_json(document.brackets[:1], document.parent.read(end, READ_AGAIN))
    return document.parent.size() - end


def _rows_in_json(container: ContainerView, part: Selection, *, is_chosen: bool) -> Iterator[RowSource]:
    """The list that the cut's marker describes: this one, unless it is the wrapper of another."""
    itself = items_of(container, part.path, part.first)
    is_object = container.brackets == b"{}"
    if is_chosen and not is_object:
        yield itself
        return
    if _ARRAY_OF_PAGES.match(container.parent.read(container.start, 256)):
        found = FoundRows(JsonItems(container.brackets), container.start + 1)
        yield _PagesInArray(container.parent, found, part.path)
    items: list[LargeItem] = []
    try:
        items.extend(container.first_items(FEW_ITEMS + 1))
        is_long = len(items) > FEW_ITEMS
        if not items or (is_long and (is_chosen or not is_object)):
            yield itself
            return
        largest = (container.middle_item() if is_long else None) or max(items, key=_written_size)
        size = container.size()
    except Unreadable:
        # A server has cut it short. In a wrapper, that is within its last member.
        if is_object and 0 < len(items) <= FEW_ITEMS and isinstance(items[-1].value, ContainerView):
            yield from _rows_in_item(items[-1], items, part)
        else:
            yield itself
        return

    if columns := _as_columns(items):
        yield _ZippedColumns(view=container.parent, path=part.path, columns=columns, siblings=[], remarks=[])
    is_array = isinstance(largest.value, ContainerView) and largest.value.brackets == b"[]"
    holds_most = 2 * _written_size(largest) > size
    if not is_wrapper(
        is_object=is_object, count=len(items), size=size, largest=_written_size(largest), largest_is_array=is_array
    ):
        yield itself
    elif is_object and (holds_most or is_array):
        yield from _rows_in_item(largest, items, part)
        is_text = isinstance(largest.value, StringView) and not is_chosen  # JSON around one long text has no rows.
        if not is_text and not isinstance(largest.value, ContainerView):
            yield itself
    else:
        yield from (inner for inner in _rows_in_item(largest, items, part) if _is_long(inner))
        yield itself


def _rows_in_item(item: LargeItem, beside: list[LargeItem], part: Selection) -> Iterator[RowSource]:
    path = child_path(part.path, part.first + item.position if item.key is None else item.key)
    if isinstance(item.value, ContainerView | StringView):
        for source in row_sources(Selection(item.value, path), is_chosen=False):
            if source.path == path:
                source.siblings = names_beside(beside)
            yield source


def names_beside(members: list[LargeItem]) -> list[bytes]:
    return [each.value.read(0, _LONGEST_NAMES) for each in members if each.key and may_name_cells(each.key)]


def _is_long(source: RowSource) -> bool:
    try:
        return any(rows > FEW_ITEMS for rows in accumulate(batch.rows for batch in source.batches(dict)))
    except Withdrawn:
        return False


def _as_columns(members: list[LargeItem]) -> dict[str, ContainerView] | None:
    columns = {
        each.key: each.value for each in members if each.key is not None and isinstance(each.value, ContainerView)
    }
    if not 1 < len(columns) == len(members) <= FEW_ITEMS:
        return None
    for column in columns.values():
        first = next(column.first_items(1), None)
        if first is None or isinstance(first.value, ContainerView):
            return None
    counts = {column.count() for column in columns.values()}
    return columns if len(counts) == 1 and counts.pop() > FEW_ITEMS else None


def _written_size(item: LargeItem) -> int:
    return item.value.end() - item.value.start
