"""Holds the opening of a text until its kind can be told, and then hands all of it to that kind's finder."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from mcpcap.common.limits import count_newlines
from mcpcap.maps.ends import Excerpt, TextEnds, TextKind
from mcpcap.maps.finder import Finder
from mcpcap.maps.log.finder import LogFinder
from mcpcap.maps.log.tidy import ColourFilter
from mcpcap.maps.outline.finder import OutlineFinder
from mcpcap.maps.outline.kinds import outliner_for
from mcpcap.maps.outline.opening import OPENING, Opening
from mcpcap.maps.outline.outliner import written


class OutlineEntry(NamedTuple):
    level: int
    """An entry stands under the nearest earlier one that has a lower level."""
    line: int
    text: bytes
    """As the server wrote it. Pass it through `map_line` before showing it."""
    kind: TextKind


class TextMap:
    """Takes a text block by block, in memory proportional to `room`, the largest budget that it can be cut to.

    Without `search` it only keeps the ends. Calls come in this order: any `skip`, any `feed`, and then the others.
    """

    def __init__(self, room: int, search: bool) -> None:
        self._room = room
        self._search = search
        self._size = 0
        self._whole: list[bytes] = []
        self._skipped = TextEnds(room)
        self._skipped.line_ends = 0
        self._opening: list[bytes] = []
        self._finder: Finder | None = None
        self._closed = False

    def skip(self, block: bytes) -> None:
        """Adds bytes that another reading accounts for. They count for the ends and line numbers, and no more."""
        self._count(block)
        self._skipped.add(block)
        self._skipped.line_ends = (self._skipped.line_ends or 0) + count_newlines(block)

    def feed(self, block: bytes) -> None:
        """Adds whole UTF-8 characters."""
        self._count(block)
        if self._finder:
            self._finder.feed(block)
            return
        self._opening.append(block)
        if self._size - self._skipped.size > max(self._room, OPENING):
            self._start()

    def trim(self, room: int) -> None:
        """Lets go of what a budget of `room` can't show."""
        self._room = min(self._room, room)
        if self._size > self._room:
            self._close().trim(self._room)
            self._whole = []

    @property
    def ends(self) -> TextEnds:
        return self._close().ends

    def cut(self, budget: int, head_ratio: float, notable: bool = True) -> Excerpt:
        if self._size <= budget:
            return Excerpt(b"".join(self._whole), b"", b"", self._size)
        finder = self._close()
        return (finder if notable else finder.ends).cut(budget, head_ratio)

    def _count(self, block: bytes) -> None:
        self._size += len(block)
        if self._size <= self._room:
            self._whole.append(block)
        else:
            self._whole = []

    def _start(self) -> Finder:
        text = b"".join(self._opening)
        self._opening = []
        self._finder = self._finder_for(text[:OPENING])
        self._finder.start_after(self._skipped)
        self._finder.feed(text)
        return self._finder

    def _finder_for(self, opening: bytes) -> Finder:
        if not (self._search and self._room and opening):
            return Finder(self._room)
        if outliner := outliner_for(start := Opening(opening)):
            return OutlineFinder(self._room, outliner, start.is_coloured)
        return LogFinder(self._room)

    def _close(self) -> Finder:
        finder = self._finder or self._start()
        if not self._closed:
            self._closed = True
            finder.close()
            finder.trim(self._room)
        return finder


def outline_entries(pieces: Iterable[bytes], first_line: int = 1) -> Iterator[OutlineEntry]:
    """Every entry of a text's outline, in the order of their lines. A log or plain text has none."""
    pieces, start = iter(pieces), b""
    while len(start) < OPENING and (piece := next(pieces, None)) is not None:
        start += piece
    if outliner := outliner_for(opening := Opening(start[:OPENING])):
        outliner.line_ends += first_line - 1
        reads = map(outliner.read, map(ColourFilter(opening.is_coloured).feed, chain([start], pieces)))
        for _, entries in chain(chain.from_iterable(reads), outliner.read(b"", last=True)):
            yield from (OutlineEntry(*entry, outliner.kind) for entry in entries)


def whole_outline(pieces: Iterable[bytes], first_line: int = 1) -> Iterator[bytes]:
    """The lines of the cut's outline in full, without their line ends."""
    for entry in outline_entries(pieces, first_line):
        yield written([entry[:3]]).removesuffix(b"\n")
