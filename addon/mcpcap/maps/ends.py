"""The start and the end of a text, which every cut shows, and the cut that shows nothing else."""

import re
from collections import deque
from dataclasses import dataclass

from mcpcap.common.limits import count_newlines
from mcpcap.common.tokens import INNER
from mcpcap.maps import cutpoints

_JSON_LINES = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{[^\n]*\}|\[[^\n]*\])[ \r]*\n\s*(?:\{\s*"|\[\s*["\[{\d-])')

TAIL_LABEL = b"[line %d to the end]\n"


@dataclass(frozen=True, slots=True)
class Excerpt:
    """The marker goes between `head` and `middle`. `shown` counts the text's own bytes, without labels."""

    head: bytes
    middle: bytes
    tail: bytes
    shown: int
    tidied: bool = False
    missing: tuple[int, int] | None = None
    """The first and the last line, counted from 1, that are not whole in the head or the tail."""
    mapped: str = ""
    """What the middle holds, in our own words and numbers only, such as `41 of 257 definitions`."""
    remark: str = ""
    """Goes on from `mapped`, such as `, leaving out 2 more lines with a sign of failure`."""
    search: str = ""
    """A pattern for the reader that is known to match a line of the text. Without one, suggest reading by line."""
    has_failures: bool = False
    """Whether a program clearly reports one in the text."""


class TextEnds:
    """The first and the last `room` bytes of a text, and a margin."""

    def __init__(self, room: int) -> None:
        self.keep = room + cutpoints.MARGIN
        self.size = 0
        self.line_ends = 0
        self.tidied = False
        """Whether colour codes or redraws were taken out. Then `size` is that of what is left."""
        self.head = b""
        self._last: deque[bytes] = deque()
        self._last_size = 0

    def add(self, piece: bytes, *, line_ends: int | None = None) -> None:
        """A caller that has counted the piece's `line_ends` passes them, to save the time."""
        self.size += len(piece)
        self.line_ends += count_newlines(piece) if line_ends is None else line_ends
        if len(self.head) < self.keep:
            self.head += piece[: self.keep - len(self.head)]
        self._last.append(piece)
        self._last_size += len(piece)
        while self._last_size - len(self._last[0]) >= self.keep:
            self._last_size -= len(self._last.popleft())

    def trim(self, room: int) -> None:
        self.keep = min(self.keep, room + cutpoints.MARGIN)
        self.head = self.head[: self.keep]
        self._last = deque([self.tail])
        self._last_size = len(self._last[0])

    @property
    def tail(self) -> bytes:
        return b"".join(self._last)[-self.keep :].lstrip(INNER)

    def cut(self, budget: int, head_ratio: float) -> Excerpt:
        """Head and tail, with no map."""
        if self.size <= budget:
            return Excerpt(head=self.head, middle=b"", tail=b"", shown=self.size, tidied=self.tidied)
        head, tail = self._split(budget, head_ratio, whole_lines=self.needs_whole_lines(budget, head_ratio))
        shown = len(head) + len(tail)
        return Excerpt(head, middle=b"", tail=tail, shown=shown, tidied=self.tidied, missing=self.missing(head, tail))

    def needs_whole_lines(self, budget: int, head_ratio: float) -> bool:
        """JSON Lines stay whole, unless their lines are so long that little would be shown."""
        if not _JSON_LINES.match(self.head):
            return False
        head, tail = self._split(budget, head_ratio, whole_lines=True)
        return len(head) + len(tail) >= budget // 4

    def missing(self, head: bytes, tail: bytes) -> tuple[int, int]:
        """`Excerpt.missing`, for this start and this end of the text."""
        last = self.line_ends - count_newlines(tail)
        tail_starts_line = self.tail.endswith(b"\n" + tail)
        return count_newlines(head) + 1, last if tail_starts_line else last + 1

    def _split(self, budget: int, head_ratio: float, *, whole_lines: bool) -> tuple[bytes, bytes]:
        """Each end stops at a line end if one is near, and the other takes up what that leaves."""
        head = cutpoints.first(self.head, int(budget * head_ratio), whole_lines=whole_lines)
        for_tail = budget - len(head) if head_ratio < 1 else 0
        tail = cutpoints.last(self.tail, for_tail, whole_lines=whole_lines)
        if head_ratio > 0:
            head = cutpoints.first(self.head, budget - len(tail), whole_lines=whole_lines)
        return head, tail
