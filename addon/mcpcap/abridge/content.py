"""The `content` of a result: its blocks, under one share of the budget and one allowance for media."""

from contextlib import ExitStack
from typing import Self

from mcpcap.abridge.block import Block, Context, read_block, small_blocks, text_block
from mcpcap.abridge.budget import share_out
from mcpcap.abridge.ends import Ends
from mcpcap.abridge.items import Items
from mcpcap.abridge.marker import Gap, counted
from mcpcap.abridge.originals import Original
from mcpcap.abridge.parts import Part, Voice, Written
from mcpcap.abridge.source import Source

# The official Python client refuses a larger SSE event.
MAX_WIRE = 1024**2
# Each note has an original, and so an open file: this many of them fill a budget.
_MOST_NOTES = 64
_NOTE_ROOM = 200
# Holds the place of a large first block, which is always shown and has an original of its own.
_FIRST_BLOCK = b'[{"type":"text","text":"(This block is in the result itself.)"}'


class Content(Ends[Block], Part):
    media: int
    _original: Original
    """The array as it was written, which is kept if blocks have to be left out."""

    def __init__(self, room: int, context: Context) -> None:
        super().__init__(room, context.scan)
        self._context = context
        self._copying = ExitStack()
        self._cut_one = False

    def __len__(self) -> int:
        return sum(map(len, self.head + self.tail)) if self.joined else max(self.size, self.room)

    async def read(self, source: Source) -> Self:
        start = source.offset
        items = Items(source)
        with self._copying:
            self._copy(source, b"[")
            await self.gather(items)
        blocks = self.head + self.tail
        self.shown = sum(block.shown for block in blocks)
        self.media = sum(block.media for block in blocks)
        self.size = self.shown + self.media if self.joined else source.offset - start
        return self

    def _copy(self, source: Source, start: bytes) -> None:
        self._original = Original(self._context.originals, "json", self.room + MAX_WIRE)
        self._original.write(start)
        self._copying.enter_context(source.tap(self._original.write))

    def small_items(self, run: list[bytes]) -> list[Block]:
        return [self._admit(block) for block in small_blocks(run)]

    async def large_item(self, source: Source) -> Block:
        room = self.next_room(keep_whole=not self._cut_one)
        # One large block is by far the commonest result, and must not be written to disk twice.
        if not self.head:
            self._copying.close()
        block = await read_block(source, room, self._context)
        if not self.head:
            self._copy(source, _FIRST_BLOCK)
        self._cut_one = block.shown > room
        return self._admit(block)

    def release(self, items: list[Block]) -> None:
        for block in items:
            block.discard()

    def _admit(self, block: Block) -> Block:
        context = self._context
        if block.refused or block.media > context.media_left:
            block.refused, block.want = True, max(_NOTE_ROOM, self.room // _MOST_NOTES)
            self.scan.lost |= block.media > 0
        else:
            context.media_left -= block.media
        # So that blocks which show next to nothing can't add up to more than fits on the wire.
        block.want = max(block.want, min(block.overhead, _NOTE_ROOM * 20) * min(self.room, MAX_WIRE) // MAX_WIRE)
        return block

    def limit_media(self, allowance: float) -> None:
        """Apply the allowance of the call, which may be lower than the one that the scan had to assume."""
        self._context.media_left = allowance
        for block in self.head + self.tail:
            self._admit(block)

    def write(self, share: int, voice: Voice) -> Written:
        first, last = self.choose(share, voice.head_ratio)
        gap: list[Written] = []
        if (most := len(first) + len(last)) < self.count:
            lead = voice.lead(self._original, share)
            longest = Gap(0, "blocks", counted(most, self.count, "blocks"), "", most, self.count)
            fewer = self.choose(share - len(lead(1023, longest)), voice.head_ratio)
            first, last = fewer if sum(map(len, fewer)) <= most else (first, last)
            shown = first + last
            missing = self.count - len(shown)
            amount = max(self.size - sum(block.shown + block.media for block in shown), 0)
            returned = counted(len(shown), self.count, "blocks")
            gap = [text_block(lead(amount, Gap(amount, "blocks", returned, "", len(first), missing, self.count)))]
            share -= gap[0].cost
        written = self._write_blocks(first + last, share, voice)
        written[len(first) : len(first)] = gap
        jsons, costs, media = zip(*written, strict=True) if written else ((), (), ())
        return Written(b"[" + b",".join(jsons) + b"]", sum(costs), sum(media))

    def _write_blocks(self, blocks: list[Block], share: int, voice: Voice) -> list[Written]:
        written: dict[Block, Written] = {}

        def write_all(group: list[Block], budget: int) -> int:
            def write(index: int, share: int) -> int:
                written[group[index]] = result = group[index].write(share, voice, self._context)
                return result.cost

            return share_out(list(map(len, group)), budget, write)

        # Notes come last, so that the full marker goes to cut text, where its advice applies.
        notes = [block for block in blocks if block.refused]
        reserved = _NOTE_ROOM * len(notes)
        left = write_all([block for block in blocks if not block.refused], share - reserved)
        write_all(notes, left + reserved)
        return [written[block] for block in blocks]
