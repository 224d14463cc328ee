"""The whole map of a part of an original: the outline of a text, the digest of rows, or the shape of JSON."""

from collections.abc import Iterator
from contextlib import suppress

from mcpcap.common.printable import escaped
from mcpcap.common.sizes import human
from mcpcap.jsonscan.pieces import child_path
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.maps.text import whole_outline
from mcpcap.reader.original.detect import json_in
from mcpcap.reader.original.lines import LineIndex
from mcpcap.reader.original.pointer import ROOT, Selection
from mcpcap.reader.original.trim import FIELDS_SHOWN, trimmed
from mcpcap.reader.original.values import ContainerView
from mcpcap.reader.original.views import BytesView, View, as_text, blocks
from mcpcap.reader.query.row_source import RowSource, items_of, table_in
from mcpcap.rows.digest import Tally

# A smaller value is not opened up: its path gives all of it at little cost.
SMALL_VALUE = 1024


def outline(part: Selection, size: int) -> View:
    """It stops soon after `size` bytes."""
    text = bytearray()
    for line in _outline(part.view, part.path, part.first):
        text += line.encode() + b"\n"
        if len(text) > size:
            break
    return BytesView(bytes(text))


def _outline(view: View, path: str, first: int) -> Iterator[str]:
    lines = _structure(view, path, first)
    if (line := next(lines, None)) is not None:
        yield line
        yield from lines
        return
    for found in whole_outline(blocks(view)):
        yield (line := as_text(found))
    if line is None:
        yield f"It has no outline: {_extent(view)} of plain text or log. Use pattern, line, or sql on the table lines."


def _structure(view: View, path: str, first: int = 0) -> Iterator[str]:
    """Nothing, unless it is rows or JSON."""
    label = escaped(path or ROOT)
    container = None
    with suppress(Unreadable):
        if rows := table_in(view, path):
            fields = _digest(rows)
            yield f"{label}: {rows.count:,} rows. {rows.shortfall()}".rstrip()
            yield from fields
            return
        found = view if isinstance(view, ContainerView) else json_in(view)
        container = found if found and found.size() else None
    if container is None:
        return
    count, is_array = container.count(), container.brackets == b"[]"
    yield f"{label}: {count:,} {'item' if is_array else 'key'}{'s' * (count != 1)}, {human(container.size())}"
    if count > FIELDS_SHOWN:
        yield from _digest(items_of(container, path))
        return
    for item in container.first_items(count):
        value, inner = item.value, child_path(path, first + item.position if item.key is None else item.key)
        if value.size() <= SMALL_VALUE:
            yield f"{escaped(inner)}: {trimmed(value)}"
        elif lines := list(_structure(value, inner)):
            yield from lines
        else:
            yield f"{escaped(inner)}: text of {_extent(value)}"


def _digest(rows: RowSource) -> list[str]:
    """A line for each field. This reads all the rows, to count them."""
    tally = Tally(rows.format)
    for stretch in rows.stretches():
        tally.add(stretch)
    if (digest := tally.digest(0)) is None:
        return []
    covered = [f"in the first {digest.covered:,}:"] * (digest.covered < rows.count)
    fields = [wordings[0] for wordings in digest.wordings] + ["more fields"] * digest.has_more_fields
    return [f"  {line}" for line in covered + fields]


def _extent(view: View) -> str:
    lines = LineIndex(view).number_at(max(view.size() - 1, 0))
    return f"{lines:,} line{'s' * (lines > 1)} ({human(view.size())})"
