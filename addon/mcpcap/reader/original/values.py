"""The values in JSON as views: an array or an object, whose items can be found by index or by offset, and a scalar."""

import codecs
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from mcpcap.jsonscan.skeleton import Place, Unreadable, advance, locate
from mcpcap.jsonscan.source import MAX_NUMBER, Source, at_once
from mcpcap.reader.original.landmarks import remember_if_long, remembered, span_size
from mcpcap.reader.original.strings import StringView
from mcpcap.reader.original.views import Slice, View, as_text

SPACE = b" \t\r\n"
# The bytes that are read to see a key, or a run of small items.
WINDOW = 16 * 1024


class ScalarView(Slice):
    """A number, `true`, `false` or `null`, as it was written."""

    def __init__(self, parent: View, start: int) -> None:
        token = at_once(Source(parent.read(start, MAX_NUMBER + 1)).scalar())
        super().__init__(parent, start, start + len(token))
        self.start = start

    def end(self) -> int:
        return self.start + self.size()


class LargeItem(NamedTuple):
    """An item of an array or a member of an object, whose value may be of any size since it is only a view."""

    position: int
    start: int
    """Just after the bracket or comma before it."""
    key: str | None
    value: "ValueView"


class ContainerView:
    """An array or an object. It reads as it was written, from its opening bracket. All other offsets are its parent's.

    Methods raise Unreadable if they meet JSON that is broken.
    """

    def __init__(self, parent: View, start: int) -> None:
        self.parent = parent
        self.start = start
        self.brackets = b"[]" if parent.read(start, 1) == b"[" else b"{}"
        # The landmarks: where each span starts, and the place there. The last is where the scan has got to.
        self._offsets = [start + 1]
        self._places = [Place()]
        self._end: int | None = None

    def read(self, offset: int, size: int) -> bytes:
        start = self.start + offset
        if not self._scan_past(start + size):
            size = min(size, self.end() - start)
        return self.parent.read(start, size) if size > 0 else b""

    def size(self) -> int:
        return self.end() - self.start

    def end(self) -> int:
        """Just after the closing bracket."""
        while self._end is None:
            self._scan_span()
        return self._end

    def count(self) -> int:
        if self.start_of(0) is None:
            return 0
        self._scan_past(math.inf)
        return self._places[-1].commas + 1

    def start_of(self, index: int) -> int | None:
        """Just after the bracket or comma before an item. None if there are fewer items."""
        if index == 0:
            is_empty = self.parent.read(skip_space(self.parent, self.start + 1), 1) == self.brackets[1:]
            return None if is_empty else self.start + 1
        while self._places[-1].commas < index:
            if self._places[-1].closed:
                return None
            self._scan_span()
        number = bisect_left(self._places, index, key=lambda place: place.commas) - 1
        span = self._read_from_landmark(number, end=self._offsets[number + 1])
        return self._offsets[number] + locate(self._places[number], span, index)

    def start_after(self, end: int) -> int | None:
        """The start of the item after the one that ends at `end`. None if that was the last."""
        end = skip_space(self.parent, end)
        following = self.parent.read(end, 1)
        if following == b",":
            return end + 1
        if following != self.brackets[1:]:
            raise Unreadable(f"it is not valid JSON at byte {end:,}")
        self._end = end + 1
        return None

    def place_at(self, offset: int) -> Place:
        if offset <= self.start:
            return Place()
        if not self._scan_past(offset):
            return self._places[-1]
        number = bisect_right(self._offsets, offset) - 1
        return advance(self._places[number], self._read_from_landmark(number, end=offset))

    def index_at(self, offset: int) -> tuple[int, int | None]:
        """The index of the item that holds `offset`, and its start, which is None past the last item."""
        place = self.place_at(offset)
        if place.closed:
            return place.commas, None
        return place.commas, self.start_of(place.commas)

    def item(self, index: int, start: int) -> LargeItem:
        key = None
        value_start = skip_space(self.parent, start)
        if self.brackets == b"{}":
            key, key_size = read_key(self.parent.read(value_start, WINDOW))
            value_start = skip_space(self.parent, value_start + key_size)
        return LargeItem(index, start, key, value_at(self.parent, value_start))

    def first_items(self, count: int) -> Iterator[LargeItem]:
        """Up to `count` of them. A value is scanned to its end only when the next item is asked for."""
        start = self.start_of(0)
        for index in range(count):
            if start is None:
                return
            item = self.item(index, start)
            yield item
            if index + 1 < count:
                start = self.start_after(item.value.end())

    def middle_item(self) -> LargeItem | None:
        """The item at the middle byte. If any takes up most of the container, it is this one."""
        index, start = self.index_at(self.start + self.size() // 2)
        return None if start is None else self.item(index, start)

    def _read_from_landmark(self, number: int, *, end: int) -> bytes:
        return self.parent.read(self._offsets[number], end - self._offsets[number])

    def _scan_past(self, offset: float) -> bool:
        """Scan until there is a landmark after `offset`. False if the container ends first."""
        while self._offsets[-1] <= offset and not self._places[-1].closed:
            self._scan_span()
        return self._offsets[-1] > offset

    def _scan_span(self) -> None:
        offset, place = self._offsets[-1], self._places[-1]
        span = self.parent.read(offset, span_size(len(self._offsets) - 1))
        if not span:
            raise Unreadable(f"it is not valid JSON: it breaks off at byte {offset:,}")
        after = advance(place, span)
        span_end = offset + len(span)
        if after.closed:
            span_end = self._end = offset + locate(place, span, math.inf)
        self._offsets.append(span_end)
        self._places.append(after)
        remember_if_long(self, parent=self.parent, start=self.start, landmarks=len(self._offsets))


type ValueView = ScalarView | StringView | ContainerView


def value_at(view: View, start: int) -> ValueView:
    known = remembered(view, start)
    if isinstance(known, StringView | ContainerView):
        return known
    first_byte = view.read(start, 1)
    if first_byte in (b"[", b"{"):
        return ContainerView(view, start)
    if first_byte == b'"':
        return StringView(view, start)
    return ScalarView(view, start)


def root_start(view: View) -> int:
    """Past a byte order mark and white space."""
    has_mark = view.read(0, len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
    return skip_space(view, len(codecs.BOM_UTF8) if has_mark else 0)


def read_key(member: bytes) -> tuple[str, int]:
    """The key that a member starts with, and the bytes up to the end of its colon."""
    source = Source(member)
    pieces: list[bytes] = []
    at_once(source.string(pieces.append))
    at_once(source.expect(b":"))
    return as_text(b"".join(pieces)), source.offset


def skip_space(view: View, offset: int) -> int:
    """The offset of the next byte that isn't white space, or of the end."""
    size = 64
    while data := view.read(offset, size):
        rest = data.lstrip(SPACE)
        offset += len(data) - len(rest)
        if rest:
            break
        size = WINDOW
    return offset
