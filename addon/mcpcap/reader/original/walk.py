"""Goes through the items of an array or an object in search of some text, parsing as few of them as it can."""

from collections.abc import Iterator
from typing import NamedTuple

from mcpcap.jsonscan.pieces import whole_items
from mcpcap.reader.original.sieve import LONGEST_WORD, Sieve
from mcpcap.reader.original.values import WINDOW, ContainerView, LargeItem
from mcpcap.reader.original.views import View

# The first items are never jumped over. In `{"rows": [...]}`, a jump would scan the rows once for each level.
_ALWAYS_WALKED = 16
_LOOKAHEAD_STEP = 64 * 1024


class SmallItems(NamedTuple):
    """Items that follow one another within one window, as written, without their commas."""

    first: int
    start: int
    items: list[bytes]

    def each(self) -> Iterator[tuple[int, int]]:
        """The index and the start of each."""
        start = self.start
        for index, item in enumerate(self.items, self.first):
            yield index, start
            start += len(item) + len(b",")

    def end(self) -> int:
        commas = len(self.items) - 1
        return self.start + sum(map(len, self.items)) + commas


class Lookahead:
    """Runs a sieve over the bytes ahead of a walk. The walks at all levels of one document share it."""

    def __init__(self, sieve: Sieve, view: View) -> None:
        self._sieve = sieve
        self._view = view
        self._candidate = -_LOOKAHEAD_STEP
        self.is_exhausted = False
        """Whether it is known that nothing more in the view can match."""

    def next_candidate(self, offset: int) -> int:
        """No item that lies wholly between `offset` and the result can match."""
        if offset < self._candidate + _LOOKAHEAD_STEP:
            return self._candidate
        while data := self._view.read(offset, _LOOKAHEAD_STEP + LONGEST_WORD):
            # One word has to do, because the words of one match may lie in different steps.
            if self._sieve.passes(data, words_per_branch=1):
                break
            offset += _LOOKAHEAD_STEP
        self._candidate = offset
        self.is_exhausted = not data
        return offset


def walk(container: ContainerView, offset: int, lookahead: Lookahead) -> Iterator[SmallItems | LargeItem]:
    """The items from the one at `offset` on, less those that `lookahead` rules out. Large ones come singly."""
    index, start = container.index_at(offset)
    while start is not None:
        if index >= _ALWAYS_WALKED and (candidate := lookahead.next_candidate(start)) > start:
            if lookahead.is_exhausted:
                return
            index, start = container.index_at(candidate)
            if start is None:
                return
        if items := whole_items(container.parent.read(start, WINDOW), 0, WINDOW):
            small = SmallItems(index, start, items)
            yield small
            index, start = index + len(items), container.start_after(small.end())
        else:
            large = container.item(index, start)
            yield large
            # A walk inside that item may have shown that there is no need to find its end.
            if lookahead.is_exhausted:
                return
            index, start = index + 1, container.start_after(large.value.end())
