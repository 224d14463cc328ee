"""Regroups a text into windows of whole lines, so that what is found in it doesn't depend on how it arrived."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

# Large enough that the Python steps for a window cost little, and small enough to stay in the processor's cache.
_SIZE = 128 * 1024
# How much of the text a window also holds on either side of its own piece.
CONTEXT = 12 * 1024 + 256
_LINE_END = ord("\n")


@dataclass(slots=True)
class TextWindow:
    """A piece of a text in its context.

    `re` is fast only when a pattern starts with a literal, so lines are found by the line end before them. Hence the
    window's own range, from `start` to `end` in `text`, lies one byte before its piece, and the text's first line has
    a line end before it too.
    """

    piece: bytes
    text: bytes
    start: int
    end: int
    offset: int
    """Of `text` in the whole text."""
    line: int
    """The number of the line that `text[start]` is in, or ends."""
    _counted: tuple[int, int] | None = field(default=None, init=False)
    """The furthest place that lines were counted to, and the number there. Counting is a tenth of a map's time."""

    def lines_at(self, places: list[int]) -> list[int]:
        """The numbers of the lines that these rising places are in. A line end counts for the line after it."""
        count = self.text.count
        numbers = []
        line, done = self.line, self.start
        for place in places:
            line += count(_LINE_END, done, place + 1)
            done = place + 1
            numbers.append(line)
        if self._counted is None or done > self._counted[0]:
            self._counted = done, line
        return numbers

    def line_ends(self) -> int:
        """How many the whole text has, up to the end of the piece."""
        done, line = self._counted or (self.start, self.line)
        line += self.text.count(_LINE_END, done, self.end + 1)
        self._counted = self.end + 1, line
        return line - 1


class Windows:
    """`prepare` may shorten each piece, but must keep its line ends. Offsets count the prepared text."""

    def __init__(self, *, offset: int, line_ends: int, prepare: Callable[[bytes], bytes]) -> None:
        self._prepare = prepare
        self._unread = bytearray()
        self._is_first = True
        # A piece waits here until the next one gives it its context.
        self._waiting = b""
        self._behind = b"\n"
        self._offset = offset
        self._line_ends = line_ends

    def feed(self, block: bytes) -> Iterator[TextWindow]:
        self._unread += block
        while len(self._unread) > _SIZE:
            size = _piece_size(self._unread)
            piece = self._prepare(bytes(memoryview(self._unread)[:size]))
            del self._unread[:size]
            # What little is left of a long line that is being redrawn may yet be overwritten, so it is read again.
            whole = piece.rfind(b"\n") + 1
            if len(piece) - whole < _SIZE // 4:
                self._unread[:0] = piece[whole:]
                piece = piece[:whole]
            yield from self._take(piece)

    def end(self) -> Iterator[TextWindow]:
        yield from self._take(self._prepare(bytes(self._unread)))
        self._unread.clear()
        if self._waiting:
            yield from self._window(ahead=b"")
        self._waiting = self._behind = b""

    def _take(self, piece: bytes) -> Iterator[TextWindow]:
        if len(self._waiting) + len(piece) <= _SIZE:
            self._waiting += piece
        else:
            if self._waiting:
                yield from self._window(ahead=piece[:CONTEXT])
            self._waiting = piece

    def _window(self, ahead: bytes) -> Iterator[TextWindow]:
        whole_piece = piece = self._waiting
        if self._is_first:
            self._is_first = False
            piece = piece.removeprefix(BOM_UTF8)
            self._offset += len(whole_piece) - len(piece)
        behind = self._behind
        start = len(behind) - 1
        window = TextWindow(
            piece=whole_piece,
            text=b"".join((behind, piece, ahead)),
            start=start,
            end=start + len(piece),
            offset=self._offset - len(behind),
            line=self._line_ends if behind.endswith(b"\n") else self._line_ends + 1,
        )
        yield window
        self._offset += len(piece)
        self._line_ends = window.line_ends()
        self._behind = window.text[max(0, window.end + 1 - CONTEXT) : window.end + 1]


def _piece_size(text: bytearray) -> int:
    """Up to a line end. A line that is too long for that is split between redraws or words."""
    for separator in b"\n\r ":
        at = text.rfind(separator, _SIZE // 2, _SIZE)
        if at >= 0:
            return at + 1
    return _SIZE
