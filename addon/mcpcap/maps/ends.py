"""The start and the end of a text, which every cut shows, and the cut that shows nothing else."""

import re
from collections import deque
from dataclasses import dataclass
from typing import Literal

from mcpcap.common.tokens import INNER
from mcpcap.maps import cutpoints

_JSON_LINES = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{[^\n]*\}|\[[^\n]*\])[ \r]*\n\s*(?:\{\s*"|\[\s*["\[{\d-])')

TAIL_LABEL = b"[line %d to the end]\n"

type TextKind = Literal["plain", "log", "code", "prose", "diff", "files", "tree", "search", "rows"]


@dataclass(frozen=True, slots=True)
class Excerpt:
    """The marker goes between `head` and `middle`. `shown` counts the text's own bytes, without labels."""

    head: bytes
    middle: bytes
    tail: bytes
    shown: int
    tidied: bool = False
    kind: TextKind = "plain"
    missing: tuple[int, int] | None = None
    """The first and the last line, counted from 1, that are not whole in the head or the tail."""
    mapped: str = ""
    """What the middle holds, in our own words and numbers only, such as `41 of 257 definitions`."""
    digest: str = ""
    """For the marker. It holds the server's text, bounded and quoted, and counts against the budget."""
    missing_rows: range = range(0)
    """Of a table, from 0: those between the head and the tail."""
    remark: str = ""
    """Goes on from `mapped`, such as `, with the 2 rare ones`."""
    search: str = ""
    """A pattern for the reader that is known to match a line of the text. Without one, suggest reading by line."""


class TextEnds:
    """The first and the last `room` bytes of a text, and a margin."""

    def __init__(self, room: int) -> None:
        self.keep = room + cutpoints.MARGIN
        self.size = 0
        self.line_ends: int | None = None
        """Of the whole text. A finder sets it, because its search counts them anyway."""
        self.tidied = False
        self.head = b""
        self._last: deque[bytes] = deque()
        self._last_size = 0

    def add(self, piece: bytes) -> None:
        self.size += len(piece)
        if len(self.head) < self.keep:
            self.head += piece[: self.keep - len(self.head)]
        self._last.append(piece)
        self._last_size += len(piece)
        while self._last_size - len(self._last[0]) >= self.keep:
            self._last_size -= len(self._last.popleft())

    def trim(self, room: int) -> None:
        self.keep = min(self.keep, room + cutpoints.MARGIN)
        self.head, self._last = self.head[: self.keep], deque([self.tail])
        self._last_size = len(self._last[0])

    @property
    def tail(self) -> bytes:
        return b"".join(self._last)[-self.keep :].lstrip(INNER)

    def needs_whole_lines(self, budget: int, head_ratio: float) -> bool:
        """JSON Lines stay whole, unless their lines are so long that little would be shown."""
        return bool(_JSON_LINES.match(self.head)) and sum(map(len, self.split(budget, head_ratio, True))) >= budget // 4

    def split(self, budget: int, head_ratio: float, whole_lines: bool = False) -> tuple[bytes, bytes]:
        """A head and a tail that fill the budget, of a text that is larger than it."""
        head = cutpoints.first(self.head, int(budget * head_ratio), whole_lines=whole_lines)
        tail = cutpoints.last(self.tail, budget - len(head) if head_ratio < 1 else 0, whole_lines=whole_lines)
        if head_ratio > 0:
            head = cutpoints.first(self.head, budget - len(tail), whole_lines=whole_lines)
        return head, tail

    def missing(self, head: bytes, tail: bytes) -> tuple[int, int] | None:
        """`Excerpt.missing`, for this start and this end of the text."""
        if self.line_ends is None:
            return None
        inside_a_line = not self.tail.endswith(b"\n" + tail)
        return head.count(b"\n") + 1, self.line_ends - tail.count(b"\n") + inside_a_line

    def cut(self, budget: int, head_ratio: float) -> Excerpt:
        if self.size <= budget:
            return Excerpt(self.head, b"", b"", self.size, self.tidied)
        head, tail = self.split(budget, head_ratio, self.needs_whole_lines(budget, head_ratio))
        return Excerpt(head, b"", tail, len(head) + len(tail), self.tidied, missing=self.missing(head, tail))
