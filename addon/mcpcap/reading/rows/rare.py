"""Finds the rare rows of a list as it streams past, and keeps no others.

A value is rare if at most one row in a hundred has it, in a field where nearly all rows have one of a few values.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from mcpcap.reading.rows.fields import Field, FieldTree, ValueCounts

_RARE_ONE_IN = 100
# However short the list, a value that only so many rows have may be rare.
_ALWAYS_FEW_ROWS = 2
# A field has rare values only if it has no more common ones than this.
_FEW_VALUES = 16
# In a field, and again in a short list, at most this part of the rows can be rare. In a long list it is less.
_RARE_PART = 0.05
_RARE_PART_OF_LONG_LIST = 0.02
_RARE_IN_ANY_LIST = 50
# While a list streams past, rows are kept by looser tests: a value may be in one row of this many, up to this many
# times, and twice that many rows are kept.
_MAY_BE_RARE_ONE_IN = 10
_MOST_TIMES = 200
_MOST_KEPT = 2 * _MOST_TIMES


class Rarity(NamedTuple):
    times: int
    """How many rows have the row's rare value."""
    position: int
    field: Field


class _RareValue(NamedTuple):
    field: Field
    counts: ValueCounts
    code: int

    @property
    def times(self) -> int:
        """It rises as more rows are counted."""
        return self.counts.times[self.code]


def rarities(fields: FieldTree) -> list[Rarity]:
    """One for each rare row, the rarest first. Values count as rare only for as long as that leaves few rows rare."""
    most_times = max(fields.rows // _RARE_ONE_IN, _ALWAYS_FEW_ROWS)
    values = _rare_values(fields, most_times=most_times, most_part=_RARE_PART)
    in_long_list = max(fields.rows * _RARE_PART_OF_LONG_LIST, _RARE_IN_ANY_LIST)
    most_rows = min(fields.rows * _RARE_PART, in_long_list)

    found: dict[int, Rarity] = {}
    for value in sorted(values, key=lambda value: value.times):
        new = [position for position in value.counts.positions(value.code) if position not in found]
        if len(found) + len(new) > most_rows:
            break
        for position in new:
            found[position] = Rarity(value.times, position, value.field)
    return sorted(found.values(), key=lambda rarity: (rarity.times, rarity.position))


def _rare_values(fields: Iterable[Field], *, most_times: int, most_part: float) -> Iterator[_RareValue]:
    """Those that at most `most_times` rows have, in fields where together they have at most `most_part` of the rows."""
    for field in fields:
        counts = field.counts
        if counts is None:
            continue
        rising = sorted(counts.times.values())
        rare_values = bisect_right(rising, most_times)
        if len(rising) - rare_values > _FEW_VALUES:
            continue
        if sum(rising[:rare_values]) > max(len(counts.rows) * most_part, _ALWAYS_FEW_ROWS):
            continue
        for code, times in counts.times.items():
            if times <= most_times:
                yield _RareValue(field, counts, code)


class RareCandidates[T]:
    """The rows that are rare so far. It errs on the side of keeping one, since later rows can make it rarer."""

    def __init__(self, fields: FieldTree, *, room: int, weigh: Callable[[T], int]) -> None:
        self.rows: dict[int, T] = {}
        self._fields = fields
        self._room = room
        self._weigh = weigh
        self._causes: dict[int, _RareValue] = {}
        """The rarest value of each row."""
        self._most_times = _MOST_TIMES

    def add(self, first: int, fetch: Callable[[list[int]], Iterator[tuple[int, T]]]) -> None:
        """Looks at the rows from `first` on, which the fields have just counted. `fetch` gives rows by position."""
        most_times = max(self._fields.rows // _MAY_BE_RARE_ONE_IN, _ALWAYS_FEW_ROWS)
        most_times = min(most_times, self._most_times)
        varied = [field for field in self._fields if field.counts and len(field.counts.times) > 1]

        causes: dict[int, _RareValue] = {}
        for value in _rare_values(varied, most_times=most_times, most_part=2 * _RARE_PART):
            for position in value.counts.positions(value.code, start=first):
                if position not in causes or value.times < causes[position].times:
                    causes[position] = value
        if causes:
            self._causes |= causes
            self.rows.update(fetch(sorted(causes)))
            self._prune()

    def _prune(self) -> None:
        """Keeps the rarest rows that fit the room together."""
        room = self._room
        kept: dict[int, T] = {}
        rarest_first = sorted((self._causes[position].times, position) for position in self.rows)
        for times, position in rarest_first:
            weight = self._weigh(self.rows[position])
            if weight > self._room:
                continue
            room -= weight
            if room < 0 or len(kept) == _MOST_KEPT:
                # From now on only a rarer row is worth fetching.
                self._most_times = max(times, _ALWAYS_FEW_ROWS)
                break
            kept[position] = self.rows[position]
        self.rows = kept
        self._causes = {position: self._causes[position] for position in kept}
