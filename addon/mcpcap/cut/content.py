"""The `content` of a result: its blocks, under one share of the budget and one allowance for media."""

import json
import math
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Self

from mcpcap.common.limits import LARGEST_WIRE_BOUND_CAP, MAX_EVENT
from mcpcap.common.marker import COMPLETE, Gap, counted
from mcpcap.cut.block import Block, BlockContext, read_block, small_block
from mcpcap.cut.budget import share_out
from mcpcap.cut.first_last import FirstLast, Gatherer
from mcpcap.cut.originals import Original
from mcpcap.cut.parts import Part, Rendered, Voice
from mcpcap.cut.template import MAX_OUTSIDE
from mcpcap.jsonscan.items import Items
from mcpcap.jsonscan.source import Source
from mcpcap.rules.settings import Settings

# Up to this many blocks are all shown, each with room for more than its marks.
_FEW_BLOCKS = 32
_LEAST_BLOCK = 400
# Each note has an original, and so an open file: this many of them fill a budget.
_MOST_NOTES = 64
_NOTE_ROOM = 200


def media_allowance(settings: Settings) -> float:
    return settings.media_allowance


@dataclass(slots=True, eq=False)
class _Claim:
    """A block, and what it asks of the budget under one allowance for media."""

    block: Block
    want: int
    refused: bool

    def __len__(self) -> int:
        return self.want


class _Claims(FirstLast[_Claim]):
    def least(self, item: _Claim) -> int:
        return min(len(item), _LEAST_BLOCK)


class Content(Gatherer[_Claim], Part):
    def __init__(self, room: int, context: BlockContext) -> None:
        few = min(_FEW_BLOCKS, room // _LEAST_BLOCK)
        super().__init__(_Claims(few=few, least_cut=context.scan.least_cut), room, context.scan)
        self._context = context
        # One large block is by far the commonest result, and must not be written to disk twice. So the array is put
        # together from the first blocks only if some have to be left out.
        self._original = Original(context.drafts, "json", room + MAX_EVENT, _opening(self.kept.head))
        self._copying = ExitStack()
        self._overhead = self.shown = 0

    def __len__(self) -> int:
        return sum(map(len, self.kept.held)) if self.kept.joined else max(self.size, self.room)

    async def read(self, source: Source) -> Self:
        start = source.offset
        with self._copying:
            await self.gather(Items(source))
        self._original.write(b"" if self._original.size else b"]")
        self.size = self.shown + self.media if self.kept.joined else source.offset - start
        return self

    def head_is_done(self, source: Source) -> None:
        self._original.write(b",")
        self._copying.enter_context(source.tap(self._original.write))

    def head_is_full(self) -> bool:
        return self._overhead > max(MAX_OUTSIDE, 8 * self.room) or (self.scan.is_over and super().head_is_full())

    def small_items(self, written: list[bytes], compact: list[bytes]) -> list[_Claim]:
        blocks = zip(written, compact, json.loads(b"[" + b",".join(compact) + b"]"), strict=True)
        return [self._count(small_block(*block, self._context)) for block in blocks]

    async def large_item(self, source: Source) -> _Claim:
        return self._count(await read_block(source, self.member_room(), self._context))

    def release(self, item: _Claim) -> None:
        item.block.discard()

    def _count(self, block: Block) -> _Claim:
        self.shown += block.shown
        self.media += block.media
        self._overhead += block.overhead
        claim = self._claim(block, self._context.media_left)
        self._context.media_left -= 0 if claim.refused else block.media
        if self.shown > self.room or claim.refused:
            self.scan.let_go()
        return claim

    def _claim(self, block: Block, media_left: float) -> _Claim:
        """In a result that is cut, blocks that show next to nothing must not add up to too many files or bytes."""
        refused = block.media > media_left
        want = max(_NOTE_ROOM, self.room // _MOST_NOTES) if refused else block.want
        if want < block.shown:
            want = max(want, _LEAST_BLOCK, self.room // _MOST_NOTES)
        if self.scan.cap <= LARGEST_WIRE_BOUND_CAP:
            want = max(want, block.overhead * self.room // MAX_EVENT)
        return _Claim(block, want, refused)

    def texts(self) -> list[bytes]:
        return [text for claim in self.kept.held for text in claim.block.texts]

    def render(self, share: int, voice: Voice) -> Rendered:
        claims, ratio = self._claims_under(voice.settings), voice.settings.head_ratio
        first, last = (claims.held, []) if claims.joined and self._fits(claims, share) else claims.choose(share, ratio)
        if (most := len(first) + len(last)) == claims.count:
            blocks = self._render_blocks(first + last, share, voice)
        else:
            lead = voice.lead(self._original, share)
            voice.named.append(self._original)

            def note(amount: int, before: int, shown: int) -> Rendered:
                returned, missing = (
                    counted(shown, claims.count, "blocks"),
                    range(before, before + claims.count - shown),
                )
                return self._context.note(lead(Gap(amount, returned, "range", "", missing, total=claims.count)))

            share -= note(1023, most, most).cost + len(f"{claims.count}")
            fewer = claims.choose(share, ratio)
            first, last = fewer if sum(map(len, fewer)) <= most else (first, last)
            blocks = self._render_blocks(first + last, share, voice)
            amount = max(self.size - sum(each.cost + each.exempt for each in blocks), 0)
            blocks.insert(len(first), note(amount, len(first), len(blocks)))
        if not voice.named and any(each.is_compacted for each in blocks):
            blocks.append(self._context.note(COMPLETE))
        texts = [text for each in blocks for text in each.texts]
        return Rendered(
            b"[" + b",".join(each.json for each in blocks) + b"]", texts, sum(each.exempt for each in blocks)
        )

    def _fits(self, claims: FirstLast[_Claim], share: int) -> bool:
        return self.shown <= share and not any(claim.refused for claim in claims.held)

    def _claims_under(self, settings: Settings) -> FirstLast[_Claim]:
        """The call's own allowance may be lower than the one that the scan had to assume."""
        left = math.inf if self._context.are_resources else media_allowance(settings)
        if self.media <= left:
            return self.kept
        claims: list[_Claim] = []
        for claim in self.kept.held:
            claims.append(claim if claim.refused else self._claim(claim.block, left))
            left -= 0 if claims[-1].refused else claim.block.media
        return replace(self.kept, head=claims[: len(self.kept.head)], tail=claims[len(self.kept.head) :])

    def _render_blocks(self, claims: list[_Claim], share: int, voice: Voice) -> list[Rendered]:
        def render_all(group: list[_Claim], budget: int) -> dict[_Claim, Rendered]:
            def render(index: int, share: int) -> Rendered:
                return group[index].block.render(share, voice, group[index].refused)

            return dict(
                zip(group, share_out(list(map(len, group)), budget, render, lambda each: each.cost), strict=True)
            )

        # Notes come last, so that the full marker goes to cut text, where its advice applies.
        notes = [claim for claim in claims if claim.refused]
        rendered = render_all([claim for claim in claims if not claim.refused], share - _NOTE_ROOM * len(notes))
        rendered |= render_all(notes, share - sum(each.cost for each in rendered.values()))
        return [rendered[claim] for claim in claims]


def _opening(head: list[_Claim]) -> Iterator[bytes]:
    for index, claim in enumerate(head):
        yield b"," if index else b"["
        yield from claim.block.pieces()
