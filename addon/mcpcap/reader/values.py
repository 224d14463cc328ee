"""The values inside an original that is JSON, as views. Each remembers landmarks, so it is scanned only once."""

import codecs
import json
import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from typing import NamedTuple

from mcpcap.common.recent import Recent
from mcpcap.jsonscan.pieces import whole_items
from mcpcap.jsonscan.skeleton import Place, Unreadable, advance, locate
from mcpcap.jsonscan.source import FIRST_SPAN, MAX_NUMBER, Source, at_once
from mcpcap.reader.search.sieve import Lookahead
from mcpcap.reader.views import BLOCK, Slice, View, as_text
from mcpcap.rows.layout import SAMPLE, find_json, find_table

SPACE = b" \t\r\n"
# Items that end within this many bytes are handled whole.
WINDOW = 16 * 1024
# The first items of a container are walked, not jumped over: in `{"rows": [...]}` a jump would scan the rows twice.
ALWAYS_WALKED = 16
LANDMARKS_WORTH_KEEPING = 8  # About a megabyte.
MAX_REMEMBERED = 64

_OPENING = re.compile(rb'\[\s*(?:[-\d"\[\]{]|true|false|null|NaN|Infinity|$)|\{\s*(?:["}]|$)')


class ScalarView(Slice):
    def __init__(self, parent: View, start: int) -> None:
        self.start = start
        self._end = start + len(at_once(Source(parent.read(start, MAX_NUMBER + 1)).scalar()))
        super().__init__(parent, start, self._end)

    def end(self) -> int:
        return self._end


class StringView:
    """Reads as its decoded text."""

    def __init__(self, parent: View, start: int) -> None:
        self._parent = parent
        self.start = start
        # Where each piece starts, in the parent and in the text.
        self._written = [start + 1]
        self._decoded = [0]
        self._closed = False

    def read(self, offset: int, size: int) -> bytes:
        parts = []
        while size > 0:
            while offset >= self._decoded[-1] and self._extend():
                pass
            if offset >= self._decoded[-1]:
                break
            piece = bisect_right(self._decoded, offset) - 1
            within = offset - self._decoded[piece]
            parts.append(self._piece(piece)[0][within : within + size])
            offset += len(parts[-1])
            size -= len(parts[-1])
        return b"".join(parts)

    def size(self) -> int:
        self.end()
        return self._decoded[-1]

    def end(self) -> int:
        """In the parent, just after the closing quote."""
        while self._extend():
            pass
        return self._written[-1]

    def text_offset(self, written: int) -> int:
        """How much of the text lies before an offset of the parent."""
        if written <= self._written[0]:
            return 0
        while self._written[-1] <= written and self._extend():
            pass
        piece = bisect_right(self._written, written) - 1
        if piece + 1 == len(self._written):
            return self._decoded[-1]
        data = self._parent.read(self._written[piece], written - self._written[piece])
        text = codecs.utf_8_decode(data, "surrogateescape", False)[0]
        while True:
            try:
                return self._decoded[piece] + len(json.loads(f'"{text}"').encode(errors="surrogatepass"))
            except ValueError:  # It stops inside an escape.
                text = text[:-1]

    def written_offset(self, offset: int) -> int:
        """Where in the parent a byte of the text is, once it has been read."""
        piece = min(bisect_right(self._decoded, offset), len(self._decoded) - 1)
        return bisect_left(range(self._written[piece]), offset, self._written[piece - 1], key=self.text_offset)

    def _piece(self, piece: int) -> tuple[bytes, int, bool]:
        return _decode(self._parent, self._written[piece], _span_size(piece))

    def _extend(self) -> bool:
        if self._closed:
            return False
        text, used, self._closed = self._piece(len(self._written) - 1)
        self._written.append(self._written[-1] + used)
        self._decoded.append(self._decoded[-1] + len(text))
        _remember(self._parent, self, len(self._written))
        return True


@lru_cache(maxsize=8)
def _decode(view: View, offset: int, size: int) -> tuple[bytes, int, bool]:
    """Decode from inside a string. Returns the text, the bytes that it took, and whether the string closed."""
    data = view.read(offset, size)
    source = Source()
    parts: list[bytes] = []
    closed = False
    with closing(source.string(parts.append)) as reading:
        try:
            reading.send(None)
            reading.send(b'"' + data)
            if len(data) < size:
                reading.send(b"")
        except StopIteration:
            closed = True
    return b"".join(parts), source.offset - 1, closed


class SmallItems(NamedTuple):
    """Small items that follow one another, as written, without their commas."""

    first: int
    start: int
    items: list[bytes]

    def each(self) -> Iterator[tuple[int, int]]:
        """The index and offset of each."""
        start = self.start
        for index, item in enumerate(self.items, self.first):
            yield index, start
            start += len(item) + 1


class LargeItem(NamedTuple):
    position: int
    start: int
    key: str | None
    value: "ValueView"


class ContainerView:
    """An array or an object. It reads as it was written; all other offsets are its parent's."""

    def __init__(self, parent: View, start: int) -> None:
        self.parent = parent
        self.start = start
        self.brackets = b"[]" if parent.read(start, 1) == b"[" else b"{}"
        self._offsets = [start + 1]
        self._places = [Place()]
        self._end: int | None = None

    def read(self, offset: int, size: int) -> bytes:
        start = self.start + offset
        if self._reaches_end(start + size):
            size = min(size, self.end() - start)
        return self.parent.read(start, size) if size > 0 else b""

    def size(self) -> int:
        return self.end() - self.start

    def end(self) -> int:
        """Just after the closing bracket."""
        while self._end is None:
            self._extend()
        return self._end

    def count(self) -> int:
        self._reaches_end(math.inf)
        return 0 if self.start_of(0) is None else self._places[-1].commas + 1

    def start_of(self, index: int) -> int | None:
        """Just after the bracket or comma before an item. None if there are fewer items."""
        if index == 0:
            empty = self.parent.read(skip_space(self.parent, self.start + 1), 1) == self.brackets[1:]
            return None if empty else self.start + 1
        while self._places[-1].commas < index and self._extend():
            pass
        span = bisect_left(self._places, index, key=lambda place: place.commas) - 1
        if span + 1 == len(self._places):
            return None
        return self._offsets[span] + locate(self._places[span], self._span(span, self._offsets[span + 1]), index)

    def item(self, index: int, start: int) -> LargeItem:
        key, at = None, skip_space(self.parent, start)
        if self.brackets == b"{}":
            key, used = read_key(self.parent.read(at, WINDOW))
            at = skip_space(self.parent, at + used)
        return LargeItem(index, start, key, value_at(self.parent, at))

    def first_items(self, count: int) -> Iterator[LargeItem]:
        """Each singly, whatever its size."""
        start = self.start_of(0)
        for index in range(count):
            if start is None:
                return
            yield (item := self.item(index, start))
            start = self._after(skip_space(self.parent, item.value.end())) if index + 1 < count else None

    def middle_item(self) -> LargeItem | None:
        """The item at the middle byte. If any takes up most of the container, it is this one."""
        index, start = self._item_at(self.start + self.size() // 2)
        return None if start is None else self.item(index, start)

    def walk(self, offset: int, lookahead: Lookahead) -> Iterator[SmallItems | LargeItem]:
        """The items from the one at `offset`, less stretches that `lookahead` rules out. Large ones come singly."""
        index, start = self._item_at(offset)
        while start is not None:
            if index >= ALWAYS_WALKED and (candidate := lookahead.next(start)) > start:
                if lookahead.exhausted:
                    return
                index, start = self._item_at(candidate)
                if start is None:
                    return
            if items := whole_items(self.parent.read(start, WINDOW), 0, WINDOW):
                yield SmallItems(index, start, items)
                end = start + sum(map(len, items)) + len(items) - 1
            else:
                item = self.item(index, start)
                yield item
                if lookahead.exhausted:
                    return
                end = skip_space(self.parent, item.value.end())
            index += len(items) or 1
            start = self._after(end)

    def _after(self, end: int) -> int | None:
        """The start of the item after the one that ends at `end`."""
        follows = self.parent.read(end, 1)
        if follows == b",":
            return end + 1
        if follows != self.brackets[1:]:
            raise Unreadable(f"it is not valid JSON at byte {end:,}")
        self._end = end + 1
        return None

    def _item_at(self, offset: int) -> tuple[int, int | None]:
        place = self.place_at(offset)
        return place.commas, None if place.closed else self.start_of(place.commas)

    def place_at(self, offset: int) -> Place:
        if offset <= self.start:
            return Place()
        if self._reaches_end(offset):
            return self._places[-1]
        span = bisect_right(self._offsets, offset) - 1
        return advance(self._places[span], self._span(span, offset))

    def _reaches_end(self, offset: float) -> bool:
        while self._offsets[-1] <= offset and self._extend():
            pass
        return self._offsets[-1] <= offset

    def _span(self, span: int, end: int) -> bytes:
        return self.parent.read(self._offsets[span], end - self._offsets[span])

    def _extend(self) -> bool:
        offset, place = self._offsets[-1], self._places[-1]
        if place.closed:
            return False
        data = self.parent.read(offset, _span_size(len(self._offsets) - 1))
        if not data:
            raise Unreadable(f"it is not valid JSON: it breaks off at byte {offset:,}")
        after = advance(place, data)
        self._offsets.append(offset + (locate(place, data, math.inf) if after.closed else len(data)))
        self._places.append(after)
        _remember(self.parent, self, len(self._offsets))
        if after.closed:
            self._end = self._offsets[-1]
        return True


type ValueView = ScalarView | StringView | ContainerView


_remembered: Recent[tuple[View, int], ValueView] = Recent(MAX_REMEMBERED)


def value_at(view: View, start: int) -> ValueView:
    if known := _remembered.get((view, start)):
        return known
    first = view.read(start, 1)
    if first in (b"[", b"{"):
        return ContainerView(view, start)
    return StringView(view, start) if first == b'"' else ScalarView(view, start)


def _remember(parent: View, value: ValueView, landmarks: int) -> None:
    """Keep the values that were last found to be long, so that their landmarks serve later calls too."""
    if landmarks >= LANDMARKS_WORTH_KEEPING:
        _remembered.add((parent, value.start), value)


def root_container(view: View) -> ContainerView | None:
    """The array or object that a text is, going by its start. JSON Lines and `[12] logs` are not one."""
    start = root_start(view)
    data = view.read(start, WINDOW)
    if not _OPENING.match(data):
        return None
    if advance(Place(), data[1:]).closed and data[1 + locate(Place(), data[1:], math.inf) :].strip(SPACE):
        return None
    value = value_at(view, start)
    return value if isinstance(value, ContainerView) else None


def json_in(view: View) -> ContainerView | None:
    """The array or object that a text is, or holds within a little prose, a fence or tags."""
    if container := root_container(view):
        return container
    sample = view.read(0, SAMPLE)
    start = find_json(sample)
    value = None if start is None or start == root_start(view) or find_table(sample) else value_at(view, start)
    return value if isinstance(value, ContainerView) else None


def root_start(view: View) -> int:
    return skip_space(view, len(codecs.BOM_UTF8) if view.read(0, 3) == codecs.BOM_UTF8 else 0)


def read_key(member: bytes) -> tuple[str, int]:
    """The key that a member starts with, and the bytes up to the end of its colon."""
    source = Source(member)
    parts: list[bytes] = []
    at_once(source.string(parts.append))
    at_once(source.expect(b":"))
    return as_text(b"".join(parts)), source.offset


def skip_space(view: View, offset: int) -> int:
    size = 64
    while (data := view.read(offset, size)) and not data.lstrip(SPACE):
        offset += len(data)
        size = WINDOW
    return offset + len(data) - len(data.lstrip(SPACE))


def _span_size(number: int) -> int:
    """Spans grow, so that a short value doesn't pay for a whole block."""
    return min(FIRST_SPAN << min(2 * number, 16), BLOCK)
