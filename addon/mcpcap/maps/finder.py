"""What each kind of text has: a finder, which reads it once and then says what to show of it."""

from mcpcap.common.limits import count_newlines
from mcpcap.maps.ends import Excerpt, TextEnds

# Below this budget there is no room for a map.
LEAST_FOR_MAP = 512


class Finder:
    """By itself it finds nothing, and gives plain head and tail. `room` is the largest budget it can be asked for."""

    def __init__(self, room: int) -> None:
        self.ends = TextEnds(room)

    def feed(self, block: bytes) -> None:
        """Gets every byte of the text in order, from the first, in whole characters."""
        self.ends.add(block)
        self.ends.line_ends = (self.ends.line_ends or 0) + count_newlines(block)

    def start_after(self, skipped: TextEnds) -> None:
        """Called before the first block, with the ends of what came before it."""
        skipped.tidied = self.ends.tidied
        self.ends = skipped

    def close(self) -> None:
        """Called once, after the last block."""

    def trim(self, room: int) -> None:
        """Lets go of what a budget of `room` can't show. Called after `close`, any number of times."""
        self.ends.trim(room)

    def cut(self, budget: int, head_ratio: float) -> Excerpt:
        """Called after `close`, with budgets that the text as it came doesn't fit."""
        return self.ends.cut(budget, head_ratio)


def map_room(budget: int, head_ratio: float) -> int:
    """A map may take two thirds of the head: at the default ratio, half of the budget."""
    return min(budget // 2, int(budget * head_ratio * 2 / 3)) if budget >= LEAST_FOR_MAP else 0
