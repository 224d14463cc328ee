"""Find where a JSON container's items end, and how many there are, with no Python step per token.

A span of bytes is reduced to its skeleton: the brackets and commas that lie outside strings. That checks nesting and
quoting, but not what stands between them. The depth after each of those is then written as one byte, so that the
container's end and its own commas can be found with `find` and `count`.
"""

import re
from typing import NamedTuple

# Depths are worked out as the digits of one big integer, a byte each, so they have to stay below 256.
MAX_DEPTH = 240


class Unreadable(Exception):
    """The JSON can't be cut. The text names the cause, and quotes none of the data."""


class Place(NamedTuple):
    """A position inside a container. The default is just after its opening bracket."""

    depth: int = 0
    """Brackets open within the container, or -1 once the container itself has closed."""
    commas: int = 0
    """The container's own commas so far, which is the index of the current item."""
    in_string: bool = False
    escaped: bool = False
    """Whether the byte before is a backslash that starts an escape."""

    @property
    def closed(self) -> bool:
        return self.depth < 0


# The escapes that could be taken for the end of a string, or for the start of such an escape.
_QUOTING_ESCAPES = re.compile(rb'\\[\\"]')
# The pattern takes time for each match, and `replace` for each byte. That is quicker from one escape in so many bytes.
_DENSE_ESCAPES = 16
_SAMPLE = 1024
_ALL_BUT_PUNCTUATION = bytes(set(range(256)) - set(b'[]{},"'))
# A bracket or a comma becomes a *step*: its change of depth, plus one.
_TO_STEPS = bytes.maketrans(b"[{,]}", b"\2\2\1\0\0")
# The byte for depth 0. Depths after the container's end can go negative, and then borrow from the digits before them.
# Starting at 3 keeps that away from the digit that shows the end.
_OWN_LEVEL = 3
_CLOSED = _OWN_LEVEL - 1
_OPENS_ITEM = bytes((_OWN_LEVEL, _OWN_LEVEL + 1))


def advance(place: Place, span: bytes, outer_depth: int = 0) -> Place:
    """The place after `span`, or at the container's end if that comes first."""
    if not span:
        return place
    if place.escaped:
        span = span[1:]
    ends_in_escape = False
    if b"\\" in span:
        span = _without_quoting_escapes(span)
        ends_in_escape = span.endswith(b"\\")

    # Two adjacent quotes can go, since that moves nothing into a string or out of one. Few are left to split at.
    pieces = span.translate(_TO_STEPS, _ALL_BUT_PUNCTUATION).replace(b'""', b"").split(b'"')
    outside_strings = pieces[1::2] if place.in_string else pieces[::2]
    has_odd_quotes = len(pieces) % 2 == 0
    in_string = not place.in_string if has_odd_quotes else place.in_string

    levels = _running_levels(_OWN_LEVEL + place.depth, b"".join(outside_strings))
    end = levels.find(_CLOSED)
    if end >= 0:
        levels = levels[:end]
    too_deep = _OWN_LEVEL + MAX_DEPTH + 1 - outer_depth
    if too_deep in levels:
        raise Unreadable(f"it is nested more than {MAX_DEPTH} levels deep")
    # A step from the container's own level either opens an item or is one of its commas. The last has no step after it.
    commas = levels.count(_OWN_LEVEL, 0, -1) - levels.count(_OPENS_ITEM)
    depth = -1 if end >= 0 else levels[-1] - _OWN_LEVEL
    return Place(depth, place.commas + commas, in_string, ends_in_escape)


def _without_quoting_escapes(span: bytes) -> bytes:
    """They are dense where the strings hold JSON again."""
    if span.count(b"\\", 0, _SAMPLE) * _DENSE_ESCAPES > _SAMPLE:
        return span.replace(b"\\\\", b"").replace(b'\\"', b"")
    return _QUOTING_ESCAPES.sub(b"", span)


def _running_levels(start: int, steps: bytes) -> bytes:
    """`start`, then the level after each step.

    Dividing by 255 in base 256 turns digits into their running sums, as 1230 // 9 is 136 in base ten. It is four times
    as fast as `itertools.accumulate`, and its result can be searched as bytes.
    """
    size = len(steps)
    changes = int.from_bytes(bytes((start,)) + steps) - int.from_bytes(b"\1" * size)
    return ((changes << 8) // 255).to_bytes(size + 1)


def locate(place: Place, span: bytes, commas: float) -> int:
    """How many bytes of `span` lead to just after comma number `commas`, or to just after the container's end.

    One of the two must lie in the span. It is found by halving, which reads the span about once in all.
    """
    low, high = 0, len(span)
    while high - low > 1:
        middle = (low + high) // 2
        after = advance(place, span[low:middle])
        if after.closed or after.commas >= commas:
            high = middle
        else:
            low, place = middle, after
    return high
