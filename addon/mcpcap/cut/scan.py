"""What the values of one part share while it is scanned."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from mcpcap.rules.settings import Settings

if TYPE_CHECKING:
    from mcpcap.cut.sketch import Text


@dataclass(slots=True)
class Scan:
    cap: int
    cut_size: int
    """The largest budget of a result that is over the cap."""
    head_part: float
    tail_part: float
    """Of a budget. They add up to more than 1 while it isn't known which `head_ratio` applies."""
    maps: bool
    is_over: bool = False
    """Something was let go, which happens only once the result is certain to be over its cap."""
    json_levels: int = 2
    """How many times more a long string may be cut as JSON."""
    descents: int = 0
    """Large containers met since it was over."""
    digested: int = 0
    """Bytes of rows that were parsed for digests."""
    earlier: "tuple[bytes, Text] | None" = None
    """The last long text block, and its sketch. Many servers send it again in `structuredContent`."""

    @classmethod
    def under(cls, possible: list[Settings], is_over: bool = False) -> Self:
        """It keeps enough to be cut by any of the settings."""
        caps = [settings.limits().size for settings in possible]
        cut_size = max(settings.cut_size(cap) for settings, cap in zip(possible, caps, strict=True))
        ratios = [settings.head_ratio for settings in possible]
        maps = any(settings.notable_lines for settings in possible)
        return cls(max(caps), cut_size, max(ratios), 1 - min(ratios), maps, is_over)

    def let_go(self) -> None:
        self.is_over = True

    @property
    def least_cut(self) -> int:
        """The smallest share worth cutting an item of a list to. Less would show mostly marks, at many more steps."""
        return max(self.cap // 32, min(self.cap // 8, 4096), 400)
