"""What the values of one part have in common while it is scanned."""

from dataclasses import dataclass
from typing import Self

from mcpcap.rules.settings import Settings

# An item of a list is cut to this many bytes, or to as many as make between 8 and 32 such items fill the cap.
_USUAL_CUT = 4096
_FEWEST_CUTS = 8
_MOST_CUTS = 32
# Under the smallest caps, it still needs this much to show more than marks.
_SMALLEST_CUT = 400


@dataclass(slots=True)
class Scan:
    cap: int
    cut_size: int
    """The largest budget of a result that is over the cap."""
    head_part: float
    tail_part: float
    """Of a budget. They add up to more than 1 while it isn't known which `head_ratio` applies."""
    maps: bool
    is_over_cap: bool
    """Whether the result is certain to be cut. Until then, the scan keeps all that could pass whole."""
    json_levels: int = 2
    """How many times more a long string may be cut as JSON."""
    descents: int = 0
    """The large containers that were met since it was over the cap."""
    digested: int = 0
    """The bytes of rows that were parsed for digests."""

    @classmethod
    def under(cls, possible: list[Settings], *, is_over_cap: bool) -> Self:
        """A scan that keeps enough to be cut by any of the settings."""
        ratios = [settings.head_ratio for settings in possible]
        return cls(
            cap=max(settings.limits().size for settings in possible),
            cut_size=max(settings.cut_size(settings.limits().size) for settings in possible),
            head_part=max(ratios),
            tail_part=1 - min(ratios),
            maps=any(settings.notable_lines for settings in possible),
            is_over_cap=is_over_cap,
        )

    @property
    def least_cut(self) -> int:
        """The least budget worth cutting an item of a list to. Less would show mostly marks, at many more steps."""
        usual = min(_USUAL_CUT, self.cap // _FEWEST_CUTS)
        return max(usual, self.cap // _MOST_CUTS, _SMALLEST_CUT)
