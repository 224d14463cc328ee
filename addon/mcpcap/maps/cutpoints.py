"""Where to cut a text: at a line end when one is near, and never inside a character or a note."""

from mcpcap.common.marker import NOTE
from mcpcap.common.tokens import INNER

# A line end is near when going back to it gives up no more than this many bytes, or this part of the piece.
NEAR_BYTES = 1024
NEAR_PART = 8

# The notes that stand in for base64 are shorter than this.
LONGEST_NOTE = 150

# How far past a cut the functions here look. A buffer with this much to spare gives the same cut as the whole text.
MARGIN = LONGEST_NOTE


def first(text: bytes, size: int, *, whole_lines: bool = False) -> bytes:
    """The start of `text`, in at most `size` bytes."""
    if size >= len(text):
        return text
    size_in_lines = text.rfind(b"\n", 0, size) + 1
    if whole_lines or size - size_in_lines <= _reach(size):
        return text[:size_in_lines]
    return text[: _unbroken(text, size)[0]]


def last(text: bytes, size: int, *, whole_lines: bool = False) -> bytes:
    """The end of `text`, in at most `size` bytes."""
    start = len(text) - size
    if start <= 0:
        return text
    next_line = text.find(b"\n", start - 1) + 1 or len(text)
    if whole_lines or next_line - start <= _reach(size):
        return text[next_line:]
    return text[_unbroken(text, start)[1] :]


def line_start(text: bytes, start: int, limit: int) -> int:
    """The first start of a line from `start` to `limit`; without one, the first place where the text can be cut."""
    return text.find(b"\n", max(0, start - 1), limit) + 1 or _unbroken(text, start)[1]


def line_end(text: bytes, limit: int, end: int) -> int:
    """The last end of a line from `limit` to `end`; without one, the last place where the text can be cut."""
    return text.rfind(b"\n", limit, end) + 1 or _unbroken(text, end)[0]


def _reach(size: int) -> int:
    return min(NEAR_BYTES, size // NEAR_PART)


def _unbroken(text: bytes, at: int) -> tuple[int, int]:
    """The start and end of the note or character that a cut at `at` would break, else `at` twice."""
    for note in NOTE.finditer(text, max(0, at - LONGEST_NOTE), at + LONGEST_NOTE):
        if note.start() < at < note.end():
            return note.span()
    start = end = at
    while start > 0 and text[start] in INNER:
        start -= 1
    while end < len(text) and text[end] in INNER:
        end += 1
    return start, end
