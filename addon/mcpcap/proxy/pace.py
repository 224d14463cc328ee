"""While a response is scanned, size each read from its server by the work that the last one made.

mitmproxy reads 64 KB at a time, without a pause while data is there. For a plain 41 MB result its cost per read is
more than ours, so larger reads are faster. But 64 KB of gzip can be 64 MB of log, and a stream callable can't wait, so
only smaller reads let other flows keep their turn.
"""

import asyncio
import time
from collections.abc import Callable
from typing import Protocol

from mcpcap.proxy.internals import Read

# About how long one read may keep the event loop.
TURN_SECONDS = 0.003
# The core works on a whole block, however it was read, and a block of rows takes longer than this.
LONG_TURN_SECONDS = 0.008
# mitmproxy takes up to this many rounds of the loop to pass a small message on.
ROUNDS_FOR_A_MESSAGE = 12
SMALLEST_READ = 512
# Nothing is known of a response at its first read, which may expand a thousandfold.
FIRST_READ = 8 * 1024
LARGEST_ENCODED_READ = 64 * 1024
LARGEST_READ = 256 * 1024
# A read is at most this many times the size of the one before.
LARGEST_GROWTH = 4


class Scanned(Protocol):
    @property
    def is_encoded(self) -> bool: ...
    @property
    def has_begun(self) -> bool:
        """Whether its body is being handled. Until then mitmproxy only queues what it reads, which looks cheap."""


class PacedRead:
    """Stands in for the `read` of one connection to a server."""

    def __init__(self, scanned: Callable[[], Scanned | None], read: Read) -> None:
        """`scanned` gives the response that is being scanned or awaited, if there is one."""
        self._scanned = scanned
        self._read = read
        self._response: Scanned | None = None
        self._size = FIRST_READ
        self._unread = b""
        """What has come from the server, but has not been handed to mitmproxy yet."""
        self._handed_over_at: float | None = None
        """When the last piece was handed over. None if the time that it takes says nothing about the next."""

    async def __call__(self, _: int) -> bytes:
        # mitmproxy reads again as soon as it has dealt with the last piece.
        if self._handed_over_at is not None:
            seconds_spent = time.perf_counter() - self._handed_over_at
            self._handed_over_at = None
            self._resize(seconds_spent)
            if seconds_spent > LONG_TURN_SECONDS:
                await _let_others_catch_up(seconds_spent)
        data = await self._next_data()
        previous = self._response
        response = self._response = self._scanned()
        if response is None:
            return data
        if response is not previous:
            self._size = FIRST_READ
        self._size = min(self._size, LARGEST_ENCODED_READ if response.is_encoded else LARGEST_READ)
        piece, self._unread = data[: self._size], data[self._size :]
        if len(piece) == self._size and response.has_begun:
            self._handed_over_at = time.perf_counter()
        return piece

    def _resize(self, seconds_spent: float) -> None:
        growth = min(TURN_SECONDS / max(seconds_spent, 1e-6), LARGEST_GROWTH)
        self._size = max(int(self._size * growth), SMALLEST_READ)

    async def _next_data(self) -> bytes:
        if not self._unread:
            return await self._read(LARGEST_READ)
        # Other flows get their turn between two pieces.
        await asyncio.sleep(0)
        data, self._unread = self._unread, b""
        return data


async def _let_others_catch_up(most_seconds: float) -> None:
    """Otherwise each round of another flow's message would wait for one more long turn of ours.

    The time is bounded too, so that this flow still gets its part of a busy loop.
    """
    deadline = time.perf_counter() + most_seconds
    for _ in range(ROUNDS_FOR_A_MESSAGE):
        await asyncio.sleep(0)
        if time.perf_counter() > deadline:
            return
