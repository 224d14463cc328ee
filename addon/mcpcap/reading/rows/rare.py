"""Finds the rare rows of a list as it streams past, and keeps no others.

A value is rare if at most one row in a hundred has it, in a field where nearly all rows have one of a few values.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from mcpcap.reading.rows.fields import Field, FieldTree, ValueCounts

_RARE_ONE_IN = 100
_FEW_VALUES = 16
# In a field, and again in a short list, at most this part of the rows can be rare. In a long list it is less.
_RARE_PART = 0.05
_RARE_PART_OF_LONG_LIST = 0.02
_RARE_IN_ANY_LIST = 50
_MOST_KEPT = 200


class Rarity(NamedTuple):
    times: int
    """How many rows have the row's rare value."""
    position: int
    field: Field


def rarities(fields: FieldTree) -> list[Rarity]:
    """One for each rare row, the rarest first. Values count as rare only for as long as that leaves few rows rare."""
    most_times = max(fields.rows // _RARE_ONE_IN, 2)
    values = [
        (field.counts.times[code], code, field, field.counts)
        for field in fields
        if field.counts
        for code in _rare_codes(field.counts, most_times=most_times, most_part=_RARE_PART)
    ]
    most_rows = min(fields.rows * _RARE_PART, max(fields.rows * _RARE_PART_OF_LONG_LIST, _RARE_IN_ANY_LIST))
    found: dict[int, Rarity] = {}
    for times, code, field, counts in sorted(values, key=lambda value: value[0]):
        new = [position for position in counts.positions(code) if position not in found]
        if len(found) + len(new) > most_rows:
            break
        found |= {position: Rarity(times, position, field) for position in new}
    return sorted(found.values(), key=lambda rarity: rarity[:2])


def _rare_codes(counts: ValueCounts, *, most_times: int, most_part: float) -> list[int]:
    rare = [code for code, times in counts.times.items() if times <= most_times]
    if len(counts.times) - len(rare) > _FEW_VALUES:
        return []
    return rare if sum(counts.times[code] for code in rare) <= max(len(counts.rows) * most_part, 2) else []


class RareCandidates[T]:
    """The rows that are rare so far. It errs on the side of keeping one, since later rows can make it rarer."""

    def __init__(self, fields: FieldTree, *, room: int, weigh: Callable[[T], int]) -> None:
        self.rows: dict[int, T] = {}
        self._fields = fields
        self._room = room
        self._weigh = weigh
        self._causes: dict[int, tuple[ValueCounts, int]] = {}
        self._most_times = _MOST_KEPT

    def add(self, first: int, fetch: Callable[[list[int]], Iterator[tuple[int, T]]]) -> None:
        """Looks at the rows from `first` on, which the fields have just counted. `fetch` gives those asked for."""
        most_times = min(max(self._fields.rows // 10, 2), self._most_times)
        causes: dict[int, tuple[ValueCounts, int]] = {}
        for field in self._fields:
            counts = field.counts
            if counts is None or len(counts.times) < 2:
                continue
            for code in _rare_codes(counts, most_times=most_times, most_part=2 * _RARE_PART):
                for position in counts.positions(code, start=first):
                    causes[position] = min(causes.get(position, (counts, code)), (counts, code), key=_times)
        if causes:
            self._causes |= causes
            self.rows.update(fetch(sorted(causes)))
            self._prune()

    def _prune(self) -> None:
        room = self._room
        kept: dict[int, T] = {}
        for position in sorted(self.rows, key=lambda position: (_times(self._causes[position]), position)):
            weight = self._weigh(self.rows[position])
            if weight > self._room:
                continue
            room -= weight
            if room < 0 or len(kept) == 2 * _MOST_KEPT:
                # From now on only a rarer row is worth fetching.
                self._most_times = max(_times(self._causes[position]), 2)
                break
            kept[position] = self.rows[position]
        self.rows = kept
        self._causes = {position: self._causes[position] for position in kept}


def _times(cause: tuple[ValueCounts, int]) -> int:
    counts, code = cause
    return counts.times[code]
