"""Sharing a budget: small parts stay whole, and large ones split the rest."""

from collections.abc import Callable, Iterable, Sequence

# The load that a search aims at, and the least that ends it.
_AIM, _FULL = 0.985, 0.96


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


def share_out[T](
    wants: Sequence[int], budget: int, render: Callable[[int, int], T], cost: Callable[[T], int]
) -> list[T]:
    """`render(index, share)` for each part. The smallest go first, so what one leaves goes to the larger ones."""
    ceiling = max(budget, 0)
    order = sorted(range(len(wants)), key=lambda index: min(wants[index], ceiling))
    rendered: dict[int, T] = {}
    for done, index in enumerate(order):
        rendered[index] = render(index, max(budget, 0) // (len(order) - done))
        budget -= cost(rendered[index])
    return [rendered[index] for index in range(len(wants))]


def squeeze[T](render: Callable[[int], T], ask: int, load: Callable[[T], float]) -> T:
    """Render with `ask`, then with less and less, until the result's load is at most 1 or nothing is left.

    For costs that can't be known beforehand: escapes, markers that tell what was kept, and units other than bytes.
    """
    ask, step = max(ask, 0), 8 + ask // 256
    while True:
        output = render(ask)
        excess = load(output)
        if excess <= 1 or ask <= 0:
            return output
        ask = max(0, int(ask / excess) - step)
        step *= 3


def fill[T](render: Callable[[int], T], likely: int, most: int, load: Callable[[T], float]) -> T:
    """Like `squeeze`, but it searches both ways from `likely`, for limits in units that may be far from bytes."""
    low, low_load, high = 0, 0.0, min(likely, most)
    best = output = render(high)
    while (high_load := load(output)) <= 1:
        if high == most or high_load >= _FULL:
            return output
        higher = most if low else min(int(high * _AIM / max(high_load, 0.01)), most)
        best, low, low_load, high = output, high, high_load, higher
        output = render(high)
    stuck = False
    while low_load < _FULL and high - low > max(8, low // 50):
        part = min(max((_AIM - low_load) / (high_load - low_load), 0.05), 0.95)
        # A load that doesn't move, as while all there is gets shown, says nothing of how far off the limit is.
        guess = low + max(1, int((high - low) * (0.5 if stuck else part)))
        output = render(guess)
        found = load(output)
        stuck = found in (low_load, high_load)
        if found <= 1:
            best, low, low_load = output, guess, found
        else:
            high, high_load = guess, found
    return best if low else render(0)
