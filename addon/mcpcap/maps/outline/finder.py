"""Keeps the entries of an outline that a cut can come to show, and fits them between the head and the tail."""

from bisect import bisect_left, bisect_right
from dataclasses import replace
from operator import itemgetter

from mcpcap.maps import cutpoints
from mcpcap.maps.ends import TAIL_LABEL, Excerpt, TextEnds
from mcpcap.maps.finder import Finder, map_room
from mcpcap.maps.log.tidy import ColourFilter
from mcpcap.maps.outline.failures import Failures
from mcpcap.maps.outline.listing import Listing
from mcpcap.maps.outline.outliner import Outliner, RawEntry
from mcpcap.maps.outline.prose import FENCE_BYTES, fences_around

_LEVEL, _LINE = itemgetter(0), itemgetter(1)
# Hardly any line of an outline is shorter, so a map has no use for more entries than its room holds of these.
_LEAST_ENTRY = 14


class OutlineFinder(Finder):
    def __init__(self, room: int, outliner: Outliner, is_coloured: bool) -> None:
        super().__init__(room)
        self.ends.tidied = is_coloured
        self._colour = ColourFilter(is_coloured)
        self._outliner = outliner
        self._failures = Failures()
        self._entries: list[RawEntry] = []
        self._prune_at = room // 4
        self._listing: Listing | None = None

    def feed(self, block: bytes) -> None:
        self._read(self._colour.feed(block))

    def start_after(self, skipped: TextEnds) -> None:
        super().start_after(skipped)
        self._outliner.line_ends += skipped.line_ends or 0

    def close(self) -> None:
        self._read(self._colour.end(), last=True)
        self.ends.line_ends = self._outliner.line_ends
        if failures := self._failures.entries():
            listed = set(map(_LINE, self._entries))
            self._entries = sorted(self._entries + [entry for entry in failures if entry[1] not in listed], key=_LINE)

    def trim(self, room: int) -> None:
        super().trim(room)
        if len(self._entries) > room // 16:
            self._listing = None
            self._prune()

    def cut(self, budget: int, head_ratio: float) -> Excerpt:
        ends, outliner = self.ends, self._outliner
        plain = replace(super().cut(budget, head_ratio), kind=outliner.kind)
        if not plain.missing:
            return plain
        tail, last = plain.tail, plain.missing[1]
        has_fences = outliner.kind in ("prose", "tree")
        label = TAIL_LABEL % (outliner.line_ends + 1 - tail.count(b"\n")) if tail else b""
        spare = len(label + self._unlisted(0)) + FENCE_BYTES * has_fences
        room = min(map_room(budget, head_ratio), budget - len(tail)) - spare
        if room <= 0:
            return plain
        if self._listing is None:
            self._listing = Listing(self._entries, outliner)
        listing, head_room = self._listing, budget - len(tail) - spare
        head = cutpoints.first(ends.head, head_room - room)
        first = head.count(b"\n") + 1
        chosen, lines = listing.choose(first, last, room)

        # What the map leaves goes back to the head, which swallows the entries that it reaches.
        head_room -= sum(map(len, lines))
        while True:
            longer = cutpoints.first(ends.head, head_room)
            head, first = longer, first + longer.count(b"\n", len(head)) - head.count(b"\n", len(longer))
            if outliner.sums_up or not (reached := bisect_left(chosen, listing.before(first))):
                break
            head_room += sum(map(len, lines[:reached]))
            del chosen[:reached], lines[:reached]

        named = listing.named(chosen, first, last)
        closing, reopening = fences_around(head, tail) if has_fences else (b"", b"")
        middle = b"".join([*lines, self._unlisted(named), label, reopening])
        mapped = outliner.summary(named) if outliner.total and (lines or named < outliner.total) else ""
        shown = len(head) + len(tail)
        return Excerpt(head + closing, middle, tail, shown, ends.tidied, outliner.kind, (first, last), mapped)

    def _unlisted(self, named: int) -> bytes:
        unlisted = self._outliner.total - named
        return f"[{self._outliner.noun} not listed: {unlisted:,}]\n".encode() if unlisted else b""

    def _read(self, text: bytes, last: bool = False) -> None:
        outliner = self._outliner
        self.ends.add(text)
        for window, entries in outliner.read(text, last):
            self._entries += entries
            if outliner.may_be_log(window, entries):
                self._failures.search(window)
            if len(self._entries) > self._prune_at and self.ends.size > 4 * self.ends.keep:
                self._prune()

    def _prune(self) -> None:
        """Keeps the entries of the ends, those that may enclose the tail, and the best of the others."""
        entries, keep = self._entries, self.ends.keep
        in_head = min(keep // 4, bisect_right(entries, self.ends.head.count(b"\n"), key=_LINE))
        tail_line = self._outliner.line_ends + 1 - self.ends.tail.count(b"\n")
        in_tail = max(in_head, len(entries) - keep // 4, bisect_right(entries, tail_line, key=_LINE))
        between = entries[in_head:in_tail]
        last_of_level = dict(zip(map(_LEVEL, between), between, strict=True))
        between.sort(key=_LEVEL)
        most = keep // 2 // _LEAST_ENTRY
        kept = between[:most]
        kept += set(last_of_level.values()).difference(kept)
        entries[in_head:in_tail] = sorted(kept, key=_LINE)
        self._prune_at = 2 * len(entries) + 1000
