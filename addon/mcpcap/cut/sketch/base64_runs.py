"""Replace long runs of base64 in a stream of text by notes."""

import re
import string

from mcpcap.common.marker import base64_note
from mcpcap.jsonscan.pieces import character_start

SHORTEST = 4096

_ALPHABET = (string.ascii_letters + string.digits + "+/-_").encode()
# Translates a byte of base64 to 1, and any other to 0.
_CLASSES = bytes(byte in _ALPHABET for byte in range(256))
_RUN = b"\1" * SHORTEST
# A sampled run that is longer than this is not worth a close look before the filter takes one.
_SURELY_RUN = 4 * SHORTEST
_DATA_URL = b";base64,"
_MIXED = [re.compile(rb"[0-9]"), re.compile(rb"[^0-9a-fA-Fx]")]
# A prime, so that lines of one length don't hide their ends from every sample.
_STRIDE = 61
_SAMPLED_RUN = re.compile(b"\1" * (SHORTEST // _STRIDE) + b"+")
# What each note saves is kept for so many notes, to place the end of a text's head in its original. With more notes
# there, the reader starts a little early.
_MOST_SAVINGS = 1024


def may_hold_base64(text: bytes) -> bool:
    """A quick look at one byte in many, which rules out nearly all text, and a close one at the rest."""
    sample = text[::_STRIDE].translate(_CLASSES)
    for run in _SAMPLED_RUN.finditer(sample):
        stretch = text[max(run.start() - 1, 0) * _STRIDE : run.end() * _STRIDE]
        if len(stretch) > _SURELY_RUN or _RUN in stretch.translate(_CLASSES):
            return True
    return False


class Base64Filter:
    def __init__(self) -> None:
        self._held = b""
        """The end of the text so far, which may yet grow into a run, and the bytes that may introduce it."""
        self._run = 0
        self.savings: list[int] = []
        """How much shorter each of the first notes is than its run."""

    def feed(self, block: bytes) -> bytes:
        text, self._held = self._held + block, b""
        if self._run or may_hold_base64(text):
            text = self._replace_runs(text)
        if self._run:
            return text
        end = text[-SHORTEST:]
        begun = len(end) - len(end.rstrip(_ALPHABET))
        keep = character_start(text, max(0, len(text) - begun - len(_DATA_URL)))
        self._held = text[keep:]
        return text[:keep]

    def end(self) -> bytes:
        return self._close_run(0) if self._run else self._held

    def _replace_runs(self, text: bytes) -> bytes:
        classes = text.translate(_CLASSES)
        kept: list[bytes] = []
        copied = start = 0
        while self._run or (start := classes.find(_RUN, start)) >= 0:
            end = classes.find(0, start)
            if self._run or _is_base64(text, start):
                kept.append(text[copied:start])
                if end < 0:
                    self._run += len(text) - start
                    return b"".join(kept)
                padding = text[end : end + 2]
                copied = end + len(padding) - len(padding.lstrip(b"="))
                kept.append(self._close_run(copied - start))
            elif end < 0:
                break
            start = end
        return b"".join((*kept, text[copied:]))

    def _close_run(self, rest: int) -> bytes:
        size, self._run = self._run + rest, 0
        note = base64_note(size)
        if len(self.savings) < _MOST_SAVINGS:
            self.savings.append(size - len(note))
        return note


def _is_base64(text: bytes, start: int) -> bool:
    """Hex, DNA and `xxxx` use the same characters, but are text."""
    sample = text[start : start + SHORTEST]
    if text.endswith(_DATA_URL, 0, start):
        return True
    has_both_cases = sample not in (sample.lower(), sample.upper())
    return has_both_cases and all(kind.search(sample) for kind in _MIXED)
