"""A limit has a unit. This is the one place that measures text in each, and that states the limits of the wire."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from mcpcap.common.tokens import INNER, estimate

# Longer requests are not read. They stream to the server, and their replies get the server's settings.
MAX_REQUEST = 16 * 1024**2
# The official Python client refuses a larger SSE event.
MAX_EVENT = 1024**2
# What the data of a reply may take of that, once escaped. The rest is for our notes and the event's own fields.
MAX_WIRE = MAX_EVENT - 64 * 1024
# At larger caps a reply isn't shrunk to stay below that.
LARGEST_WIRE_BOUND_CAP = MAX_EVENT // 2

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
        return min(self.size, self.chars or self.size, self.tokens or self.size)

    @property
    def likely_size(self) -> int:
        """About how many bytes of ordinary text are within every limit."""
        return min(self.size, self.chars or self.size, _BYTES_A_TOKEN * (self.tokens or self.size))

    def load(self, texts: Sequence[bytes]) -> float:
        """The largest part of any limit that the texts take together: over 1 if they don't fit."""
        return max(sum(map(measure, texts)) / limit for limit, measure in self._units())
