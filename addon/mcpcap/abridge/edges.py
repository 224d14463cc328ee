"""Where to cut a text: at a line end when one is near, and never inside a character or a note."""

import re

# A line end is near when going back to it gives up no more than this many bytes, or this part of the piece.
NEAR_BYTES = 1024
NEAR_PART = 8

# The notes that stand in for base64 are shorter than this.
LONGEST_NOTE = 150
_NOTE = re.compile(rb"\[\.\.\. [^\[\]\n]*truncated by mcpcap[^\[\]\n]* \.\.\.\]")

# How far past a cut the functions here look. A buffer with this much to spare gives the same cut as the whole text.
MARGIN = LONGEST_NOTE


def first(text: bytes, size: int, *, whole_lines: bool = False) -> bytes:
    """The start of `text`, in at most `size` bytes."""
    if size >= len(text):
        return text
    line_end = text.rfind(b"\n", 0, size) + 1
    if whole_lines or size - line_end <= _reach(size):
        return text[:line_end]
    return text[: _unbroken(text, size)[0]]


def last(text: bytes, size: int, *, whole_lines: bool = False) -> bytes:
    """The end of `text`, in at most `size` bytes."""
    start = len(text) - size
    if start <= 0:
        return text
    line_start = text.find(b"\n", start - 1) + 1 or len(text)
    if whole_lines or line_start - start <= _reach(size):
        return text[line_start:]
    return text[_unbroken(text, start)[1] :]


def _reach(size: int) -> int:
    return min(NEAR_BYTES, size // NEAR_PART)


def _unbroken(text: bytes, at: int) -> tuple[int, int]:
    """The start and end of the note or character that a cut at `at` would break, else `at` twice."""
    for note in _NOTE.finditer(text, max(0, at - LONGEST_NOTE), at + LONGEST_NOTE):
        if note.start() < at < note.end():
            return note.span()
    start = end = at
    while start > 0 and _continues(text[start]):
        start -= 1
    while end < len(text) and _continues(text[end]):
        end += 1
    return start, end


def _continues(byte: int) -> bool:
    return byte & 0xC0 == 0x80
