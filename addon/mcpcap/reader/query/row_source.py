"""The ways in which rows can lie in an original, and how each is read. `find_rows.py` says which to try."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import islice, repeat
from typing import Any, Protocol, Self

from mcpcap.reader.original.values import ContainerView
from mcpcap.reader.original.views import View, blocks
from mcpcap.reading.notations.json_items import JsonItems
from mcpcap.reading.notations.json_values import PageCheck, are_records
from mcpcap.reading.notations.notation import OPENING, FoundRows, RowStretch
from mcpcap.reading.readings import rows_in
from mcpcap.reading.rows.batch import Column, ColumnBatch, RowBatch, ValueBatch
from mcpcap.reading.rows.splitter import RowSplitter
from mcpcap.reading.rows.totals import ColumnSum, check_for_inner_totals, is_totals
from mcpcap.reading.withdrawn import Withdrawn

# A query reads rows up to this long, far longer than a cut does.
_LONGEST_QUERIED_ROW = 16 * 1024**2
# Columns are zipped into rows so many at a time.
_ZIPPED_AT_ONCE = 2000

type Sums = Callable[[], Mapping[str, ColumnSum]]
"""Gives the sums of the columns of numbers, over the rows that have been read."""


class RowSource(Protocol):
    view: View
    path: str
    label: str
    first: int
    """The index of the first row."""
    siblings: list[bytes]
    """The values beside the rows that may name their cells."""
    remarks: list[str]
    """Once the rows have been read: what a query's note must say of them."""

    def batches(self, sums: Sums) -> Iterator[RowBatch]:
        """Raises Withdrawn if the text turns out not to be these rows. It can be called again."""


class WrittenRows:
    """Rows that follow one another in some notation."""

    def __init__(self, view: View, found: FoundRows, path: str, first: int = 0) -> None:
        self.view = view
        self.path = path
        self.label = found.notation.label
        self.first = first
        self.siblings: list[bytes] = []
        self.remarks: list[str] = []
        self._found = found

    @classmethod
    def in_json(cls, container: ContainerView, path: str, first: int = 0) -> Self:
        """The items of an array, or the members of a map."""
        found = FoundRows(JsonItems(container.brackets), container.start + 1)
        return cls(container.parent, found, path, first)

    def batches(self, sums: Sums) -> Iterator[RowBatch]:
        notation = deepcopy(self._found.notation)  # It learns as it reads.
        splitter = RowSplitter(notation, longest_row=_LONGEST_QUERIED_ROW)
        later = blocks(self.view, self._found.start)
        for stretch in _stretches(splitter, later):
            batch = notation.parse(stretch)
            if batch.has_cells:
                check_for_inner_totals(stretch.written, batch, sums())
            yield batch

        is_in_json = isinstance(notation, JsonItems) and not notation.may_go_on(splitter.rest)
        if not is_in_json:
            self.remarks.append(self._what_follows(splitter, later))
        if notation.has_empty_rows:
            self.remarks.append("Lines whose cells are all empty are left out.")
        if splitter.last_row is not None:
            last_row = notation.parse(splitter.last_row)
            if is_totals(last_row, sums()):
                self.remarks.append("The last line holds the totals or averages of the others, and is left out.")
            else:
                yield last_row

    def _what_follows(self, splitter: RowSplitter, later: Iterator[bytes]) -> str:
        """What must be said of the text after the rows, if anything. Raises Withdrawn."""
        remark = splitter.account_for_rest(later)
        if not self._found.notation.has_cells:
            return remark
        end = self._found.start + splitter.size
        if next(rows_in(self.view.read(end, OPENING)), None) is None:
            return remark
        if self.view.size() - end > splitter.size:
            raise Withdrawn(f"another table follows the first {splitter.count:,} rows")
        return "Another, smaller table follows these rows, and is left out."


def _stretches(splitter: RowSplitter, text: Iterator[bytes]) -> Iterator[RowStretch]:
    """It leaves in `text` what comes after the rows have stopped."""
    for block in text:
        yield from splitter.feed(block)
        if splitter.is_stopped:
            break
    yield from splitter.end()


class PagesInArray(WrittenRows):
    """An array of arrays of rows, as `gh api --slurp` gives the pages of a list."""

    def batches(self, sums: Sums) -> Iterator[RowBatch]:
        pages = PageCheck()
        self.remarks.append("Its items are pages, whose rows are all in the table.")
        for batch in super().batches(sums):
            assert isinstance(batch, ValueBatch)
            for page in batch.values:
                if page != [] and not are_records(page):
                    raise Withdrawn("only some of its items are lists of rows")
                pages.add(page)
                if page:
                    yield ValueBatch(page)


@dataclass(slots=True, kw_only=True)
class ZippedColumns:
    """An object whose members are lists of equal length, each a column, as pandas writes a table."""

    view: View
    path: str
    columns: dict[str, ContainerView]
    siblings: list[bytes] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    label: str = "JSON"
    first: int = 0

    def batches(self, sums: Sums) -> Iterator[RowBatch]:
        cells = {name: self._cells(column, sums) for name, column in self.columns.items()}
        while True:
            columns: dict[str, Column] = {}
            keys_of_columns = set()
            for name, remaining in cells.items():
                some = list(islice(remaining, _ZIPPED_AT_ONCE))
                keys_of_columns.add(tuple(key for key, _ in some))
                columns[name] = [cell for _, cell in some]
            if len(keys_of_columns) > 1:
                raise Withdrawn("its members have different keys, so they are not the columns of one table")
            [keys] = keys_of_columns
            if not keys:
                return
            row_keys = [key for key in keys if key is not None]
            yield ColumnBatch(columns, row_keys or None)

    def _cells(self, column: ContainerView, sums: Sums) -> Iterator[tuple[str | None, Any]]:
        """Each cell with its key, which is None in a column that is an array."""
        for batch in WrittenRows.in_json(column, self.path).batches(sums):
            if list(batch.names()) != ["value"]:
                raise Withdrawn("its members hold more than plain values")
            yield from zip(batch.keys or repeat(None), batch.column("value"), strict=False)
