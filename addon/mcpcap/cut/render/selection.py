"""Picks what is shown of a list: its first and last items, its digest, its rare rows and an index of the others.

The digest gets its part of the budget first, then the index, then the rare rows. The items get the rest.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from mcpcap.common.marker import counted
from mcpcap.cut.budget import level
from mcpcap.cut.sketch.first_last import FirstLast
from mcpcap.maps.finder import map_budget
from mcpcap.reading.rows.digest import DIGEST_ONE_IN, Digest, IndexEntry, RareRow

# An index may take this much of what the digest leaves, less a part that is set aside for any rare rows.
_INDEX_PART = 0.9
_RARE_PART_BESIDE_INDEX = 1 / 6
# The index and the items that are shown depend on each other, and are chosen in turns this many times.
_ROUNDS = 3
# A rare row is never trimmed to less than this.
_LEAST_RARE_ROW = 400


class Costs(NamedTuple):
    """What our own words add to a list, as one way of writing it has them."""

    gap: int
    rare_row: Callable[[RareRow, int], int]
    """Given the most that the row should take, if it can be trimmed."""
    index_frame: int
    index_entries: Callable[[Sequence[IndexEntry]], list[int]]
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

    @property
    def positions(self) -> list[int]:
        """Those of the first and the last items in their list."""
        return [*range(self.missing.start), *range(self.missing.stop, self.count)]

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
        if named:
            return f"{words}, and an index of {named:,} of the others"
        return words


def select[T: Sized](
    items: FirstLast[T], digest: Digest | None, *, budget: int, head_ratio: float, costs: Costs
) -> ItemChoice[T]:
    """Without a digest, only the first and the last items are shown."""
    choice = _first_and_last(items, budget, head_ratio)
    if not choice.missing and not _left_unnamed(digest, choice):
        return choice
    budget -= costs.gap
    if digest is None:
        return _first_and_last(items, budget, head_ratio)

    index_costs = _IndexCosts(digest.index, costs)
    index_budget = _index_budget(items, digest, budget, costs, full_cost=index_costs.of(digest.index))
    words = digest.words(items.count, budget)
    budget -= costs.digest(words)

    # Rows that are in view need no entry in the index, and a shorter index leaves budget to bring more into view.
    index = index_costs.fitting(digest.index, index_budget)
    rounds = _ROUNDS if index else 1
    for _ in range(rounds):
        for_rows = budget - index_costs.of(index)
        choice = _with_rare_rows(items, digest, budget=for_rows, head_ratio=head_ratio, costs=costs)
        index = index_costs.fitting(_left_unnamed(digest, choice), index_budget)
    choice.index = index
    if choice.missing:
        choice.digest = words
    return choice


def _first_and_last[T: Sized](items: FirstLast[T], budget: int, head_ratio: float) -> ItemChoice[T]:
    first, last = items.choose(budget, head_ratio)
    return ItemChoice(first=first, last=last, count=items.count, budget=budget)


def _index_budget[T: Sized](items: FirstLast[T], digest: Digest, budget: int, costs: Costs, *, full_cost: int) -> int:
    """It rises steadily with the budget, so that a larger cap never names fewer items."""
    if not digest.index:
        return 0
    fullest_digest = costs.digest(digest.fullest_words(items.count))
    for_digest = min(budget // DIGEST_ONE_IN, fullest_digest)
    all_rare_rows = sum(costs.rare_row(row, budget) for row in digest.rare)
    for_rare_rows = min(budget * _RARE_PART_BESIDE_INDEX, all_rare_rows)
    index_budget = int((budget - for_digest - for_rare_rows) * _INDEX_PART)

    if full_cost <= index_budget:
        return index_budget
    # Where a name costs half as much as its row, part of an index shows no more than the rows that it displaces.
    mean_item = sum(map(len, items.head)) / max(len(items.head), 1)
    if 2 * full_cost > mean_item * len(digest.index):
        return 0
    return index_budget


class _IndexCosts:
    """Of an index and of any part of it. Writing an entry is slow, so each is measured once."""

    def __init__(self, index: Sequence[IndexEntry], costs: Costs) -> None:
        self._frame = costs.index_frame
        self._by_entry = dict(zip(index, costs.index_entries(index), strict=True))

    def of(self, entries: Sequence[IndexEntry]) -> int:
        if not entries:
            return 0
        return self._frame + sum(map(self._by_entry.__getitem__, entries))

    def fitting(self, entries: Sequence[IndexEntry], budget: int) -> list[IndexEntry]:
        """As many of the first entries as fit."""
        running_costs = list(accumulate(map(self._by_entry.__getitem__, entries)))
        return list(entries[: bisect_right(running_costs, budget - self._frame)])


def _left_unnamed[T: Sized](digest: Digest | None, choice: ItemChoice[T]) -> list[IndexEntry]:
    """The entries of the items that are left out, or that are trimmed and so may lose their names."""
    if digest is None or not digest.index:
        return []
    shown = choice.first + choice.last
    largest_whole = level(map(len, shown), choice.budget)
    whole = set()
    for position, item in zip(choice.positions, shown, strict=True):
        if len(item) <= largest_whole:
            whole.add(position)
    for row in choice.rare:
        if len(row.written) <= choice.rare_budget:
            whole.add(row.position)
    return [entry for entry in digest.index if entry.position not in whole]


def _with_rare_rows[T: Sized](
    items: FirstLast[T], digest: Digest, *, budget: int, head_ratio: float, costs: Costs
) -> ItemChoice[T]:
    """The first and the last items, and as many rare rows as fit in the budget of a map."""
    choice = _first_and_last(items, budget, head_ratio)
    # The rare rows take their budget from the head, of which they leave at least a third.
    may_be_missing = range(choice.missing.start // 3, choice.missing.stop)
    candidates = [row for row in digest.rare if row.position in may_be_missing]
    rare, rare_budget = _fitting_rare_rows(candidates, map_budget(budget, head_ratio), costs)

    def cost(rows: list[RareRow]) -> int:
        return sum(costs.rare_row(row, rare_budget) for row in rows)

    if rare:
        for_items = budget - cost(rare)
        for_tail = (1 - head_ratio) * budget
        choice = _first_and_last(items, for_items, head_ratio=1 - for_tail / for_items)
        choice.rare = sorted(row for row in rare if row.position in choice.missing)
        choice.budget = budget - cost(choice.rare)
    choice.rare_budget = rare_budget
    return choice


def _fitting_rare_rows(rows: list[RareRow], budget: int, costs: Costs) -> tuple[list[RareRow], int]:
    """The first of the rows that fit, and the budget of each. They are trimmed if that shows them all."""
    sizes = [len(row.written) for row in rows]
    with_marks = sum(map(costs.rare_row, rows, sizes))
    for_marks = with_marks - sum(sizes)
    row_budget = max(level(sizes, budget - for_marks), _LEAST_RARE_ROW)

    fitting = []
    for row in rows:
        budget -= costs.rare_row(row, row_budget)
        if budget < 0:
            break
        fitting.append(row)
    return fitting, row_budget
