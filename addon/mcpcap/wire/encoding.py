"""Undo a content encoding in bounded steps: 41 MB of log can gzip to less than the cap."""

import zlib
from collections.abc import Iterator

from mcpcap.common.printable import printable

ACCEPTED = ("gzip", "deflate")
_STEP = 256 * 1024


class BadEncoding(Exception):
    pass


def narrowed(accept_encoding: str | None) -> str:
    """An Accept-Encoding header with only what we can decode. No header at all would allow anything."""
    offers = [offer.strip() for offer in (accept_encoding or "").split(",")]
    return ", ".join(offer for offer in offers if offer.partition(";")[0].strip().lower() in ACCEPTED) or "identity"


def is_encoded(content_encoding: str) -> bool:
    return content_encoding.strip().lower() not in ("", "identity")


class Decoder:
    def __init__(self, content_encoding: str) -> None:
        self._name = content_encoding.strip().lower().removeprefix("x-")
        self._inflater: zlib._Decompress | None = None
        self.refusal = None
        """Why nothing can be decoded, if so."""
        if self._name not in ACCEPTED:
            self.refusal = f"its Content-Encoding is {printable(content_encoding)}, not gzip or deflate as was asked"

    @property
    def is_unfinished(self) -> bool:
        return self._inflater is not None and not self._inflater.eof

    def decode(self, data: bytes) -> Iterator[bytes]:
        more = bool(data)
        while more:
            if self.refusal:
                raise BadEncoding(self.refusal)
            if self._inflater is not None and self._inflater.eof and not data.strip(b"\0"):
                return  # Padding, which gzip allows.
            if self._inflater is None or self._inflater.eof:
                self._inflater = zlib.decompressobj(self._window_bits(data))
            try:
                piece = self._inflater.decompress(data, _STEP)
            except zlib.error:
                self.refusal = f"its {self._name} encoding is corrupt"
                continue
            yield piece
            # A gzip body may have several members.
            data = self._inflater.unused_data if self._inflater.eof else self._inflater.unconsumed_tail
            more = bool(data) or (len(piece) == _STEP and not self._inflater.eof)

    def _window_bits(self, start: bytes) -> int:
        if self._name == "gzip":
            return zlib.MAX_WBITS | 16
        # Servers send `deflate` both with zlib's header, whose first byte names method 8, and without.
        return zlib.MAX_WBITS if start[0] & 0x0F == zlib.DEFLATED else -zlib.MAX_WBITS
