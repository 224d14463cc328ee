"""Finds the entries of an outline in a text that comes in blocks. Each kind of text has a subclass."""

import re
from bisect import bisect_left
from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, repeat
from operator import itemgetter, sub
from typing import ClassVar, NamedTuple

from mcpcap.common.printable import map_lines
from mcpcap.maps import genre
from mcpcap.maps.ends import TextKind
from mcpcap.maps.outline.opening import Opening

# A text is searched in windows of this size, whatever its blocks were, so that it always has the same outline.
_WINDOW = 128 * 1024
# How far a pattern can count on seeing, on either side of a window.
_CONTEXT = 2048
# So many lines without an entry are taken for a log: if they read as one, or else if they are not indented as code is.
_SHORTEST_LOG = 40
_LONGEST_SECTION = 400
_IN_MARGIN = re.compile(rb"\n[^\s#/*]")

# The level of what must not be missed, such as an error or a dialog, and of what is shown only if there is room.
URGENT = -2
OPTIONAL = 1000

WIDTH = 160
# The rest of a line, and enough more to tell that it is too wide.
REST = rb".{0,%d}+" % (WIDTH + 2)

type RawEntry = tuple[int, int, bytes]
"""A level, which is lower for what matters more, the number of a line, and what to show for it."""


class TextWindow(NamedTuple):
    """The lines whose preceding line end is in `text[start:end]`. The first of them has the number `line`."""

    text: bytes
    start: int
    end: int
    line: int


class Outliner:
    kind: ClassVar[TextKind]
    noun = ""
    """What `total` counts."""
    counted = range(OPTIONAL)
    """The levels that it counts."""
    sums_up = False
    """Whether an entry says more than its line, so that it is worth showing even beside that line."""

    def __init__(self, opening: Opening, pattern: bytes) -> None:
        self.total = 0
        self.line_ends = -1
        self._numbering = opening.numbering
        self._pattern = self.compile(pattern)
        # Every line is found by the line end before it, because `re` is fast only when a pattern starts with a literal.
        self._waiting = bytearray(b"\n")
        self._start = 0

    def compile(self, pattern: bytes) -> re.Pattern[bytes]:
        """In a pattern, `^` stands for the number that each line of this text starts with, if any."""
        return _compiled(pattern, self._numbering)

    def read(self, block: bytes, last: bool = False) -> Iterator[tuple[TextWindow, list[RawEntry]]]:
        waiting = self._waiting
        waiting += block
        while len(waiting) >= self._start + (1 if last else _WINDOW + _CONTEXT):
            if not self._start and waiting.startswith(BOM_UTF8, 1):
                del waiting[1 : 1 + len(BOM_UTF8)]
            end = min(len(waiting), self._start + _WINDOW)
            window = TextWindow(bytes(memoryview(waiting)[: end + _CONTEXT]), self._start, end, self.line_ends + 2)
            self._start = min(end, _CONTEXT)
            del waiting[: end - self._start]
            entries = self.entries(window)
            yield window, entries + self.last_entries() if last and len(waiting) == self._start else entries

    def entries(self, window: TextWindow) -> list[RawEntry]:
        """In the order of their lines. Adds to `total`, and to `line_ends` by calling `numbers`."""
        raise NotImplementedError

    def last_entries(self) -> list[RawEntry]:
        return []

    def may_be_log(self, window: TextWindow, entries: list[RawEntry]) -> bool:
        """Whether this window, which has just given these entries, is worth a search for failures.

        It is judged by a sample from about the middle of its longest run of lines without an entry.
        """
        lines = [window.line, *map(itemgetter(1), entries), self.line_ends]
        gaps = list(map(sub, lines[1:], lines))
        if (longest := max(gaps)) < _SHORTEST_LOG:
            return False
        middle = (lines[gaps.index(longest)] + longest / 2 - window.line) / (lines[-1] - window.line)
        at = window.start + int(middle * (window.end - window.start))
        sample = window.text[at : at + 512]
        signs = (genre.LOGGED, _IN_MARGIN) if longest > _LONGEST_SECTION else (genre.LOGGED,)
        return any(2 * len(sign.findall(sample)) > genre.count_filled_lines(sample) for sign in signs)

    def find(self, window: TextWindow) -> list[re.Match[bytes]]:
        found = list(self._pattern.finditer(window.text, window.start))
        return found[: bisect_left(found, window.end, key=re.Match.start)]

    def finds_any(self, opening: Opening) -> bool:
        return self._pattern.search(opening.text) is not None

    def numbers(self, window: TextWindow, found: list[re.Match[bytes]]) -> list[int]:
        """Of the lines that follow these matches' starts. `map` keeps the counting out of Python."""
        text, start, end, line = window
        starts = list(map(re.Match.start, found))
        *numbers, after = accumulate(map(text.count, repeat(ord("\n")), [start, *starts], [*starts, end]), initial=line)
        self.line_ends = after - 2
        return numbers[1:]

    def shorten(self, lines: bytes) -> bytes:
        """These lines of an outline with less detail, for when they don't all fit."""
        return lines

    def summary(self, named: int) -> str:
        if named == self.total:
            return f"a map of all {named:,} {self.noun}" if named > 1 else f"a map of 1 {self.noun.removesuffix('s')}"
        return f"a map of {named:,} of {self.total:,} {self.noun}"


@lru_cache
def _compiled(pattern: bytes, numbering: bytes) -> re.Pattern[bytes]:
    return re.compile(re.sub(rb"(?<![\[\\])\^", lambda _: numbering, pattern), re.VERBOSE | re.MULTILINE)


def clip(text: bytes, width: int = WIDTH) -> bytes:
    return text if len(text) <= width + 1 else text[:width] + "…".encode()


def clip_path(path: bytes) -> bytes:
    """Leaves room for a count after it, and keeps the file's own name."""
    return path if len(path) <= WIDTH - 32 else "…".encode() + path[35 - WIDTH :]


def written(entries: list[RawEntry]) -> bytes:
    """A line for each entry. The server's text is bounded, and can neither start a line nor pass for a marker."""
    lines = b"".join([b"%d: %s\n" % (line, text if len(text) <= WIDTH else clip(text)) for _, line, text in entries])
    return map_lines(lines)
