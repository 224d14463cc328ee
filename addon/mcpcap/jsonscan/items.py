"""Walk through one array or object of a Source: item by item, in runs of small items, or in bulk."""

import math
from collections import deque
from collections.abc import Iterator
from itertools import islice

from mcpcap.jsonscan.compact import compact
from mcpcap.jsonscan.pieces import whole_items
from mcpcap.jsonscan.skeleton import Place, advance, locate
from mcpcap.jsonscan.source import FIRST_SPAN, Source

# Items that end within this many bytes are taken in runs. It is no more than the shortest base64 that gets a note.
SMALL = 4096
# While skipping, an item longer than this is read on its own, in case it turns out to be the last.
LOOK_BACK = 1024 * 1024
# The last spans of a container are gone over again, to find its end and its tail.
LONGEST_SPAN = 64 * 1024


class Items:
    """The container whose opening bracket the source has just peeked at."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.brackets = b"[]" if source.buffer.startswith(b"[", source.at) else b"{}"
        self.index = -1
        """Of the current item. After the end, of the last."""
        source.at += 1
        source.depth += 1

    async def next(self) -> bool:
        """Move to the start of the next item, or else past the container's end."""
        source = self.source
        if await source.peek() == self.brackets[1:]:
            source.at += 1
            source.depth -= 1
            return False
        if self.index >= 0:
            await source.expect(b",")
            await source.peek()
        self.index += 1
        return True

    async def key(self) -> bytes:
        """Read a member's key, decoded, and move to its value. Of a longer key, a little over SMALL bytes is kept."""
        key = bytearray()
        await self.source.string(lambda piece: key.extend(piece if len(key) <= SMALL else b""))
        await self.source.expect(b":")
        await self.source.peek()
        return bytes(key)

    async def run(self) -> tuple[list[bytes], list[bytes]]:
        """Read and check the small items that start here, if any. Gives them as written, and compact."""
        source = self.source
        await source.need(SMALL)
        written = whole_items(source.buffer, source.at, source.at + SMALL)
        if not written:
            return [], []
        try:
            items = compact(written, self.brackets)
        except ValueError:
            raise source.unexpected("well-formed items") from None
        source.at += sum(map(len, written)) + len(written) - 1
        self.index += len(written) - 1
        return written, items

    async def skip(self, tail: int) -> bool:
        """Skip whole items in bulk, from the start of one to the start of another.

        True if it stopped at the first of those that make up the container's last `tail` bytes, False if at one too
        long to look back over.
        """
        source = self.source
        place, first = Place(commas=self.index), self.index
        spans: deque[tuple[Place, bytes]] = deque()
        held = since_comma = 0
        for size in _span_sizes():
            span, after = await self._take(place, size)
            spans.append((place, span))
            held += len(span)
            since_comma = 0 if after.commas > place.commas else since_comma + len(span)
            place = after
            if place.closed or since_comma > LOOK_BACK:
                break
            while held - len(spans[0][1]) > tail + LOOK_BACK + 4 * LONGEST_SPAN:
                held -= len(spans.popleft()[1])

        self.index = _item_at(spans, max(0, held - max(tail, 1))) if place.closed else place.commas
        start = next((n for n in reversed(range(len(spans))) if spans[n][0].commas < self.index), 0)
        before, span = spans[start]
        span = span[locate(before, span, self.index) :] if self.index > first else span
        source.unread(b"".join((span, *(later for _, later in islice(spans, start + 1, None)))))
        await source.peek()
        return place.closed

    async def skip_all(self) -> None:
        """Skip from just inside the opening bracket to past the container's end."""
        place = Place()
        for size in _span_sizes():
            _, place = await self._take(place, size)
            if place.closed:
                break
        self.source.depth -= 1

    async def _take(self, place: Place, size: int) -> tuple[bytes, Place]:
        """Read up to `size` bytes, but not past the container's end."""
        source = self.source
        span = await source.take(size)
        if not span:
            raise source.unexpected("more")
        after = advance(place, span, source.depth)
        if after.closed:
            end = locate(place, span, math.inf)
            source.at -= len(span) - end
            span = span[:end]
        return span, after


def _span_sizes() -> Iterator[int]:
    size = FIRST_SPAN
    while True:
        yield size
        size = min(size * 2, LONGEST_SPAN)


def _item_at(spans: deque[tuple[Place, bytes]], offset: int) -> int:
    for place, span in spans:
        if offset < len(span):
            return advance(place, span[:offset]).commas
        offset -= len(span)
    raise AssertionError("the offset lies past the spans")


async def skip_value(source: Source) -> None:
    first = await source.peek()
    if first == b'"':
        await source.string(len)
    elif first in (b"[", b"{"):
        await Items(source).skip_all()
    else:
        await source.scalar()
