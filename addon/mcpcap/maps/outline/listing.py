"""Chooses the lines of an outline that fit a room. They are written once, since a text is cut more than once."""

from bisect import bisect_left, bisect_right
from functools import cached_property
from itertools import accumulate

from mcpcap.maps.outline.outliner import OPTIONAL, Outliner, RawEntry, written

# Of what is urgent, one line comes first for each of these bytes of room, so that a crowd leaves room for the rest.
_ROOM_FOR_URGENT = 400


class Listing:
    """Entries are known by their places, which are in the order of their lines."""

    def __init__(self, entries: list[RawEntry], outliner: Outliner) -> None:
        self._outliner = outliner
        self._levels = [entry[0] for entry in entries]
        self._numbers = [entry[1] for entry in entries]
        self._text = written(entries)
        self._lines = self._text.splitlines(keepends=True)
        counted = {level for level in set(self._levels) if level in outliner.counted}
        self._is_counted = bytes(map(counted.__contains__, self._levels))

    @cached_property
    def _short_lines(self) -> list[bytes]:
        return self._outliner.shorten(self._text).splitlines(keepends=True)

    def before(self, line: int) -> int:
        """How many entries come before this line."""
        return bisect_left(self._numbers, line)

    def choose(self, first: int, last: int, room: int) -> tuple[list[int], list[bytes]]:
        """The entries for the lines from `first` to `last` that fit, and how each is written."""
        start, end = self.before(first), self.before(last + 1)
        beside = [*reversed(range(start)), *range(end, len(self._lines))] if self._outliner.sums_up else []
        wanted = slice(0, len(self._lines)) if beside else slice(start, end)
        if sum(map(len, self._lines[wanted])) <= room:
            return list(range(wanted.start, wanted.stop)), self._lines[wanted]

        by_level = sorted(range(start, end), key=self._levels.__getitem__)
        urgent = bisect_left(by_level, 0, key=self._levels.__getitem__)
        some = min(urgent, 1 + room // _ROOM_FOR_URGENT)
        enclosing, others = self._enclosing(by_level[urgent:]), by_level[urgent:]
        for place in enclosing:
            others.remove(place)
        ranked = by_level[:some] + enclosing + others + by_level[some:urgent] + beside
        lines = self._short_lines
        chosen = sorted(ranked[: bisect_right(list(accumulate([len(lines[place]) for place in ranked])), room)])
        return chosen, [lines[place] for place in chosen]

    def named(self, chosen: list[int], first: int, last: int) -> int:
        """How many of what the outliner counts are in the head, among the chosen or in the tail."""
        start, end, is_counted = self.before(first), self.before(last + 1), self._is_counted
        between = chosen[bisect_left(chosen, start) : bisect_left(chosen, end)]
        return is_counted.count(1, 0, start) + sum(map(is_counted.__getitem__, between)) + is_counted.count(1, end)

    def _enclosing(self, by_level: list[int]) -> list[int]:
        """The last of these entries, after those that it stands under. The tail belongs to them."""
        places, end = [-1], 0
        while end < len(by_level) and (level := self._levels[by_level[end]]) < OPTIONAL:
            end = bisect_right(by_level, level, key=self._levels.__getitem__)
            if by_level[end - 1] > places[-1]:
                places.append(by_level[end - 1])
        return places[1:]
