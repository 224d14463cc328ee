"""The reply to a query: a line with the names of its columns, and a line for each row that fits."""

import math
import sqlite3
from collections.abc import Iterable, Sequence

from mcpcap.reader.arguments import Refusal
from mcpcap.reader.budget import ReplyBudget, Texts
from mcpcap.reader.original.trim import ELLIPSIS
from mcpcap.reader.query.sandbox import Sandbox
from mcpcap.reader.query.tables import as_json

# In a row with more columns than fit, each value shows this many characters.
_NARROW_VALUE = 40


def reply(names: list[str], rows: Iterable[Sequence[object]], budget: ReplyBudget, sandbox: Sandbox) -> Texts:
    lines = [_line(names, budget.size)]
    first: Sequence[object] = ()
    size = total = 0
    try:
        for row in rows:
            total += 1
            if size <= budget.size:
                first = first or row
                lines.append(_line(row, budget.size))
                size += len(lines[-1])
        counted = f"{total:,}"
    except sqlite3.OperationalError:
        # A query that is stopped once the reply is full has still given that much.
        if size <= budget.size or not sandbox.stopped_because:
            raise
        counted = f"at least {total:,}"

    def whole_rows(shown: int) -> Texts:
        note = f"{shown:,} of {counted} rows. Narrow the query, or go on with LIMIT and OFFSET."
        return budget.texts("".join(lines[: shown + 1]), note if shown < total else "")

    def trimmed_row(width: int) -> Texts:
        note = f"1 of {counted} rows, with long values trimmed. Select fewer columns, or use substr()."
        return budget.texts(lines[0] + _line(first, width), note)

    def first_columns(columns: int) -> Texts:
        note = f"1 of {counted} rows, and {columns:,} of {len(names):,} columns. Select fewer columns."
        return budget.texts(_line(names[:columns], budget.size) + _line(first[:columns], _NARROW_VALUE), note)

    if not total:
        return whole_rows(0)
    if shown := budget.most(len(lines) - 1, whole_rows):
        return whole_rows(shown)
    if width := budget.most(budget.size, trimmed_row):
        return trimmed_row(width)
    if columns := budget.most(len(names), first_columns):
        return first_columns(columns)
    raise Refusal("Not even one row fits in a reply. Select fewer columns.")


def _line(values: Sequence[object], width: int) -> str:
    return as_json([_shown(value, width) for value in values]) + "\n"


def _shown(value: object, width: int) -> object:
    if isinstance(value, bytes):
        value = value[:width].hex()
    if isinstance(value, str) and len(value) > width:
        return value[:width] + ELLIPSIS
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value
