"""Searches JSON: a small value that matches is one row, a large one is searched inside, a long string as text."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from mcpcap.jsonscan.compact import compact, unescaped
from mcpcap.jsonscan.pieces import child_path, quote, split_member, unquote
from mcpcap.jsonscan.skeleton import MAX_DEPTH, Unreadable
from mcpcap.reader.original.detect import json_in
from mcpcap.reader.original.lines import LineIndex
from mcpcap.reader.original.strings import StringView
from mcpcap.reader.original.trim import ELLIPSIS, FIELDS_SHOWN, as_row, trimmed_fields
from mcpcap.reader.original.values import WINDOW, ContainerView, LargeItem, skip_space
from mcpcap.reader.original.views import Slice, View, as_text
from mcpcap.reader.original.walk import Lookahead, SmallItems, walk
from mcpcap.reader.search.matches import (
    SHOWN_WHOLE,
    Pattern,
    SearchHit,
    SearchStep,
    around,
    clip,
    matching_lines,
    search_coloured,
)

PREVIEW_BYTES = 80


def in_document(
    view: View, lines: LineIndex, pattern: Pattern, offset: int, path: str, label: str, first: int = 0, depth: int = 0
) -> Iterator[SearchStep]:
    """Rows for as long as the text proves to be JSON, and lines from there on. `label` goes before line numbers."""
    last = SearchStep(offset)
    try:
        if container := json_in(view):
            if offset < container.start:
                yield from matching_lines(Slice(view, 0, container.start), lines, pattern, offset, label)
            search = _JsonSearch(view, pattern)
            for last in search.container(container, offset, path, first, depth):
                yield last
            if search.lookahead.is_exhausted or not view.read(skip_space(view, container.end()), 1):
                return
            last = SearchStep(container.end())
    except Unreadable:
        pass
    yield from _as_json_lines(matching_lines(view, lines, pattern, max(last.resume_at(), offset), label), lines)


def _as_json_lines(steps: Iterator[SearchStep], lines: LineIndex) -> Iterator[SearchStep]:
    """A hit in JSON Lines reads as a row does: unescaped, and if it is a piece of its line, with the other fields."""
    number, row, is_one_hit = 0, "", False
    for step in steps:
        hit = step.hit
        if hit and (line := hit.line):
            if line.whole:
                hit = replace(hit, text=_unescaped_line(hit.text)) if "\\u" in hit.text else hit
            elif line.number != number:
                number, start = line.number, lines.start_of(line.number)
                row = _row_at(line.view, start)
                is_one_hit = bool(row) and b"\n" in line.view.read(start, WINDOW)
            elif is_one_hit:
                continue
            if row and line.number == number:
                hit = replace(hit, above=((f"{hit.path}:{number}".removeprefix(":"), row),))
        yield step._replace(hit=hit)


def _unescaped_line(text: str) -> str:
    with suppress(ValueError, RecursionError):
        if isinstance(json.loads(text), dict | list):
            return unescaped(text.encode()).decode()
    return text


def _row_at(view: View, start: int) -> str:
    with suppress(Unreadable):
        if view.read(start, 2) == b'{"':
            return as_row(trimmed_fields(ContainerView(view, start)))
    return ""


def in_value(container: ContainerView, pattern: Pattern, offset: int, path: str) -> Iterator[SearchStep]:
    """Offsets count from the container's opening bracket, as they do when it is paged."""
    for finding in _JsonSearch(container.parent, pattern).container(container, container.start + offset, path, 0, 0):
        yield finding.within(lambda at: at - container.start)


def _in_string(string: StringView, pattern: Pattern, offset: int, path: str, depth: int) -> Iterator[SearchStep]:
    inner = string.text_offset(offset)
    for finding in in_document(string, LineIndex(string), pattern, inner, path, path, depth=depth + 1):
        yield finding.within(string.written_offset)


class _JsonSearch:
    def __init__(self, view: View, pattern: Pattern) -> None:
        self._pattern = pattern
        self._search = pattern.regex.search
        self._anchored = bool(re.search(r"(?<!\[)\^|\$|\\[AZ]", pattern.source))
        self.lookahead = Lookahead(pattern.sieve, view)

    def container(
        self, container: ContainerView, offset: int, path: str, first: int, depth: int
    ) -> Iterator[SearchStep]:
        if depth > MAX_DEPTH:
            raise Unreadable(f"it is nested more than {MAX_DEPTH} levels deep")
        for part in walk(container, offset, self.lookahead):
            yield SearchStep(part.start)
            if isinstance(part, LargeItem):
                yield from self._large(container, part, offset, path, first, depth)
            elif self._pattern.sieve.passes(b",".join(part.items)):
                yield from self._run(container, part, offset, path, first, depth)

    def _run(
        self, container: ContainerView, run: SmallItems, offset: int, path: str, first: int, depth: int
    ) -> Iterator[SearchStep]:
        try:
            rows = compact(run.items, container.brackets)
        except ValueError:
            raise Unreadable(f"it is not valid JSON after byte {run.start:,}") from None
        for (index, start), written, row in zip(run.each(), run.items, rows, strict=True):
            if not self._matches(row, written, container.brackets):
                continue
            key, value = split_member(row) if container.brackets == b"{}" else (None, row)
            if len(row) > SHOWN_WHOLE and not _is_paragraph(value):
                item = container.item(index, start)
                inside = [found for found in self._large(container, item, offset, path, first, depth) if found.hit]
                yield from inside
                # What is left is a match that spans several of the row's values.
                if inside or start < offset:
                    continue
            segment = as_text(unquote(key)) if key else first + index
            yield SearchStep(start, self._row(child_path(path, segment), as_text(unescaped(value))))

    def _matches(self, row: bytes, written: bytes, brackets: bytes) -> bool:
        """A row is tried as it is shown, as it was written, and as the plain text of its values."""
        if self._search(as_text(row)) or (written != row and self._search(as_text(written))):
            return True
        if not self._anchored and b"\\" not in row:
            return False
        parsed = json.loads(brackets[:1] + row + brackets[1:], parse_int=str, parse_float=str)
        return any(search_coloured(self._pattern.regex, text.replace("\r\n", "\n")) for text in _texts(parsed))

    def _row(self, path: str, text: str) -> SearchHit:
        match = self._search(text)
        column = match.start() if match else 0
        if len(text) <= SHOWN_WHOLE:
            return SearchHit(path, text, column)
        left, right = around(text, match) if match else (0, PREVIEW_BYTES)
        return SearchHit(path, clip(text, left, right), column - left)

    def _large(
        self, container: ContainerView, item: LargeItem, offset: int, path: str, first: int, depth: int
    ) -> Iterator[SearchStep]:
        value = item.value
        path = child_path(path, first + item.position if item.key is None else item.key)
        if item.key is not None and item.start >= offset and self._matches_key(item.key):
            preview = container.parent.read(value.start, PREVIEW_BYTES).decode(errors="ignore")
            yield SearchStep(item.start, SearchHit(path, " ".join(preview.split()) + ELLIPSIS, 0))
        if isinstance(value, ContainerView):
            steps = self.container(value, offset, path, 0, depth + 1)
            yield from _within_row(steps, value, path, item.key is None) if value.brackets == b"{}" else steps
        elif isinstance(value, StringView):
            yield from _in_string(value, self._pattern, offset, path, depth)
        elif self._search(text := value.read(0, value.size()).decode()):
            yield SearchStep(value.start, self._row(path, text))

    def _matches_key(self, key: str) -> bool:
        return bool(self._search(key) or self._search(quote(key.encode()).decode() + ":"))


def _within_row(steps: Iterator[SearchStep], row: ContainerView, path: str, in_array: bool) -> Iterator[SearchStep]:
    """Adds the other fields of a large object to the hits in it.

    A hit in one of its own fields becomes the row, trimmed. A deeper hit has the row above it, since an index in a path
    doesn't say what it stands for. An object under a key, with many members, is a map and no row.
    """
    fields: dict[str, str] | None = None
    shown = False
    for step in steps:
        if hit := step.hit:
            parent, _, name = hit.path.rpartition("/")
            own = parent == path and hit.line is None
            if own or in_array:
                fields = trimmed_fields(row) if fields is None else fields
                key = name.replace("~1", "/").replace("~0", "~")
                if own and not shown and (in_array or len(fields) <= FIELDS_SHOWN):
                    shown, text = True, as_row(fields | {key: hit.text})
                    hit = SearchHit(path, text, text.find(hit.text) + hit.column)
                elif own and shown and fields.get(key) == hit.text:
                    continue
                elif in_array and not shown and fields.keys() != {"type", "text"}:  # A block has nothing more to say.
                    hit = replace(hit, above=((path, as_row(fields)), *hit.above))
        yield step._replace(hit=hit)


def _is_paragraph(value: bytes) -> bool:
    """A string of one line, not JSON. As a field of a row it is one hit, however often it matches."""
    return value.startswith(b'"') and value[1:2] not in b"[{" and rb"\n" not in value


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for part in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _texts(part)
