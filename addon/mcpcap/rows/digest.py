"""What a list of rows holds: its fields, the range of each number, the commonest values, and the rare rows."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, count, islice
from operator import itemgetter
from typing import Any, NamedTuple

from mcpcap.common.limits import count_newlines
from mcpcap.common.marker import quoted
from mcpcap.jsonscan.compact import compact
from mcpcap.rows.formats import JsonItems, RowFormat, RowReader, RowStretch

# Rows are parsed until this much has been. The rest are only counted.
COVERED_BYTES = 4 * 1024**2
# A list with a longer row is no table.
LONGEST_ROW = 1024**2
# In the marker. It is the server's text, and comes out of the room for rows.
LONGEST_DIGEST = 1500
_MOST_FIELDS = 64
# A value is rare if at most one row in this many has it, in a field where nearly all rows have one of a few values.
_RARE_ONE_IN = 100
_RARE_IN_ALL = 0.05
_FEW_VALUES = 16
_MOST_RARE_ROWS = 200
# How many of a field's values are counted, as the room for the digest gets less.
_LISTED = (11, 5, 2, 0)
_LONGEST_NUMBER = 30

# For values that can't be keys of a dict, or that are equal to a number there: when false or empty, and when not.
_STAND_INS = {bool: (b"false", b"true"), list: (b"[]", "[…]".encode()), dict: (b"{}", "{…}".encode())}


class RareRow(NamedTuple):
    position: int
    line: int
    """Line ends between the first row and this one, where rows are lines."""
    written: bytes


@dataclass(frozen=True, slots=True)
class Digest:
    covered: int
    """It is exact for this many rows, the first."""
    wordings: tuple[tuple[str, ...], ...]
    """For each field, from its fullest wording to its bare name."""
    has_more_fields: bool
    rare: tuple[RareRow, ...]
    """The rarest first. There may be more."""
    rare_positions: tuple[int, ...]
    """Of all of them."""

    def words(self, total: int, budget: int) -> str:
        """For a list of `total` rows, in a small part of the `budget` that they have."""
        if [wording[0] for wording in self.wordings] == ["value"]:
            return ""  # Plain values of which nothing can be said.
        room = min(budget // 6, LONGEST_DIGEST)
        opening = f"In the first {self.covered:,}: " if self.covered < total else ""
        for fields in zip(*self.wordings, strict=True):
            if len((text := opening + "; ".join(fields) + "; more fields" * self.has_more_fields).encode()) <= room:
                return text
        names = [f"{wording[-1]}; " for wording in self.wordings]
        fitting = bisect_right(list(accumulate(len(name.encode()) for name in names)), room - len(opening) - 12)
        return f"{opening}{''.join(names[:fitting])}more fields" if fitting else ""

    def rare_words(self, gap: range, shown: int, total: int) -> str:
        """How many of the rare rows are in view, given `shown` of those in the gap."""
        found = len(self.rare_positions)
        shown += sum(position not in gap for position in self.rare_positions)
        among = f" among the first {self.covered:,}" if self.covered < total else ""
        if not found:
            return ""
        if shown < found:
            return f", with {shown:,} of {found:,} rare ones{among}"
        return f", with the {found:,} rare ones{among}" if found > 1 else f", with the one rare row{among}"


class _FieldTally:
    def __init__(self, rows_before: int) -> None:
        self._codes: defaultdict[Any, int] = defaultdict(count().__next__)
        self._rows: bytearray | None = bytearray([self._codes[None]] * rows_before if rows_before else ())
        """The code of each row's value, while there are at most 256 of them."""
        self._range: tuple[float, float] | None = math.inf, -math.inf
        """While it has had nothing but numbers and nulls."""

    @property
    def is_open(self) -> bool:
        return self._rows is not None or self._range is not None

    def add(self, column: Sequence[Any]) -> None:
        kinds = set(map(type, column))
        if not kinds <= {int, float, type(None)}:
            self._range = None
        elif self._range is not None:
            numbers = [value for value in column if value is not None] if type(None) in kinds else column
            low, high = self._range
            self._range = min(low, min(numbers, default=low)), max(high, max(numbers, default=high))
        if self._rows is not None:
            if len(kinds) == 1 and (pair := _STAND_INS.get(type(column[0]))):
                column = list(map(pair.__getitem__, map(bool, column)))
            elif not kinds.isdisjoint(_STAND_INS):
                column = [_STAND_INS[type(v)][bool(v)] if type(v) in _STAND_INS else v for v in column]
            try:
                self._rows += bytes(map(self._codes.__getitem__, column))
            except ValueError:
                self._rows = None
                self._codes.clear()

    def counts(self) -> list[tuple[Any, int]]:
        """The commonest first."""
        counted = [(value, self._rows.count(code)) for value, code in self._codes.items()] if self._rows else []
        return sorted(counted, key=itemgetter(1), reverse=True)

    def rare(self, counts: list[tuple[Any, int]]) -> Iterator[tuple[int, int]]:
        """For each row with a rare value: how many rows have that value, and the row's position."""
        rows = self._rows or b""
        rare = [(value, times) for value, times in counts if times <= max(len(rows) // _RARE_ONE_IN, 2)]
        if len(counts) - len(rare) <= _FEW_VALUES and sum(times for _, times in rare) <= len(rows) * _RARE_IN_ALL:
            for value, times in rare:
                position = -1
                for _ in range(times):
                    yield times, (position := rows.index(self._codes[value], position + 1))

    def wordings(self, name: str, counts: list[tuple[Any, int]]) -> tuple[str, ...]:
        low, high = self._range or (0, 0)
        span = f"{low:,} to {high:,}" if -math.inf < low < high < math.inf else ""
        span = span if len(span) <= 2 * _LONGEST_NUMBER else ""
        total = sum(times for _, times in counts)
        # Counts say nothing of values that never repeat, of nested ones, or of numbers that are spread over a range.
        dull = len(counts) == 1 and counts[0][0] in (_STAND_INS[list][True], _STAND_INS[dict][True])
        if not counts or counts[0][1] == 1 or dull or (span and counts[0][1] * _FEW_VALUES < total):
            counts = []

        name, commonest = quoted(name), [_counted(*each) for each in counts[: _LISTED[0] + 1]]

        def worded(most: int) -> str:
            listed = commonest[: most + (len(counts) == most + 1)] if most else []
            others = len(counts) - len(listed)
            parts = [span] * bool(span and (others or not listed)) + listed
            parts += [f"{others} other values"] * bool(listed and others)
            return f"{name}: {', '.join(parts)}" if parts else name

        return *map(worded, _LISTED), name


def _counted(value: Any, times: int) -> str:
    if isinstance(value, str):
        return f"{quoted(value)} {times:,}"
    if value is None or isinstance(value, bytes):
        return f"{value.decode() if value else 'null'} {times:,}"
    number = str(value)
    return f"{number if len(number) <= _LONGEST_NUMBER else number[:_LONGEST_NUMBER] + '…'} ×{times:,}"


class Tally:
    """Takes the stretches of a list in order, up to the first that doesn't parse."""

    def __init__(self, row_format: RowFormat) -> None:
        self.size = 0
        self.is_full = False
        self._format = row_format
        self._fields: dict[str, _FieldTally] = {}
        self._has_more_fields = False
        self._stretches: list[RowStretch] = []
        self._rows = 0

    def add(self, stretch: RowStretch) -> None:
        if self.is_full:
            return
        try:
            batch = self._format.parse(*stretch)
        except ValueError:
            self.is_full = True
            return
        for name in islice((name for name in batch.names() if name not in self._fields), _MOST_FIELDS + 1):
            if len(self._fields) < _MOST_FIELDS:
                self._fields[name] = _FieldTally(self._rows)
            else:
                self._has_more_fields = True
        for name, field in self._fields.items():
            if field.is_open:
                field.add(batch.column(name))
        self._stretches.append(stretch)
        self._rows += stretch.rows
        self.size += len(stretch.written)
        self.is_full = self.size >= COVERED_BYTES

    def digest(self, room: int) -> Digest | None:
        """It keeps as many rare rows as `room` could show."""
        if not self._rows:
            return None
        wordings, rare = [], list[tuple[int, int]]()
        for name, field in self._fields.items():
            counts = field.counts()
            wordings.append(field.wordings(name, counts))
            rare += field.rare(counts)
        positions = tuple(dict.fromkeys(position for _, position in sorted(rare)))
        rows = tuple(self._rare_rows(positions[:_MOST_RARE_ROWS], room))
        return Digest(self._rows, tuple(wordings), self._has_more_fields, rows, positions)

    def _rare_rows(self, positions: Sequence[int], room: int) -> Iterator[RareRow]:
        firsts = list(accumulate((stretch.rows for stretch in self._stretches), initial=0))
        split = cache(lambda at: self._format.split(self._stretches[at].written))
        line_ends = cache(lambda at: count_newlines(self._stretches[at].written))
        room //= 2  # A map takes no more.
        for position in positions:
            at = bisect_right(firsts, position) - 1
            rows, index = split(at), position - firsts[at]
            if index < len(rows) and len(rows[index]) <= room:
                room -= len(rows[index])
                row, line = rows[index].lstrip(b"\r\n"), 0
                if self._format.line_end:
                    line = sum(map(line_ends, range(at))) + count_newlines(b"".join(rows[: index + 1])[: -len(row)])
                yield RareRow(position, line, row)


class JsonTally:
    """Takes the bytes of an array or a map. It only holds them until it is told that the list is worth a digest."""

    def __init__(self, brackets: bytes) -> None:
        self.size = 0
        """Of what it has parsed."""
        self._brackets = brackets
        self._held: list[bytes] = []
        self._written = 0
        self._reading: tuple[RowReader, Tally] | None = None

    def write(self, data: bytes) -> None:
        if self._written < COVERED_BYTES + 2 * LONGEST_ROW:
            self._written += len(data)
            self._held.append(data)
            self._read()

    def start(self) -> None:
        items = JsonItems(self._brackets)
        self._reading = self._reading or (RowReader(items, LONGEST_ROW), Tally(items))
        self._read()

    def _read(self) -> None:
        if self._reading:
            reader, tally = self._reading
            for data in self._held:
                for stretch in () if tally.is_full else reader.feed(data):
                    tally.add(stretch)
            self._held, self.size = [], tally.size

    def digest(self, room: int) -> Digest | None:
        """Its rare rows are compact."""
        if not self._reading:
            return None
        reader, tally = self._reading
        for stretch in () if tally.is_full else reader.end():
            tally.add(stretch)
        digest = tally.digest(room)
        if digest is None or not digest.rare:
            return digest
        rows = zip(digest.rare, compact([row.written for row in digest.rare], self._brackets), strict=True)
        return replace(digest, rare=tuple(row._replace(written=written) for row, written in rows))
