"""Keeps the entries of an outline that a cut could come to show, and chooses those that fit a budget."""

from bisect import bisect_left, bisect_right
from operator import itemgetter

from mcpcap.common.limits import count_newlines
from mcpcap.maps.ends import TextEnds
from mcpcap.maps.layout import Layout, MapLine
from mcpcap.maps.outline.outliner import Outliner, RawEntry, written
from mcpcap.maps.windows import TextWindow

_LEVEL = itemgetter(0)
_LINE = itemgetter(1)
# Hardly any line of an outline is shorter, so a map has no use for more entries than it could hold of these.
_SHORTEST_LINE = 14


class Outline:
    def __init__(self, outliner: Outliner, ends: TextEnds) -> None:
        self._outliner = outliner
        self._ends = ends
        self._entries: list[RawEntry] = []
        """In the order of their lines."""
        self._prune_at = ends.keep // 4

    @property
    def has_entries(self) -> bool:
        return bool(self._entries)

    def read(self, window: TextWindow) -> None:
        """Called before the window is added to the ends."""
        if len(self._entries) > self._prune_at and self._ends.size > 4 * self._ends.keep:
            self._prune()
        self._entries += self._outliner.entries(window)

    def close(self) -> None:
        self._entries += self._outliner.last_entries()

    def trim(self) -> None:
        """Called after the ends were trimmed."""
        if len(self._entries) > self._ends.keep // 16:
            self._prune()

    def choose(self, first: int, last: int, budget: int) -> list[MapLine]:
        """The entries for the lines from `first` to `last` that fit, in order."""
        entries = self._entries
        start, end = self._places_of(first, last)
        levels = list(map(_LEVEL, entries))
        by_level = sorted(range(start, end), key=levels.__getitem__)
        ranked = list(dict.fromkeys(_enclosing(by_level, levels) + by_level))
        if self._outliner.sums_up:
            ranked += [*reversed(range(start)), *range(end, len(entries))]
        del ranked[budget // _SHORTEST_LINE * 2 :]  # Writing more would be wasted.

        text = written([entries[place] for place in ranked])
        if len(text) > budget:
            text = self._outliner.shorten(text)
        fitting = text[: text.rfind(b"\n", 0, max(budget, 0)) + 1].splitlines(keepends=True)
        counted_level, sums_up = self._outliner.counted_level, self._outliner.sums_up
        lines = []
        written_at = dict(zip(ranked, fitting, strict=False))
        for place in sorted(written_at):
            level, number, _ = entries[place]
            lines.append(MapLine(number, written_at[place], counted_level in (None, level), sums_up))
        return lines

    def named(self, layout: Layout) -> int:
        """How many of what the outliner counts are in the head, the map or the tail."""
        first, last = layout.first_line, layout.last_line
        start, end = self._places_of(first, last)
        counted_level = self._outliner.counted_level
        in_ends = sum(counted_level in (None, level) for level, _, _ in self._entries[:start] + self._entries[end:])
        return in_ends + sum(line.counts for line in layout.lines if first <= line.line <= last)

    def summary(self, layout: Layout, named: int) -> str:
        """For the marker. Nothing, if the ends show every entry by themselves."""
        total = self._outliner.total
        if total and (layout.lines or named < total):
            return self._outliner.summary(named)
        return ""

    def unlisted_note(self, named: int) -> bytes:
        unlisted = self._outliner.total - named
        return f"[{self._outliner.noun} not listed: {unlisted:,}]\n".encode() if unlisted else b""

    def _places_of(self, first: int, last: int) -> tuple[int, int]:
        return bisect_left(self._entries, first, key=_LINE), bisect_right(self._entries, last, key=_LINE)

    def _prune(self) -> None:
        """Keeps the entries of the ends, those that may enclose the tail, and the best of the others."""
        entries, ends = self._entries, self._ends
        most_in_an_end = ends.keep // 4
        tail_line = ends.line_ends + 1 - count_newlines(ends.tail)
        start = min(most_in_an_end, bisect_right(entries, count_newlines(ends.head), key=_LINE))
        end = max(start, len(entries) - most_in_an_end, bisect_right(entries, tail_line, key=_LINE))

        between = entries[start:end]
        last_of_level = {entry[0]: entry for entry in between}
        kept = sorted(between, key=_LEVEL)[: ends.keep // 2 // _SHORTEST_LINE]
        kept += set(last_of_level.values()).difference(kept)
        entries[start:end] = sorted(kept, key=_LINE)
        self._prune_at = 2 * len(entries) + 1000


def _enclosing(by_level: list[int], levels: list[int]) -> list[int]:
    """The last of these entries, after those that it stands under. The tail belongs to them."""
    last_of_level = {levels[place]: place for place in by_level}
    places: list[int] = []
    for place in last_of_level.values():
        if not places or place > places[-1]:
            places.append(place)
    return places
