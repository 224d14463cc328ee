"""Decode a span from the inside of a JSON string."""

import codecs
import json
import re
from json.decoder import scanstring  # type: ignore[attr-defined]
from typing import NamedTuple

LONGEST_ESCAPE = len(rb"\u0000")
_LONG_SPAN = 4096
_HIGH_SURROGATE = re.compile(rb"\\u[dD][89abAB]")


class Decoded(NamedTuple):
    text: bytes
    """UTF-8, but for any lone surrogates, which take three bytes each. So do bytes that weren't UTF-8."""
    used: int
    closed: bool
    """Whether the bytes used end with the closing quote."""


def whole_escapes(span: bytes) -> bytes:
    """`span` without an escape at its end that may be unfinished, or the first half of a surrogate pair."""
    last = span.rfind(b"\\", -LONGEST_ESCAPE)
    if last < 0 or not _starts_escape(span, last):
        return span
    previous = last - LONGEST_ESCAPE
    follows_first_half = _HIGH_SURROGATE.match(span, previous) and _starts_escape(span, previous)
    if follows_first_half and not _HIGH_SURROGATE.match(span, last):
        return span[:previous]
    return span[:last]


def _starts_escape(span: bytes, at: int) -> bool:
    """Whether the backslash at `at` isn't itself escaped."""
    if span[at - 1 : at] != b"\\":
        return True
    backslashes_before = at - len(span[:at].rstrip(b"\\"))
    return backslashes_before % 2 == 0


def decode(span: bytes, last: bool) -> Decoded | None:
    """Up to the closing quote, or else the last whole character. None if the string is malformed.

    `last` says that no more bytes will come, so that an unfinished character is taken as it is.
    """
    if len(span) > _LONG_SPAN and b"\\" not in span and b'"' not in span and span.isascii():
        return Decoded(span, len(span), closed=False)  # Such as base64. This is ten times as fast.
    text, used = codecs.utf_8_decode(span, "surrogateescape", last)
    try:
        # With a quote added, one call both decodes the span and finds a real closing quote.
        value, end = scanstring(text + '"', 0)
    except json.JSONDecodeError:
        return None
    decoded = value.encode(errors="surrogatepass")
    ended_at_added_quote = end > len(text)
    if ended_at_added_quote:
        return Decoded(decoded, used, closed=False)
    return Decoded(decoded, len(text[:end].encode(errors="surrogateescape")), closed=True)
