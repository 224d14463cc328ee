"""Counts what each field of some rows holds, and each leaf inside a nested field."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from enum import Enum
from itertools import count, islice
from typing import Any, NamedTuple

from mcpcap.reading.rows.batch import Column, RowBatch, keys_of
from mcpcap.reading.rows.column_type import ColumnType, converted
from mcpcap.reading.rows.sparse import SparseColumn
from mcpcap.reading.rows.totals import ColumnSum

type Step = str | int
"""A key of an object, or a position in an array."""

type FieldPath = tuple[Step, ...]

# So many of a list's top-level fields are counted, and so many fields and leaves in all.
MOST_TOP_FIELDS = 64
MOST_FIELDS = 256
# Lists of up to this many items may get an index, for which each field's texts are kept.
MOST_NAMED = 1000
# Leaves are followed to this depth.
_DEEPEST = 6
# An object with more keys than this among the rows is a map, and a longer array is a list. Neither has leaves.
_MOST_KEYS = 48
_LONGEST_TUPLE = 2
# A field's values are counted while they are at most 256, so that each row takes one byte, and no longer than this.
_MOST_COUNTED_CHARACTERS = 32 * 1024
# Up to this many values, it is quicker to search a batch for each than to go through it once.
_FEW_CODES = 8
# Texts that are longer than this on average name no rows. The first rows are allowed the length of a few more.
_LONGEST_MEAN_TEXT = 200
_SPARE_ROWS = 8

# A notation that only skims its rows gives `...` for a value that it didn't read.
_UNREAD = type(...)


class StandIn(Enum):
    """Counted in the place of a value that can't be a key of a dict, or that equals a number there."""

    FALSE = "false"
    TRUE = "true"
    EMPTY_ARRAY = "[]"
    ARRAY = "[…]"
    EMPTY_OBJECT = "{}"
    OBJECT = "{…}"

    __hash__ = object.__hash__  # That of an Enum runs in Python, once for each row.


# For each type: what stands in for a value that is false or empty, and for any other.
_STAND_INS = {
    bool: (StandIn.FALSE, StandIn.TRUE),
    list: (StandIn.EMPTY_ARRAY, StandIn.ARRAY),
    dict: (StandIn.EMPTY_OBJECT, StandIn.OBJECT),
}


class CountedValue(NamedTuple):
    value: Any
    times: int
    """How many rows have it."""


def _with_stand_ins(column: Column, kinds: set[type]) -> Column:
    if kinds.isdisjoint(_STAND_INS):
        return column
    if len(kinds) == 1:
        pair = _STAND_INS[type(column[0])]
        return list(map(pair.__getitem__, map(bool, column)))
    return [_STAND_INS[type(value)][bool(value)] if type(value) in _STAND_INS else value for value in column]


class ValueCounts:
    """Which of up to 256 values each row has."""

    def __init__(self, rows_before: int) -> None:
        self._codes: defaultdict[Any, int] = defaultdict(count().__next__)
        self.rows = bytearray()
        """The code of each row's value."""
        self.times: Counter[int] = Counter()
        """How many rows have each code."""
        self._characters = 0
        if rows_before:
            self.add(SparseColumn(values=[], kinds=set(), places=[], rows=rows_before))

    def add(self, column: SparseColumn) -> bool:
        """False once there are too many values, or too long ones, to go on."""
        known = len(self._codes)
        null = self._codes[None] if column.has_nulls else 0
        try:
            codes = bytes(map(self._codes.__getitem__, _with_stand_ins(column.values, column.kinds)))
            self.rows.extend(column.spread(codes, null=null))
        except ValueError:
            return False  # A code is too large for a byte.

        if len(self._codes) > _FEW_CODES:
            self.times.update(codes)
        else:
            for code in range(len(self._codes)):
                self.times[code] += codes.count(code)
        if column.has_nulls:
            self.times[null] += column.rows - len(codes)

        new_values = islice(self._codes, known, None)
        self._characters += sum(len(value) for value in new_values if type(value) is str)
        return self._characters <= _MOST_COUNTED_CHARACTERS

    def by_value(self) -> Counter[Any]:
        return Counter({value: self.times[code] for value, code in self._codes.items()})

    def positions(self, code: int, start: int = 0) -> Iterator[int]:
        """Of the rows from `start` on that have this code."""
        position = self.rows.find(code, start)
        while position >= 0:
            yield position
            position = self.rows.find(code, position + 1)


class Field:
    def __init__(self, path: FieldPath, rows_before: int) -> None:
        self.path = path
        self.type = ColumnType(str(path[-1]))
        self.counts: ValueCounts | None = ValueCounts(rows_before)
        self.sum = ColumnSum()
        self.texts: list[str | None] | None = [None] * rows_before if rows_before < MOST_NAMED else None
        """Of each row, while the field may be the one that names it."""
        self.children: dict[Step, Field] = {}
        self._has_leaves = len(path) < _DEEPEST

    @property
    def is_open(self) -> bool:
        """Whether more rows can change what is said of it."""
        is_counted = self.counts is not None or self.texts is not None
        return is_counted or self.type.may_hold_numbers or bool(self.children)

    def add(self, column: SparseColumn, *, sums: bool) -> list[Step]:
        """Gives the steps to the leaves that these values have."""
        typed = self.type.add(column.values, column.kinds)
        if sums and self.type.span:
            self.sum.add(typed)
        if _UNREAD in column.kinds:
            self.counts = self.texts = None
            return self._drop_leaves()
        if self.counts is not None and not self.counts.add(column):
            self.counts = None
        if self.texts is not None:
            self._add_texts(self.texts, column)
        return self._steps(column.values, column.kinds) if self._has_leaves else []

    def _add_texts(self, texts: list[str | None], column: SparseColumn) -> None:
        rows = len(texts) + column.rows
        if rows > MOST_NAMED or not column.kinds <= {str}:
            self.texts = None
            return
        characters = sum(map(len, column.values))
        if characters > _LONGEST_MEAN_TEXT * (rows + _SPARE_ROWS):
            self.texts = None
            return
        distinct: dict[str, str] = {}  # Equal texts take their memory once.
        texts += column.spread(list(map(distinct.setdefault, column.values, column.values)), null=None)

    def _steps(self, column: Column, kinds: set[type]) -> list[Step]:
        steps: list[Step] = []
        if dict in kinds:
            objects = column if len(kinds) == 1 else [value for value in column if type(value) is dict]
            steps += islice(keys_of(objects), _MOST_KEYS + 1)
        if list in kinds:
            arrays = column if len(kinds) == 1 else [value for value in column if type(value) is list]
            longest = max(map(len, arrays))
            if longest > _LONGEST_TUPLE:
                return self._drop_leaves()
            steps += range(longest)
        if len({*self.children, *steps}) > _MOST_KEYS:
            return self._drop_leaves()
        return steps

    def _drop_leaves(self) -> list[Step]:
        self._has_leaves = False
        self.children = {}
        return []

    def values(self) -> list[CountedValue]:
        """Each value as a query finds it, the commonest first."""
        if self.counts is None:
            return []
        times_by_value = self.counts.by_value()
        if self.type.converts_texts:
            times_by_value = _with_texts_converted(times_by_value)
        return list(map(CountedValue._make, times_by_value.most_common()))


def _with_texts_converted(times_by_value: Counter[Any]) -> Counter[Any]:
    """Different texts may become one value, as `1.0` and `1` do."""
    merged: Counter[Any] = Counter()
    for value, times in times_by_value.items():
        if type(value) is str:
            value = converted(value)
        if type(value) is bool:
            value = StandIn.TRUE if value else StandIn.FALSE
        merged[value] += times
    return merged


class FieldTree:
    """The fields of one list. Outer ones are met first, so they are the last to be left out when there are too many."""

    def __init__(self) -> None:
        self.top: dict[Step, Field] = {}
        self.rows = 0
        self.has_more = False
        self._made = 0

    def add(self, batch: RowBatch) -> None:
        names = islice(batch.names(), 2 * MOST_TOP_FIELDS)
        self._meet(names, self.top, path=(), most=MOST_TOP_FIELDS)
        waiting: deque[tuple[Field, SparseColumn]] = deque()
        for name, field in self.top.items():
            if field.is_open:
                waiting.append((field, SparseColumn.of(batch.column(str(name)))))

        while waiting:
            field, column = waiting.popleft()
            steps = field.add(column, sums=batch.has_cells)
            self._meet(steps, field.children, path=field.path, most=MOST_FIELDS)
            for step, child in field.children.items():
                if child.is_open:
                    waiting.append((child, column.inside(step)))
        self.rows += batch.rows

    def _meet(self, steps: Iterable[Step], fields: dict[Step, Field], *, path: FieldPath, most: int) -> None:
        """Adds to `fields`, which lie at `path`, one for each step that is new."""
        for step in steps:
            if step in fields:
                continue
            if len(fields) < most and self._made < MOST_FIELDS:
                fields[step] = Field((*path, step), rows_before=self.rows)
                self._made += 1
            else:
                self.has_more = True

    def __iter__(self) -> Iterator[Field]:
        """Each field, and then its leaves."""
        stack = list(reversed(self.top.values()))
        while stack:
            field = stack.pop()
            yield field
            stack += reversed(field.children.values())
