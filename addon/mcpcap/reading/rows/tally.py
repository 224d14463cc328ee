"""Takes the stretches of a list in order, and makes its digest in bounded time and memory."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import accumulate, repeat

from mcpcap.common.limits import count_newlines
from mcpcap.reading.notations.notation import Notation, RowStretch
from mcpcap.reading.rows.batch import ColumnNames, RowBatch, ValueBatch
from mcpcap.reading.rows.digest import Digest, IndexEntry, RareRow, digests_of
from mcpcap.reading.rows.fields import MOST_NAMED, MOST_TOP_FIELDS, FieldTree
from mcpcap.reading.rows.names import NO_NAMES, Naming, name_items
from mcpcap.reading.rows.rare import RareCandidates, rarities
from mcpcap.reading.rows.totals import ColumnSum, check_for_inner_totals, is_totals
from mcpcap.reading.rows.trees import TreeTally, branching_key

# Rows are parsed until this much has been. The rest are only counted.
COVERED_BYTES = 4 * 1024**2
# A list with a longer row gets no digest from there on, and a text with one is not cut as rows.
LONGEST_ROW = 1024**2
# Time and memory go by values as much as by bytes: parsed, `[]` takes 45 times its size. So each counts as some bytes.
_WORK_FOR_A_VALUE = 3
_WORK_FOR_AN_ARRAY = 12
# A stretch that would take more than this is not parsed, which bounds the pause and the memory.
_MOST_WORK_AT_ONCE = 3 * LONGEST_ROW // 2


class Tally:
    def __init__(self, notation: Notation, room: int) -> None:
        """It keeps as many rare rows as `room` could show."""
        self.work = 0
        """The bytes of the rows that it has counted, or more where their values are many for their size."""
        self.is_full = False
        self._notation = notation
        self._fields = FieldTree()
        self._rare = RareCandidates[RareRow](self._fields, room=room, weigh=lambda row: len(row.written))
        self._tree: TreeTally | None = None
        self._line_ends = 0
        self._keys: list[str] = []
        self._lines: list[int] = []
        """Where each row starts, while the list may get an index."""

    def add(self, stretch: RowStretch) -> None:
        """Raises Withdrawn if the rows don't parse. It is then full, and true of the rows before them."""
        if self.is_full:
            return
        self.is_full = True  # It stays so, unless the whole stretch gets counted.
        batch = self._skim(stretch)
        if batch is None:
            return
        if batch.has_cells:
            check_for_inner_totals(stretch.written, batch, self._sums())
        first = self._fields.rows
        self._add_to_tree(batch, first)
        self._fields.add(batch)
        self._rare.add(first, partial(self._fetch, stretch, first))
        if self._fields.rows <= MOST_NAMED:
            self._keep_for_index(stretch, batch)
        if self._notation.has_lines:
            self._line_ends += count_newlines(stretch.written)
        self.is_full = self.work >= COVERED_BYTES

    def _keep_for_index(self, stretch: RowStretch, batch: RowBatch) -> None:
        if batch.keys:
            self._keys += batch.keys
        if self._notation.has_lines:
            rows = self._notation.split(stretch.written)
            self._lines += self._lines_of(rows, places=range(len(rows)))

    def is_totals(self, last_row: RowStretch, rows_before: int) -> bool:
        """Whether the last row of a table holds the sums of the others. Raises Withdrawn if that can't be told."""
        return is_totals(self._notation.parse(last_row), self._sums(), sums_are_whole=self._fields.rows == rows_before)

    def _sums(self) -> dict[str, ColumnSum]:
        return {str(name): field.sum for name, field in self._fields.top.items() if field.type.span}

    def digest(self, total: int) -> Digest | None:
        """`total` is the number of rows in all, counted or not."""
        fields = self._fields
        if not fields.rows:
            return None
        positions = tuple(rarity.position for rarity in rarities(fields))
        kept = self._rare.rows
        naming = self._naming(total)
        columns = ColumnNames()
        is_whole = fields.rows == total
        return Digest(
            covered=fields.rows,
            fields=tuple(digests_of(fields)),
            has_more_fields=fields.has_more,
            rare=tuple(kept[position] for position in positions if position in kept),
            rare_positions=positions,
            index=tuple(self._index(naming.names)),
            named_by=tuple(field.path for field in naming.fields),
            tree=self._tree.digest() if self._tree and is_whole else None,
            column_names={name: columns.add(str(name)) for name in fields.top},
        )

    def _naming(self, total: int) -> Naming:
        """The items of a map are named by their keys, and those of a long list not at all."""
        if total > MOST_NAMED:
            return NO_NAMES
        if self._keys:
            return Naming(fields=(), names=self._keys)
        return name_items(self._fields)

    def _index(self, names: list[str]) -> Iterator[IndexEntry]:
        for position, name in enumerate(names):
            if name:
                line = self._lines[position] if self._lines else 0
                yield IndexEntry(position, line, name)

    def _skim(self, stretch: RowStretch) -> RowBatch | None:
        """None if the rows would take more work than their bytes are worth."""
        written = stretch.written
        work = len(written)
        if not self._notation.has_cells:
            for_values = _WORK_FOR_A_VALUE * written.count(b",")
            for_arrays = _WORK_FOR_AN_ARRAY * written.count(b"[")
            work = max(work, for_values + for_arrays)
        if work > _MOST_WORK_AT_ONCE:
            return None
        batch = self._notation.skim(stretch)
        if batch is None:
            return None
        # Each field costs a step for each row, also where the row lacks it.
        open_fields = sum(field.is_open for field in self._fields)
        fields_in_batch = min(len(set(batch.names())), MOST_TOP_FIELDS)
        work = max(work, _WORK_FOR_A_VALUE * max(open_fields, fields_in_batch) * batch.rows)
        self.work += work
        return batch if work <= _MOST_WORK_AT_ONCE else None

    def _add_to_tree(self, batch: RowBatch, first: int) -> None:
        """Only a JSON array can be a tree, since its odd nodes are given by their paths."""
        if not isinstance(batch, ValueBatch) or self._notation.has_lines or batch.keys:
            return
        if not first and (key := branching_key(batch.values)):
            self._tree = TreeTally(key)
        if self._tree:
            self._tree.add(batch.values, first)

    def _fetch(self, stretch: RowStretch, first: int, positions: Iterable[int]) -> Iterator[tuple[int, RareRow]]:
        """The rows at these positions, which rise. `first` is that of the stretch."""
        rows = self._notation.split(stretch.written)
        # A JSON item that is nested very deeply ends the split.
        places = [position - first for position in positions if position - first < len(rows)]
        lines = self._lines_of(rows, places) if self._notation.has_lines else [0] * len(places)
        for place, line in zip(places, lines, strict=True):
            yield first + place, RareRow(first + place, line, rows[place].lstrip(b"\r\n"))

    def _lines_of(self, rows: list[bytes], places: Iterable[int]) -> list[int]:
        """How many line ends come before each of these rows of a stretch. Blank lines at its start count too."""
        through_row = list(accumulate(map(bytes.count, rows, repeat(b"\n"))))
        return [self._line_ends + through_row[place] - rows[place].lstrip(b"\r\n").count(b"\n") for place in places]
