"""What may be shown of one text, gathered as it streams past: its head and its tail."""

import re
from collections import deque
from dataclasses import dataclass

from mcpcap.abridge import edges

_JSON_LINES = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{[^\n]*\}|\[[^\n]*\])[ \r]*\n\s*(?:\{\s*"|\[\s*["\[{\d-])')


@dataclass(frozen=True, slots=True)
class Excerpt:
    """The marker goes between `head` and `middle`. `shown` counts the text's own bytes, without labels."""

    head: bytes
    middle: bytes
    tail: bytes
    shown: int
    tidied: bool


class TextSketch:
    """Takes a text block by block, in memory proportional to `room`, the largest budget it can be asked for."""

    def __init__(self, room: int, notable: bool) -> None:
        self._keep = room + edges.MARGIN
        self._size = 0
        self._head = b""
        self._recent: deque[bytes] = deque()
        self._recent_size = 0

    def feed(self, block: bytes, search: bool = True) -> None:
        """Adds whole UTF-8 characters."""
        self._size += len(block)
        if len(self._head) < self._keep:
            self._head += block[: self._keep - len(self._head)]
        self._recent.append(block)
        self._recent_size += len(block)
        while self._recent_size - len(self._recent[0]) >= self._keep:
            self._recent_size -= len(self._recent.popleft())

    def trim(self, room: int) -> None:
        """Lets go of what a budget of `room` can't show. Nothing is fed after this."""
        self._keep = min(self._keep, room + edges.MARGIN)
        self._head = self._head[: self._keep]
        self._recent = deque([b"".join(self._recent)[-self._keep :]])

    def cut(self, budget: int, head_ratio: float) -> Excerpt:
        if self._size <= budget:
            return Excerpt(self._head, b"", b"", self._size, False)
        head, tail = self._ends(budget, head_ratio, whole_lines=bool(_JSON_LINES.match(self._head)))
        if len(head) + len(tail) < budget // 4:
            head, tail = self._ends(budget, head_ratio, whole_lines=False)
        return Excerpt(head, b"", tail, len(head) + len(tail), False)

    def _ends(self, budget: int, head_ratio: float, *, whole_lines: bool) -> tuple[bytes, bytes]:
        end = b"".join(self._recent)
        head = edges.first(self._head, int(budget * head_ratio), whole_lines=whole_lines)
        tail = edges.last(end, budget - len(head) if head_ratio < 1 else 0, whole_lines=whole_lines)
        if head_ratio > 0:
            head = edges.first(self._head, budget - len(tail), whole_lines=whole_lines)
        return head, tail
