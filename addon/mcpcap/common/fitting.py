"""The search for the largest output that fits, for when its cost can't be known before it is written.

Escapes, markers that tell what was kept, and limits in lines or tokens all make the cost differ from the size that
was aimed at.
"""

from collections.abc import Callable

# A guess stays at least this part of the way from both of its bounds, so that each one narrows the search.
_LEAST_STEP = 0.02


def largest_that_fits[T](
    render: Callable[[int], T], load: Callable[[T], float], *, start: int, most: int, enough: float = 1.0
) -> T:
    """The output of the largest size from 0 to `most` whose load is at most 1, or else that of size 0.

    The load should grow with the size. The search begins at `start`, and ends early with an output whose load is
    between `enough` and 1, which for 0.95 usually takes one or two tries.
    """
    aim = (1 + enough) / 2
    fitting_size, fitting_load = 0, 0.0
    fitting: list[T] = []
    excessive_size, excessive_load = max(most, 0) + 1, 0.0
    size = max(0, min(start, most))
    tries = 0
    while True:
        output = render(size)
        found = load(output)
        tries += 1
        if found <= 1:
            fitting_size, fitting_load, fitting = size, found, [output]
            if enough <= found and enough < 1:
                return output
        elif size == 0:
            return output
        else:
            excessive_size, excessive_load = size, found

        distance = excessive_size - fitting_size
        if distance <= max(1, int(fitting_size * (1 - enough) / 2)):
            return fitting[0] if fitting else render(0)
        if not excessive_load:
            # Nothing has been too large yet. One guess is made by proportion, and after it the most is tried.
            size = int(size * aim / max(found, 0.01)) if tries == 1 else most
        elif tries > 2 and tries % 2 == 1:
            # The load may rise in steps, where guesses by proportion make no headway.
            size = fitting_size + distance // 2
        else:
            part = (aim - fitting_load) / (excessive_load - fitting_load)
            size = fitting_size + int(distance * min(max(part, _LEAST_STEP), 1 - _LEAST_STEP))
        size = min(max(size, fitting_size + 1), excessive_size - 1)
