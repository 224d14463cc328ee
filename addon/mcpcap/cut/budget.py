"""Dividing a budget: small things stay whole, and large ones split the rest."""

from collections.abc import Callable, Iterable, Sequence


def level(sizes: Iterable[int], budget: int) -> int:
    """The largest ceiling such that all fit the budget, if each takes its size but no more than the ceiling."""
    ordered = sorted(sizes)
    if sum(ordered) <= budget:
        return budget
    for index, size in enumerate(ordered):
        ceiling = budget // (len(ordered) - index)
        if size > ceiling:
            return max(ceiling, 0)
        budget -= size
    return 0


def divide[T](
    sizes: Sequence[int], budget: int, *, render: Callable[[int, int], T], cost: Callable[[T], int]
) -> list[T]:
    """Calls `render(index, budget)` for each. The smallest go first, so what one leaves goes to the larger ones."""
    ceiling = max(budget, 0)
    order = sorted(range(len(sizes)), key=lambda index: min(sizes[index], ceiling))
    rendered: dict[int, T] = {}
    for done, index in enumerate(order):
        rendered[index] = render(index, max(budget, 0) // (len(order) - done))
        budget -= cost(rendered[index])
    return [rendered[index] for index in range(len(sizes))]
