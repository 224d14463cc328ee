"""A column without its nulls. Most nested fields are in few rows, and so cost only as much as those."""

from collections.abc import Sequence
from itertools import compress, repeat
from operator import is_not
from types import NoneType
from typing import Any, NamedTuple, Self

from mcpcap.reading.rows.batch import Column, members


class SparseColumn(NamedTuple):
    values: Column
    kinds: set[type]
    """The types of the values."""
    places: Sequence[int]
    """The row that each value is in."""
    rows: int

    @classmethod
    def of(cls, column: Column) -> Self:
        return cls._without_nulls(column, places=range(len(column)), rows=len(column))

    def inside(self, step: str | int) -> Self:
        """One step into each value."""
        return self._without_nulls(members(self.values, step), places=self.places, rows=self.rows)

    @classmethod
    def _without_nulls(cls, values: Column, *, places: Sequence[int], rows: int) -> Self:
        kinds = set(map(type, values))
        if NoneType in kinds:
            kinds.remove(NoneType)
            is_present = list(map(is_not, values, repeat(None)))
            values = list(compress(values, is_present))
            places = list(compress(places, is_present))
        return cls(values, kinds, places, rows)

    @property
    def has_nulls(self) -> bool:
        return len(self.values) < self.rows

    def spread(self, items: Sequence[Any], *, null: Any) -> Sequence[Any]:
        """Given an item for each value, gives one for each row."""
        if not self.has_nulls:
            return items
        of_rows = [null] * self.rows
        for place, item in zip(self.places, items, strict=True):
            of_rows[place] = item
        return of_rows
