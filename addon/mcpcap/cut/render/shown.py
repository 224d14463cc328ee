"""What the steps of rendering hand to each other: a position on the way down, and what is shown on the way up."""

from collections.abc import Callable
from typing import NamedTuple

from mcpcap.common.marker import Gap

type WriteMarker = Callable[[Gap], bytes]
"""Words the full marker, which only the root of a part is given. Its length comes on top of the budget."""

# An aside is a value near a gap that may hold the cursor of a further page. Only those up to this size are looked at.
SHORT_ASIDE = 2048


class Position(NamedTuple):
    """Where a value is in its part."""

    path: str = ""
    depth: int = 0
    is_main: bool = True
    """Whether the marker is to describe a gap in it. Only that gap's digest goes in the marker."""
    is_in_tree: bool = False
    """Whether a list around it has already shown its odd nodes."""
    siblings: tuple[bytes, ...] = ()
    """The values beside it that may name the cells of its rows."""

    def not_main(self) -> "Position":
        return self._replace(is_main=False)


class Shown(NamedTuple):
    data: bytes
    gap: Gap | None = None
    """The main gap, or else the largest. With none, nothing was lost but white space."""

    @property
    def cost(self) -> int:
        """Its bytes, and what its gap will add to the marker."""
        if self.gap is None:
            return len(self.data)
        return len(self.data) + len(self.gap.digest.encode())
