"""Tells a table's rows from its lines of totals."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from mcpcap.reading.rows.batch import Column, RowBatch
from mcpcap.reading.withdrawn import Withdrawn

_LABEL = re.compile(r"\W*(?:grand |sub[- ]?)?totals?\W*", re.IGNORECASE)
_LABEL_OF_MEAN = re.compile(r"\W*(?:average|avg|mean)\W*", re.IGNORECASE)
# Totals are often set off, or written with separators, where the cells above them are not.
_DECORATION = re.compile(r"[\s,*$€£]")
# A row may equal the sum of a few others by chance. It takes so many addends to tell, without a label and with one.
_TELLING_SUM = 20
_TELLING_SUM_WITH_LABEL = 2


@dataclass(slots=True)
class ColumnSum:
    total: float = 0
    addends: int = 0
    """Those that aren't zero."""
    numbers: int = 0

    def add(self, numbers: Column) -> None:
        addends = list(filter(None, numbers))
        self.total += sum(addends)
        self.addends += len(addends)
        self.numbers += len(numbers) - numbers.count(None)


def is_totals(last_row: RowBatch, sums: Mapping[str, ColumnSum], *, sums_are_whole: bool = True) -> bool:
    """`sums` are those of the columns of numbers, over the rows before. Raises Withdrawn if it can't be told."""
    cells = {name: last_row.column(name)[0] for name in last_row.names()}
    if _is_labelled(cells.values(), _LABEL_OF_MEAN):
        if not sums_are_whole:
            raise Withdrawn("its last row may hold the averages of the others")
        return _holds_a_mean(cells, sums)
    is_labelled = _is_labelled(cells.values(), _LABEL)

    fewest_addends = _TELLING_SUM_WITH_LABEL if is_labelled else _TELLING_SUM
    matches = mismatches = 0
    for name, column in sums.items():
        number = _number(cells.get(name))
        if number is None or column.addends < fewest_addends or not column.total:
            continue
        if not sums_are_whole and number >= column.total > 0:
            raise Withdrawn("its last row may hold the totals of the others")
        if _is_close(number, column.total):
            matches += 1
        else:
            mismatches += 1

    if matches and (is_labelled or matches >= mismatches):
        return True
    if is_labelled and mismatches:
        raise Withdrawn("its last row is called a total, but doesn't hold the sums of the others")
    return is_labelled


def _holds_a_mean(cells: Mapping[str, str | None], sums: Mapping[str, ColumnSum]) -> bool:
    """The label alone won't do, since "Average" is also a grade."""
    for name, column in sums.items():
        number = _number(cells.get(name))
        has_many_addends = column.addends >= _TELLING_SUM
        if number is not None and has_many_addends and _is_close(number, column.total / column.numbers):
            return True
    return False


def check_for_inner_totals(written: bytes, rows: RowBatch, sums: Mapping[str, ColumnSum]) -> None:
    """Raises Withdrawn if the first line called a total among these rows opens the table, or sums the rows before it.

    It can't simply be left out, as others may follow it, such as more subtotals or an average. `sums` are those of the
    rows before these.
    """
    if b"otal" not in written and b"OTAL" not in written:
        return
    columns = {name: rows.column(name) for name in rows.names()}
    place = _place_of_label(columns.values())
    if place is None or not _is_labelled([column[place] for column in columns.values()], _LABEL):
        return
    opens_table = place == 0 and not sums
    for name, column in columns.items():
        number = _number(column[place])
        before = sum(_number(cell) or 0 for cell in column[:place])
        if name in sums:
            before += sums[name].total
        if number and (opens_table or _is_close(number, before)):
            raise Withdrawn("a line of totals stands among its rows")


def _place_of_label(columns: Iterable[Column]) -> int | None:
    for column in columns:
        for place, cell in enumerate(column):
            if cell and _LABEL.fullmatch(cell):
                return place
    return None


def _is_labelled(cells: Iterable[str | None], label: re.Pattern[str]) -> bool:
    """Whether a row's only words are that label."""
    texts = [cell for cell in cells if cell and not re.search(r"\d", cell)]
    return len(texts) == 1 and label.fullmatch(texts[0]) is not None


def _is_close(number: float, total: float) -> bool:
    """A sum may have been rounded to cents."""
    return math.isclose(number, total, rel_tol=1e-9, abs_tol=0.0051)


def _number(cell: str | None) -> float | None:
    try:
        return float(_DECORATION.sub("", cell or ""))
    except ValueError:
        return None
