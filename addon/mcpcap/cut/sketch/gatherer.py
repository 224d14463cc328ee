"""Gathers the first and the last items of a JSON list as it streams past, and skips the others in bulk."""

from abc import ABC, abstractmethod
from collections.abc import Sized

from mcpcap.cut.budget import level
from mcpcap.cut.sketch.first_last import WHOLE_ITEMS, FirstLast
from mcpcap.cut.sketch.scan import Scan
from mcpcap.jsonscan.items import Items
from mcpcap.jsonscan.source import Source

# Each end holds this much more of the room than its part, to make up for the other.
_SPARE = 0.06
# Indented JSON is taken to be at most this many times as long as its compact form.
_MOST_PADDING = 8
# Items are coarse if between two and eight of them fill the room.
_FEWEST_COARSE = 2
_MOST_COARSE = 8


class Gatherer[T: Sized](ABC):
    """A subclass says what an item becomes. Small ones come in runs, and each large one is read on its own."""

    def __init__(self, kept: FirstLast[T], room: int, scan: Scan) -> None:
        self.kept = kept
        self.room = room
        self.scan = scan
        self._head_cost = 0
        self._small_size = 0
        self._small_size_as_written = 0
        self._large_sizes: list[int] = []
        self._last_large_size = 0

    @abstractmethod
    def small_items(self, written: list[bytes], compact: list[bytes]) -> list[T]: ...

    @abstractmethod
    async def large_item(self, source: Source) -> T: ...

    @abstractmethod
    def head_is_done(self, source: Source) -> None:
        """The head is full and more items follow, so the result is over its cap. `source` is at the next item."""

    def release(self, item: T) -> None:  # noqa: B027
        """This item will not be shown."""

    def head_is_full(self) -> bool:
        """It holds a whole room's worth while the result may yet fit, and after that only its own part."""
        # Coarse items that are shown whole leave much of a budget unused, which the next one is cut to fill.
        has_coarse_items = self.room // _MOST_COARSE < self._last_large_size <= self.room // _FEWEST_COARSE
        part = 1.0
        if self.scan.is_over_cap and not has_coarse_items:
            part = min(self.scan.head_part + _SPARE, 1)
        return self._head_cost > self.room * part and len(self.kept.head) > self.kept.few

    def room_among_few(self) -> int:
        """The room of the next large item, where the first few may be all there are, as in a record."""
        if len(self.kept.head) < self.kept.few:
            return self._room_if_all_are_shown()
        return self.room_in_list()

    def room_in_list(self) -> int:
        """The room of the next large item in a list that may be long. It may stay whole if the last one could."""
        largest_whole = self.room // WHOLE_ITEMS
        room = max(self._room_if_all_are_shown(), self.kept.cost_when_cut(self.room))
        if self._last_large_size <= largest_whole:
            return max(room, largest_whole)
        return room

    def _room_if_all_are_shown(self) -> int:
        beside_those_before = level([*self._large_sizes, self.room], self.room - self._small_size)
        return max(beside_those_before, self.room // (len(self.kept.head) + 1))

    async def gather(self, items: Items) -> None:
        while await items.next():
            if self.head_is_full():
                self.head_is_done(items.source)
                await self._gather_tail(items)
                break
            new = await self._next_items(items)
            self.kept.head += new
            self._head_cost += sum(self.kept.costs(new, self.room))
        self.kept.count = items.index + 1

    async def _gather_tail(self, items: Items) -> None:
        tail_room = int(self.room * (self.scan.tail_part + _SPARE))
        # Indented items take more bytes as written than as shown. The head has told how many more.
        padding = self._small_size_as_written / (self._small_size + 1)
        padding = min(max(padding, 1), _MOST_PADDING)
        is_near_end = False
        while True:
            if not is_near_end:
                # The skip stops near the end, or at an item too long to look back over, which may be the last.
                index = items.index
                is_near_end = await items.skip(int(tail_room * padding))
                has_skipped = items.index != index
                # The items of the tail follow each other, so none from before a skip can stay.
                self._trim_tail(0 if has_skipped else tail_room)
            self.kept.tail += await self._next_items(items, is_in_head=False)
            if not await items.next():
                return

    def _trim_tail(self, room: int) -> None:
        tail = self.kept.tail
        while sum(self.kept.costs(tail, self.room)) > room:
            self.release(tail.pop(0))

    async def _next_items(self, items: Items, *, is_in_head: bool = True) -> list[T]:
        """A run of small items, or else one large one."""
        written, compact = await items.run()
        if written:
            small = self.small_items(written, compact)
            if is_in_head:
                self._small_size += sum(map(len, small))
                self._small_size_as_written += sum(map(len, written))
            return small
        large = await self.large_item(items.source)
        self._last_large_size = len(large)
        if is_in_head:
            self._large_sizes.append(len(large))
        return [large]
