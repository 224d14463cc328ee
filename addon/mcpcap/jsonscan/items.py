"""Walk through one array or object of a Source: item by item, in runs of small items, or in bulk."""

import math
from collections import deque
from collections.abc import Iterator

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

        def keep_start(piece: bytes) -> None:
            if len(key) <= SMALL:
                key.extend(piece)

        await self.source.string(keep_start)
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
        commas = len(written) - 1
        source.at += sum(map(len, written)) + commas
        self.index += commas
        return written, items

    async def skip(self, tail: int) -> bool:
        """Skip whole items in bulk, from the start of one to the start of another.

        True if it stopped at the first of those that make up the container's last `tail` bytes, False if at one too
        long to look back over.
        """
        first_index = self.index
        place = Place(commas=first_index)
        recent = _RecentSpans(at_least=tail + LOOK_BACK + 4 * LONGEST_SPAN)
        bytes_since_comma = 0
        for size in _span_sizes():
            span, after = await self._take(place, size)
            recent.add(place, span)
            if after.commas > place.commas:
                bytes_since_comma = 0
            else:
                bytes_since_comma += len(span)
            place = after
            if place.closed or bytes_since_comma > LOOK_BACK:
                break
            recent.forget_oldest()

        self.index = recent.index_before_end(max(tail, 1)) if place.closed else place.commas
        self.source.unread(recent.everything() if self.index == first_index else recent.from_item(self.index))
        await self.source.peek()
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


class _RecentSpans:
    """The last spans that were skipped, each with the place before it, so that the source can step back into them."""

    def __init__(self, *, at_least: int) -> None:
        self._at_least = at_least
        self._spans: deque[tuple[Place, bytes]] = deque()
        self._size = 0

    def add(self, place: Place, span: bytes) -> None:
        self._spans.append((place, span))
        self._size += len(span)

    def forget_oldest(self) -> None:
        while self._size - len(self._spans[0][1]) > self._at_least:
            _, span = self._spans.popleft()
            self._size -= len(span)

    def index_before_end(self, distance: int) -> int:
        """Of the item that holds the byte so far before the end of the last span."""
        offset = max(0, self._size - distance)
        for place, span in self._spans:
            if offset < len(span):
                return advance(place, span[:offset]).commas
            offset -= len(span)
        raise AssertionError("the offset lies past the spans")

    def everything(self) -> bytes:
        return b"".join(span for _, span in self._spans)

    def from_item(self, index: int) -> bytes:
        """The bytes from just after the comma before that item."""
        later: list[bytes] = []
        for place, span in reversed(self._spans):
            if place.commas < index:
                return b"".join([span[locate(place, span, index) :], *reversed(later)])
            later.append(span)
        raise AssertionError("the item starts before the spans")


async def skip_value(source: Source) -> None:
    first = await source.peek()
    if first == b'"':
        await source.string(lambda _text: None)
    elif first in (b"[", b"{"):
        await Items(source).skip_all()
    else:
        await source.scalar()
