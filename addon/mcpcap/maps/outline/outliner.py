"""What the outliners of all kinds share."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache

from mcpcap.common.printable import map_lines
from mcpcap.maps.windows import TextWindow
from mcpcap.reading.text.opening import Opening

# How far past its window a pattern may look.
LOOKAHEAD = 4096
# An entry shows at most this many bytes of the text.
WIDTH = 160
# A pattern for the rest of a line, and enough more to tell that it is too wide.
REST = rb".{0,%d}+" % (WIDTH + 2)

type RawEntry = tuple[int, int, bytes]
"""A level, which is lower for what matters more, the number of a line, and what to show for it.

It is a plain tuple because a megabyte has thousands, and named ones would make an outline a fifth slower.
"""


class Outliner(ABC):
    noun = ""
    """What `total` counts, in the plural."""
    counted_level: int | None = None
    """Set if `total` counts only the entries of one level."""
    sums_up = False
    """Whether an entry says more than its line, so that it is worth showing even beside that line."""

    def __init__(self, opening: Opening, pattern: bytes) -> None:
        self.total = 0
        self._numbering = opening.numbering
        self._pattern = self.compile(pattern)

    @abstractmethod
    def entries(self, window: TextWindow) -> list[RawEntry]:
        """In the order of their lines. Adds to `total`."""

    def last_entries(self) -> list[RawEntry]:
        """Those that were still open at the end of the text."""
        return []

    def shorten(self, lines: bytes) -> bytes:
        """These lines of an outline with less detail, for when they don't all fit."""
        return lines

    def summary(self, named: int) -> str:
        """For the marker."""
        if named < self.total:
            return f"a map of {named:,} of {self.total:,} {self.noun}"
        if named == 1:
            return f"a map of 1 {self.noun.removesuffix('s')}"
        return f"a map of all {named:,} {self.noun}"

    def compile(self, pattern: bytes) -> re.Pattern[bytes]:
        """Patterns are verbose. In them, `^` stands for the number that each line of this text starts with, if any."""
        return _compiled(pattern, self._numbering)

    def find(self, window: TextWindow) -> list[re.Match[bytes]]:
        """The matches of the pattern that start in the window's own range."""
        found = list(self._pattern.finditer(window.text, window.start, window.end + LOOKAHEAD))
        return found[: bisect_left(found, window.end, key=re.Match.start)]

    def numbered(self, window: TextWindow) -> Iterator[tuple[int, re.Match[bytes]]]:
        """The same, each after the number of its line."""
        found = self.find(window)
        return zip(window.lines_at([match.start() for match in found]), found, strict=True)


@lru_cache
def _compiled(pattern: bytes, numbering: bytes) -> re.Pattern[bytes]:
    return re.compile(re.sub(rb"(?<![\[\\])\^", lambda _: numbering, pattern), re.VERBOSE | re.MULTILINE)


def clip_path(path: bytes) -> bytes:
    """Leaves space for a count after it, and keeps the file's own name."""
    if len(path) <= WIDTH - 32:
        return path
    return "…".encode() + path[35 - WIDTH :]


def written(entries: list[RawEntry]) -> bytes:
    """A line for each entry. The server's text is bounded, and can neither start a line nor pass for a marker."""
    lines = [b"%d: %s\n" % (line, text if len(text) <= WIDTH + 1 else _clip(text)) for _, line, text in entries]
    return map_lines(b"".join(lines))


def _clip(text: bytes) -> bytes:
    return text[:WIDTH] + "…".encode()
