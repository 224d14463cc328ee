"""Picks what is shown of a list: its first and last items, its digest, its rare rows and an index of the others.

The digest gets its part of the budget first, then the index, then the rare rows. The items get the rest.
"""

from collections.abc import Callable, Sized
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from typing import NamedTuple

from mcpcap.common.marker import counted
from mcpcap.cut.budget import level
from mcpcap.cut.sketch.first_last import Ends, FirstLast
from mcpcap.maps.finder import map_room
from mcpcap.reading.rows.digest import LONGEST_DIGEST, Digest, IndexEntry, RareRow

# An index may take this much of what the digest leaves, less a part that is set aside for any rare rows.
_INDEX_PART = 0.9
_RARE_PART_BESIDE_INDEX = 1 / 6


class Costs(NamedTuple):
    """What our own words add to a list, as one way of writing it has them."""

    gap: int
    rare_row: Callable[[RareRow, int], int]
    """Given the most that the row should take, if it can be trimmed."""
    index_frame: int
    index_entry: Callable[[IndexEntry], int]
    digest: Callable[[str], int]


@dataclass(slots=True, kw_only=True)
class ItemChoice[T]:
    first: list[T]
    last: list[T]
    count: int
    budget: int
    """What is left for `first` and `last`."""
    digest: str = ""
    rare: list[RareRow] = field(default_factory=list)
    """Those between the first and the last items that are shown all the same, in order."""
    rare_budget: int = 0
    """For each of them."""
    index: list[IndexEntry] = field(default_factory=list)

    @property
    def missing(self) -> range:
        return range(len(self.first), self.count - len(self.last))

    def returned(self, unit: str) -> str:
        return counted(self.count - len(self.missing) + len(self.rare), self.count, unit)

    def remark(self, digest: Digest | None) -> str:
        """What the marker says of the rare rows and the index."""
        if digest is None:
            return ""
        words = digest.rare_words(missing=self.missing, shown=len(self.rare), total=self.count)
        named = sum(entry.position in self.missing for entry in self.index)
        others = len(self.missing) - len(self.rare)
        if named == others > 0:
            return f"{words}, and an index of the others"
        return f"{words}, and an index of {named:,} of the others" if named else words


def select[T: Sized](
    items: FirstLast[T], digest: Digest | None, *, budget: int, head_ratio: float, costs: Costs
) -> ItemChoice[T]:
    """Without a digest, only the first and the last items are shown."""
    ends = items.choose(budget, head_ratio)
    if ends.shown == items.count and (digest is None or not _left_unnamed(digest, ends, items.count, budget)):
        return ItemChoice(first=ends.first, last=ends.last, count=items.count, budget=budget)
    budget -= costs.gap
    if digest is None:
        ends = items.choose(budget, head_ratio)
        return ItemChoice(first=ends.first, last=ends.last, count=items.count, budget=budget)

    index_budget = _index_budget(items, digest, budget, costs)
    words = digest.words(items.count, budget)
    budget -= costs.digest(words)

    # The rows that the index and the rare rows leave in view need no entry, which leaves the budget for more rows.
    index = _fitting(list(digest.index), index_budget, costs)
    for _ in range(3 if index else 1):
        index_cost = _cost_of(index, costs)
        selection = _with_rare_rows(items, digest, budget=budget - index_cost, head_ratio=head_ratio, costs=costs)
        in_view = {row.position for row in selection.rare if len(row.written) <= selection.rare_budget}
        unnamed = _left_unnamed(digest, Ends(selection.first, selection.last), items.count, selection.budget)
        index = _fitting([entry for entry in unnamed if entry.position not in in_view], index_budget, costs)
    selection.digest = words if selection.missing else ""
    selection.index = index
    return selection


def _index_budget[T: Sized](items: FirstLast[T], digest: Digest, budget: int, costs: Costs) -> int:
    """It rises steadily with the budget, so that a larger cap never names fewer items."""
    if not digest.index:
        return 0
    for_digest = min(budget // 6, costs.digest(digest.words(items.count, 6 * LONGEST_DIGEST)))
    for_rare_rows = min(budget * _RARE_PART_BESIDE_INDEX, sum(costs.rare_row(row, budget) for row in digest.rare))
    index_budget = int((budget - for_digest - for_rare_rows) * _INDEX_PART)

    # Where a name costs half as much as its row, part of an index shows no more than the rows that it displaces.
    full_cost = _cost_of(list(digest.index), costs)
    mean_item = sum(map(len, items.head)) / max(len(items.head), 1)
    if full_cost > index_budget and 2 * full_cost > mean_item * len(digest.index):
        return 0
    return index_budget


def _cost_of(index: list[IndexEntry], costs: Costs) -> int:
    return costs.index_frame + sum(map(costs.index_entry, index)) if index else 0


def _fitting(index: list[IndexEntry], budget: int, costs: Costs) -> list[IndexEntry]:
    totals = accumulate(map(costs.index_entry, index))
    return index[: len(list(takewhile(lambda total: costs.index_frame + total <= budget, totals)))]


def _left_unnamed[T: Sized](digest: Digest, ends: Ends[T], count: int, budget: int) -> list[IndexEntry]:
    """The entries of the items that are left out, or that are trimmed and so may lose their names."""
    if not digest.index:
        return []
    shown = ends.first + ends.last
    positions = [*range(len(ends.first)), *range(count - len(ends.last), count)]
    largest_whole = level(map(len, shown), budget)
    whole = {position for position, item in zip(positions, shown, strict=True) if len(item) <= largest_whole}
    return [entry for entry in digest.index if entry.position not in whole]


def _with_rare_rows[T: Sized](
    items: FirstLast[T], digest: Digest, *, budget: int, head_ratio: float, costs: Costs
) -> ItemChoice[T]:
    """As many as fit in the budget of a map, the rarest first, and trimmed if that shows them all."""
    ends = items.choose(budget, head_ratio)
    # The rare rows take their budget from the head, of which they leave at least a third.
    may_be_missing = range(len(ends.first) // 3, items.count - len(ends.last))
    candidates = [row for row in digest.rare if row.position in may_be_missing]
    left = map_room(budget, head_ratio)
    marks = sum(costs.rare_row(row, len(row.written)) - len(row.written) for row in candidates)
    rare_budget = max(level((len(row.written) for row in candidates), left - marks), 400)
    rare = []
    for row in candidates:
        left -= costs.rare_row(row, rare_budget)
        if left < 0:
            break
        rare.append(row)

    def cost(rows: list[RareRow]) -> int:
        return sum(costs.rare_row(row, rare_budget) for row in rows)

    if rare:
        for_items = budget - cost(rare)
        ends = items.choose(for_items, head_ratio=1 - (1 - head_ratio) * budget / for_items)
        missing = range(len(ends.first), items.count - len(ends.last))
        rare = sorted(row for row in rare if row.position in missing)
    return ItemChoice(
        first=ends.first,
        last=ends.last,
        count=items.count,
        budget=budget - cost(rare),
        rare=rare,
        rare_budget=rare_budget,
    )
