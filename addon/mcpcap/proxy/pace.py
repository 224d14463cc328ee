"""Size each read from a server by the work that the last one made.

mitmproxy reads 64 KB at a time, without a pause while data is there. For a plain 41 MB result its cost per read is
more than ours, so larger reads are faster. But 64 KB of gzip can be 64 MB of log, and a stream callable can't wait, so
only smaller reads let other flows keep their turn. There is no hook for this: it wraps the asyncio stream's `read`.
"""

import asyncio
import time

from mitmproxy import connection

from mcpcap.proxy.listener import proxyserver

# About how long one read may keep the event loop.
TURN_SECONDS = 0.003
SMALLEST_READ = 512
# Nothing is known of a response at its first read, which may expand a thousandfold.
FIRST_READ = 8 * 1024
LARGEST_ENCODED_READ = 64 * 1024
LARGEST_READ = 256 * 1024


class PacedRead:
    def __init__(self, reader: asyncio.StreamReader) -> None:
        self.largest = LARGEST_READ
        self._read = reader.read
        self._size = FIRST_READ
        self._unread = b""
        self._handed_over = 0.0
        self._busy = False

    def restart(self) -> None:
        self._size, self.largest, self._busy = FIRST_READ, LARGEST_READ, False

    async def __call__(self, _: int) -> bytes:
        if self._busy:
            spent = time.perf_counter() - self._handed_over
            self._size = max(int(self._size * min(TURN_SECONDS / max(spent, 1e-6), 4)), SMALLEST_READ)
            if self._unread:
                await asyncio.sleep(0)
        data = self._unread or await self._read(LARGEST_READ)
        self._size = min(self._size, self.largest)
        data, self._unread = data[: self._size], data[self._size :]
        self._busy, self._handed_over = len(data) == self._size, time.perf_counter()
        return data


def paced(client: connection.Client, server: connection.Server) -> PacedRead | None:
    """The server connection's pace, which the first call sets up."""
    handler = proxyserver().connections.get(client.id)
    io = handler and handler.transports.get(server)
    if not io or not isinstance(io.reader, asyncio.StreamReader):
        return None
    if not isinstance(io.reader.read, PacedRead):
        vars(io.reader)["read"] = PacedRead(io.reader)
    read: PacedRead = vars(io.reader)["read"]
    return read
