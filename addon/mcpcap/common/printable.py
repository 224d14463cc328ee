"""Foreign text, made fit for one line of a log, a terminal or a map."""

import re

_MAX_CHARACTERS = 200

_ASCII_CONTROLS = bytes([*range(9), *range(11, 32), 127])
# The other controls, the characters that change the direction of writing or end a line, and those that can't be seen.
# The two joiners stay, because Persian, the Indic scripts and emoji are spelled with them.
_HIDDEN = re.compile("[\x80-\x9f\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff\U000e0000-\U000e007f]")
_GAP = r"(?:[^\S\n]|[\u200c\u200d])"
# How each of our marks opens, and the rest of its line. Code such as `[...rest]` and `x[..., 0]` doesn't open so.
_MARKER_OPENING = re.compile(
    rf"\[{_GAP}*+(?:(?:(?:\.{_GAP}*){{3}}|…)(?:{_GAP}|[\d.]|i{_GAP}*t(?!ems?[\],.])|$)|mcpcap).*", re.MULTILINE
)


def printable(text: str) -> str:
    """The start of `text`, with line ends, escape codes and invisible characters spelled out."""
    shown = escaped(text[: _MAX_CHARACTERS + 1])
    return shown if len(shown) <= _MAX_CHARACTERS else shown[: _MAX_CHARACTERS - 3] + "..."


def escaped(text: str) -> str:
    """Like `printable`, for text that is of no use unless it is whole, such as a path."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def map_line(text: bytes) -> bytes:
    """A server's text as one line of a map, without a line end. It is never longer than `text`, but for one `…`."""
    return map_lines(text.replace(b"\n", b" "))


def map_lines(text: bytes) -> bytes:
    """These lines without bidi and control characters, but for tabs. Each ends before anything like a marker."""
    visible = text.translate(None, _ASCII_CONTROLS).decode(errors="ignore")
    if not visible.isascii():
        visible = "\n".join([line if line.isascii() else _HIDDEN.sub("", line) for line in visible.split("\n")])
    return _MARKER_OPENING.sub("…", visible).encode()
