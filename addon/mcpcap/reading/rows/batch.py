"""Some rows, parsed, as columns. Whatever the notation, a field that a row lacks is None."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import repeat
from operator import itemgetter
from typing import Any

type Column = Sequence[Any]


class RowBatch(ABC):
    rows: int
    keys: list[str] | None = None
    """Of the rows, if they are the members of a map."""
    has_cells = False
    """Whether they are those of a table of text cells, which may have a line of totals."""

    @abstractmethod
    def names(self) -> Iterable[str]:
        """Of the fields, in order of appearance. They may be as many as the rows."""

    @abstractmethod
    def column(self, name: str) -> Column: ...

    def values_in_row(self) -> int:
        """On average."""
        return len(list(self.names()))


class ColumnBatch(RowBatch):
    def __init__(self, columns: dict[str, Column], keys: list[str] | None = None) -> None:
        self.keys = keys
        self.rows = len(next(iter(columns.values())))
        self._columns = columns

    def names(self) -> Iterable[str]:
        return self._columns

    def column(self, name: str) -> Column:
        return self._columns[name]


class CellBatch(ColumnBatch):
    """Rows whose cells are all text, as written. An empty cell is None."""

    has_cells = True

    def __init__(self, names: Sequence[str], columns: Iterable[Sequence[str]]) -> None:
        super().__init__(dict(zip(names, columns, strict=True)))

    def column(self, name: str) -> Column:
        cells = self._columns[name]
        return cells if all(cells) else [cell or None for cell in cells]


class ValueBatch(RowBatch):
    """Rows that are JSON values. Those that are arrays have the fields `c1`, `c2`…, and plain values have `value`."""

    def __init__(self, values: list[Any], keys: list[str] | None = None) -> None:
        self.values = values
        self.keys = keys
        self.rows = len(values)
        self._records: list[dict[str, Any]] = values
        self._columns: dict[str, Column] = {}
        """Where they can be had at once. Otherwise each is taken from the records when it is needed."""
        kinds = set(map(type, values))
        if kinds.isdisjoint((dict, list)):
            self._columns = {"value": values}
        elif kinds == {list} and _are_of_one_width(values):
            self._columns = _as_record(list(zip(*values, strict=True)))
        elif kinds != {dict}:
            self._records = list(map(_as_record, values))

    def names(self) -> Iterable[str]:
        return self._columns or self._keys_of_records

    @cached_property
    def _keys_of_records(self) -> Iterable[str]:
        return keys_of(self._records)

    def column(self, name: str) -> Column:
        if self._columns:
            return self._columns.get(name) or [None] * self.rows
        return list(map(dict.get, self._records, repeat(name)))

    def values_in_row(self) -> int:
        return len(self._columns) or sum(map(len, self._records)) // self.rows


def _are_of_one_width(rows: list[list[Any]]) -> bool:
    widths = set(map(len, rows))
    return len(widths) == 1 and 0 not in widths


def _as_record(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return dict(zip(_POSITION_NAMES, value, strict=False))
    return value if isinstance(value, dict) else {"value": value}


def position_name(position: int) -> str:
    """For a column that has no name of its own."""
    return f"c{position + 1}"


def position_names(width: int) -> list[str]:
    return list(map(position_name, range(width)))


# More than a table can have columns.
_POSITION_NAMES = position_names(2048)


def keys_of(records: Sequence[dict[str, Any]]) -> Iterable[str]:
    """In order of appearance. The set is quick to make, and the first few records usually have all of it."""
    all_keys = set[str]().union(*records)
    in_order: dict[str, Any] = {}
    for record in records:
        in_order |= record
        if len(in_order) == len(all_keys):
            break
    return in_order


def members(column: Column, step: str | int) -> Column:
    """One step into each value: by a key into objects, or by a position into arrays."""
    if isinstance(step, int):
        if set(map(type, column)) == {list}:
            with suppress(IndexError):
                return list(map(itemgetter(step), column))
        return [value[step] if type(value) is list and len(value) > step else None for value in column]
    try:
        return list(map(dict.get, column, repeat(step)))
    except TypeError:
        return [value.get(step) if type(value) is dict else None for value in column]


def step_name(step: str | int) -> str:
    """What a step adds to the name of a leaf, as in `fields.labels[0].name`."""
    return f"[{step}]" if isinstance(step, int) else f".{step}"


class ColumnNames:
    """Gives each field a name that no other has. To SQLite, the case of ASCII letters makes no difference."""

    def __init__(self) -> None:
        self._taken = {b"_key"}

    def add(self, field: str) -> str:
        name = field.encode(errors="backslashreplace").decode().replace("\0", r"\0")
        free = name
        number = 1
        while free.encode().lower() in self._taken:
            number += 1
            free = f"{name}_{number}"
        self._taken.add(free.encode().lower())
        return free
