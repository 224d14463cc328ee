"""Divides a budget between the head, the map and the tail.

The tail keeps what it would have had without a map. The map takes what it needs from the head, up to a limit, and what
it leaves goes back to the head.
"""

from dataclasses import dataclass

from mcpcap.common.marker import NOTE
from mcpcap.common.printable import map_lines
from mcpcap.maps import cutpoints
from mcpcap.maps.ends import TAIL_LABEL, Excerpt, TextEnds

# Sets the numbered lines apart from the passages before them.
LINES_LABEL = b"[single lines, by their numbers]\n"


@dataclass(slots=True)
class MapLine:
    line: int
    written: bytes
    counts: bool
    """Whether it is one of the things that the marker counts, such as a definition or a failure."""
    sums_up: bool = False
    """Whether it says more than the line itself, so that it is worth showing even where the head has that line."""


@dataclass(slots=True)
class Passage:
    """A stretch of the text, with the offset and the line at which it starts."""

    start: int
    line: int
    starts_line: bool
    text: bytes

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def cost(self) -> int:
        """No less than it takes, either under its label or as a part of the head or the tail."""
        return len(b"[line %d]\n\n" % self.line) + len(self.text)

    def written(self) -> bytes:
        text = self.text.replace(b"\r\n", b"\n").replace(b"\r", b" ").removesuffix(b"\n")
        # The notes that stand in for base64 are our own marks, and stay.
        between = [map_lines(stretch) for stretch in NOTE.split(text)]
        notes = [*NOTE.findall(text), b""]
        safe = b"".join(stretch + note for stretch, note in zip(between, notes, strict=True))
        return b"[line %d]\n%s\n" % (self.line, safe)


class Layout:
    """The ends of one cut. It starts with the shortest head, and `fit` lengthens that once the map is chosen."""

    def __init__(self, ends: TextEnds, plain: Excerpt, budget: int, *, most: int, reserved: int, whole_lines: bool):
        """The map may take up to `most` bytes, of which `reserved` are neither passages nor lines."""
        self.ends = ends
        self.whole_lines = whole_lines
        self.tail = plain.tail
        self._tail_line = ends.line_ends + 1 - self.tail.count(b"\n")
        reserved += len(TAIL_LABEL % self._tail_line)
        self._for_head_and_map = budget - len(self.tail) - reserved
        self.for_map = min(most - reserved, self._for_head_and_map)
        self.passages: list[Passage] = []
        self.lines: list[MapLine] = []
        self.head = b""
        self.first_line = self.last_line = 0
        """Of the lines that are not whole in the head or the tail."""
        self._set_head(self._for_head_and_map - self.for_map)

    @property
    def tail_start(self) -> int:
        return self.ends.size - len(self.tail)

    def fit(self, passages: list[Passage], lines: list[MapLine]) -> None:
        """Takes a map in the order of the text. The head grows into what it leaves, and swallows what it reaches."""
        while True:
            for_head = self._for_head_and_map - cost_of(passages, lines)
            self._set_head(for_head)
            unreached_passages = [passage for passage in passages if passage.start > for_head]
            unreached_lines = [line for line in lines if line.sums_up or line.line >= self.first_line]
            if len(unreached_passages) == len(passages) and len(unreached_lines) == len(lines):
                break
            passages, lines = unreached_passages, unreached_lines
        self.passages, self.lines = passages, lines

        if passages and passages[-1].end == self.tail_start:  # No label may split what is one piece in the text.
            last = passages.pop()
            self.tail = last.text + self.tail
            self._tail_line = last.line
            self.last_line = last.line - 1 if last.starts_line else last.line
            self.lines = [line for line in lines if line.sums_up or line.line <= self.last_line]

    def excerpt(self, *, closing: bytes = b"", note: bytes = b"", reopening: bytes = b"") -> Excerpt:
        """`closing` follows the head, `note` the map, and `reopening` comes just before the tail."""
        parts = [passage.written() for passage in self.passages]
        if self.passages and self.lines:
            parts.append(LINES_LABEL)
        parts += [line.written for line in self.lines]
        parts.append(note)
        if self.tail:
            parts += TAIL_LABEL % self._tail_line, reopening
        return Excerpt(
            head=self.head + closing,
            middle=b"".join(parts),
            tail=self.tail,
            shown=len(self.head) + sum(len(passage.text) for passage in self.passages) + len(self.tail),
            tidied=self.ends.tidied,
            missing=(self.first_line, self.last_line),
        )

    def _set_head(self, size: int) -> None:
        self.head = cutpoints.first(self.ends.head, max(0, size), whole_lines=self.whole_lines)
        self.first_line, self.last_line = self.ends.missing(self.head, self.tail)


def cost_of(passages: list[Passage], lines: list[MapLine]) -> int:
    cost = sum(passage.cost for passage in passages) + sum([len(line.written) for line in lines])
    return cost + len(LINES_LABEL) if passages and lines else cost
