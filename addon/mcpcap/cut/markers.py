"""Words the markers of one copy of the data: the full marker once, and short marks with a handle after that."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace

from mcpcap.common.fitting import largest_that_fits
from mcpcap.common.marker import COMPLETE, Advice, Gap, marker, pointing_mark
from mcpcap.cut.originals import Original
from mcpcap.cut.render.shown import Shown, WriteMarker
from mcpcap.jsonscan.pieces import quote
from mcpcap.reading.paging import has_further_page
from mcpcap.rules.settings import Settings

# A number of bytes that takes the most characters to say.
WORDIEST_AMOUNT = 1023
# A part that takes this much of its budget is not rendered again to take more.
_FULL_ENOUGH = 0.97
# A wordy gap, to tell beforehand about how long a marker will be.
_TYPICAL_GAP = Gap(
    amount=WORDIEST_AMOUNT,
    returned="first 999.9 KB + 9,999 of 99,999 definitions + last 99.9 KB",
    way="line",
    path="/a/path/to/it",
    lines=range(10_000, 100_000),
    asides=b'{"has_more":true}',
)


@dataclass(slots=True, kw_only=True)
class MarkerWriter:
    settings: Settings
    advice: Advice
    stored: Container[Original] | None
    """The originals that can be offered. None while they all may be."""
    asides: bytes
    """The small fields and blocks of the result, which may speak of a further page."""
    named: list[Original] = field(default_factory=list)
    """The originals of all that has been cut so far."""

    def for_original(self, original: Original, budget: int) -> WriteMarker:
        """The caller adds the original to `named` once it has used the words."""
        reference = None
        if self.stored is None or original in self.stored:
            reference = original.reference()
        if self.named:
            return lambda gap: pointing_mark(gap, reference, self.advice)

        def write(gap: Gap) -> bytes:
            asides = gap.asides + b"\n" + self.asides
            advice = replace(self.advice, has_further_page=has_further_page(asides))
            return marker(gap, reference, advice, budget)

        return write

    def fit(self, render: Callable[[int, WriteMarker], Shown], *, size: int, original: Original, budget: int) -> Shown:
        """A part of `size` bytes, rendered so that it fits the budget together with its marker."""
        write = self.for_original(original, budget)
        if size + len(COMPLETE) < budget:
            # Without its white space it may fit whole, and then a few words say so in place of the marker.
            for_data = budget - len(COMPLETE)
        else:
            for_data = budget - len(quote(write(_TYPICAL_GAP)))
        shown = largest_that_fits(
            lambda size: render(size, write),
            lambda shown: len(shown.data) / max(budget, 1),
            start=for_data,
            most=for_data,
            enough=_FULL_ENOUGH,
        )
        if shown.gap is not None:
            self.named.append(original)
        return shown
