"""JSON as Python values and back, with every number as it was written. For small messages only."""

import json
import re
import secrets
from dataclasses import dataclass
from typing import Any

from mcpcap.jsonscan.pieces import utf8

# The encoder can't write raw text, so a number travels through it as a string that no message could hold.
_TAG = secrets.token_hex(12)
_TAGGED = re.compile(f'"{_TAG}([^"]*)"')


@dataclass(frozen=True, slots=True)
class Number:
    """A number that Python would write differently, such as 1.10 or 1e3."""

    text: str


def _float(text: str) -> float | Number:
    number = float(text)
    return number if repr(number) == text else Number(text)


def _int(text: str) -> int | Number:
    # Python has no negative zero among its integers, and is slow to convert very long ones.
    if text == "-0" or len(text) >= 100:
        return Number(text)
    return int(text)


_DECODER = json.JSONDecoder(parse_float=_float, parse_int=_int)
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=lambda number: _TAG + number.text)


def loads(data: bytes) -> Any:
    """None if it isn't JSON."""
    try:
        return _DECODER.decode(data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None


def dumps(value: Any) -> bytes:
    """Compact JSON, with each `Number` as its own text again."""
    return utf8(_TAGGED.sub(r"\1", _ENCODER.encode(value)))


def dig(value: Any, *keys: str) -> Any:
    """The value under these keys, or None if something else lies on the way."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
