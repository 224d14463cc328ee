"""What a list of rows holds, and the words for it: its fields, their ranges and their commonest values."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple

from mcpcap.common.marker import NOTE, quoted_name, quoted_value
from mcpcap.reading.json_document import cell_names
from mcpcap.reading.rows.batch import ColumnNames, position_names, step_name
from mcpcap.reading.rows.fields import CountedValue, Field, FieldPath, FieldTree, StandIn
from mcpcap.reading.rows.trees import TreeDigest

# In a marker, a digest takes at most this many bytes, and one byte in this many of the budget for its rows.
LONGEST_DIGEST = 1500
DIGEST_ONE_IN = 6
# How many of a field's values are counted, from its shortest wording to its fullest.
_LISTED = (2, 5, 11)
# A field with no more values than this always gets counts.
_FEW_VALUES = _LISTED[1]
# Values are equally common if the commonest has less than this many times the rows of the first that goes unlisted.
_EVEN_RATIO = 1.2
# In characters.
_LONGEST_NUMBER = 30
# Counts are given where the commonest values make up this part of the rows, and for numbers where one has this part.
_TELLING_PART = 1 / 4
_TELLING_PART_OF_ONE_NUMBER = 1 / 16
# So many of the first fields are named before any is described.
_SURELY_NAMED = 20
# Of the leaves that are the same in every row, or different in each, only the first few are worth a place.
_MOST_DULL_LEAVES = 8
_MORE = "more fields"


class _Priority(IntEnum):
    """The order in which the words of a digest get the budget. A dull field is the same in every row, or in none."""

    NAME = 0
    SHORT_COUNTS = 1
    LONGER_COUNTS = 2
    DULL_FIELD = 3
    FULL_COUNTS = 4
    DULL_LEAF = 5


_PRIORITIES_OF_WORDINGS = (_Priority.SHORT_COUNTS, _Priority.LONGER_COUNTS, _Priority.FULL_COUNTS)


class _Improvement(NamedTuple):
    priority: _Priority
    place: int
    """Of the field."""
    level: int
    """0 for its name alone, and from 1 on one of its wordings."""


class RareRow(NamedTuple):
    position: int
    line: int
    """How many line ends lie between the start of the first row and this one."""
    written: bytes


class IndexEntry(NamedTuple):
    position: int
    line: int
    """As for a rare row."""
    name: str


class FieldDigest(NamedTuple):
    path: FieldPath
    wordings: tuple[str, ...]
    """What is said after its name, from the shortest to the fullest. There may be nothing to say."""
    varies: bool


@dataclass(frozen=True, slots=True)
class Digest:
    covered: int
    """It is exact for this many rows, the first."""
    fields: tuple[FieldDigest, ...]
    has_more_fields: bool
    rare: tuple[RareRow, ...]
    """The rarest first. There may be more."""
    rare_positions: tuple[int, ...]
    """Of all of them."""
    index: tuple[IndexEntry, ...] = ()
    named_by: tuple[FieldPath, ...] = ()
    """The fields that the index gives. There are none where it gives a map's keys."""
    tree: TreeDigest | None = None
    column_names: Mapping[str | int, str] = field(default_factory=dict)
    """What a query calls each top-level field."""

    def with_names_from(self, siblings: Sequence[bytes]) -> "Digest":
        """If its rows are arrays, and one of the values beside their list names their cells: with those names."""
        width = len(self.column_names)
        if not siblings or list(self.column_names) != position_names(width):
            return self
        names = cell_names(siblings, width=width)
        if not names:
            return self
        distinct_names = map(ColumnNames().add, names)
        return replace(self, column_names=dict(zip(self.column_names, distinct_names, strict=True)))

    def name_of(self, path: FieldPath) -> str:
        top, *steps = path
        return quoted_name(self.column_names[top] + "".join(map(step_name, steps)))

    def lines(self) -> list[str]:
        """All of it, a field to a line."""
        lines = [self._worded(each, len(each.wordings)) for each in self.fields]
        if self.has_more_fields:
            lines.append(_MORE)
        return lines

    def words(self, total: int, budget: int) -> str:
        """For a list of `total` rows, in a small part of the budget that they have."""
        if self._has_nothing_to_say():
            return ""
        opening = f"In the first {self.covered:,}: " if self.covered < total else ""
        size = min(budget // DIGEST_ONE_IN, LONGEST_DIGEST)
        chosen = self._wordings_within(size - len(opening) - len(_MORE))
        if not chosen:
            return ""
        if self.has_more_fields or len(chosen) < len(self.fields):
            chosen.append(_MORE)
        return opening + "; ".join(chosen)

    def fullest_words(self, total: int) -> str:
        return self.words(total, budget=DIGEST_ONE_IN * LONGEST_DIGEST)

    def _has_nothing_to_say(self) -> bool:
        """Whether the rows are plain values, with no range and no telling counts."""
        return len(self.fields) == 1 and self.fields[0].path == ("value",) and not self.fields[0].wordings

    def _wordings_within(self, budget: int) -> list[str]:
        """For as many fields as fit, in their order."""
        chosen: dict[int, str] = {}
        costs: dict[int, int] = {}
        for _, place, level in self._improvements():
            text = self._worded(self.fields[place], level)
            cost = len(text.encode()) + len("; ")
            increase = cost - costs.get(place, 0)
            if increase <= budget:
                chosen[place] = text
                costs[place] = cost
                budget -= increase
        return [chosen[place] for place in sorted(chosen)]

    def _improvements(self) -> list[_Improvement]:
        """In the order in which they deserve the budget."""
        found = []
        dull_leaves = 0
        for place, each in enumerate(self.fields):
            is_top = len(each.path) == 1
            fullest = len(each.wordings)
            if is_top and place < _SURELY_NAMED:
                found.append(_Improvement(_Priority.NAME, place, level=0))
            if each.varies:
                for level, priority in enumerate(_PRIORITIES_OF_WORDINGS[:fullest], 1):
                    found.append(_Improvement(priority, place, level))
            elif is_top:
                found.append(_Improvement(_Priority.DULL_FIELD, place, level=fullest))
            elif dull_leaves < _MOST_DULL_LEAVES or each.path in self.named_by:
                found.append(_Improvement(_Priority.DULL_LEAF, place, level=fullest))
                dull_leaves += 1
        return sorted(found)

    def _worded(self, each: FieldDigest, level: int) -> str:
        name = self.name_of(each.path)
        if level == 0:
            return name
        return f"{name}: {each.wordings[level - 1]}"

    def rare_words(self, *, missing: range, shown: int, total: int) -> str:
        """How many of the rare rows are in view, given `shown` of those that are among the `missing` rows."""
        found = len(self.rare_positions)
        if not found:
            return ""
        shown += sum(position not in missing for position in self.rare_positions)
        among = f" among the first {self.covered:,}" if self.covered < total else ""
        if shown < found:
            return f", with {shown:,} of {found:,} rare ones{among}"
        if found == 1:
            return f", with the one rare row{among}"
        return f", with the {found:,} rare ones{among}"


def digests_of(fields: FieldTree) -> Iterator[FieldDigest]:
    """A deep leaf gets no counts if an earlier field divides the rows in the same way, as a login does for a URL."""
    divisions: set[bytes] = set()
    for each in fields:
        digest = _digest_of_field(each)
        if digest is None:
            continue
        if digest.varies and each.counts:
            division = bytes(each.counts.rows)
            if division in divisions and len(each.path) > 2:
                digest = FieldDigest(each.path, wordings=(), varies=False)
            divisions.add(division)
        yield digest


def _digest_of_field(field: Field) -> FieldDigest | None:
    """None for a field of which its leaves say everything."""
    values = field.values()
    is_one_nested_value = len(values) == 1 and values[0].value in (StandIn.ARRAY, StandIn.OBJECT)
    if is_one_nested_value and field.children:
        return None
    span = _span(field)
    if is_one_nested_value or not _are_telling(values, is_spread=bool(span)):
        if span:
            return FieldDigest(field.path, wordings=(span,), varies=True)
        return FieldDigest(field.path, wordings=(), varies=False)

    different = len(values)
    if len(field.path) > 1 and any(each.value is None for each in values):
        different -= 1  # That a leaf is null where its parent is says nothing new.
    # Where many values are equally common, a few of them say as much as a dozen.
    lengths = _LISTED[:1] if _are_even(values) else _LISTED
    wordings = tuple(_wording(values, most=most, span=span) for most in lengths)
    return FieldDigest(field.path, wordings=wordings, varies=different > 1)


def _are_even(values: list[CountedValue]) -> bool:
    unlisted = values[_LISTED[-1] :]
    return len(unlisted) > 1 and values[0].times < _EVEN_RATIO * unlisted[0].times


def _wording(values: list[CountedValue], *, most: int, span: str) -> str:
    """The `most` commonest values with their counts. One more is listed rather than called "1 other"."""
    if len(values) <= most + 1:
        return ", ".join(map(_counted, values))
    parts = [span] if span else []
    parts += map(_counted, values[:most])
    parts.append(f"{len(values) - most} other values")
    return ", ".join(parts)


def _span(field: Field) -> str:
    lowest, highest = field.type.span or (0, 0)
    if not -math.inf < lowest < highest < math.inf:
        return ""
    words = f"{lowest:,} to {highest:,}"
    return words if len(words) <= 2 * _LONGEST_NUMBER else ""


def _are_telling(values: list[CountedValue], *, is_spread: bool) -> bool:
    """Counts say nothing of values that are nearly all different, or of numbers that are spread over a range."""
    if not values or values[0].times == 1:
        return False
    present = [each for each in values if each.value is not None]
    if len(present) > _FEW_VALUES and not _some_stand_out(present, is_spread=is_spread):
        return False
    # The notes that stand for base64 are alike where the values are not.
    return not any(_has_note(each.value) for each in present)


def _some_stand_out(values: list[CountedValue], *, is_spread: bool) -> bool:
    rows = sum(each.times for each in values)
    if is_spread:
        return values[0].times > max(rows * _TELLING_PART_OF_ONE_NUMBER, 1)
    repeated = [each.times for each in values[: _LISTED[-1]] if each.times > 1]
    return sum(repeated) >= rows * _TELLING_PART


def _has_note(value: object) -> bool:
    return isinstance(value, str) and NOTE.search(value.encode(errors="replace")) is not None


def _counted(counted: CountedValue) -> str:
    value, times = counted
    if isinstance(value, str):
        return f"{quoted_value(value)} {times:,}"
    if value is None:
        return f"null {times:,}"
    if isinstance(value, StandIn):
        return f"{value.value} {times:,}"
    number = str(value)
    if len(number) > _LONGEST_NUMBER:
        number = number[:_LONGEST_NUMBER] + "…"
    return f"{number} ×{times:,}"
