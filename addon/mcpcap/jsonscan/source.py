"""Read JSON that arrives in pieces.

Code that reads from a Source is written top-down as a coroutine, which `Feed` suspends whenever the bytes run out.
No event loop is involved.
"""

import codecs
import re
import types
from collections.abc import Callable, Coroutine, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from mcpcap.jsonscan.pieces import valid
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.jsonscan.unescape import LONGEST_ESCAPE, decode, whole_escapes

type Write = Callable[[bytes], object]

# Large enough to make Python's cost per block small, and small enough to stay in the processor's cache.
BLOCK = 128 * 1024
# Long values are read in spans that grow from this, so that a short one doesn't pay for a whole block.
FIRST_SPAN = 4096
MAX_NUMBER = 64 * 1024

_SPACE = re.compile(rb"[ \t\r\n]+")
_SCALAR = re.compile(rb"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null|NaN|-?Infinity")
_SCALAR_BYTES = re.compile(rb"[-+.\w]+")


@types.coroutine
def _next_block() -> Generator[None, bytes, bytes]:
    """Suspends the reading coroutine until its `Feed` sends it bytes. Empty ones end the stream."""
    return (yield)


@dataclass(slots=True, eq=False)
class _Tap:
    write: Write
    offset: int
    """How far it has been given the stream."""


class Source:
    """A position in a stream of JSON. `Source(data)` is a stream that has all arrived."""

    def __init__(self, data: bytes | None = None) -> None:
        self.buffer = data or b""
        self.at = 0
        """The position in `buffer`. Readers move it on themselves, past what they have taken from the buffer."""
        self.depth = 0
        """How many containers are open."""
        self._base = 0
        """The stream's offset of the start of `buffer`."""
        self._ended = data is not None
        self._taps: list[_Tap] = []

    @property
    def offset(self) -> int:
        return self._base + self.at

    def unexpected(self, expected: str) -> Unreadable:
        if self._ended and self.at >= len(self.buffer):
            return Unreadable(f"it is not valid JSON: it breaks off at byte {self.offset:,}")
        return Unreadable(f"it is not valid JSON: expected {expected} at byte {self.offset:,}")

    async def need(self, size: int) -> None:
        """Wait until `size` bytes lie ahead in the buffer, or the stream has ended."""
        while len(self.buffer) - self.at < size and not self._ended:
            block = await _next_block()
            self._ended = not block
            self._rebuffer(self.buffer[self.at :] + block, self.offset)

    def unread(self, data: bytes) -> None:
        """Step back over `data`, the bytes last read."""
        self._rebuffer(data + self.buffer[self.at :], self.offset - len(data))

    def _rebuffer(self, buffer: bytes, base: int) -> None:
        self._serve_taps()
        self.buffer, self.at, self._base = buffer, 0, base

    def _serve_taps(self) -> None:
        """Give each tap what has been read since it was last served."""
        piece = b""
        for tap in self._taps:
            owed = self.offset - tap.offset
            if owed <= 0:
                continue
            if len(piece) != owed:  # Taps that are owed the same bytes share one copy.
                piece = self.buffer[self.at - owed : self.at]
            tap.write(piece)
            tap.offset = self.offset

    @contextmanager
    def tap(self, write: Write) -> Iterator[None]:
        """Copy to `write` what is read meanwhile, as it was written, each byte once."""
        tap = _Tap(write, self.offset)
        self._taps.append(tap)
        yield
        self._serve_taps()
        self._taps.remove(tap)

    async def take(self, size: int = BLOCK) -> bytes:
        """Read up to `size` bytes, whatever they are; nothing at the end of the stream."""
        await self.need(1)
        span = self.buffer[self.at : self.at + size]
        self.at += len(span)
        return span

    async def peek(self) -> bytes:
        """Pass white space, and give the next byte without reading it; nothing at the end of the stream."""
        while True:
            if space := _SPACE.match(self.buffer, self.at):
                self.at = space.end()
            if self.at < len(self.buffer) or self._ended:
                return self.buffer[self.at : self.at + 1]
            await self.need(1)

    async def expect(self, token: bytes) -> None:
        if await self.peek() != token:
            raise self.unexpected(f"'{token.decode()}'")
        self.at += 1

    async def start(self) -> bytes:
        """Pass a byte order mark, and peek."""
        await self.need(len(codecs.BOM_UTF8))
        if self.buffer.startswith(codecs.BOM_UTF8):
            self.at += len(codecs.BOM_UTF8)
        return await self.peek()

    async def finish(self) -> None:
        if await self.peek():
            raise self.unexpected("the end")

    async def scalar(self) -> bytes:
        """A number, `true`, `false` or `null`, as written."""
        await self.need(MAX_NUMBER + 1)
        word = _SCALAR_BYTES.match(self.buffer, self.at, self.at + MAX_NUMBER + 1)
        token = word[0] if word else b""
        if not _SCALAR.fullmatch(token):
            raise self.unexpected("a value")
        if len(token) > MAX_NUMBER:
            raise Unreadable(f"it holds a number of more than {MAX_NUMBER:,} digits")
        self.at += len(token)
        return token

    async def string(self, write: Write, exact: bool = False) -> None:
        """Read a string, and give `write` its text as pieces of valid UTF-8, or if `exact` with its lone surrogates."""
        await self.expect(b'"')
        size = FIRST_SPAN
        while True:
            # With this much ahead, something is left to decode once unfinished escapes are held back.
            await self.need(4 * LONGEST_ESCAPE)
            span = self.buffer[self.at : self.at + size]
            is_last = self._ended and self.at + size >= len(self.buffer)
            if not is_last:
                span = whole_escapes(span)
            decoded = decode(span, is_last)
            if decoded is None:
                raise self.unexpected("a well-formed string")
            self.at += decoded.used
            if decoded.text:
                write(decoded.text if exact else valid(decoded.text))
            if decoded.closed:
                return
            if is_last:
                raise self.unexpected("'\"'")
            size = min(size * 8, 2 * BLOCK)


class Feed[T]:
    """Runs a reading coroutine, which must read to the end of the stream, on bytes as they come."""

    def __init__(self, read: Callable[[Source], Coroutine[Any, Any, T]]) -> None:
        self._reading = read(Source())
        self._reading.send(None)

    def feed(self, data: bytes) -> None:
        """Raises what the coroutine raises."""
        if data:
            self._reading.send(data)

    def end(self) -> T:
        return _result(self._reading, b"")

    def close(self) -> None:
        self._reading.close()


class BlockFeed[T](Feed[T]):
    """Regroups the bytes into blocks of one size, so that no result depends on how the network split them."""

    def __init__(self, read: Callable[[Source], Coroutine[Any, Any, T]]) -> None:
        super().__init__(read)
        self._pending: list[memoryview] = []
        self._lacking = BLOCK
        """How many more bytes make the pending ones a block."""

    def feed(self, data: bytes) -> None:
        rest = memoryview(data)
        while len(rest) >= self._lacking:
            block = b"".join((*self._pending, rest[: self._lacking]))
            rest = rest[self._lacking :]
            self._pending = []
            self._lacking = BLOCK
            super().feed(block)
        if rest:
            self._pending.append(rest)
            self._lacking -= len(rest)

    def end(self) -> T:
        super().feed(b"".join(self._pending))
        return super().end()


def at_once[T](reading: Coroutine[Any, Any, T]) -> T:
    """The result of a coroutine that reads a Source which has all arrived."""
    return _result(reading, None)


def _result[T](reading: Coroutine[Any, Any, T], sent: bytes | None) -> T:
    """Resume a coroutine for the last time."""
    try:
        reading.send(sent)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise AssertionError("the coroutine waits for bytes after the end")
