"""The first stage: read any JSON value, or a text, into its sketch."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from mcpcap.common import untrusted
from mcpcap.cut.base64_runs import Base64Filter, may_hold_base64
from mcpcap.cut.budget import level
from mcpcap.cut.first_last import WHOLE_ITEMS, Gatherer
from mcpcap.cut.scan import Scan
from mcpcap.cut.sketch import (
    LEAST_ITEM,
    Collection,
    JsonInText,
    Member,
    Omitted,
    Sketch,
    Text,
    all_whole,
    as_member,
    original_size,
    weight,
)
from mcpcap.jsonscan.items import SMALL, Items, skip_value
from mcpcap.jsonscan.pieces import character_start, is_spaced, quote, unquote
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.jsonscan.source import Feed, Source, at_once
from mcpcap.maps.finder import LEAST_FOR_MAP
from mcpcap.maps.text import TextMap
from mcpcap.rows.digest import COVERED_BYTES, JsonTally
from mcpcap.rows.layout import MAX_PROSE, SAMPLE, find_json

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
# Lists get digests down to this depth, from this many rows on, and until this much of a part has been parsed.
_DEEPEST_DIGEST = 8
_FEWEST_ROWS = 8
_MOST_DIGESTED = 2 * COVERED_BYTES
# A text block up to this size is remembered, so that a second copy needn't be searched.
_LONGEST_REMEMBERED = 4 * 1024**2


class TextScanner:
    """Holds a text whole within its room. Past that it sketches it, and as JSON too for as long as it is."""

    def __init__(self, room: int, scan: Scan, depth: int = 0) -> None:
        self.size = 0
        self._room = room
        self._scan = scan
        self._depth = depth
        self._pieces: list[bytes] = []
        self._text: Text | None = None
        self._json: Feed[JsonInText] | None = None
        self._base64 = Base64Filter()
        self._twin = scan.earlier if depth else None
        """While this text has been the start of that one."""

    def feed(self, piece: bytes) -> None:
        if self._twin and not self._twin[0].startswith(piece, self.size):
            self._twin = None
        self.size += len(piece)
        self._pieces.append(piece)
        if self._text is not None:
            self._pass_on(piece, self._text)
            if self._depth or self.size > _LONGEST_REMEMBERED:
                self._pieces.clear()
        elif self.size > self._room:
            self._scan.let_go()
            if self.size >= SAMPLE and not self._twin:
                self._start()

    def whole(self) -> bytes | None:
        """After the last piece, if it stayed within its room."""
        return b"".join(self._pieces) if self.size <= self._room else None

    def sketch(self) -> Text:
        """After the last piece."""
        if self._twin and len(self._twin[0]) == self.size and self._twin[1].room >= self._cut_room:
            return replace(self._twin[1], room=self._cut_room, is_borrowed=True)
        text = self._start() if self._text is None else self._text
        self._sketch(self._base64.end(), text)
        if self._json is not None:
            with suppress(Unreadable):
                text.json = self._json.end()
        # Where prose around JSON leaves it too little of a share, it is cut as text.
        text.plain.trim(text.room if text.json is None or text.json.before or text.json.after else 0)
        text.size = self.size
        if not self._depth and self.size <= _LONGEST_REMEMBERED:
            self._scan.earlier = b"".join(self._pieces), text
        self._pieces = []
        return text

    @property
    def _cut_room(self) -> int:
        return self._room if self.size <= self._room else min(self._room, self._scan.cut_size)

    def _start(self) -> Text:
        start, scan, room = b"".join(self._pieces), self._scan, self._cut_room
        at = find_json(start) if scan.json_levels else None
        before = start[: at or 0]
        if at is not None:
            inner = replace(scan, json_levels=scan.json_levels - 1)
            self._json = Feed(partial(_read_json, at, room, inner, self._depth))
        sample = start[: character_start(start, SMALL)]
        escaping = len(quote(sample)) / (len(sample) + 2)
        is_untrusted = untrusted.tag_name(start if at is None else before) is not None
        plain = TextMap(room, scan.maps and room >= LEAST_FOR_MAP)
        self._text = Text(self.size, room, plain, 0, escaping, is_untrusted, self._base64.savings)
        self._pass_on(start, self._text)
        return self._text

    def _pass_on(self, piece: bytes, text: Text) -> None:
        if self._json is not None:
            try:
                self._json.feed(piece)
            except Unreadable:
                self._json = None
        self._sketch(self._base64.feed(piece), text)

    def _sketch(self, piece: bytes, text: Text) -> None:
        if piece:
            text.plain_size += len(piece)
            if self._json is None:
                text.plain.feed(piece)
            else:
                text.plain.skip(piece)


async def _read_json(at: int, room: int, scan: Scan, depth: int, source: Source) -> JsonInText:
    source.depth = depth
    before = await source.take(at)
    spaced = is_spaced(source.buffer[at : at + SMALL])
    value = await _CollectionScanner(source, room, scan).read(may_be_whole=False)
    assert isinstance(value, Collection)
    await source.need(MAX_PROSE + 1)
    after = await source.take(MAX_PROSE + 1)
    if len(after) > MAX_PROSE:
        raise source.unexpected("the end")
    is_bare = not (before + after).strip(b" \t\r\n\xef\xbb\xbf")
    return JsonInText(b"", value, b"", spaced) if is_bare else JsonInText(before, value, after, spaced)


class _CollectionScanner(Gatherer[Sketch]):
    """Reads the container whose opening bracket the source has just peeked at."""

    def __init__(self, source: Source, room: int, scan: Scan) -> None:
        self._start = source.offset
        self._items = items = Items(source)
        is_prominent = scan.maps and room * 4 >= scan.cut_size
        few = min(_SHORT_LIST, room // LEAST_ITEM) * is_prominent
        few = min(_RECORD_KEYS, room // len('"k":0,')) if items.brackets == b"{}" else few
        self._value = Collection(brackets=items.brackets, few=few, least_cut=scan.least_cut)
        super().__init__(self._value, room, scan)
        self._tally = JsonTally(items.brackets) if is_prominent and source.depth <= _DEEPEST_DIGEST else None
        self._cut_one = False

    async def read(self, may_be_whole: bool = True) -> bytes | Collection:
        value, source = self._value, self._items.source
        with ExitStack() as tapping:
            if self._tally:
                tapping.enter_context(source.tap(self._tally.write))
            await self.gather(self._items)
        held, punctuation = value.held, max(value.count, 1) + 1
        value.size = sum(map(len, held)) + punctuation
        if may_be_whole and value.joined and value.size <= self.room and all_whole(held):
            return value.brackets[:1] + b",".join(held) + value.brackets[1:]  # type: ignore[arg-type]
        value.size = value.size if value.joined else max(value.size, source.offset - self._start)
        value.original = original_size(held) + punctuation if value.joined else value.size
        if value.count > (value.few if value.is_object else _FEWEST_ROWS):
            self.head_is_done(source)
        if self._tally:
            value.digest = self._tally.digest(self.room)
            self.scan.digested += self._tally.size
        _weigh(value)
        if value.weight > 3 * self.room + SMALL:
            self.scan.let_go()
            _trim(value, self.room, self.scan)
        return value

    def head_is_done(self, source: Source) -> None:
        if self._tally and self.scan.digested < _MOST_DIGESTED:
            self._tally.start()

    def small_items(self, written: list[bytes], compact: list[bytes]) -> list[Sketch]:
        return list(compact)

    async def large_item(self, source: Source) -> Sketch:
        if not self._value.is_object:
            return await self._large_value(source, self.next_room())
        if await source.peek() != b'"':
            raise source.unexpected("a key")
        key = await read_value(source, max(self.room, SMALL), self.scan)
        await source.expect(b":")
        value = await self._large_value(source, self.member_room())
        return key + b":" + value if isinstance(key, bytes) and isinstance(value, bytes) else Member(key, value)

    async def _large_value(self, source: Source, room: int) -> Sketch:
        if self.scan.is_over and await source.peek() != b'"':
            # A first item must be given all the room, in case no other follows. In a bushy tree that would have most
            # of the tree sketched, only to be thrown away, so there we count on more to follow.
            self.scan.descents += 1
            if self._cut_one and self.room < 2 * self.scan.least_cut and not self._is_short_list:
                room = 0
            elif self.scan.descents > _BUSHY_DESCENTS and source.depth > _BUSHY_DEPTH:
                room //= 2
        value = await read_value(source, room, self.scan)
        self._cut_one = not isinstance(value, bytes)
        return value

    @property
    def _is_short_list(self) -> bool:
        return not self._value.is_object and len(self._value.head) < self._value.few


def _weigh(value: Collection) -> None:
    held = value.held
    value.weight = sum(map(len, held)) if all_whole(held) else sum(map(weight, held))
    value.weight += sum(len(row.written) for row in value.digest.rare) if value.digest else 0


def _trim(value: Collection, room: int, scan: Scan) -> None:
    """Let go of what can't be shown in `room`."""
    # One more than would be shown whole, to fill what those leave.
    first = (value.held if value.joined else value.head)[: len(value.choose(room, head_ratio=1)[0]) + 1]
    last = value.choose(room, 1 - scan.tail_part)[1]
    value.head, value.tail = first, last[max(len(first) + len(last) - value.count, 0) :]
    share = max(level(map(len, value.held), room), value.cut_demand(room))
    spared = max(SMALL, 2 * share, 0 if value.is_object else room // WHOLE_ITEMS)
    for items in (value.head, value.tail):
        for index, item in enumerate(items):
            if weight(item) > spared:
                items[index] = _trimmed(as_member(item) if value.is_object else item, share, scan)
    _weigh(value)


def _trimmed(sketch: Sketch, room: int, scan: Scan) -> Sketch:
    if isinstance(sketch, Member):
        return Member(sketch.key, _trimmed(sketch.value, room, scan))
    if weight(sketch) <= SMALL:
        return sketch
    sketch = sketch_of(sketch, room, scan) if isinstance(sketch, bytes) else sketch
    if isinstance(sketch, Collection):
        _trim(sketch, room, scan)
    elif isinstance(sketch, Text) and not sketch.is_borrowed:
        sketch.room = min(sketch.room, room)
        sketch.plain.trim(sketch.room)
        if sketch.json is not None:
            _trim(sketch.json.value, room, scan)
    return sketch


async def read_value(source: Source, room: int, scan: Scan) -> Sketch:
    first = await source.peek()
    if first not in (b'"', b"[", b"{"):
        return await source.scalar()
    if room < LEAST_ROOM or source.depth >= DEEPEST_SHOWN:
        start = source.offset
        scan.let_go()
        await skip_value(source)
        return Omitted(source.offset - start)
    if first != b'"':
        return await _CollectionScanner(source, room, scan).read()
    scanner = TextScanner(room, scan, source.depth)
    await source.string(scanner.feed)
    whole = scanner.whole()
    if whole is not None and not may_hold_base64(whole):
        return quote(whole)
    text = scanner.sketch()
    return text if whole is None or text.plain_size != text.size else quote(whole)


def text_sketch_of(whole: bytes, room: int, scan: Scan, depth: int = 0) -> Text:
    scanner = TextScanner(room, scan, depth)
    scanner.feed(whole)
    return scanner.sketch()


def sketch_of(whole: bytes, room: int, scan: Scan, depth: int = 0) -> Sketch:
    """Of a value that was held whole, now that its share turns out smaller than it."""
    if room < LEAST_ROOM or depth >= DEEPEST_SHOWN or not whole.startswith((b'"', b"[", b"{")):
        return Omitted(len(whole))
    if whole.startswith(b'"'):
        return text_sketch_of(unquote(whole), room, scan, depth)
    source = Source(whole)
    source.depth = depth
    return at_once(_CollectionScanner(source, room, scan).read(may_be_whole=False))
