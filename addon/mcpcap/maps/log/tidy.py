"""Removes what a terminal would not show: colour codes and overwritten progress. Line numbers stay as they were."""

import re

from mcpcap.common.colour import without_colour
from mcpcap.maps.log import severity, signs

_UNFINISHED = re.compile(rb"\x1b(?:\[[0-9;:]*+)?\Z")
# Node's progress bars go back to the first column with this, in place of a return.
_COLUMN_ONE = re.compile(rb"\x1b\[[01]?G")
# Fewer returns than this are how some programs end a line or hide a remark, and what they overwrite often matters.
_REDRAWN = re.compile(rb"\r[^\n](?:[^\r\n]*+\r){3}(?!\n)[^\n]*")
_REDRAWN_BY_COLUMN = re.compile(rb"%s(?:[^\n\x1b]*+%s){3,}+" % (_COLUMN_ONE.pattern, _COLUMN_ONE.pattern))
# A percentage or a count such as 3/80, but not a date.
_PROGRESS = re.compile(rb"%|/(?<=\d/)(?<!/\d/)(?<!/\d\d/)\d++(?!/)")
_CELLS = re.compile(rb"[,;\t]\S*[,;\t]")
_NOT_LETTERS = bytes(byte for byte in range(256) if not bytes([byte]).isalpha())
_FRAMES_JUDGED = 8

_SAMPLES = 4
_SAMPLE_BYTES = 1024


class ColourFilter:
    """Takes the colour out of a text that comes in blocks, if it is on."""

    def __init__(self, is_on: bool) -> None:
        self._is_on = is_on
        self._held = b""

    def feed(self, block: bytes) -> bytes:
        if not self._is_on:
            return block
        text = self._held + block
        unfinished = _UNFINISHED.search(text, max(0, len(text) - 64))
        self._held = unfinished[0] if unfinished else b""
        return without_colour(text.removesuffix(self._held))

    def end(self) -> bytes:
        return self._held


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


def is_cluttered(text: bytes | bytearray, start: int) -> bool:
    """Whether tidying would remove three quarters of the text from `start` on, judged by samples."""
    step = (len(text) - start) // _SAMPLES + 1
    sample = b"\n".join([text[at : at + _SAMPLE_BYTES] for at in range(start + step // 2, len(text), step)])
    controls = sample.count(b"\x1b") + sample.count(b"\r")
    return controls > 3 * sample.count(b"\n") and 4 * len(tidy(sample)) < len(sample)


def _last_frame(line: bytes) -> bytes:
    """What a redrawn line ends as, after any frame that reports a failure."""
    drawn = line.rstrip()
    frames = [frame for frame in drawn.rsplit(b"\r", _FRAMES_JUDGED)[-_FRAMES_JUDGED:] if frame.strip()]
    counting = sum(map(bool, map(_PROGRESS.search, frames)))
    if 2 * counting < len(frames):
        wordings = {frame.translate(None, _NOT_LETTERS) for frame in frames}
        if 2 * len(wordings) > len(frames) or _CELLS.search(frames[-1]):
            return line  # Lines or rows that end in a bare return.
    last = drawn.rfind(b"\r") + 1
    failures = {}
    for at, shape, _ in zip(*signs.find(line[:last].replace(b"\r", b"\n")), strict=True):
        failures[shape[: signs.FAMILY]] = line[line.rfind(b"\r", 0, at) + 1 : line.index(b"\r", at) + 1]
    return b"".join(frame for frame in failures.values() if severity.strength(frame) >= severity.CLEAR) + line[last:]
