"""What a search finds, and how much of a long line or row is shown for it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from mcpcap.reader.original.lines import LineIndex
from mcpcap.reader.original.trim import ELLIPSIS
from mcpcap.reader.original.views import View
from mcpcap.reader.search.pattern import MatchedAs

# Up to here a line or a row is shown whole. Of a longer one, each match is shown with _MARGIN characters around it.
SHOWN_WHOLE = 2000
_MARGIN = 200


@dataclass(frozen=True, slots=True)
class SearchedText:
    view: View
    """As far as it is searched."""
    lines: LineIndex
    """Of all of it."""
    path: str = ""
    """Of the string that it is, if it was found inside what is searched."""


class LinePlace(NamedTuple):
    text: SearchedText
    number: int
    offset: int
    """Of what is shown of the line."""
    is_whole: bool


class Heading(NamedTuple):
    """An entry of a text's outline: a file, a definition or a heading."""

    line: int
    text: str


class SearchHit(NamedTuple):
    path: str
    text: str
    column: int
    """Of the match in `text`."""
    matched_as: MatchedAs
    line: LinePlace | None = None
    """None for a value in JSON."""
    rows_above: tuple[tuple[str, str], ...] = ()
    """The rows that the match lies within, outermost first: where each is, and its fields, trimmed."""
    headings: tuple[Heading, ...] = ()
    """Those that its line lies under or is, outermost first."""


class SearchStep(NamedTuple):
    """A hit, or with none, a sign of progress."""

    offset: int
    """In the innermost view, which may be a decoded string."""
    hit: SearchHit | None = None
    conversions: tuple[Callable[[int], int], ...] = ()
    """They lead from there to an offset in what is searched. They are slow, so they wait until that is needed."""

    def converted_by(self, conversion: Callable[[int], int]) -> "SearchStep":
        return SearchStep(self.offset, self.hit, (*self.conversions, conversion))

    def resume_at(self) -> int:
        """The offset from which the search can be taken up, with this hit and nothing later missed."""
        offset = self.offset
        for convert in self.conversions:
            offset = convert(offset)
        return offset


def around(text: str, match: re.Match[str]) -> tuple[int, int]:
    """The stretch of a long text that is shown for a match. Of a long match, that is only the start."""
    shown_end = min(match.end(), match.start() + _MARGIN)
    return max(match.start() - _MARGIN, 0), min(shown_end + _MARGIN, len(text))


def clip(text: str, start: int, end: int) -> str:
    before = ELLIPSIS if start > 0 else ""
    after = ELLIPSIS if end < len(text) else ""
    return before + text[start:end] + after
