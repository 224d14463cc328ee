"""The cut's map in full: the outline of a text, the digest and the index of rows, or the shape of JSON."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from mcpcap.common.printable import escaped, map_line
from mcpcap.common.sizes import human
from mcpcap.jsonscan.pieces import child_path
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.maps.text import whole_outline
from mcpcap.reader.original.lines import LineIndex
from mcpcap.reader.original.pointer import ROOT, Selection
from mcpcap.reader.original.trim import trimmed
from mcpcap.reader.original.values import ContainerView, LargeItem, value_at
from mcpcap.reader.original.views import BytesView, View, as_text, blocks
from mcpcap.reader.query.find_rows import names_beside
from mcpcap.reading.json_document import FEW_ITEMS, check_after_json
from mcpcap.reading.notations.notation import MAX_PROSE, OPENING, FoundRows
from mcpcap.reading.readings import READ_AGAIN, readings
from mcpcap.reading.rows.digest import Digest
from mcpcap.reading.rows.survey import JsonListSurvey, TableSurvey
from mcpcap.reading.withdrawn import Withdrawn

# A smaller value is not opened up: its path gives all of it at little cost.
SMALL_VALUE = 1024
# So many characters are shown of a row's name, or of an odd node's fields.
_LONGEST_ENTRY = 200


class _PlainText(NamedTuple):
    """No reading as JSON or as rows holds."""

    start: int
    """The offset from which it is mapped. As in a cut, that is where a reading failed, if it failed late."""


type _Structure = Iterator[str] | _PlainText
"""The lines of the map of JSON or of rows, if there is one."""


def outline(part: Selection, size: int) -> View:
    """It stops soon after `size` bytes."""
    text = bytearray()
    for line in _outline(part):
        text += line.encode(errors="backslashreplace") + b"\n"
        if len(text) > size:
            break
    return BytesView(bytes(text))


def _outline(part: Selection) -> Iterator[str]:
    view = part.view
    structure = _structure(view, part.path, first=part.first)
    if not isinstance(structure, _PlainText):
        yield from structure
        return
    has_entries = False
    first_line = LineIndex(view).number_at(structure.start)
    for line in whole_outline(blocks(view, structure.start), first_line=first_line):
        has_entries = True
        yield as_text(line)
    if not has_entries:
        yield f"It has no outline: {_extent(view)} of plain text or log. Use pattern, line, or sql on the table lines."


def _structure(view: View, path: str, *, first: int = 0, siblings: Sequence[bytes] = ()) -> _Structure:
    """`first` is the position of the first item of a list. `siblings` may name the cells of its rows."""
    if isinstance(view, ContainerView):
        return _json(view, path, first, siblings)
    for reading in readings(view.read(0, OPENING)):
        if isinstance(reading, FoundRows):
            structure = _as_rows(view, reading, path)
        else:
            structure = _as_json(view, reading.start, path, first)
        if not isinstance(structure, _PlainText) or structure.start > READ_AGAIN:
            return structure
    return _PlainText(start=0)


def _as_rows(view: View, found: FoundRows, path: str) -> _Structure:
    survey = TableSurvey(found.notation, room=0)
    try:
        for block in blocks(view, found.start):
            survey.feed(block)
    except (Withdrawn, Unreadable):
        return _PlainText(start=found.start + survey.size)

    # As in a cut, the last rows count as read only if the end bears the reading out.
    accounted = found.start + survey.size
    try:
        summary = survey.end()
    except Withdrawn:
        return _PlainText(start=accounted)
    first_line = LineIndex(view).number_at(found.start)
    heading = f"{_label(path)}: {summary.count:,} rows."
    return chain([heading], _rows(summary.digest, summary.count, first_line))


def _as_json(view: View, start: int, path: str, first: int) -> _Structure:
    end = 0
    try:
        document = value_at(view, start)
        assert isinstance(document, ContainerView)
        end = document.end()
        after = view.read(end, MAX_PROSE + 1)
        check_after_json(document.brackets[:1], after)
    except (Withdrawn, Unreadable):
        return _PlainText(start=end)
    if len(after) > MAX_PROSE:
        return _PlainText(start=end)
    return _json(document, path, first, siblings=())


def _json(container: ContainerView, path: str, first: int, siblings: Sequence[bytes]) -> Iterator[str]:
    count = container.count()
    noun = "item" if container.brackets == b"[]" else "key"
    yield f"{_label(path)}: {_number_of(noun, count)}, {human(container.size())}"

    digest = _digest(container, count, siblings)
    if digest and digest.tree and digest.tree.odd:
        yield f"  {digest.tree.odd:,} of {digest.tree.nodes:,} nodes differ from the others:"
        for node in digest.tree.shown:
            yield f"  {escaped(path + node.path)} {_safe(node.fields)}"
    if count > FEW_ITEMS:
        yield from _rows(digest, count, first_line=None)
    else:
        yield from _each_item(list(container.first_items(count)), path, first)


def _each_item(items: list[LargeItem], path: str, first: int) -> Iterator[str]:
    for item in items:
        value = item.value
        step = first + item.position if item.key is None else item.key
        inner = child_path(path, step)
        if value.size() <= SMALL_VALUE:
            yield f"{escaped(inner)}: {trimmed(value)}"
            continue
        structure = _structure(value, inner, siblings=names_beside(items))
        if isinstance(structure, _PlainText):
            yield f"{escaped(inner)}: text of {_extent(value)}"
        else:
            yield from structure


def _digest(container: ContainerView, count: int, siblings: Sequence[bytes]) -> Digest | None:
    survey = JsonListSurvey(container.brackets, room=0)
    if count > FEW_ITEMS:
        survey.start()
    for block in blocks(container, 1):
        survey.feed(block)
        if survey.is_done:
            break
    digest = survey.digest(count)
    return digest.with_names_from(siblings) if digest else None


def _rows(digest: Digest | None, count: int, first_line: int | None) -> Iterator[str]:
    """A line for each field, and then the index: by the rows' lines, or without `first_line` by their positions."""
    if digest is None:
        return
    if digest.covered < count:
        yield f"  in the first {digest.covered:,}:"
    for line in digest.lines():
        yield f"  {line}"
    has_lines = any(entry.line for entry in digest.index)
    for entry in digest.index:
        if has_lines and first_line is not None:
            yield f"{first_line + entry.line}: {_safe(entry.name)}"
        else:
            yield f"row {entry.position}: {_safe(entry.name)}"


def _safe(text: str) -> str:
    return map_line(text[:_LONGEST_ENTRY].encode(errors="replace")).decode()


def _label(path: str) -> str:
    return escaped(path or ROOT)


def _extent(view: View) -> str:
    lines = LineIndex(view).number_at(max(view.size() - 1, 0))
    return f"{_number_of('line', lines)} ({human(view.size())})"


def _number_of(noun: str, count: int) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
