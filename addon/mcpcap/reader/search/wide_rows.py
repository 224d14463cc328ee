"""Adds its row's other fields, trimmed, to a hit that is only a part of a wide row.

An index or a line number doesn't say which order or which file a match is in. Without the fields, that would take one
more call for each hit.
"""

import json
from collections.abc import Iterator

from mcpcap.jsonscan.compact import unescaped
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.reader.original.trim import FIELDS_SHOWN, as_row, trimmed_fields
from mcpcap.reader.original.values import WINDOW, ContainerView
from mcpcap.reader.original.views import View
from mcpcap.reader.search.hits import SearchStep

# A text block of a result has these, which say nothing about a match in it.
_KEYS_OF_BLOCK = {"type", "text"}


def in_large_object(
    steps: Iterator[SearchStep], row: ContainerView, path: str, *, is_in_array: bool
) -> Iterator[SearchStep]:
    """The first hit in one of the object's own fields is shown as the row. Until then, deeper hits have it above them.

    An object that stands under a key is named by that key, and so is shown above no hit. With many members, it is a
    map and no row at all.
    """
    fields: dict[str, str] | None = None
    is_row_shown = False
    for step in steps:
        hit = step.hit
        if hit is None:
            yield step
            continue
        parent_path, _, segment = hit.path.rpartition("/")
        is_own_field = parent_path == path and hit.line is None
        if not (is_own_field or is_in_array):
            yield step
            continue
        if fields is None:
            fields = trimmed_fields(row)

        key = segment.replace("~1", "/").replace("~0", "~")
        if is_row_shown:
            if is_own_field and fields.get(key) == hit.text:
                continue  # The row has shown it whole.
        elif is_own_field and (is_in_array or len(fields) <= FIELDS_SHOWN):
            text = as_row(fields | {key: hit.text})
            hit = hit._replace(path=path, text=text, column=text.find(hit.text) + hit.column)
            is_row_shown = True
        elif is_in_array and fields.keys() != _KEYS_OF_BLOCK:
            hit = hit._replace(rows_above=((path, as_row(fields)), *hit.rows_above))
        yield step._replace(hit=hit)


def in_json_lines(steps: Iterator[SearchStep]) -> Iterator[SearchStep]:
    """A line that is JSON is shown without needless escapes, and a piece of a long one has its row above it.

    A row that is short enough to have been a small item of an array is one hit, as it would be there.
    """
    row_number, row, is_one_hit = 0, "", False
    for step in steps:
        hit = step.hit
        if hit is None or hit.line is None:
            yield step
        elif hit.line.is_whole:
            yield step._replace(hit=hit._replace(text=_unescaped_line(hit.text))) if "\\u" in hit.text else step
        else:
            text, number = hit.line.text, hit.line.number
            if number != row_number:
                start = text.lines.start_of(number)
                row_number, row = number, _trimmed_row_at(text.view, start)
                is_one_hit = bool(row) and b"\n" in text.view.read(start, WINDOW)
            elif is_one_hit:
                continue
            if row:
                label = f"{hit.path}:{number}" if hit.path else str(number)
                hit = hit._replace(rows_above=((label, row),))
            yield step._replace(hit=hit)


def _unescaped_line(line: str) -> str:
    """In any other line, such as one of source code, an escape is what the text says."""
    try:
        return unescaped(line.encode()).decode() if isinstance(json.loads(line), dict | list) else line
    except (ValueError, RecursionError):
        return line


def _trimmed_row_at(view: View, start: int) -> str:
    """Empty unless an object starts there."""
    try:
        return as_row(trimmed_fields(ContainerView(view, start))) if view.read(start, 2) == b'{"' else ""
    except Unreadable:
        return ""
