"""The `content` of a result: its blocks, under one budget and one allowance for media.

While the blocks arrive, `Content` is a `Gatherer`: it keeps the first and the last of them, and adds up what they would
show. Once they have all come it is a `Part`. It renders every block within a budget of its own, or where they are too
many for that, the first and the last with a note between them.
"""

import json
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from mcpcap.common.limits import LARGEST_WIRE_BOUND_CAP, MAX_EVENT
from mcpcap.common.marker import COMPLETE, Gap
from mcpcap.cut.block import Block, BlockContext, BlockReader
from mcpcap.cut.budget import divide
from mcpcap.cut.markers import WORDIEST_AMOUNT, MarkerWriter
from mcpcap.cut.originals import Original
from mcpcap.cut.parts import Part, Rendered
from mcpcap.cut.render import marks
from mcpcap.cut.render.selection import ItemChoice, select
from mcpcap.cut.render.shown import WriteMarker
from mcpcap.cut.sketch.first_last import FirstLast
from mcpcap.cut.sketch.gatherer import Gatherer
from mcpcap.cut.template import MAX_OUTSIDE
from mcpcap.jsonscan.items import Items
from mcpcap.jsonscan.source import Source
from mcpcap.reading.rows.digest import Digest
from mcpcap.reading.rows.survey import FEWEST_ROWS, JsonListSurvey
from mcpcap.reading.rows.tally import LONGEST_ROW
from mcpcap.rules.settings import Settings

# Up to this many blocks are all shown, if each can have this many bytes, which is enough to show more than marks.
_FEW_BLOCKS = 32
_LEAST_BLOCK = 400
# Each block that is cut or becomes a note has an original, and so an open file. This many of them fill any budget.
_MOST_NOTES = 64
# About how long a note is.
_NOTE_COST = 200
# The first blocks are held until their keys and annotations, which no model is shown, fill this many rooms.
_MOST_ROOMS_OF_OVERHEAD = 8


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
        few = min(_FEW_BLOCKS, room // _LEAST_BLOCK)
        blocks = _Blocks(few=few, least_cut=context.scan.least_cut)
        super().__init__(blocks, room, context.scan)
        self.shown = 0
        self._context = context
        # One large block is by far the commonest result, and must not be written to disk twice. So the array is put
        # together from the first blocks only if some have to be left out.
        self._original = Original(context.drafts, "json", in_memory=room + MAX_EVENT, start=self._first_blocks())
        self._taps = ExitStack()
        """They copy the blocks after the first ones to the original and the survey."""
        self._overhead = 0
        self._arriving: BlockReader | None = None
        """The last large block that began to arrive."""
        self._survey: JsonListSurvey | None = None
        self._digest: Digest | None = None

    async def read(self, source: Source) -> None:
        start = source.offset
        with self._taps:
            await self.gather(Items(source))
        if not self._original.size:
            # Every block is among the first ones, so no tap has seen the closing bracket.
            self._original.write(b"]")
            self._start_survey(ending=b"]")
        if self.kept.holds_all:
            self.size = self.shown + self.media
        else:
            self.size = source.offset - start
        if self._survey is not None:
            digest = self._survey.digest(self.kept.count)
            if self._survey.has_blocks:
                self._digest = digest

    @property
    def is_over_cap(self) -> bool:
        if self.scan.is_over_cap:
            return True
        return self._arriving is not None and self._arriving.is_over_cap

    def __len__(self) -> int:
        if self.kept.holds_all:
            return sum(map(len, self.kept.held))
        return max(self.size, self.room)

    def texts(self) -> list[bytes]:
        return [text for each in self.kept.held for text in each.block.texts]

    def small_items(self, written: list[bytes], compact: list[bytes]) -> list[_WeighedBlock]:
        parsed = json.loads(b"[" + b",".join(compact) + b"]")
        items = []
        for as_written, whole, fields in zip(written, compact, parsed, strict=True):
            block = Block.small(as_written, whole, fields, self._context)
            items.append(self._count(block))
        return items

    async def large_item(self, source: Source) -> _WeighedBlock:
        self._arriving = BlockReader(self.room_among_few(), self._context)
        return self._count(await self._arriving.read(source))

    def head_is_full(self) -> bool:
        if self._overhead > max(MAX_OUTSIDE, _MOST_ROOMS_OF_OVERHEAD * self.room):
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
        if not self._may_be_rows():
            return
        head = self.kept.head
        survey = JsonListSurvey(b"[]", self.room, only_blocks=True)
        survey.start()
        with suppress(OSError):
            for each in head:
                if survey.is_done:
                    break
                following = ending if each is head[-1] else b","
                survey.feed(b"".join(each.block.pieces()) + following)
            self._survey = survey

    def _may_be_rows(self) -> bool:
        """Whether the first blocks are more than can be shown, and each of them short enough to be a row."""
        head = self.kept.head
        if not self.scan.maps or self.shown <= self.scan.cut_size:
            return False
        if len(head) <= min(FEWEST_ROWS, self.kept.few):
            return False
        return all(each.block.size <= LONGEST_ROW for each in head)

    def _count(self, block: Block) -> _WeighedBlock:
        """Adds a block that has just arrived to the totals."""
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
        for_a_file = self.room // _MOST_NOTES
        usable = block.usable
        if is_refused:
            usable = max(_NOTE_COST, for_a_file)
        if usable < block.shown:
            usable = max(usable, _LEAST_BLOCK, for_a_file)
        if self.scan.cap <= LARGEST_WIRE_BOUND_CAP:
            # Its overhead takes the same part of the room as it would of the largest event that clients accept.
            usable = max(usable, block.overhead * self.room // MAX_EVENT)
        return _WeighedBlock(block, usable, is_refused)

    def render(self, budget: int, markers: MarkerWriter) -> Rendered:
        blocks = self._weighed_under(markers.settings)
        if self._shows_all(blocks, budget, markers.settings.head_ratio):
            rendered = _render_each(blocks.held, budget, markers)
        else:
            rendered = self._render_some(blocks, budget, markers)
        lost_only_space = not markers.named and any(block.is_compacted for block in rendered)
        if lost_only_space:
            rendered.append(self._context.note(COMPLETE))
        return Rendered(
            b"[" + b",".join(block.json for block in rendered) + b"]",
            texts=[text for block in rendered for text in block.texts],
            exempt=sum(block.exempt for block in rendered),
        )

    def _shows_all(self, blocks: FirstLast[_WeighedBlock], budget: int, head_ratio: float) -> bool:
        """Whether something can be shown of every block."""
        has_refused = any(each.is_refused for each in blocks.held)
        if blocks.holds_all and self.shown <= budget and not has_refused:
            return True
        return blocks.choose(budget, head_ratio).shown == blocks.count

    def _weighed_under(self, settings: Settings) -> FirstLast[_WeighedBlock]:
        """The call's own allowance for media may be lower than the one that the scan had to assume."""
        media_left: float = settings.media_allowance
        if self._context.are_resources or self.media <= media_left:
            return self.kept
        weighed = []
        for each in self.kept.held:
            if not each.is_refused:
                each = self._weigh(each.block, media_left)
            if not each.is_refused:
                media_left -= each.block.media
            weighed.append(each)
        in_head = len(self.kept.head)
        return replace(self.kept, head=weighed[:in_head], tail=weighed[in_head:])

    def _render_some(self, blocks: FirstLast[_WeighedBlock], budget: int, markers: MarkerWriter) -> list[Rendered]:
        """The first and the last blocks, and between them one with the marker, whose handle holds them all."""
        settings = markers.settings
        digest = self._digest if settings.notable_lines else None
        write_marker = markers.for_original(self._original, budget)
        markers.named.append(self._original)
        choice = _choose_beside_marker(blocks, digest, write_marker, budget=budget, head_ratio=settings.head_ratio)

        ends = _render_each(choice.first + choice.last, choice.budget, markers)
        rare = []
        for row in choice.rare:
            block = Block.small(row.written, row.written, json.loads(row.written), self._context)
            rare.append(block.render(choice.rare_budget, markers, is_refused=False))

        shown = sum(block.cost + block.exempt for block in ends + rare)
        words = write_marker(_gap(choice, digest, amount=max(self.size - shown, 0)))
        if digest and choice.index:
            words += b"\n" + marks.index_mark(choice.index, digest)
        first = len(choice.first)
        return [*ends[:first], self._context.note(words), *rare, *ends[first:]]


def _choose_beside_marker(
    blocks: FirstLast[_WeighedBlock],
    digest: Digest | None,
    write_marker: WriteMarker,
    *,
    budget: int,
    head_ratio: float,
) -> ItemChoice[_WeighedBlock]:
    """The marker's length depends on the choice, so a first choice is made only to measure it."""
    costs = marks.json_costs(digest, has_marker=True)
    trial = select(blocks, None, budget=budget, head_ratio=head_ratio, costs=costs)
    trial_marker = write_marker(_gap(trial, digest, amount=WORDIEST_AMOUNT))
    for_longer_count = len(f"{blocks.count:,}")
    budget -= len(trial_marker) + for_longer_count

    choice = select(blocks, digest, budget=budget, head_ratio=head_ratio, costs=costs)
    if len(choice.missing) < len(trial.missing):
        # Under a smaller budget more blocks count as too large to be whole, and so more of them may seem to fit.
        return replace(trial, budget=budget)
    return choice


def _gap(choice: ItemChoice[_WeighedBlock], digest: Digest | None, amount: int) -> Gap:
    are_all_rows = digest is not None and digest.covered == choice.count
    return Gap(
        amount=amount,
        returned=choice.returned("blocks"),
        remark=choice.remark(digest),
        digest=choice.digest,
        way="sql" if are_all_rows else "range",
        missing=choice.missing,
        total=choice.count,
    )


def _render_each(blocks: list[_WeighedBlock], budget: int, markers: MarkerWriter) -> list[Rendered]:
    """Notes are rendered last, so that the full marker goes to cut text, where its advice applies."""
    refused = [each for each in blocks if each.is_refused]
    others = [each for each in blocks if not each.is_refused]
    rendered = _render_group(others, budget - _NOTE_COST * len(refused), markers)
    budget -= sum(block.cost for block in rendered.values())
    rendered |= _render_group(refused, budget, markers)
    return [rendered[each] for each in blocks]


def _render_group(blocks: list[_WeighedBlock], budget: int, markers: MarkerWriter) -> dict[_WeighedBlock, Rendered]:
    def render(index: int, budget: int) -> Rendered:
        each = blocks[index]
        return each.block.render(budget, markers, is_refused=each.is_refused)

    rendered = divide(list(map(len, blocks)), budget, render=render, cost=lambda block: block.cost)
    return dict(zip(blocks, rendered, strict=True))
