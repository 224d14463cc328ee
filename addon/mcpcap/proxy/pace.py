"""Slow the reading of a response whose chunks are much work, so that other flows keep their turn.

A stream callable can't wait, and mitmproxy reads on without a pause while data is there. One 64 KB chunk of gzip can be
64 MB of log. There is no hook for this, so it wraps the `read` of the server connection's asyncio stream.
"""

import asyncio
import time

from mitmproxy import connection, ctx

# About how long one chunk may keep the event loop.
TURN_SECONDS = 0.005
SMALLEST_READ = 512


def pace(client: connection.Client, server: connection.Server) -> None:
    handler = ctx.master.addons.get("proxyserver").connections.get(client.id)
    io = handler and handler.transports.get(server)
    if io and isinstance(io.reader, asyncio.StreamReader) and "read" not in vars(io.reader):
        vars(io.reader)["read"] = _PacedRead(io.reader)


class _PacedRead:
    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._read = reader.read
        self._size = SMALLEST_READ * 8
        self._handed_over = time.thread_time()

    async def __call__(self, size: int) -> bytes:
        if time.thread_time() - self._handed_over > TURN_SECONDS:
            self._size = max(self._size // 4, SMALLEST_READ)
        else:
            self._size = min(self._size * 3 // 2, size)
        await asyncio.sleep(0)
        data = await self._read(self._size)
        self._handed_over = time.thread_time()
        return data
