"""Where the columns of an aligned table lie, going by its header and a sample of its lines."""

import re
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

_WORD = re.compile(r"\S+")
# A column has an alignment if this part of its cells start, or end, where its name does.
_MOST_CELLS = 0.6


class Span(NamedTuple):
    start: int
    end: int


class Alignment(Enum):
    LEFT = auto()
    RIGHT = auto()
    FREE = auto()


class AlignedColumn(NamedTuple):
    name: Span
    start: int
    end: int | None
    """The place of the space that follows its cells. The last column has none."""
    alignment: Alignment

    def pattern(self) -> str:
        """Matches a cell that is in its place or empty, and any space after it."""
        before_name = self.name.start - self.start
        through_name = self.name.end - self.start
        starts_with_name = rf" {{{before_name}}}\S"
        ends_with_name = rf".{{{through_name - 1}}}\S"

        if self.end is None:
            last_cell = {
                Alignment.LEFT: starts_with_name + ".*",
                Alignment.RIGHT: ends_with_name + " *",
                Alignment.FREE: ".*",
            }
            return f"({last_cell[self.alignment]}| *)"

        width = self.end - self.start
        cell = {
            Alignment.LEFT: starts_with_name + f".{{{width - before_name - 1}}}",
            Alignment.RIGHT: ends_with_name + f" {{{width - through_name}}}",
            Alignment.FREE: f".{{{width}}}",
        }
        # The group is atomic, or else a line that fails would try both branches of every empty cell before it.
        return f"((?>{cell[self.alignment]}| {{{width}}})) "


def words_in(line: str) -> list[Span]:
    return [Span(*word.span()) for word in _WORD.finditer(line)]


def names_in(header_line: str, sample: list[str]) -> list[Span]:
    """A word that follows another by one space is part of its name, unless cells stand under it."""
    first, *others = words_in(header_line)
    names = [first]
    for word in others:
        if word.start - names[-1].end == 1 and not _has_own_cells(word, sample):
            names[-1] = Span(names[-1].start, word.end)
        else:
            names.append(word)
    # pandas gives its index no name.
    if first.start > 1 and all(line[0] != " " and " " in line[: first.start] for line in sample):
        names.insert(0, Span(0, 1))
    return names


def columns_under(names: list[Span], sample: list[str]) -> list[AlignedColumn]:
    alignments = [_alignment(name, sample) for name in names]
    ends = [
        _border(Span(before.end, after.start), alignment, sample)
        for (before, after), alignment in zip(pairwise(names), alignments[1:], strict=True)
    ]
    starts = [0, *(end + 1 for end in ends)]
    return [
        AlignedColumn(name=name, start=start, end=end, alignment=alignment)
        for name, start, end, alignment in zip(names, starts, [*ends, None], alignments, strict=True)
    ]


def _border(gap: Span, next_alignment: Alignment, sample: list[str]) -> int:
    """The place, in the gap between two names, that is blank in the most lines."""
    pieces = [line[gap.start : gap.end].ljust(gap.end - gap.start) for line in sample]
    blanks = [characters.count(" ") for characters in zip(*pieces, strict=True)]
    most = max(blanks)
    places = [at for at, count in enumerate(blanks, gap.start) if count == most]
    # Later cells may be wider. Those of a column that is aligned left don't grow towards the one before it.
    if next_alignment is Alignment.LEFT:
        return places[-1]
    return places[len(places) // 3]


def _has_own_cells(word: Span, sample: list[str]) -> bool:
    space_before = Span(word.start - 1, word.start)
    is_set_apart = _filled(space_before, sample) < len(sample) / 2 < _filled(word, sample)
    return is_set_apart and _alignment(word, sample) is not Alignment.FREE


def _filled(span: Span, sample: list[str]) -> int:
    """How many lines have text there."""
    start, end = span
    return sum(bool(line[start:end].strip()) for line in sample)


def _alignment(name: Span, sample: list[str]) -> Alignment:
    start, end = name
    filled = [line for line in sample if line[start:end].strip()]
    left = sum(_has_text(line, start) and not _has_text(line, start - 1) for line in filled)
    right = sum(_has_text(line, end - 1) and not _has_text(line, end) for line in filled)
    if max(left, right) < _MOST_CELLS * len(filled):
        return Alignment.FREE
    return Alignment.LEFT if left >= right else Alignment.RIGHT


def _has_text(line: str, at: int) -> bool:
    return 0 <= at < len(line) and line[at] != " "
