"""What the parts of one message share while it is scanned."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(slots=True)
class Scan:
    notable_lines: bool
    json_in_strings: bool = True
    """Whether a long string may be cut as JSON. That goes one level deep."""
    handle: Callable[[], str | None] = lambda: None
    """Of the original that is being read, for notes."""
    lost: bool = False
    """Something was let go, which happens only once the result is certain to be over its cap."""
    noted: int = 0
    """Bytes saved by notes in values that would otherwise have been held whole."""
