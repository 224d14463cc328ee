"""Removes what a terminal would not show: colour codes and overwritten progress. Line numbers stay as they were."""

import re

from mcpcap.common.colour import without_colour
from mcpcap.maps.log import severity, signs

# Node's progress bars go back to the first column with this, in place of a return.
_COLUMN_ONE = re.compile(rb"\x1b\[[01]?G")
# Fewer returns than this are how some programs end a line or hide a remark, and what they overwrite often matters.
_REDRAWN = re.compile(rb"\r[^\n](?:[^\r\n]*+\r){3}(?!\n)[^\n]*")
_REDRAWN_BY_COLUMN = re.compile(rb"%s(?:[^\n\x1b]*+%s){3,}+" % (_COLUMN_ONE.pattern, _COLUMN_ONE.pattern))
# A percentage or a count such as 3/80, but not a date.
_PROGRESS = re.compile(rb"%|/(?<=\d/)(?<!/\d/)(?<!/\d\d/)\d++(?!/)")
# A delimiter with no space after it, unless it sets off thousands.
_CELLS = re.compile(rb"[;\t]\S|,(?!\d{3}\b)\S|,\S*,")
_NOT_LETTERS = bytes(byte for byte in range(256) if not bytes([byte]).isalpha())
_FRAMES_JUDGED = 8
# Of the failures in one redrawn line, only the last of those that agree in this many bytes from their signs is kept.
_WORDING = 8


def tidy(text: bytes) -> bytes:
    text = without_colour(text)
    if b"\x1b" in text:
        text = _REDRAWN_BY_COLUMN.sub(lambda frames: _COLUMN_ONE.sub(b"\r", frames[0]), text)
    if b"\r" not in text:
        return text
    pieces: list[bytes] = []
    done = 0
    for redrawn in _REDRAWN.finditer(text):
        start = text.rfind(b"\n", 0, redrawn.start()) + 1
        pieces += text[done:start], _last_frame(text[start : redrawn.end()])
        done = redrawn.end()
    return b"".join([*pieces, text[done:]])


def _last_frame(line: bytes) -> bytes:
    """What a redrawn line ends as, after the frames that report a failure."""
    drawn = line.rstrip()
    if not _is_progress(drawn):
        return line
    last = drawn.rfind(b"\r") + 1
    failures = {}
    for at in signs.find_words(line[:last].replace(b"\r", b"\n")):
        frame = line[line.rfind(b"\r", 0, at) + 1 : line.index(b"\r", at) + 1]
        failures[line[at : at + _WORDING].translate(None, _NOT_LETTERS)] = frame
    reports = [frame for frame in failures.values() if severity.strength(frame) >= severity.TROUBLE]
    return b"".join(reports) + line[last:]


def _is_progress(drawn: bytes) -> bool:
    """Its frames count, or keep their words. Otherwise they are lines or rows that end in a bare return."""
    frames = [frame for frame in drawn.rsplit(b"\r", _FRAMES_JUDGED)[-_FRAMES_JUDGED:] if frame.strip()]
    counting = [frame for frame in frames if _PROGRESS.search(frame)]
    if 2 * len(counting) >= len(frames):
        return True
    wordings = {frame.translate(None, _NOT_LETTERS) for frame in frames}
    return 2 * len(wordings) <= len(frames) and not _CELLS.search(frames[-1])
