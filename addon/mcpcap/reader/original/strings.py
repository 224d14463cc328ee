"""A string in JSON, as a view of its decoded text."""

import codecs
import json
from bisect import bisect_left, bisect_right
from contextlib import closing
from functools import lru_cache
from typing import NamedTuple

from mcpcap.jsonscan.source import Source
from mcpcap.reader.original.landmarks import remember_if_long, span_size
from mcpcap.reader.original.views import View


class _DecodedSpan(NamedTuple):
    text: bytes
    written_size: int
    is_last: bool


class StringView:
    """It has two kinds of offset: *written* ones count the parent's bytes, and *text* ones the decoded bytes."""

    def __init__(self, parent: View, start: int) -> None:
        """`start` is the written offset of the opening quote."""
        self._parent = parent
        self.start = start
        # The landmarks: where each span starts, in both kinds of offset. The last is where decoding has got to.
        self._written_starts = [start + 1]
        self._text_starts = [0]
        self._is_all_scanned = False

    def read(self, offset: int, size: int) -> bytes:
        pieces = []
        while size > 0 and self._scan_past(self._text_starts, offset):
            number = bisect_right(self._text_starts, offset) - 1
            within = offset - self._text_starts[number]
            piece = self._span(number).text[within : within + size]
            pieces.append(piece)
            offset += len(piece)
            size -= len(piece)
        return b"".join(pieces)

    def size(self) -> int:
        self.end()
        return self._text_starts[-1]

    def end(self) -> int:
        """The written offset just after the closing quote."""
        while not self._is_all_scanned:
            self._scan_span()
        return self._written_starts[-1]

    def text_offset(self, written: int) -> int:
        """How much of the text lies before a written offset."""
        if written <= self._written_starts[0]:
            return 0
        if not self._scan_past(self._written_starts, written):
            return self._text_starts[-1]
        number = bisect_right(self._written_starts, written) - 1
        span_start = self._written_starts[number]
        return self._text_starts[number] + _decoded_size(self._parent.read(span_start, written - span_start))

    def written_offset(self, offset: int) -> int:
        """Where a byte of the text is written. The text must have been read that far."""
        following = min(bisect_right(self._text_starts, offset), len(self._text_starts) - 1)
        span_start, span_end = self._written_starts[following - 1], self._written_starts[following]
        return bisect_left(range(span_end), offset, lo=span_start, key=self.text_offset)

    def _scan_past(self, starts: list[int], offset: int) -> bool:
        """Scan until the last of `starts` lies after `offset`. False if the string ends first."""
        while starts[-1] <= offset and not self._is_all_scanned:
            self._scan_span()
        return starts[-1] > offset

    def _scan_span(self) -> None:
        span = self._span(len(self._written_starts) - 1)
        self._written_starts.append(self._written_starts[-1] + span.written_size)
        self._text_starts.append(self._text_starts[-1] + len(span.text))
        self._is_all_scanned = span.is_last
        remember_if_long(self, parent=self._parent, start=self.start, landmarks=len(self._text_starts))

    def _span(self, number: int) -> _DecodedSpan:
        return _decode_span(self._parent, self._written_starts[number], span_size(number))


# A span is read straight after it is scanned, and often many times over in small pieces.
@lru_cache(maxsize=8)
def _decode_span(view: View, offset: int, size: int) -> _DecodedSpan:
    """Decode up to `size` bytes from inside a string. Raises Unreadable if it is malformed or breaks off."""
    data = view.read(offset, size)
    source = Source()
    pieces: list[bytes] = []
    is_last = False
    # The coroutine is driven by hand, since it is left waiting for more unless the string closes.
    with closing(source.string(pieces.append)) as reading:
        try:
            reading.send(None)
            reading.send(b'"' + data)
            if len(data) < size:
                reading.send(b"")
        except StopIteration:
            is_last = True
    return _DecodedSpan(b"".join(pieces), written_size=source.offset - len(b'"'), is_last=is_last)


def _decoded_size(written: bytes) -> int:
    """Of a stretch from inside a string, without a character or an escape that its end cuts in two."""
    text, _ = codecs.utf_8_decode(written, "surrogateescape", False)
    while True:
        try:
            return len(json.loads(f'"{text}"').encode(errors="surrogatepass"))
        except ValueError:
            text = text[:-1]
