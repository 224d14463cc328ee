"""Tells a table's last row from a line of totals."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from mcpcap.reading.rows.batch import Column, RowBatch
from mcpcap.reading.withdrawn import Withdrawn

_LABEL = re.compile(r"\W*(?:grand )?totals?\W*", re.IGNORECASE)
# Totals are often set off, or written with separators, where the cells above them are not.
_DECORATION = re.compile(r"[\s,*$€£]")
# A row with no label may equal the sum of a few others by chance.
_TELLING_SUM = 20


@dataclass(slots=True)
class ColumnSum:
    total: float = 0
    addends: int = 0
    """Those that aren't zero."""

    def add(self, numbers: Column) -> None:
        addends = list(filter(None, numbers))
        self.total += sum(addends)
        self.addends += len(addends)


def is_totals(last_row: RowBatch, sums: Mapping[str, ColumnSum], *, sums_are_whole: bool = True) -> bool:
    """`sums` are those of the columns of numbers, over the rows before. Raises Withdrawn if it can't be told."""
    cells = {name: last_row.column(name)[0] for name in last_row.names()}
    texts = [cell for cell in cells.values() if cell and not re.search(r"\d", cell)]
    is_labelled = len(texts) == 1 and _LABEL.fullmatch(texts[0]) is not None

    matches = mismatches = 0
    for name, column in sums.items():
        number = _number(cells.get(name))
        if number is None or column.addends < (2 if is_labelled else _TELLING_SUM) or not column.total:
            continue
        if not sums_are_whole and number >= column.total > 0:
            raise Withdrawn("its last row may hold the totals of the others")
        if math.isclose(number, column.total, rel_tol=1e-9, abs_tol=0.0051):
            matches += 1
        else:
            mismatches += 1

    if matches and (is_labelled or matches >= mismatches):
        return True
    if is_labelled and mismatches:
        raise Withdrawn("its last row is called a total, but doesn't hold the sums of the others")
    return is_labelled


def _number(cell: str | None) -> float | None:
    try:
        return float(_DECORATION.sub("", cell or ""))
    except ValueError:
        return None
