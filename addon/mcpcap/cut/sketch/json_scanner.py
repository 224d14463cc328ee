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
# A container is prominent, and may get a digest, if its room is at least this part of the whole result's budget.
_PROMINENT_PART = 1 / 4
# A container's sketch is trimmed when it holds more memory than this many of its rooms.
_MOST_ROOMS_HELD = 3
# White space and the bytes of a byte order mark, which are no prose.
_BLANK = b" \t\r\n\xef\xbb\xbf"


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
        if not (before + after).strip(_BLANK):
            before = after = b""
        return JsonInText(before=before, value=value, after=after, is_spaced=spaced)


class _CollectionScanner(Gatherer[Sketch]):
    """Reads the container whose opening bracket the source has just peeked at."""

    def __init__(self, source: Source, room: int, scan: Scan) -> None:
        self._start = source.offset
        self._items = Items(source)
        brackets = self._items.brackets
        is_prominent = scan.maps and room >= scan.cut_size * _PROMINENT_PART
        few = 0
        if brackets == b"{}":
            few = min(_RECORD_KEYS, room // len('"k":0,'))
        elif is_prominent:
            few = min(_SHORT_LIST, room // LEAST_ITEM)
        self._value = Collection(brackets=brackets, few=few, least_cut=scan.least_cut)
        super().__init__(self._value, room, scan)

        self._survey = None
        if is_prominent and source.depth <= _DEEPEST_DIGEST and scan.digested < _MOST_DIGESTED:
            self._survey = JsonListSurvey(brackets, room)
        self._last_was_cut = False

    async def read(self) -> Collection:
        value = self._value
        with ExitStack() as tapping:
            if self._survey:
                tapping.enter_context(self._items.source.tap(self._survey.feed))
            await self.gather(self._items)

        self._measure()
        self._add_digest()
        _weigh(value)
        if value.weight > _MOST_ROOMS_HELD * self.room + SMALL:
            self.scan.is_over_cap = True
            _trim(value, self.room, self.scan)
        return value

    def _measure(self) -> None:
        value = self._value
        held = value.held
        punctuation = max(value.count, 1) + 1
        value.size = sum(map(len, held)) + punctuation
        value.original_size = original_sizes(held) + punctuation
        if not value.holds_all:
            as_written = self._items.source.offset - self._start
            value.size = value.original_size = max(value.size, as_written)

    def _add_digest(self) -> None:
        """A container that is held whole within its room needs none."""
        value = self._value
        if self._survey is None or (value.size <= self.room and all_whole(value.held)):
            return
        self._survey_if_rows(value.count)
        value.digest = self._survey.digest(value.count)
        self.scan.digested += self._survey.work

    def head_is_done(self, source: Source) -> None:
        self.scan.is_over_cap = True
        if self._survey:
            self._survey.start()

    def small_items(self, written: list[bytes], compact: list[bytes]) -> list[Sketch]:
        # Tiny items take ten times their size as objects, but few of them differ.
        distinct: dict[bytes, bytes] = {}
        return list(map(distinct.setdefault, compact, compact))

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
        most_without_digest = FEW_ITEMS if self._value.is_object else FEWEST_ROWS
        if self._survey and count > most_without_digest:
            self._survey.start()

    async def _large_value(self, source: Source, room: int) -> Sketch:
        if self.scan.is_over_cap and await source.peek() != b'"':
            self.scan.descents += 1
            room = self._room_for_container(room, source.depth)
        value = await read_value(source, room, self.scan)
        self._last_was_cut = not isinstance(value, bytes)
        return value

    def _room_for_container(self, room: int, depth: int) -> int:
        """Less than `room`, where a sketch of that size would most likely be thrown away."""
        value = self._value
        is_short_list = not value.is_object and len(value.head) < value.few
        can_cut_two_items = self.room >= 2 * self.scan.least_cut
        if self._last_was_cut and not can_cut_two_items and not is_short_list:
            return 0
        # A first item must be given all the room, in case no other follows. In a bushy tree that would have most of
        # the tree sketched, so there we count on more to follow.
        if self.scan.descents > _BUSHY_DESCENTS and depth > _BUSHY_DEPTH:
            return room // 2
        return room


def _weigh(value: Collection) -> None:
    held = value.held
    value.weight = sum(map(len if all_whole(held) else weight, held))
    if value.digest:
        value.weight += sum(len(row.written) for row in value.digest.rare)


def _trim(value: Collection, room: int, scan: Scan) -> None:
    """Lets go of what can't be shown in `room`. Items were given rooms before it was known how many would follow."""
    _drop_items(value, room, scan)

    item_room = max(level(map(len, value.held), room), value.cost_when_cut(room))
    heaviest_spared = max(SMALL, 2 * item_room)
    if not value.is_object:
        heaviest_spared = max(heaviest_spared, room // WHOLE_ITEMS)
    for items in (value.head, value.tail):
        for index, item in enumerate(items):
            if weight(item) <= heaviest_spared:
                continue
            if value.is_object:
                item = as_member(item)
            items[index] = _trimmed(item, item_room, scan)
    _weigh(value)


def _drop_items(value: Collection, room: int, scan: Scan) -> None:
    """Keeps only the first and the last items that could be shown in `room`."""
    # One more than would be shown whole, to fill what those leave.
    most_first = len(value.choose(room, head_ratio=1).first) + 1
    from_start = value.held if value.holds_all else value.head
    first = from_start[:most_first]
    last = value.choose(room, head_ratio=1 - scan.tail_part).last
    overlap = max(len(first) + len(last) - value.count, 0)
    value.head = first
    value.tail = last[overlap:]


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
