"""Reads a text of a known kind once, keeps what could be shown of it, and makes the map for a budget."""

from abc import ABC, abstractmethod
from dataclasses import replace

from mcpcap.maps.ends import Excerpt, TextEnds
from mcpcap.maps.layout import LINES_LABEL, Layout, cost_of
from mcpcap.maps.log import listing, passages, signs
from mcpcap.maps.log.failures import Failures
from mcpcap.maps.log.shapes import Shapes
from mcpcap.maps.log.tidy import tidy
from mcpcap.maps.outline.kinds import outliner_for
from mcpcap.maps.outline.listing import Outline
from mcpcap.maps.outline.prose import FENCE_BYTES, fences_around
from mcpcap.maps.windows import TextWindow, Windows
from mcpcap.reading.text import genre
from mcpcap.reading.text.kinds import TextKind, kind_of
from mcpcap.reading.text.opening import Opening

# Below this budget there is no map.
LEAST_FOR_MAP = 512

# One failure's report often needs more than half of a small budget, and matters more than the rest of the head.
_FOR_A_FAILURE = 12 * 1024
_LEAST_HEAD = 1024
# In a written text, a line that looks like a failure may only be quoted. So its passages are short, and take
# nothing from the outline: they get this part of the budget, from the head.
_FOR_FAILURES_IN_WRITING = 1 / 10
# So this many times less of the text is kept around them.
_LESS_ROOM_IN_WRITING = 4


def map_budget(budget: int, head_ratio: float) -> int:
    """A map may take two thirds of the head: at the default ratio, half of the budget."""
    if budget < LEAST_FOR_MAP:
        return 0
    return min(budget // 2, int(budget * head_ratio * 2 / 3))


class Finder(ABC):
    """Adds the text to `ends`, which may already hold what came before it."""

    def __init__(self, ends: TextEnds, *, tidies: bool) -> None:
        self.ends = ends
        self._tidies = tidies
        self._windows = Windows(offset=ends.size, line_ends=ends.line_ends, prepare=self._prepare)

    def feed(self, block: bytes) -> None:
        for window in self._windows.feed(block):
            self._add(window)

    def close(self) -> None:
        for window in self._windows.end():
            self._add(window)

    def _add(self, window: TextWindow) -> None:
        self._read(window)
        self.ends.add(window.piece, line_ends=window.line_ends() - self.ends.line_ends)

    def _prepare(self, piece: bytes) -> bytes:
        if not self._tidies:
            return piece
        tidied = tidy(piece)
        if len(tidied) < len(piece):
            self.ends.tidied = True
        return tidied

    @abstractmethod
    def _read(self, window: TextWindow) -> None: ...

    @abstractmethod
    def trim(self, room: int) -> None:
        """Lets go of what a budget of `room` can't show. Called after `close`."""

    @abstractmethod
    def cut(self, budget: int, head_ratio: float) -> Excerpt:
        """Called after `close`, with budgets that the text as it came doesn't fit."""


def finder_for(opening: Opening, ends: TextEnds, room: int) -> Finder:
    kind = kind_of(opening)
    if kind is TextKind.LOG:
        return LogFinder(opening, ends, room)
    return OutlineFinder(opening, ends, room, kind)


class LogFinder(Finder):
    """The map of a log is its notable passages, and then one line of each shape."""

    def __init__(self, opening: Opening, ends: TextEnds, room: int) -> None:
        super().__init__(ends, tidies=True)
        self._has_events = genre.has_events(opening)
        self._failures = Failures(room)
        self._shapes = Shapes(has_events=self._has_events)

    def _read(self, window: TextWindow) -> None:
        alike = self._shapes.read(window)
        self._failures.read(window, alike)
        if self._failures.has_report and not self._shapes.is_complete and not self._has_events:
            self._shapes.give_up()  # In a tool's varied output, the passages leave too little to be worth the counting.

    def trim(self, room: int) -> None:
        self._failures.trim(room)
        self._shapes.trim(room)

    def cut(self, budget: int, head_ratio: float) -> Excerpt:
        failures = self._failures
        plain = replace(self.ends.cut(budget, head_ratio), search=failures.search(), has_failures=bool(failures.hits))
        most = map_budget(budget, head_ratio)
        if plain.missing is None or not most:
            return plain
        if failures.has_report:
            most = max(most, min(_FOR_A_FAILURE, len(plain.head) - _LEAST_HEAD))
        whole_lines = self.ends.needs_whole_lines(budget, head_ratio)
        layout = Layout(self.ends, plain, budget, most=most, reserved=0, whole_lines=whole_lines)
        has_events = self._has_events and not failures.ends_in_verdict
        layout.fit(*listing.choose(layout, failures, self._shapes, has_events=has_events))

        remark = listing.failures_left_out(layout, failures)
        if not (layout.passages or layout.lines or len(layout.tail) > len(plain.tail)):
            return replace(plain, remark=remark)
        single_lines = _counted(len(layout.lines), "single line") + listing.legend(layout.lines)
        mapped = [_counted(len(layout.passages), "notable passage"), single_lines]
        return replace(
            layout.excerpt(),
            mapped=" + ".join(filter(None, mapped)),
            remark=remark,
            search=plain.search or signs.spelled(b"".join(line.written for line in layout.lines)),
            has_failures=plain.has_failures,
        )


class OutlineFinder(Finder):
    """The map of any other text is its outline, after the passages in which a program reports a failure."""

    def __init__(self, opening: Opening, ends: TextEnds, room: int, kind: TextKind) -> None:
        super().__init__(ends, tidies=opening.is_coloured)
        self._has_fences = kind in (TextKind.MARKUP, TextKind.TREE)
        self._outline = Outline(outliner_for(kind, opening), ends)
        only = genre.PROGRAM_FAILURE_IN_DIFF if kind is TextKind.DIFF else genre.PROGRAM_FAILURE
        self._failures = Failures(room // _LESS_ROOM_IN_WRITING, only=only)

    def _read(self, window: TextWindow) -> None:
        self._outline.read(window)
        self._failures.read(window)

    def close(self) -> None:
        super().close()
        self._outline.close()

    def trim(self, room: int) -> None:
        self._failures.trim(room // _LESS_ROOM_IN_WRITING)
        self._outline.trim()

    def cut(self, budget: int, head_ratio: float) -> Excerpt:
        outline = self._outline
        plain = self.ends.cut(budget, head_ratio)
        reserved = len(outline.unlisted_note(named=0))
        if self._has_fences:
            reserved += FENCE_BYTES
        for_outline = map_budget(budget, head_ratio)
        for_passages = int(budget * _FOR_FAILURES_IN_WRITING) if self._failures.hits else 0
        layout = Layout(self.ends, plain, budget, most=for_outline + for_passages, reserved=reserved, whole_lines=False)
        if plain.missing is None or not for_outline or layout.for_map <= 0:
            return plain

        found = passages.choose(self._failures.hits, layout, min(for_passages, layout.for_map))
        for_lines = layout.for_map - cost_of(found, []) - (len(LINES_LABEL) if found else 0)
        lines = outline.choose(layout.first_line, layout.last_line, for_lines)
        if not (found or outline.has_entries):
            return plain
        layout.fit(found, lines)

        named = outline.named(layout)
        closing, reopening = fences_around(layout.head, layout.tail) if self._has_fences else (b"", b"")
        excerpt = layout.excerpt(closing=closing, note=outline.unlisted_note(named), reopening=reopening)
        mapped = [_counted(len(layout.passages), "notable passage"), outline.summary(layout, named)]
        return replace(excerpt, mapped=" + ".join(filter(None, mapped)), has_failures=bool(self._failures.hits))


def _counted(count: int, noun: str) -> str:
    if not count:
        return ""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
