"""The first and the last items of a list of any length, and which of them fit a budget.

It serves the items of JSON, the rows of a table and the blocks of a result alike.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sized
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

# An item of a long list that needs more than a third of the budget is cut, and up to 16 of those are shown.
WHOLE_ITEMS = 3
_CUT_ITEMS = 16


class Ends[T](NamedTuple):
    first: list[T]
    last: list[T]

    @property
    def shown(self) -> int:
        return len(self.first) + len(self.last)


@dataclass(slots=True, kw_only=True, eq=False)
class FirstLast[T: Sized]:
    few: int = 0
    """Up to this many items are all shown, if the budget has the `least` of each."""
    least_cut: int = 0
    """The least budget worth cutting an item of a long list to."""
    head: list[T] = field(default_factory=list)
    tail: list[T] = field(default_factory=list)
    count: int = 0

    @property
    def held(self) -> list[T]:
        return self.head + self.tail

    @property
    def holds_all(self) -> bool:
        return len(self.head) + len(self.tail) == self.count

    def least(self, item: T) -> int:
        """The least that an item of a short list is worth showing in."""
        return len(item)

    def cost_when_cut(self, budget: int) -> int:
        """What an item gets at least, if it is cut. A quarter of the budget is left for the last items."""
        cost = max(budget // _CUT_ITEMS, self.least_cut)
        return min(cost, budget * 3 // 4)

    def costs(self, items: Iterable[T], budget: int) -> list[int]:
        """What showing each item costs at least, its separator included."""
        cut = max(self.cost_when_cut(budget), 1)
        largest_whole = max(budget // WHOLE_ITEMS, cut)
        return [size + 1 if size <= largest_whole else cut for size in map(len, items)]

    def choose(self, budget: int, head_ratio: float) -> Ends[T]:
        """The items to show. The first is always among them, and the last if it takes at most half of the budget."""
        head, tail = self.head, self.tail
        if self.holds_all:
            head = tail = self.held
        from_start = list(accumulate(self.costs(head, budget), initial=0))
        if self.holds_all and (from_start[-1] <= budget or self._has_least_of_each(budget)):
            return Ends(head, [])
        from_end = list(accumulate(self.costs(reversed(tail), budget), initial=0))

        last = _how_many(from_end, within=budget * (1 - head_ratio))
        if not last:
            last = min(1, _how_many(from_end, within=budget / 2))
        first = _how_many(from_start, within=budget - from_end[last])
        if head and not first:
            first = 1
        # What the first items leave goes back to the last.
        last = _how_many(from_end, within=budget - from_start[first])
        last = min(last, self.count - first)
        return Ends(head[:first], tail[len(tail) - last :])

    def _has_least_of_each(self, budget: int) -> bool:
        if self.count > self.few:
            return False
        running_costs = accumulate(map(self.least, self.held))
        return all(total <= budget for total in running_costs)


def _how_many(running_costs: list[int], *, within: float) -> int:
    return max(bisect_right(running_costs, within) - 1, 0)
