"""Lays out a search's hits as `git grep` does.

After a line's number, a colon marks a match, a hyphen its context, and an equals sign what it lies under.
"""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from mcpcap.common.printable import escaped
from mcpcap.reader.original.trim import ELLIPSIS
from mcpcap.reader.original.views import as_text
from mcpcap.reader.search.hits import SHOWN_WHOLE, LinePlace, SearchHit, clip
from mcpcap.reader.search.in_text import WINDOW

_GAP = "--\n"
# A generous mean for a line of context, to judge how far around a hit to read.
_CONTEXT_LINE_BYTES = 512


class _Role(Enum):
    MATCH = auto()
    CONTEXT = auto()
    HEADING = auto()


class _ListedLine(NamedTuple):
    role: _Role
    path: str
    number: int | None
    """None for a value in JSON."""
    text: str
    piece: int | None = None
    """Its offset, if only a piece of the line is shown."""

    def place(self) -> tuple[str, int | None, int | None]:
        return self.path, self.number, self.piece


class MatchListing:
    def __init__(self, context: int) -> None:
        self._context = context
        self._hits: list[tuple[SearchHit, list[_ListedLine]]] = []
        self._places: set[object] = set()
        self.size = 0
        """About how many bytes all the hits take."""

    def add(self, hit: SearchHit) -> None:
        lines = list(_lines_for(hit, self._context))
        self._hits.append((hit, lines))
        self.size += sum(len(line.text) for line in lines if line.place() not in self._places)
        self._places.update(line.place() for line in lines)

    def text(self, count: int) -> str:
        """Of the first `count` hits. A line that several of them bring is shown once."""
        page = _ListingPage(marks_gaps=self._context > 0)
        previous = None
        for hit, lines in self._hits[:count]:
            if previous and not self._context and _leaves_heading(previous, hit):
                page.texts.append(_GAP)
            for line in lines:
                page.add(line)
            previous = hit
        return as_text("".join(page.texts).encode(errors="surrogateescape"))


class _ListingPage:
    def __init__(self, *, marks_gaps: bool) -> None:
        self.texts: list[str] = []
        self._marks_gaps = marks_gaps
        self._positions: dict[object, int] = {}
        self._last_numbered: _ListedLine | None = None

    def add(self, line: _ListedLine) -> None:
        position = self._positions.get(line.place())
        if line.number is None:
            if line.role is _Role.MATCH or position is None:
                self._append(line)
            return
        if position is not None:
            if line.role is _Role.MATCH:  # It is there as the context of an earlier hit.
                self.texts[position] = line.text
            return

        if last := self._last_numbered:
            last_number = last.number if last.path == line.path else None
            if last_number is not None and line.number <= last_number and line.role is not _Role.MATCH:
                return  # It is a long line, of which a piece has been shown.
            is_after_gap = last_number is None or line.number > last_number + 1
            if self._marks_gaps and is_after_gap and last.role is not _Role.HEADING:
                self.texts.append(_GAP)
        self._append(line)
        self._last_numbered = line

    def _append(self, line: _ListedLine) -> None:
        self._positions[line.place()] = len(self.texts)
        self.texts.append(line.text)


def _leaves_heading(previous: SearchHit, hit: SearchHit) -> bool:
    """Whether it would seem to lie under a heading of the hit before it, for want of a new one."""
    return hit.path == previous.path and set(hit.headings) < set(previous.headings)


def smaller_forms(hit: SearchHit, context: int) -> Iterator[str]:
    """Ever shorter listings of one hit: with less context, and then with less of its own text."""
    while context:
        context //= 2
        yield _alone(hit, context)
    width = len(hit.text)
    while width:
        left = max(min(hit.column - width // 3, len(hit.text) - width), 0)
        yield _alone(hit._replace(text=clip(hit.text, left, left + width), rows_above=(), headings=()), context=0)
        width = width * 3 // 4
    yield ELLIPSIS


def _alone(hit: SearchHit, context: int) -> str:
    listing = MatchListing(context)
    listing.add(hit)
    return listing.text(1)


def _lines_for(hit: SearchHit, context: int) -> Iterator[_ListedLine]:
    for label, row in hit.rows_above:
        yield _ListedLine(_Role.CONTEXT, label, None, f"{escaped(label)}- {row}\n")
    line, path = hit.line, hit.path
    if line is None:
        yield _ListedLine(_Role.MATCH, path, None, f"{escaped(path)}: {hit.text}\n")
        return

    prefix = f"{escaped(path)}:" if path else ""
    before = _lines_before(line, context) if context else []
    after = _lines_after(line, context) if context else []
    first_number = line.number - len(before)
    for number, text in hit.headings:
        if number < first_number:
            yield _ListedLine(_Role.HEADING, path, number, f"{prefix}{number}={text}\n")
    for number, text in enumerate(before, first_number):
        yield _ListedLine(_Role.CONTEXT, path, number, f"{prefix}{number}-{text}\n")
    if line.is_whole:
        yield _ListedLine(_Role.MATCH, path, line.number, f"{prefix}{line.number}:{hit.text}\n")
    else:
        text = f"{prefix}{line.number}@{line.offset}:{hit.text}\n"
        yield _ListedLine(_Role.MATCH, path, line.number, text, piece=line.offset)
    for number, text in enumerate(after, line.number + 1):
        yield _ListedLine(_Role.CONTEXT, path, number, f"{prefix}{number}-{text}\n")


def _reach(context: int) -> int:
    """How far from a hit its context is looked for. The context stops short at a line that is longer."""
    return WINDOW + context * _CONTEXT_LINE_BYTES


def _lines_before(line: LinePlace, context: int) -> list[str]:
    start = max(line.offset - _reach(context), 0)
    *lines, _own_start = line.text.view.read(start, line.offset - start).rsplit(b"\n", context + 1)
    if start > 0:
        lines = lines[1:]  # The first may lack its start.
    return [_as_context(each) for each in lines[-context:]]


def _lines_after(line: LinePlace, context: int) -> list[str]:
    data = line.text.view.read(line.offset, _reach(context))
    _own_end, *lines = data.split(b"\n", context + 1)
    if 0 < len(lines) <= context:
        # The last has no line end. It counts if it ends the text, or if it is so long that it is trimmed anyway.
        ends_text = len(data) < _reach(context) and lines[-1] != b""
        if not ends_text and len(lines[-1]) <= SHOWN_WHOLE:
            lines.pop()
    return [_as_context(each) for each in lines[:context]]


def _as_context(line: bytes) -> str:
    if len(line) > SHOWN_WHOLE:
        return line[:_CONTEXT_LINE_BYTES].decode(errors="ignore") + ELLIPSIS
    return line.removesuffix(b"\r").decode(errors="surrogateescape")
