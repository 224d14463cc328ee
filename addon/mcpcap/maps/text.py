"""The map of one text, for the cut, and its whole outline, for the reader."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from mcpcap.common.colour import without_colour
from mcpcap.maps.ends import Excerpt, TextEnds
from mcpcap.maps.finder import Finder, finder_for
from mcpcap.maps.outline.kinds import outliner_for
from mcpcap.maps.outline.outliner import written
from mcpcap.maps.windows import Windows
from mcpcap.reading.text.kinds import TextKind, kind_of
from mcpcap.reading.text.opening import OPENING, Opening


class TextMap:
    """Takes a text block by block, in memory proportional to `room`, the largest budget that it can be cut to.

    Without `search` it only keeps the ends. Calls come in this order: any `skip`, any `feed`, and then the others.
    """

    def __init__(self, room: int, search: bool) -> None:
        self._room = room
        self._search = search and room > 0
        self._size = 0
        # All of the text, for as long as it may turn out to fit. The ends can't serve, since a finder may tidy them.
        self._whole: list[bytes] = []
        self._ends = TextEnds(room)
        self._opening = bytearray()
        self._finder: Finder | None = None
        self._is_closed = False

    def skip(self, block: bytes) -> None:
        """Adds bytes that another reading accounts for. They count for the ends and line numbers, and no more."""
        self._count(block)
        self._ends.add(block)

    def feed(self, block: bytes) -> None:
        """Adds whole UTF-8 characters."""
        if not self._search:
            self.skip(block)
            return
        self._count(block)
        if self._finder:
            self._finder.feed(block)
            return
        self._opening += block
        if len(self._opening) >= OPENING and self._size > self._room:
            self._start_finder()

    def trim(self, room: int) -> None:
        """Lets go of what a budget of `room` can't show."""
        self._room = min(self._room, room)
        if self._size > self._room:
            self._whole = []
            self._close()
            self._let_go()

    @property
    def ends(self) -> TextEnds:
        self._close()
        return self._ends

    def cut(self, budget: int, head_ratio: float, notable: bool = True) -> Excerpt:
        if self._size <= budget:
            return Excerpt(head=b"".join(self._whole), middle=b"", tail=b"", shown=self._size)
        self._close()
        if self._finder and notable:
            return self._finder.cut(budget, head_ratio)
        return self._ends.cut(budget, head_ratio)

    def _count(self, block: bytes) -> None:
        self._size += len(block)
        if self._size <= self._room:
            self._whole.append(block)
        else:
            self._whole = []

    def _start_finder(self) -> None:
        text = bytes(self._opening)
        self._opening.clear()
        self._finder = finder_for(Opening(text), self._ends, self._room)
        self._finder.feed(text)

    def _close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        if self._opening:
            self._start_finder()
        if self._finder:
            self._finder.close()
        self._let_go()

    def _let_go(self) -> None:
        self._ends.trim(self._room)
        if self._finder:
            self._finder.trim(self._room)


class OutlineEntry(NamedTuple):
    level: int
    """An entry stands under the nearest earlier one that has a lower level."""
    line: int
    text: bytes
    """As the server wrote it. Pass it through `map_line` before showing it."""
    kind: TextKind


def outline_entries(pieces: Iterable[bytes], first_line: int = 1) -> Iterator[OutlineEntry]:
    """Every entry of a text's outline, in the order of their lines. A log has none."""
    pieces = iter(pieces)
    start = bytearray()
    for piece in pieces:
        start += piece
        if len(start) >= OPENING:
            break
    opening = Opening(bytes(start))
    kind = kind_of(opening)
    if kind is TextKind.LOG:
        return

    outliner = outliner_for(kind, opening)
    windows = Windows(offset=0, line_ends=first_line - 1, prepare=without_colour if opening.is_coloured else bytes)
    fed = chain.from_iterable(map(windows.feed, chain([bytes(start)], pieces)))
    for window in chain(fed, windows.end()):
        yield from (OutlineEntry(*entry, kind) for entry in outliner.entries(window))
    yield from (OutlineEntry(*entry, kind) for entry in outliner.last_entries())


def whole_outline(pieces: Iterable[bytes], first_line: int = 1) -> Iterator[bytes]:
    """The lines of the cut's outline in full, without their line ends."""
    for entry in outline_entries(pieces, first_line):
        yield written([(entry.level, entry.line, entry.text)]).removesuffix(b"\n")
