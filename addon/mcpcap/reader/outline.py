"""The cut's map in full: the outline of a text, the digest and the index of rows, or the shape of JSON."""

from collections.abc import Iterator
from contextlib import suppress

from mcpcap.common.printable import escaped, map_line
from mcpcap.common.sizes import human
from mcpcap.jsonscan.pieces import child_path
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.maps.text import whole_outline
from mcpcap.reader.original.lines import LineIndex
from mcpcap.reader.original.pointer import ROOT, Selection
from mcpcap.reader.original.trim import trimmed
from mcpcap.reader.original.values import ContainerView, value_at
from mcpcap.reader.original.views import BytesView, View, as_text, blocks
from mcpcap.reader.query.row_source import names_beside
from mcpcap.reading.json_document import FEW_ITEMS, check_after_json
from mcpcap.reading.notations.notation import MAX_PROSE, OPENING, FoundRows
from mcpcap.reading.readings import READ_AGAIN, readings
from mcpcap.reading.rows.digest import Digest
from mcpcap.reading.rows.survey import JsonListSurvey, TableSurvey
from mcpcap.reading.withdrawn import Withdrawn

# A smaller value is not opened up: its path gives all of it at little cost.
SMALL_VALUE = 1024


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
    if not isinstance(structure, int):
        yield from structure
        return
    has_entries = False
    for line in whole_outline(blocks(view, structure), first_line=LineIndex(view).number_at(structure)):
        has_entries = True
        yield as_text(line)
    if not has_entries:
        yield f"It has no outline: {_extent(view)} of plain text or log. Use pattern, line, or sql on the table lines."


def _structure(view: View, path: str, *, first: int = 0, siblings: tuple[bytes, ...] = ()) -> Iterator[str] | int:
    """The map of JSON or of rows. If no such reading holds, the offset from which the text is mapped."""
    if isinstance(view, ContainerView):
        return _json(view, path, first, siblings)
    for reading in readings(view.read(0, OPENING)):
        accounted = 0
        with suppress(Withdrawn, Unreadable):
            if isinstance(reading, FoundRows):
                survey = TableSurvey(reading.notation, room=0)
                for block in blocks(view, reading.start):
                    try:
                        survey.feed(block)
                    finally:
                        accounted = reading.start + survey.size
                summary = survey.end()
                first_line = LineIndex(view).number_at(reading.start)
                return iter(
                    [f"{_label(path)}: {summary.count:,} rows.", *_rows(summary.digest, summary.count, first_line)]
                )
            container = value_at(view, reading.start)
            assert isinstance(container, ContainerView)
            accounted = container.end()
            after = view.read(accounted, MAX_PROSE + 1)
            check_after_json(container.brackets[:1], after)
            if len(after) <= MAX_PROSE:
                return _json(container, path, first, siblings=())
        if accounted > READ_AGAIN:
            return accounted
    return 0


def _json(container: ContainerView, path: str, first: int, siblings: tuple[bytes, ...]) -> Iterator[str]:
    count = container.count()
    noun = "item" if container.brackets == b"[]" else "key"
    yield f"{_label(path)}: {count:,} {noun if count == 1 else noun + 's'}, {human(container.size())}"
    digest = _digest(container, count, siblings)
    if digest and digest.tree and digest.tree.odd:
        yield f"  {digest.tree.odd:,} of {digest.tree.nodes:,} nodes differ from the others:"
        yield from (f"  {escaped(path + node.path)} {_safe(node.fields)}" for node in digest.tree.shown)
    if count > FEW_ITEMS:
        yield from _rows(digest, count, first_line=None)
        return
    items = list(container.first_items(count))
    for item in items:
        value = item.value
        inner = child_path(path, first + item.position if item.key is None else item.key)
        if value.size() <= SMALL_VALUE:
            yield f"{escaped(inner)}: {trimmed(value)}"
            continue
        structure = _structure(value, inner, siblings=tuple(names_beside(items)))
        if isinstance(structure, int):
            yield f"{escaped(inner)}: text of {_extent(value)}"
        else:
            yield from structure


def _digest(container: ContainerView, count: int, siblings: tuple[bytes, ...]) -> Digest | None:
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
    yield from (f"  {line}" for line in digest.lines())
    has_lines = first_line is not None and any(entry.line for entry in digest.index)
    for entry in digest.index:
        where = str(entry.line + (first_line or 0)) if has_lines else f"row {entry.position}"
        yield f"{where}: {_safe(entry.name)}"


def _safe(text: str) -> str:
    return map_line(text[:200].encode(errors="replace")).decode()


def _label(path: str) -> str:
    return escaped(path or ROOT)


def _extent(view: View) -> str:
    lines = LineIndex(view).number_at(max(view.size() - 1, 0))
    return f"{lines:,} {'line' if lines == 1 else 'lines'} ({human(view.size())})"
