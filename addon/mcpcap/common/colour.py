"""The codes that colour a terminal's text."""

import re

_COLOUR = re.compile(rb"\x1b\[[0-9;:]*+[mK]")


def without_colour(text: bytes) -> bytes:
    return _COLOUR.sub(b"", text) if b"\x1b" in text else text
