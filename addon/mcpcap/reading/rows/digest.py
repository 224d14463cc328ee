"""What a list of rows holds, and the words for it: its fields, their ranges and their commonest values."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from mcpcap.common.marker import NOTE, quoted_name, quoted_value
from mcpcap.reading.json_document import cell_names
from mcpcap.reading.rows.batch import ColumnNames, position_names, step_name
from mcpcap.reading.rows.fields import Field, FieldTree, StandIn
from mcpcap.reading.rows.trees import TreeDigest

# In a marker, a digest takes at most this many bytes, and one byte in this many of the budget for its rows.
LONGEST_DIGEST = 1500
DIGEST_ONE_IN = 6
# How many of a field's values are counted, from its shortest wording to its fullest.
_LISTED = (2, 5, 11)
_LONGEST_NUMBER = 30
# Counts are given where the commonest values make up this part of the rows, and for numbers where one has this part.
_TELLING_PART = 1 / 4
_TELLING_PART_OF_ONE_NUMBER = 1 / 16
# So many of the first fields are named before any is described.
_SURELY_NAMED = 20
# Of the leaves that are the same in every row, or different in each, only the first few are worth a place.
_MOST_DULL_LEAVES = 8
_MORE = "more fields"

type FieldPath = tuple[str | int, ...]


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
        return quoted_name(self.column_names[path[0]] + "".join(map(step_name, path[1:])))

    def lines(self) -> list[str]:
        """All of it, a field to a line."""
        lines = [self._worded(each, len(each.wordings)) for each in self.fields]
        return [*lines, _MORE] if self.has_more_fields else lines

    def words(self, total: int, budget: int) -> str:
        """For a list of `total` rows, in a small part of the budget that they have."""
        if [(each.path, each.wordings) for each in self.fields] == [(("value",), ())]:
            return ""  # Plain values of which nothing can be said.
        opening = f"In the first {self.covered:,}: " if self.covered < total else ""
        left = min(budget // DIGEST_ONE_IN, LONGEST_DIGEST) - len(opening) - len(_MORE)
        chosen: dict[int, str] = {}
        for place, level in self._improvements():
            text = self._worded(self.fields[place], level) + "; "
            cost = len(text.encode()) - len(chosen.get(place, "").encode())
            if cost <= left:
                chosen[place] = text
                left -= cost
        if not chosen:
            return ""
        text = opening + "".join(chosen[place] for place in sorted(chosen))
        return text + _MORE if self.has_more_fields or len(chosen) < len(self.fields) else text.removesuffix("; ")

    def fullest_words(self, total: int) -> str:
        return self.words(total, budget=DIGEST_ONE_IN * LONGEST_DIGEST)

    def _improvements(self) -> list[tuple[int, int]]:
        """Each field's place with a level of wording for it, in the order in which they deserve the budget."""
        ranked = []
        dull_leaves = 0
        for place, each in enumerate(self.fields):
            is_top = len(each.path) == 1
            if is_top and place < _SURELY_NAMED:
                ranked.append((0, place, 0))
            if each.varies:
                ranked += [(2 * level - 1, place, level) for level in range(1, len(each.wordings) + 1)]
            elif is_top:
                ranked.append((4, place, len(each.wordings)))
            elif dull_leaves < _MOST_DULL_LEAVES or each.path in self.named_by:
                ranked.append((6, place, len(each.wordings)))
                dull_leaves += 1
        return [(place, level) for _, place, level in sorted(ranked)]

    def _worded(self, each: FieldDigest, level: int) -> str:
        name = self.name_of(each.path)
        return f"{name}: {each.wordings[level - 1]}" if level else name

    def rare_words(self, *, missing: range, shown: int, total: int) -> str:
        """How many of the rare rows are in view, given `shown` of those that are among the `missing` rows."""
        found = len(self.rare_positions)
        if not found:
            return ""
        shown += sum(position not in missing for position in self.rare_positions)
        among = f" among the first {self.covered:,}" if self.covered < total else ""
        if shown < found:
            return f", with {shown:,} of {found:,} rare ones{among}"
        return f", with the {found:,} rare ones{among}" if found > 1 else f", with the one rare row{among}"


def digests_of(fields: FieldTree) -> Iterator[FieldDigest]:
    """A leaf that divides the rows just as a field before it does, as a user's URL and login do, gets no counts."""
    divisions = set()
    for each in fields:
        digest = _digest_of_field(each)
        division = bytes(each.counts.rows) if each.counts else None
        if digest and digest.varies and division in divisions and len(each.path) > 2:
            digest = FieldDigest(each.path, wordings=(), varies=False)
        if digest:
            yield digest
        if digest and digest.varies and division:
            divisions.add(division)


def _digest_of_field(field: Field) -> FieldDigest | None:
    """None for a field of which its leaves say everything."""
    values = field.values()
    is_one_nested_value = len(values) == 1 and values[0][0] in (StandIn.ARRAY, StandIn.OBJECT)
    if is_one_nested_value and field.children:
        return None
    span = _span(field)
    if is_one_nested_value or not _are_telling(values, is_spread=bool(span)):
        return FieldDigest(field.path, wordings=(span,) if span else (), varies=bool(span))

    # That a leaf is null where its parent is says nothing new.
    is_top_or_never_null = len(field.path) == 1 or all(value is not None for value, _ in values)
    wordings = []
    # Where many values are equally common, a few of them say as much as a dozen.
    is_even = len(values) > _LISTED[-1] + 1 and values[0][1] < 1.2 * values[_LISTED[-1]][1]
    for most in _LISTED[:1] if is_even else _LISTED:
        listed = values if len(values) == most + 1 else values[:most]
        parts = [_counted(value, times) for value, times in listed]
        if others := len(values) - len(listed):
            parts = [*filter(None, [span]), *parts, f"{others} other values"]
        wordings.append(", ".join(parts))
    return FieldDigest(field.path, wordings=tuple(wordings), varies=len(values) > (1 if is_top_or_never_null else 2))


def _span(field: Field) -> str:
    lowest, highest = field.type.span or (0, 0)
    if not -math.inf < lowest < highest < math.inf:
        return ""
    words = f"{lowest:,} to {highest:,}"
    return words if len(words) <= 2 * _LONGEST_NUMBER else ""


def _are_telling(values: list[tuple[Any, int]], *, is_spread: bool) -> bool:
    """Counts say nothing of values that are nearly all different, or of numbers that are spread over a range."""
    present = [(value, times) for value, times in values if value is not None]
    rows = sum(times for _, times in present)
    if not values or values[0][1] == 1:
        return False
    if any(type(value) is str and NOTE.search(value.encode(errors="replace")) for value, _ in present):
        return False  # The notes that stand for base64 are alike where the values are not.
    if len(present) <= _LISTED[1]:
        return True
    if is_spread:
        return present[0][1] > max(rows * _TELLING_PART_OF_ONE_NUMBER, 1)
    return sum(times for _, times in present[: _LISTED[-1]] if times > 1) >= rows * _TELLING_PART


def _counted(value: Any, times: int) -> str:
    if isinstance(value, str):
        return f"{quoted_value(value)} {times:,}"
    if value is None or isinstance(value, StandIn):
        return f"{value.value if value else 'null'} {times:,}"
    number = str(value)
    if len(number) > _LONGEST_NUMBER:
        number = number[:_LONGEST_NUMBER] + "…"
    return f"{number} ×{times:,}"
