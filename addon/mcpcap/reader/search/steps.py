"""Chooses whether a part of an original is searched by lines or by values."""

from collections.abc import Iterator

from mcpcap.reader.arguments import FindMatches
from mcpcap.reader.original.detect import json_in
from mcpcap.reader.original.pointer import Selection
from mcpcap.reader.original.values import ContainerView
from mcpcap.reader.search.hits import SearchedText, SearchStep
from mcpcap.reader.search.in_json import JsonPlace, in_document, in_value
from mcpcap.reader.search.in_text import matching_lines
from mcpcap.reader.search.pattern import Pattern


def search_steps(
    part: Selection, text: SearchedText, operation: FindMatches, pattern: Pattern, offset: int
) -> Iterator[SearchStep]:
    """JSON is searched by values, unless the call speaks of its lines."""
    if operation.end_line:
        return matching_lines(text, pattern, offset)
    if operation.context and b"\n" in text.view.read(0, 1024).strip() and json_in(text.view):
        return _indented_json_by_lines(part, text, pattern, offset)
    return _by_values(part, text, pattern, offset)


def _by_values(part: Selection, text: SearchedText, pattern: Pattern, offset: int) -> Iterator[SearchStep]:
    place = JsonPlace(part.path, part.first)
    if isinstance(text.view, ContainerView):
        return in_value(text.view, pattern, offset, place)
    return in_document(text, pattern, offset, place)


def _indented_json_by_lines(part: Selection, text: SearchedText, pattern: Pattern, offset: int) -> Iterator[SearchStep]:
    """It goes by values after all from the first match in a long line, since a long string reads well only once it is
    decoded. It also does if no line matches, since `^failed$` can match only a value.
    """
    has_matched = False
    for step in matching_lines(text, pattern, offset):
        if step.hit and step.hit.line:
            if not step.hit.line.is_whole:
                line_start = text.lines.start_of(step.hit.line.number)
                yield from _by_values(part, text, pattern, max(line_start, offset))
                return
            has_matched = True
        yield step
    if not has_matched:
        yield from _by_values(part, text, pattern, offset)
