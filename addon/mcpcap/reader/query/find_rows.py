"""Finds the rows that a part of an original may be, by the same readings as the cut.

`row_sources` gives its guesses in turn, the likeliest first. Whoever reads them takes the first that isn't withdrawn.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from mcpcap.jsonscan.pieces import child_path
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.reader.original.pointer import Selection
from mcpcap.reader.original.strings import StringView
from mcpcap.reader.original.values import ContainerView, LargeItem, value_at
from mcpcap.reader.query.row_source import PagesInArray, RowSource, WrittenRows, ZippedColumns
from mcpcap.reading.json_document import FEW_ITEMS, check_after_json, is_wrapper, may_name_cells
from mcpcap.reading.notations.notation import MAX_PROSE, OPENING, FoundRows
from mcpcap.reading.readings import READ_AGAIN, readings
from mcpcap.reading.withdrawn import Withdrawn

# A list of names that stands beside rows is no longer than this.
_LONGEST_NAMES = 1024**2
# An array of pages shows by its first brackets, which lie within this many bytes even if they are indented.
_ARRAY_OF_PAGES = re.compile(rb"\[\s*+\[\s*+\{")
_FIRST_BRACKETS = 256


def row_sources(part: Selection, *, is_chosen: bool) -> Iterator[RowSource]:
    """`is_chosen` says that the call's path leads to the part. If that is an array, it is then itself the rows."""
    view = part.view
    if isinstance(view, ContainerView):
        yield from _rows_in_json(view, part, is_chosen=is_chosen)
        return

    last_resort: list[RowSource] = []
    for reading in readings(view.read(0, OPENING)):
        if isinstance(reading, FoundRows):
            yield WrittenRows(view, reading, part.path)
            continue
        document = value_at(view, reading.start)
        assert isinstance(document, ContainerView)
        try:
            after = text_after(document)
        except Withdrawn:
            continue

        sources = _rows_in_json(document, part, is_chosen=is_chosen)
        if after is None:
            last_resort += sources
        elif after <= MAX_PROSE:
            yield from sources
            return
        elif after < document.size():
            for source in sources:
                source.remarks.append("The rows are in the JSON at the start, which much other text follows.")
                last_resort.append(source)
    yield from last_resort


def text_after(document: ContainerView) -> int | None:
    """How many bytes follow a text's JSON, or None if it breaks off. Raises Withdrawn if more of its like follow."""
    try:
        end = document.end()
    except Unreadable:
        return None
    check_after_json(document.brackets[:1], document.parent.read(end, READ_AGAIN))
    return document.parent.size() - end


def names_beside(members: list[LargeItem]) -> list[bytes]:
    """The values of members such as `columns`, for a list beside them whose rows are arrays."""
    named = [member for member in members if member.key and may_name_cells(member.key)]
    return [member.value.read(0, _LONGEST_NAMES) for member in named]


def _rows_in_json(container: ContainerView, part: Selection, *, is_chosen: bool) -> Iterator[RowSource]:
    """The list that the cut's marker describes: this one, unless it is the wrapper of another."""
    itself = WrittenRows.in_json(container, part.path, part.first)
    is_object = container.brackets == b"{}"
    if is_chosen and not is_object:
        yield itself
        return
    if _ARRAY_OF_PAGES.match(container.parent.read(container.start, _FIRST_BRACKETS)):
        yield PagesInArray.in_json(container, part.path)

    items: list[LargeItem] = []
    try:
        items.extend(container.first_items(FEW_ITEMS + 1))
        largest = _item_that_may_hold_rows(container, items, is_chosen=is_chosen)
        size = container.size() if largest else 0
    except Unreadable:
        # A server has cut it short. In a wrapper, that is within its last member.
        may_be_wrapper = is_object and 0 < len(items) <= FEW_ITEMS
        if may_be_wrapper and isinstance(items[-1].value, ContainerView):
            yield from _rows_in_item(items[-1], items, part)
        else:
            yield itself
        return
    if largest is None:
        yield itself
        return

    if columns := _as_columns(items):
        yield ZippedColumns(view=container.parent, path=part.path, columns=columns)

    largest_size = _written_size(largest)
    is_array = isinstance(largest.value, ContainerView) and largest.value.brackets == b"[]"
    holds_most = largest_size > size / 2
    wraps_it = is_wrapper(
        is_object=is_object, count=len(items), size=size, largest=largest_size, largest_is_array=is_array
    )
    inner = _rows_in_item(largest, items, part)
    if not wraps_it:
        yield itself
    elif is_object and (holds_most or is_array):
        yield from inner
        # JSON around one long text has no rows of its own, and neither has the wrapper of a container.
        is_around_text = isinstance(largest.value, StringView) and not is_chosen
        if not is_around_text and not isinstance(largest.value, ContainerView):
            yield itself
    else:
        # It may as well be a short list, so only a long one inside it goes first.
        yield from filter(_is_long, inner)
        yield itself


def _item_that_may_hold_rows(container: ContainerView, items: list[LargeItem], *, is_chosen: bool) -> LargeItem | None:
    """Its largest item, unless the container can be no wrapper. `items` are its first. Raises Unreadable."""
    if len(items) > FEW_ITEMS:
        if is_chosen or container.brackets != b"{}":
            return None
        # A member that takes up most of an object lies across its middle.
        if middle := container.middle_item():
            return middle
    return max(items, key=_written_size, default=None)


def _rows_in_item(item: LargeItem, beside: list[LargeItem], part: Selection) -> Iterator[RowSource]:
    if not isinstance(item.value, ContainerView | StringView):
        return
    step = part.first + item.position if item.key is None else item.key
    path = child_path(part.path, step)
    for source in row_sources(Selection(item.value, path), is_chosen=False):
        if source.path == path:
            source.siblings = names_beside(beside)
        yield source


def _is_long(source: RowSource) -> bool:
    rows = 0
    with suppress(Withdrawn):
        for batch in source.batches(sums=dict):
            rows += batch.rows
            if rows > FEW_ITEMS:
                return True
    return False


def _as_columns(members: list[LargeItem]) -> dict[str, ContainerView] | None:
    """The members by their keys, if they are a few long lists of plain values, all of one length."""
    if not 1 < len(members) <= FEW_ITEMS:
        return None
    columns = {}
    for member in members:
        if member.key is None or member.key in columns or not isinstance(member.value, ContainerView):
            return None
        columns[member.key] = member.value
    if not all(map(_starts_with_plain_value, columns.values())):
        return None
    lengths = {column.count() for column in columns.values()}
    if len(lengths) > 1 or lengths.pop() <= FEW_ITEMS:
        return None
    return columns


def _starts_with_plain_value(container: ContainerView) -> bool:
    first = next(container.first_items(1), None)
    return first is not None and not isinstance(first.value, ContainerView)


def _written_size(item: LargeItem) -> int:
    return item.value.end() - item.value.start
