"""The first and last items of a list of any length: gathered as it streams past, and chosen for a budget."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Sized
from dataclasses import dataclass, field
from itertools import accumulate

from mcpcap.cut.budget import level
from mcpcap.cut.scan import Scan
from mcpcap.jsonscan.items import Items
from mcpcap.jsonscan.source import Source

# Each end holds this much more of the room than its part, to make up for the other.
_SPARE = 0.06
_MOST_PADDING = 8
# An item of a long list that needs more than a third of the budget is cut, and up to 16 of those are shown.
WHOLE_ITEMS = 3
_CUT_ITEMS = 16


@dataclass(slots=True, kw_only=True, eq=False)
class FirstLast[T: Sized](ABC):
    few: int
    """Up to this many items are all shown, if the budget has the `least` of each."""
    least_cut: int
    head: list[T] = field(default_factory=list)
    tail: list[T] = field(default_factory=list)
    count: int = 0

    @abstractmethod
    def least(self, item: T) -> int: ...

    @property
    def held(self) -> list[T]:
        return self.head + self.tail

    @property
    def joined(self) -> bool:
        return len(self.head) + len(self.tail) == self.count

    def cut_demand(self, budget: int) -> int:
        """What an item gets at least, if it is cut. A quarter of the budget is left for the last items."""
        return min(max(budget // _CUT_ITEMS, self.least_cut), budget * 3 // 4)

    def demands(self, items: Iterable[T], budget: int) -> list[int]:
        """What showing each item costs at least, its separator included."""
        cut = max(self.cut_demand(budget), 1)
        whole = max(budget // WHOLE_ITEMS, cut)
        return [size + 1 if size <= whole else cut for size in map(len, items)]

    def choose(self, budget: int, head_ratio: float) -> tuple[list[T], list[T]]:
        """The first and the last items to show."""
        head, tail = (self.held, self.held) if self.joined else (self.head, self.tail)
        from_start = list(accumulate(self.demands(head, budget), initial=0))
        if self.joined and (from_start[-1] <= budget or (self.count <= self.few and self._all_fit(budget))):
            return head, []
        from_end = list(accumulate(self.demands(reversed(tail), budget), initial=0))

        def within(costs: list[int], room: float) -> int:
            return max(bisect_right(costs, room) - 1, 0)

        last = within(from_end, budget * (1 - head_ratio)) or min(1, within(from_end, budget / 2))
        first = within(from_start, budget - from_end[last]) or min(1, len(head))
        last = min(within(from_end, budget - from_start[first]), self.count - first)
        return head[:first], tail[len(tail) - last :]

    def _all_fit(self, budget: int) -> bool:
        return all(total <= budget for total in accumulate(map(self.least, self.held)))


class Gatherer[T: Sized](ABC):
    def __init__(self, kept: FirstLast[T], room: int, scan: Scan) -> None:
        self.kept = kept
        self.room = room
        """The most that the list can ever be given of the budget."""
        self.scan = scan
        self._demand = self._small = self._last_large = 0
        self._large: list[int] = []

    @abstractmethod
    def small_items(self, written: list[bytes], compact: list[bytes]) -> list[T]: ...

    @abstractmethod
    async def large_item(self, source: Source) -> T: ...

    @abstractmethod
    def head_is_done(self, source: Source) -> None:
        """No more items will join the head. `source` is at the next item, if there is one."""

    def release(self, item: T) -> None:  # noqa: B027
        """This item will not be shown."""

    def head_is_full(self) -> bool:
        """It holds a whole room's worth while the result may yet fit, and after that only its own part."""
        # Large whole items leave large gaps in a budget, which the next one is cut to fill.
        coarse = self.room // 8 < self._last_large <= self.room // 2
        part = min(self.scan.head_part + _SPARE, 1) if self.scan.is_over and not coarse else 1
        return self._demand > self.room * part and len(self.kept.head) > self.kept.few

    def fair_room(self) -> int:
        """The most that the next large item can get if all are shown, given the items before it."""
        left = self.room - self._small
        return max(level([*self._large, self.room], left), self.room // (len(self.kept.head) + 1))

    def next_room(self) -> int:
        """The same in a long list, where it is cut, or whole if it is as small as the last one."""
        whole = self.room // WHOLE_ITEMS
        return max(self.fair_room(), self.kept.cut_demand(self.room), whole if self._last_large <= whole else 0)

    def member_room(self) -> int:
        """The same where the first few items may be all there are, as in a record or the blocks of a result."""
        return self.fair_room() if len(self.kept.head) < self.kept.few else self.next_room()

    async def gather(self, items: Items) -> None:
        kept, source = self.kept, items.source
        tail_room = int(self.room * (self.scan.tail_part + _SPARE))
        full = closing = False
        small_written = 0
        while await items.next():
            if not full and self.head_is_full():
                full = True
                self.scan.let_go()
                self.head_is_done(source)
            if full and not closing:
                # Indented items take more bytes as written than as shown. The head has told how many more.
                before, padding = items.index, min(max(small_written / (self._small + 1), 1), _MOST_PADDING)
                closing = await items.skip(int(tail_room * padding))
                while sum(kept.demands(kept.tail, self.room)) > (0 if items.index > before else tail_room):
                    self.release(kept.tail.pop(0))
            written, compact = await items.run()
            new = self.small_items(written, compact) if written else [await self.large_item(source)]
            self._last_large = self._last_large if written else len(new[0])
            if full:
                kept.tail += new
                continue
            kept.head += new
            self._demand += sum(kept.demands(new, self.room))
            if written:
                self._small += sum(map(len, new))
                small_written += sum(map(len, written))
            else:
                self._large.append(len(new[0]))
        kept.count = items.index + 1
