"""Reads a JSON value into its sketch. Strings hold texts, and a text may be JSON again."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from mcpcap.cut.budget import level
from mcpcap.cut.sketch.base64_runs import may_hold_base64
from mcpcap.cut.sketch.first_last import WHOLE_ITEMS
from mcpcap.cut.sketch.gatherer import Gatherer
from mcpcap.cut.sketch.scan import Scan
from mcpcap.cut.sketch.table import TableSketch
from mcpcap.cut.sketch.text_scanner import TextScanner
from mcpcap.cut.sketch.values import (
    LEAST_ITEM,
    Collection,
    JsonInText,
    Member,
    Omitted,
    Sketch,
    Text,
    all_whole,
    as_member,
    original_sizes,
    weight,
)
from mcpcap.jsonscan.items import SMALL, Items, skip_value
from mcpcap.jsonscan.pieces import is_spaced, quote, unquote
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.jsonscan.source import Feed, Source, at_once
from mcpcap.reading.json_document import FEW_ITEMS, FoundJson, check_after_json
from mcpcap.reading.notations.notation import MAX_PROSE
from mcpcap.reading.rows.survey import FEWEST_ROWS, JsonListSurvey
from mcpcap.reading.rows.tally import COVERED_BYTES
from mcpcap.reading.withdrawn import Withdrawn

# An object with no more keys than this keeps them all: they are a record's fields, not a map's entries.
_RECORD_KEYS = 256
# A list of up to this many items may show something of each. It is the usual size of an API's page.
_SHORT_LIST = 100
# With less room than this, a value gets only a mark.
LEAST_ROOM = 100
# Deeper values get only a mark too, which keeps recursion within Python's limit.
DEEPEST_SHOWN = 100
# A value is taken for a bushy tree after this many large containers, from this depth on.
_BUSHY_DESCENTS = 256
_BUSHY_DEPTH = 4
# Lists get digests down to this depth, and until this much of a part has been parsed.
_DEEPEST_DIGEST = 8
_MOST_DIGESTED = 2 * COVERED_BYTES


async def read_value(source: Source, room: int, scan: Scan) -> Sketch:
    first = await source.peek()
    if first not in (b'"', b"[", b"{"):
        return await source.scalar()
    if room < LEAST_ROOM or source.depth >= DEEPEST_SHOWN:
        scan.is_over_cap = True
        start = source.offset
        await skip_value(source)
        return Omitted(source.offset - start)
    if first == b'"':
        return await _read_string(source, room, scan)
    value = await _CollectionScanner(source, room, scan).read()
    held = value.held
    if value.holds_all and value.size <= room and all_whole(held):
        return value.enclose(held)
    return value


async def _read_string(source: Source, room: int, scan: Scan) -> bytes | Text:
    scanner = text_scanner(room, scan, depth=source.depth)

    def feed(piece: bytes) -> None:
        scanner.feed(piece)
        if scanner.outgrew_room:
            scan.is_over_cap = True

    await source.string(feed)
    whole = scanner.whole()
    if whole is None:
        return scanner.sketch()
    if may_hold_base64(whole):
        text = scanner.sketch()
        if text.plain_size != text.size:
            return text
    return quote(whole)


def text_scanner(room: int, scan: Scan, depth: int = 0) -> TextScanner:
    return TextScanner(room, scan, follow_json=partial(_JsonFollower, scan=scan, depth=depth))


def sketch_text(whole: bytes, room: int, scan: Scan, depth: int = 0) -> Text:
    scanner = text_scanner(room, scan, depth)
    scanner.feed(whole)
    return scanner.sketch()


def sketch_value(whole: bytes, room: int, scan: Scan, depth: int = 0) -> Sketch:
    """For a value that was held whole, now that its budget turns out smaller than it."""
    if room < LEAST_ROOM or depth >= DEEPEST_SHOWN or not whole.startswith((b'"', b"[", b"{")):
        return Omitted(len(whole))
    if whole.startswith(b'"'):
        return sketch_text(unquote(whole), room, scan, depth)
    source = Source(whole)
    source.depth = depth
    return at_once(_CollectionScanner(source, room, scan).read())


class _JsonFollower:
    """Follows a text that seems to be one JSON document."""

    is_log = False

    def __init__(self, document: FoundJson, room: int, *, scan: Scan, depth: int) -> None:
        self._start = document.start
        self._room = room
        self._scan = replace(scan, is_over_cap=True, json_levels=scan.json_levels - 1)
        self._depth = depth
        self._source = Source()
        self._end: int | None = None
        self._feed = Feed(self._read)

    @property
    def accounted(self) -> int:
        return self._end or self._source.offset

    def feed(self, piece: bytes) -> None:
        try:
            self._feed.feed(piece)
        except Unreadable as cause:
            raise Withdrawn(str(cause)) from None

    def end(self) -> JsonInText:
        try:
            return self._feed.end()
        except Unreadable as cause:
            raise Withdrawn(str(cause)) from None

    async def _read(self, source: Source) -> JsonInText:
        self._source = source
        source.depth = self._depth
        before = await source.take(self._start)
        spaced = is_spaced(source.buffer[self._start : self._start + SMALL])
        value = await _CollectionScanner(source, self._room, self._scan).read()
        self._end = source.offset
        await source.need(MAX_PROSE + 1)
        after = await source.take(MAX_PROSE + 1)
        if len(after) > MAX_PROSE:
            raise Withdrawn("much other text follows the JSON")
        check_after_json(value.brackets[:1], after)
        if not (before + after).strip(b" \t\r\n\xef\xbb\xbf"):
            before = after = b""
        return JsonInText(before=before, value=value, after=after, is_spaced=spaced)


class _CollectionScanner(Gatherer[Sketch]):
    """Reads the container whose opening bracket the source has just peeked at."""

    def __init__(self, source: Source, room: int, scan: Scan) -> None:
        self._start = source.offset
        self._items = Items(source)
        brackets = self._items.brackets
        is_prominent = scan.maps and room * 4 >= scan.cut_size
        if brackets == b"{}":
            few = min(_RECORD_KEYS, room // len('"k":0,'))
        else:
            few = min(_SHORT_LIST, room // LEAST_ITEM) if is_prominent else 0
        self._value = Collection(brackets=brackets, few=few, least_cut=scan.least_cut)
        super().__init__(self._value, room, scan)
        self._survey = None
        if is_prominent and source.depth <= _DEEPEST_DIGEST and scan.digested < _MOST_DIGESTED:
            self._survey = JsonListSurvey(brackets, room)
        self._last_was_cut = False

    async def read(self) -> Collection:
        value, source = self._value, self._items.source
        with ExitStack() as tapping:
            if self._survey:
                tapping.enter_context(source.tap(self._survey.feed))
            await self.gather(self._items)

        held = value.held
        punctuation = max(value.count, 1) + 1
        value.size = sum(map(len, held)) + punctuation
        value.original_size = original_sizes(held) + punctuation
        if not value.holds_all:
            value.size = value.original_size = max(value.size, source.offset - self._start)
        if self._survey and (value.size > self.room or not all_whole(held)):
            self._survey_if_rows(value.count)
            value.digest = self._survey.digest(value.count)
            self.scan.digested += self._survey.work
        _weigh(value)
        if value.weight > 3 * self.room + SMALL:
            self.scan.is_over_cap = True
            _trim(value, self.room, self.scan)
        return value

    def head_is_done(self, source: Source) -> None:
        self.scan.is_over_cap = True
        if self._survey:
            self._survey.start()

    def small_items(self, written: list[bytes], compact: list[bytes]) -> list[Sketch]:
        return list(compact)

    async def large_item(self, source: Source) -> Sketch:
        if self.scan.is_over_cap:
            self._survey_if_rows(self._items.index)
        if not self._value.is_object:
            return await self._large_value(source, self.room_in_list())
        if await source.peek() != b'"':
            raise source.unexpected("a key")
        key = await read_value(source, max(self.room, SMALL), self.scan)
        await source.expect(b":")
        value = await self._large_value(source, self.room_among_few())
        if isinstance(key, bytes) and isinstance(value, bytes):
            return key + b":" + value
        return Member(key, value)

    def _survey_if_rows(self, count: int) -> None:
        if self._survey and count > (FEW_ITEMS if self._value.is_object else FEWEST_ROWS):
            self._survey.start()

    async def _large_value(self, source: Source, room: int) -> Sketch:
        if self.scan.is_over_cap and await source.peek() != b'"':
            # A first item must be given all the room, in case no other follows. In a bushy tree that would have most
            # of the tree sketched, only to be thrown away, so there we count on more to follow.
            self.scan.descents += 1
            is_short_list = not self._value.is_object and len(self._value.head) < self._value.few
            if self._last_was_cut and self.room < 2 * self.scan.least_cut and not is_short_list:
                room = 0
            elif self.scan.descents > _BUSHY_DESCENTS and source.depth > _BUSHY_DEPTH:
                room //= 2
        value = await read_value(source, room, self.scan)
        self._last_was_cut = not isinstance(value, bytes)
        return value


def _weigh(value: Collection) -> None:
    held = value.held
    value.weight = sum(map(len if all_whole(held) else weight, held))
    if value.digest:
        value.weight += sum(len(row.written) for row in value.digest.rare)


def _trim(value: Collection, room: int, scan: Scan) -> None:
    """Lets go of what can't be shown in `room`. Items were given rooms before it was known how many would follow."""
    # One more than would be shown whole, to fill what those leave.
    most_first = len(value.choose(room, head_ratio=1).first) + 1
    first = (value.held if value.holds_all else value.head)[:most_first]
    last = value.choose(room, head_ratio=1 - scan.tail_part).last
    overlap = max(len(first) + len(last) - value.count, 0)
    value.head, value.tail = first, last[overlap:]

    item_room = max(level(map(len, value.held), room), value.cost_when_cut(room))
    spared = max(SMALL, 2 * item_room, 0 if value.is_object else room // WHOLE_ITEMS)
    for items in (value.head, value.tail):
        for index, item in enumerate(items):
            if weight(item) > spared:
                items[index] = _trimmed(as_member(item) if value.is_object else item, item_room, scan)
    _weigh(value)


def _trimmed(sketch: Sketch, room: int, scan: Scan) -> Sketch:
    if isinstance(sketch, Member):
        return Member(sketch.key, _trimmed(sketch.value, room, scan))
    if weight(sketch) <= SMALL:
        return sketch
    if isinstance(sketch, bytes):
        sketch = sketch_value(sketch, room, scan)
    if isinstance(sketch, Collection):
        _trim(sketch, room, scan)
    elif isinstance(sketch, Text):
        sketch.room = min(sketch.room, room)
        sketch.map.trim(sketch.room)
        if isinstance(sketch.structure, JsonInText):
            _trim(sketch.structure.value, room, scan)
        elif isinstance(sketch.structure, TableSketch):
            sketch.structure.trim(sketch.room)
    return sketch
