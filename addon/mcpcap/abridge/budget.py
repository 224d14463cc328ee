"""Sharing a budget: small parts stay whole, and large ones split the rest."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence, Sized
from itertools import accumulate

# An item of a list that needs more than a third of the budget is cut, and up to 16 of those are shown.
_WHOLE_ITEMS = 3
_CUT_ITEMS = 16


def level(wants: Iterable[int], budget: int) -> int:
    """The largest share such that giving each its want, but no more than that share, stays within the budget."""
    ordered = sorted(wants)
    if sum(ordered) <= budget:
        return budget
    for index, want in enumerate(ordered):
        share = budget // (len(ordered) - index)
        if want > share:
            return max(share, 0)
        budget -= want
    return 0


def share_out(wants: Sequence[int], budget: int, spend: Callable[[int, int], int]) -> int:
    """Call `spend(index, share)` for each part; it says how much it used. Gives what is left of the budget.

    The smallest go first, so what one leaves goes to the larger ones.
    """
    ceiling = max(budget, 0)
    order = sorted(range(len(wants)), key=lambda index: min(wants[index], ceiling))
    for done, index in enumerate(order):
        budget -= spend(index, max(budget, 0) // (len(order) - done))
    return budget


def largest_whole(budget: int) -> int:
    return budget // _WHOLE_ITEMS


def cut_demand(budget: int, least_cut: int) -> int:
    """What an item of a list gets at least, if it is cut. A quarter of the budget is left for the last items."""
    return min(max(budget // _CUT_ITEMS, least_cut), budget * 3 // 4)


def demands(items: Iterable[Sized], budget: int, least_cut: int) -> list[int]:
    """What showing each item of a list costs at least, its separator included."""
    cut = max(cut_demand(budget, least_cut), 1)
    whole = max(largest_whole(budget), cut)
    return [size + 1 if size <= whole else cut for size in map(len, items)]


def choose[T: Sized](
    head: list[T], tail: list[T], joined: bool, budget: int, ratio: float, least_cut: int
) -> tuple[list[T], list[T]]:
    """The first and last items to show. `joined` says that no item is missing between `head` and `tail`."""
    if joined:
        head = tail = head + tail
    from_start = list(accumulate(demands(head, budget, least_cut), initial=0))
    if joined and from_start[-1] <= budget:
        return head, []
    from_end = list(accumulate(demands(reversed(tail), budget, least_cut), initial=0))

    def within(costs: list[int], room: float) -> int:
        return max(bisect_right(costs, room) - 1, 0)

    last = within(from_end, budget * (1 - ratio)) or min(1, within(from_end, budget / 2))
    first = within(from_start, budget - from_end[last]) or min(1, len(head))
    last = within(from_end, budget - from_start[first])
    if joined:
        last = min(last, len(head) - first)
    return head[:first], tail[len(tail) - last :]


def squeeze[T](render: Callable[[int], T], ask: int, cost: Callable[[T], int], budget: int) -> T:
    """Render with `ask`, then with less and less, until the result costs no more than `budget` or nothing is left.

    For costs that can't be known beforehand: escapes, and markers that tell what was kept.
    """
    ask, step = max(ask, 0), 8
    while True:
        output = render(ask)
        spent = cost(output)
        if spent <= budget or ask <= 0:
            return output
        ask = max(0, ask * budget // spent - step)
        step *= 3
