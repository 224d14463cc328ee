"""What the parts of one message share while it is scanned."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(slots=True)
class Scan:
    cap: int
    head_part: float
    tail_part: float
    """Of a budget. They add up to more than 1 while it isn't known which `head_ratio` applies."""
    notable_lines: bool
    json_in_strings: bool = True
    """Whether a long string may be cut as JSON. That goes one level deep."""
    handle: Callable[[], str | None] = lambda: None
    """Of the original that is being read, for notes."""
    lost: bool = False
    """Something was let go, which happens only once the result is certain to be over its cap."""
    descents: int = 0
    """Large containers met since then."""
    noted: int = 0
    """Bytes saved by notes in values that would otherwise have been held whole."""

    @property
    def least_cut(self) -> int:
        """The smallest share worth cutting an item of a list to. Less would show mostly marks, at many more steps."""
        return max(self.cap // 32, min(self.cap // 8, 4096), 400)
