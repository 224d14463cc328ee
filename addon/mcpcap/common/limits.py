"""A limit has a unit. This is the one place that measures text in each, and that states the limits of the wire."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from mcpcap.common.fitting import largest_that_fits
from mcpcap.common.tokens import INNER, estimate

# Longer requests are not read. They stream to the server, and their replies get the server's settings.
MAX_REQUEST = 16 * 1024**2
# The official Python client refuses a larger SSE event.
MAX_EVENT = 1024**2
# What the data of a reply may take of that, once escaped. The rest is for our notes and the event's own fields.
MAX_WIRE = MAX_EVENT - 64 * 1024
# At larger caps a reply isn't shrunk to stay below that.
LARGEST_WIRE_BOUND_CAP = MAX_EVENT // 2

# Below this there is no room for a marker in both copies of a result.
MIN_CAP = 1024

_BYTES_A_TOKEN = 3
_ALL_BUT_FOUR_BYTE_STARTS = bytes(range(0xF0))


def count_chars(text: bytes) -> int:
    """In UTF-16 units, as JavaScript counts them, since the clients with such a limit are written in it."""
    if text.isascii():
        return len(text)
    return len(text.translate(None, INNER)) + len(text.translate(None, _ALL_BUT_FOUR_BYTE_STARTS))


def count_newlines(text: bytes) -> int:
    # `replace` skips from one LF to the next with memchr, where `count` looks at every byte.
    return len(text) - len(text.replace(b"\n", b""))


def count_lines(text: bytes) -> int:
    return count_newlines(text) + 1


@dataclass(frozen=True, slots=True)
class Limits:
    """All that are set must hold."""

    size: int
    """In UTF-8 bytes."""
    chars: int | None = None
    lines: int | None = None
    tokens: int | None = None
    json_chars: int | None = None
    """For the whole result written as compact JSON: keys, escapes, media and `_meta` included."""

    def _units(self) -> Iterator[tuple[int, Callable[[bytes], int]]]:
        """Each limit that is set, with its measure. In no unit does a byte count for more than one."""
        units = (self.size, len), (self.chars, count_chars), (self.lines, count_lines), (self.tokens, estimate)
        for limit, measure in units:
            if limit is not None:
                yield limit, measure

    @property
    def surely_within(self) -> int:
        """A message of no more bytes than this is within every limit, whatever it holds."""
        return min(self.surely_within_but_lines, self.lines or self.size)

    @property
    def surely_within_but_lines(self) -> int:
        return min(limit for limit in (self.size, self.chars, self.tokens, self.json_chars) if limit is not None)

    @property
    def likely_size(self) -> int:
        """About how many bytes of ordinary text are within every limit."""
        token_bytes = None if self.tokens is None else _BYTES_A_TOKEN * self.tokens
        return min(limit for limit in (self.size, self.chars, token_bytes, self.json_chars) if limit is not None)

    def load(self, texts: Sequence[bytes]) -> float:
        """The largest part of any limit that the texts take together: over 1 if they don't fit."""
        return max(sum(map(measure, texts)) / limit for limit, measure in self._units())

    def json_load(self, result: object) -> float:
        """The part of `json_chars` that a whole result takes: over 1 if it doesn't fit."""
        if self.json_chars is None:
            return 0.0
        written = json.dumps(result, ensure_ascii=False, separators=(",", ":"))
        return count_chars(written.encode(errors="backslashreplace")) / self.json_chars

    def size_within_json(self, cut_to: Callable[[int], bytes]) -> int:
        """The largest cap, up to `size`, under which a result is within `json_chars`.

        `cut_to` gives the JSON-RPC message under a cap. If what can't be cut is too long by itself, a lower cap
        would lose text for nothing, so the answer is `size`.
        """

        def load(size: int) -> float:
            message = json.loads(cut_to(max(size, MIN_CAP)).decode(errors="replace"), parse_int=_short_int)
            return self.json_load(message.get("result", message))

        if self.json_chars is None or load(self.size) <= 1 or load(MIN_CAP) > 1:
            return self.size
        return max(MIN_CAP, largest_that_fits(int, load, start=self.likely_size, most=self.size, enough=0.95))


def _short_int(digits: str) -> int | str:
    """Python refuses to convert thousands of digits. As a string, such a number is about as long."""
    return int(digits) if len(digits) < 100 else digits
