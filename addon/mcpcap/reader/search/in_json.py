"""Searches JSON: a small value that matches is one hit, a large one is searched inside, and a long string as a text."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from mcpcap.jsonscan.compact import compact, unescaped
from mcpcap.jsonscan.pieces import child_path, quote, split_member, unquote
from mcpcap.jsonscan.skeleton import MAX_DEPTH, Unreadable
from mcpcap.reader.original.detect import json_in
from mcpcap.reader.original.lines import LineIndex
from mcpcap.reader.original.strings import StringView
from mcpcap.reader.original.trim import ELLIPSIS, FIELD_BYTES
from mcpcap.reader.original.values import ContainerView, LargeItem, skip_space
from mcpcap.reader.original.views import Slice, View, as_text
from mcpcap.reader.original.walk import Lookahead, SmallItems, walk
from mcpcap.reader.search.hits import SHOWN_WHOLE, SearchedText, SearchHit, SearchStep, around, clip
from mcpcap.reader.search.in_text import matching_lines
from mcpcap.reader.search.pattern import MatchedAs, Pattern
from mcpcap.reader.search.wide_rows import in_json_lines, in_large_object


class JsonPlace(NamedTuple):
    """Where a container lies in the original."""

    path: str
    first: int = 0
    """The index of its first item, which isn't 0 in a range."""
    depth: int = 0

    def inside(self, index: int, key: str | None) -> "JsonPlace":
        segment = self.first + index if key is None else key
        return JsonPlace(child_path(self.path, segment), depth=self.depth + 1)


def in_document(text: SearchedText, pattern: Pattern, offset: int, place: JsonPlace) -> Iterator[SearchStep]:
    """Value by value for as long as the text proves to be JSON, and line by line before and after that."""
    reached = SearchStep(offset)
    try:
        if container := json_in(text.view):
            if offset < container.start:
                yield from matching_lines(replace(text, view=Slice(text.view, 0, container.start)), pattern, offset)
            search = _JsonSearch(text.view, pattern, offset)
            for reached in search.in_container(container, place):
                yield reached
            if search.lookahead.is_exhausted or not text.view.read(skip_space(text.view, container.end()), 1):
                return
            reached = SearchStep(container.end())
    except Unreadable:
        pass  # It is text after all, from the last step on.
    yield from in_json_lines(matching_lines(text, pattern, max(reached.resume_at(), offset)))


def in_value(container: ContainerView, pattern: Pattern, offset: int, place: JsonPlace) -> Iterator[SearchStep]:
    """Offsets count from the container's opening bracket, as they do when it is paged."""
    for step in _JsonSearch(container.parent, pattern, container.start + offset).in_container(container, place):
        yield step.converted_by(lambda in_parent: in_parent - container.start)


class _JsonSearch:
    """A search of the JSON in one view, from the offset `start`."""

    def __init__(self, view: View, pattern: Pattern, start: int) -> None:
        self._view = view
        self._pattern = pattern
        self._start = start
        self.lookahead = Lookahead(pattern.sieve, view)

    def in_container(self, container: ContainerView, place: JsonPlace) -> Iterator[SearchStep]:
        if place.depth > MAX_DEPTH:
            raise Unreadable(f"it is nested more than {MAX_DEPTH} levels deep")
        for part in walk(container, self._start, self.lookahead):
            yield SearchStep(part.start)
            if isinstance(part, LargeItem):
                yield from self._in_large_item(part, place)
            elif self._pattern.sieve.passes(b",".join(part.items)):
                yield from self._in_small_items(container, part, place)

    def _in_small_items(self, container: ContainerView, run: SmallItems, place: JsonPlace) -> Iterator[SearchStep]:
        try:
            items = compact(run.items, container.brackets)
        except ValueError:
            raise Unreadable(f"it is not valid JSON after byte {run.start:,}") from None
        for (index, start), written, item in zip(run.each(), run.items, items, strict=True):
            forms = self._forms(item, written, container.brackets)
            if not any(map(self._pattern.search, forms)):
                continue
            key, value = None, item
            if container.brackets == b"{}":
                quoted_key, value = split_member(item)
                key = as_text(unquote(quoted_key))
            if len(item) > SHOWN_WHOLE and not _is_paragraph(value):
                hits_inside = [step for step in self._in_large_item(container.item(index, start), place) if step.hit]
                yield from hits_inside
                # With none inside, either the match spans several values, or an earlier page has shown it.
                if hits_inside or start < self._start:
                    continue
            path = place.inside(index, key).path
            yield SearchStep(start, self._hit(path, as_text(unescaped(value)), self._pattern.matched_as(forms)))

    def _forms(self, item: bytes, written: bytes, brackets: bytes) -> list[str]:
        """An item is tried as it is shown, as it was written, and as the plain text of each of its keys and values."""
        forms = [as_text(item)]
        if written != item:
            forms.append(as_text(written))
        # The plain texts are slow to get, and can only make a difference to an anchor or where there is an escape.
        if self._pattern.is_anchored or b"\\" in item:
            parsed = json.loads(brackets[:1] + item + brackets[1:], parse_int=str, parse_float=str)
            forms += [text.replace("\r\n", "\n") for text in _texts_in(parsed)]
        return forms

    def _in_large_item(self, item: LargeItem, outer: JsonPlace) -> Iterator[SearchStep]:
        place, value = outer.inside(item.position, item.key), item.value
        if item.key is not None and item.start >= self._start:
            forms = [item.key, quote(item.key.encode()).decode() + ":"]
            if any(map(self._pattern.search, forms)):
                opening = self._view.read(value.start, FIELD_BYTES).decode(errors="ignore")
                preview = " ".join(opening.split()) + ELLIPSIS
                yield SearchStep(item.start, SearchHit(place.path, preview, 0, self._pattern.matched_as(forms)))

        if isinstance(value, StringView):
            text = SearchedText(value, LineIndex(value), place.path)
            for step in in_document(text, self._pattern, value.text_offset(self._start), place):
                yield step.converted_by(value.written_offset)
        elif isinstance(value, ContainerView):
            steps = self.in_container(value, place)
            if value.brackets == b"{}":
                steps = in_large_object(steps, value, place.path, is_in_array=item.key is None)
            yield from steps
        elif self._pattern.search(scalar := value.read(0, value.size()).decode()):
            yield SearchStep(value.start, self._hit(place.path, scalar, self._pattern.matched_as([scalar])))

    def _hit(self, path: str, text: str, matched_as: MatchedAs) -> SearchHit:
        # There is no match in the text that is shown if only another of its forms has one.
        match = self._pattern.regex.search(text)
        column = match.start() if match else 0
        if len(text) <= SHOWN_WHOLE:
            return SearchHit(path, text, column, matched_as)
        left, right = around(text, match) if match else (0, FIELD_BYTES)
        return SearchHit(path, clip(text, left, right), column - left, matched_as)


def _is_paragraph(value: bytes) -> bool:
    """Whether it is a string of one line that isn't JSON. That is one hit, however often it matches."""
    return value.startswith(b'"') and not value.startswith((b'"[', b'"{')) and rb"\n" not in value


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from value
        yield from _texts_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _texts_in(item)
