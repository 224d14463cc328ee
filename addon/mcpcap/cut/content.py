"""The `content` of a result: its blocks, under one budget and one allowance for media."""

import json
import math
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from mcpcap.common.limits import LARGEST_WIRE_BOUND_CAP, MAX_EVENT
from mcpcap.common.marker import COMPLETE, Gap
from mcpcap.cut.block import Block, BlockContext, BlockReader
from mcpcap.cut.budget import divide
from mcpcap.cut.markers import MarkerWriter
from mcpcap.cut.originals import Original
from mcpcap.cut.parts import Part, Rendered
from mcpcap.cut.render import marks
from mcpcap.cut.render.selection import ItemChoice, select
from mcpcap.cut.sketch.first_last import FirstLast
from mcpcap.cut.sketch.gatherer import Gatherer
from mcpcap.cut.template import MAX_OUTSIDE
from mcpcap.jsonscan.items import Items
from mcpcap.jsonscan.source import Source
from mcpcap.reading.rows.digest import Digest
from mcpcap.reading.rows.survey import FEWEST_ROWS, JsonListSurvey
from mcpcap.reading.rows.tally import LONGEST_ROW
from mcpcap.rules.settings import Settings

# Up to this many blocks are all shown, each with more than its marks.
_FEW_BLOCKS = 32
_LEAST_BLOCK = 400
# Each note has an original, and so an open file: this many of them fill a budget.
_MOST_NOTES = 64
_NOTE_COST = 200


@dataclass(slots=True, eq=False)
class _WeighedBlock:
    """A block, and what it can use of the budget under one allowance for media."""

    block: Block
    usable: int
    is_refused: bool

    def __len__(self) -> int:
        return self.usable


class _Blocks(FirstLast[_WeighedBlock]):
    def least(self, item: _WeighedBlock) -> int:
        return min(len(item), _LEAST_BLOCK)


class Content(Gatherer[_WeighedBlock], Part):
    def __init__(self, room: int, context: BlockContext) -> None:
        blocks = _Blocks(few=min(_FEW_BLOCKS, room // _LEAST_BLOCK), least_cut=context.scan.least_cut)
        super().__init__(blocks, room, context.scan)
        self.shown = 0
        self._context = context
        # One large block is by far the commonest result, and must not be written to disk twice. So the array is put
        # together from the first blocks only if some have to be left out.
        self._original = Original(context.drafts, "json", in_memory=room + MAX_EVENT, start=self._first_blocks())
        self._taps = ExitStack()
        self._overhead = 0
        self._arriving: BlockReader | None = None
        self._survey: JsonListSurvey | None = None
        self._digest: Digest | None = None

    async def read(self, source: Source) -> None:
        start = source.offset
        with self._taps:
            await self.gather(Items(source))
        if not self._original.size:
            self._original.write(b"]")
            self._start_survey(ending=b"]")
        self.size = self.shown + self.media if self.kept.holds_all else source.offset - start
        if self._survey is not None:
            digest = self._survey.digest(self.kept.count)
            self._digest = digest if self._survey.has_blocks else None

    @property
    def is_over_cap(self) -> bool:
        return self.scan.is_over_cap or (self._arriving is not None and self._arriving.is_over_cap)

    def __len__(self) -> int:
        return sum(map(len, self.kept.held)) if self.kept.holds_all else max(self.size, self.room)

    def texts(self) -> list[bytes]:
        return [text for each in self.kept.held for text in each.block.texts]

    def small_items(self, written: list[bytes], compact: list[bytes]) -> list[_WeighedBlock]:
        blocks = zip(written, compact, json.loads(b"[" + b",".join(compact) + b"]"), strict=True)
        return [self._count(Block.small(*block, self._context)) for block in blocks]

    async def large_item(self, source: Source) -> _WeighedBlock:
        self._arriving = BlockReader(self.room_among_few(), self._context)
        return self._count(await self._arriving.read(source))

    def head_is_full(self) -> bool:
        if self._overhead > max(MAX_OUTSIDE, 8 * self.room):
            return True
        return self.scan.is_over_cap and super().head_is_full()

    def head_is_done(self, source: Source) -> None:
        self.scan.is_over_cap = True
        self._original.write(b",")
        self._taps.enter_context(source.tap(self._original.write))
        self._start_survey(ending=b",")
        if self._survey is not None:
            self._taps.enter_context(source.tap(self._survey.feed))

    def release(self, item: _WeighedBlock) -> None:
        item.block.discard()

    def _first_blocks(self) -> Iterator[bytes]:
        for index, each in enumerate(self.kept.head):
            yield b"," if index else b"["
            yield from each.block.pieces()

    def _start_survey(self, ending: bytes) -> None:
        """Many blocks may be the rows of one list. `ending` follows those that have been read."""
        head = self.kept.head
        if not self.scan.maps or self.shown <= self.scan.cut_size or len(head) <= min(FEWEST_ROWS, self.kept.few):
            return
        if any(each.block.size > LONGEST_ROW for each in head):
            return
        survey = JsonListSurvey(b"[]", self.room, only_blocks=True)
        survey.start()
        with suppress(OSError):
            for index, each in enumerate(head, 1):
                if not survey.is_done:
                    survey.feed(b"".join(each.block.pieces()) + (ending if index == len(head) else b","))
            self._survey = survey

    def _count(self, block: Block) -> _WeighedBlock:
        self.shown += block.shown
        self.media += block.media
        self._overhead += block.overhead
        weighed = self._weigh(block, self._context.media_left)
        if not weighed.is_refused:
            self._context.media_left -= block.media
        if self.shown > self.room or weighed.is_refused or block.is_over_cap:
            self.scan.is_over_cap = True
        return weighed

    def _weigh(self, block: Block, media_left: float) -> _WeighedBlock:
        """In a result that is cut, blocks that show next to nothing must not add up to too many files or bytes."""
        is_refused = block.media > media_left
        usable = max(_NOTE_COST, self.room // _MOST_NOTES) if is_refused else block.usable
        if usable < block.shown:
            usable = max(usable, _LEAST_BLOCK, self.room // _MOST_NOTES)
        if self.scan.cap <= LARGEST_WIRE_BOUND_CAP:
            usable = max(usable, block.overhead * self.room // MAX_EVENT)
        return _WeighedBlock(block, usable, is_refused)

    def render(self, budget: int, markers: MarkerWriter) -> Rendered:
        blocks = self._weighed_under(markers.settings)
        fits = blocks.holds_all and self.shown <= budget and not any(each.is_refused for each in blocks.held)
        if fits or blocks.choose(budget, markers.settings.head_ratio).shown == blocks.count:
            rendered = self._render_each(blocks.held, budget, markers)
        else:
            rendered = self._render_some(blocks, budget, markers)
        if not markers.named and any(block.is_compacted for block in rendered):
            rendered.append(self._context.note(COMPLETE))
        return Rendered(
            b"[" + b",".join(block.json for block in rendered) + b"]",
            texts=[text for block in rendered for text in block.texts],
            exempt=sum(block.exempt for block in rendered),
        )

    def _weighed_under(self, settings: Settings) -> FirstLast[_WeighedBlock]:
        """The call's own allowance may be lower than the one that the scan had to assume."""
        media_left = math.inf if self._context.are_resources else settings.media_allowance
        if self.media <= media_left:
            return self.kept
        weighed: list[_WeighedBlock] = []
        for each in self.kept.held:
            weighed.append(each if each.is_refused else self._weigh(each.block, media_left))
            if not weighed[-1].is_refused:
                media_left -= each.block.media
        return replace(self.kept, head=weighed[: len(self.kept.head)], tail=weighed[len(self.kept.head) :])

    def _render_some(self, blocks: FirstLast[_WeighedBlock], budget: int, markers: MarkerWriter) -> list[Rendered]:
        """The first and the last blocks, and between them one with the marker, whose handle holds them all."""
        settings = markers.settings
        digest = self._digest if settings.notable_lines else None
        write_marker = markers.for_original(self._original, budget)
        markers.named.append(self._original)
        costs = marks.json_costs(digest, has_marker=True)

        widest = select(blocks, None, budget=budget, head_ratio=settings.head_ratio, costs=costs)
        budget -= len(write_marker(self._gap(widest, digest, amount=1023))) + len(f"{blocks.count:,}")
        selection = select(blocks, digest, budget=budget, head_ratio=settings.head_ratio, costs=costs)
        if len(selection.missing) < len(widest.missing):
            # Under a smaller budget more blocks count as too large to be whole, and so more of them may seem to fit.
            selection = replace(widest, budget=budget)

        rendered = self._render_each(selection.first + selection.last, selection.budget, markers)
        rare = [Block.small(row.written, row.written, json.loads(row.written), self._context) for row in selection.rare]
        middle = [block.render(selection.rare_budget, markers, is_refused=False) for block in rare]
        amount = max(self.size - sum(block.cost + block.exempt for block in rendered + middle), 0)
        notes = [write_marker(self._gap(selection, digest, amount))]
        if digest and selection.index:
            notes.append(marks.index_mark(selection.index, digest))
        first = len(selection.first)
        return [*rendered[:first], self._context.note(b"\n".join(notes)), *middle, *rendered[first:]]

    def _gap(self, selection: ItemChoice[_WeighedBlock], digest: Digest | None, amount: int) -> Gap:
        return Gap(
            amount=amount,
            returned=selection.returned("blocks"),
            remark=selection.remark(digest),
            digest=selection.digest,
            way="sql" if digest and digest.covered == selection.count else "range",
            missing=selection.missing,
            total=selection.count,
        )

    def _render_each(self, blocks: list[_WeighedBlock], budget: int, markers: MarkerWriter) -> list[Rendered]:
        def render_group(group: list[_WeighedBlock], budget: int) -> dict[_WeighedBlock, Rendered]:
            rendered = divide(
                list(map(len, group)),
                budget,
                render=lambda at, budget: group[at].block.render(budget, markers, is_refused=group[at].is_refused),
                cost=lambda block: block.cost,
            )
            return dict(zip(group, rendered, strict=True))

        # Notes come last, so that the full marker goes to cut text, where its advice applies.
        notes = [each for each in blocks if each.is_refused]
        rendered = render_group([each for each in blocks if not each.is_refused], budget - _NOTE_COST * len(notes))
        rendered |= render_group(notes, budget - sum(block.cost for block in rendered.values()))
        return [rendered[each] for each in blocks]
