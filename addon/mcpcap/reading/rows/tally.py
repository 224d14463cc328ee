"""Takes the stretches of a list in order, and makes its digest in bounded time and memory."""

from collections.abc import Iterator
from functools import partial

from mcpcap.common.limits import count_newlines
from mcpcap.reading.notations.notation import Notation, RowStretch
from mcpcap.reading.rows.batch import ColumnNames, RowBatch, ValueBatch
from mcpcap.reading.rows.digest import Digest, IndexEntry, RareRow, digest_of_field
from mcpcap.reading.rows.fields import MOST_NAMED, FieldTree
from mcpcap.reading.rows.names import name_items
from mcpcap.reading.rows.rare import RareCandidates, rarities
from mcpcap.reading.rows.totals import is_totals
from mcpcap.reading.rows.trees import TreeTally, branching_key
from mcpcap.reading.withdrawn import Withdrawn

# Rows are parsed until this much has been. The rest are only counted.
COVERED_BYTES = 4 * 1024**2
# A list with a longer row gets no digest from there on, and a text with one is not cut as rows.
LONGEST_ROW = 1024**2
# Parsed JSON takes up to 45 times its bytes, so a stretch of long rows is judged by its values before it is parsed.
_MOST_VALUES_AT_ONCE = 100_000
# Each field costs a step for each row, also where the row lacks it. Real rows have several bytes for each such cell.
_MOST_CELLS_FOR_A_BYTE = 1
_CELLS_OF_ANY_STRETCH = 20_000


class Tally:
    def __init__(self, notation: Notation, room: int) -> None:
        """It keeps as many rare rows as `room` could show."""
        self.size = 0
        """Of the rows that it has counted."""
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
        self.is_full = True
        batch = self._skim(stretch)
        if batch is None:
            return
        first = self._fields.rows
        self._add_to_tree(batch, first)
        self._fields.add(batch)
        self._rare.add(first, partial(self._fetch, stretch, first))
        if self._fields.rows <= MOST_NAMED:
            self._keys += batch.keys or ()
            if self._notation.has_lines:
                self._lines += [row.line for row in self._rows_of(stretch, first)]
        self._line_ends += count_newlines(stretch.written)
        self.size += len(stretch.written)
        self.is_full = self.size >= COVERED_BYTES

    def is_totals(self, last_row: RowStretch, rows_before: int) -> bool:
        """Whether the last row of a table holds the sums of the others. Raises Withdrawn if that can't be told."""
        sums = {str(name): field.sum for name, field in self._fields.top.items() if field.type.span}
        return is_totals(self._notation.parse(last_row), sums, sums_are_whole=self._fields.rows == rows_before)

    def digest(self, total: int) -> Digest | None:
        """`total` is the number of rows in all, counted or not."""
        fields = self._fields
        if not fields.rows:
            return None
        positions = tuple(rarity.position for rarity in rarities(fields))
        naming = name_items(fields) if total <= MOST_NAMED and not self._keys else None
        names = naming.names if naming else self._keys if total <= MOST_NAMED else []
        lines = self._lines or [0] * len(names)
        columns = ColumnNames()
        return Digest(
            covered=fields.rows,
            fields=tuple(filter(None, map(digest_of_field, fields))),
            has_more_fields=fields.has_more,
            rare=tuple(self._rare.rows[position] for position in positions if position in self._rare.rows),
            rare_positions=positions,
            index=tuple(IndexEntry(at, lines[at], name) for at, name in enumerate(names) if name),
            named_by=tuple(field.path for field in naming.fields) if naming else (),
            tree=self._tree.digest() if self._tree and fields.rows == total else None,
            column_names={name: columns.add(str(name)) for name in fields.top},
        )

    def _skim(self, stretch: RowStretch) -> RowBatch | None:
        """None if the rows would take more work than their bytes are worth."""
        written = stretch.written
        if len(written) > _MOST_VALUES_AT_ONCE and sum(map(written.count, b",[{")) > _MOST_VALUES_AT_ONCE:
            return None
        batch = self._notation.skim(stretch)
        if batch is None:
            return None
        fields = max(sum(field.is_open for field in self._fields), min(len(set(batch.names())), 64))
        most_cells = max(len(written) * _MOST_CELLS_FOR_A_BYTE, _CELLS_OF_ANY_STRETCH)
        # The first stretch is counted whatever it holds, so that there is a digest at all.
        return batch if fields * batch.rows <= most_cells or (not self.size and batch.rows < 8000) else None

    def _add_to_tree(self, batch: RowBatch, first: int) -> None:
        if not isinstance(batch, ValueBatch) or self._notation.has_lines or batch.keys:
            return
        if not first and (key := branching_key(batch.values)):
            self._tree = TreeTally(key)
        if self._tree:
            self._tree.add(batch.values, first)

    def _fetch(self, stretch: RowStretch, first: int, positions: list[int]) -> Iterator[tuple[int, RareRow]]:
        if self._notation.has_lines:
            rows = list(self._rows_of(stretch, first))
            return ((at, rows[at - first]) for at in positions if at - first < len(rows))
        split = self._notation.split(stretch.written)
        return ((at, RareRow(at, 0, split[at - first])) for at in positions if at - first < len(split))

    def _rows_of(self, stretch: RowStretch, first: int) -> Iterator[RareRow]:
        line = self._line_ends
        for position, row in enumerate(self._notation.split(stretch.written), first):
            bare = row.lstrip(b"\r\n")
            line += row.count(b"\n")
            yield RareRow(position, line - bare.count(b"\n"), bare)
        if stretch.rows and line != self._line_ends + count_newlines(stretch.written):
            raise Withdrawn("its rows can be split in two ways")
