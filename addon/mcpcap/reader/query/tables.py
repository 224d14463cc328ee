"""Writes the tables that queries read, `rows` and `lines`, each to a database of its own."""

import json
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, compress, count
from pathlib import Path
from typing import Any

from mcpcap.common.marker import quoted
from mcpcap.jsonscan.pieces import character_start
from mcpcap.reader.original.views import View, as_text, blocks
from mcpcap.reader.query.row_source import RowSource

# SQLite allows 2,000 columns. Each takes a byte of every row, so short rows with ever new fields get fewer.
MAX_COLUMNS = 2000
SURE_COLUMNS = 256
# A longer line is several rows with one number.
LONGEST_LINE = 1024**2
PAGE_BYTES = 16 * 1024
# Many rows in one statement go in twice as fast.
VALUES_AT_ONCE = 256

as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode
_NUMERAL = re.compile(r"[-+$€£]?(?:\d+|\d{1,3}(?:[,. ]\d{3})+)(?:[.,]\d+)?%?")
_NESTED = {dict, list}
_BETWEEN = os.urandom(8).hex()


@contextmanager
def new_database(file: Path, max_bytes: int) -> Iterator[sqlite3.Connection]:
    """The file is ours alone until it is whole, so it needs no journal and no lock."""
    with closing(sqlite3.connect(f"{file.absolute().as_uri()}?nolock=1", uri=True)) as database:
        pages = max(max_bytes // PAGE_BYTES, 4)
        for pragma in f"page_size={PAGE_BYTES}", f"max_page_count={pages}", "journal_mode=off", "synchronous=off":
            database.execute(f"PRAGMA {pragma}")
        yield database
        database.commit()


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def write_lines(database: sqlite3.Connection, view: View) -> None:
    database.execute("CREATE TABLE lines (line INTEGER, text TEXT)")
    number, rest = 1, b""
    for block in blocks(view):
        whole, line_end, rest = (rest + block).rpartition(b"\n")
        texts = as_text(whole + line_end).replace("\r\n", "\n").split("\n")[:-1]
        _insert(database, "lines", ["line", "text"], [range(number, number + len(texts)), texts])
        number += len(texts)
        if len(rest) > LONGEST_LINE:
            cut = character_start(rest, LONGEST_LINE)
            _insert(database, "lines", ["line", "text"], [[number], [as_text(rest[:cut])]])
            rest = rest[cut:]
    if rest:
        _insert(database, "lines", ["line", "text"], [[number], [as_text(rest)]])


def write_rows(database: sqlite3.Connection, source: RowSource) -> list[tuple[str | None, str]]:
    """Columns have no type, so each value keeps its own.

    Returns remarks on what might mislead, each with the column that it concerns, if it isn't the whole table.
    """
    not_numbers: dict[str, str] = {}
    columns: dict[str, str] = {}
    taken = {b"_key"}
    has_more_fields = False
    database.execute("CREATE TABLE rows (_key)")
    for batch, stretch in source.batches():
        names = list(batch.names())
        most = min(max(len(stretch.written) // stretch.rows, SURE_COLUMNS), MAX_COLUMNS - 1)
        known = len(columns)
        for name in names:
            if name not in columns and len(columns) < most:
                columns[name] = _free_name(name, taken)
        _add_columns(database, list(columns.values())[known:], is_empty=source.count == stretch.rows)
        kept = [name for name in names if name in columns]
        has_more_fields |= len(kept) < len(names)
        end = source.first + source.count
        values: dict[str, Sequence[Any]] = {"_key": batch.keys or range(end - stretch.rows, end)}
        for name in kept:
            column = batch.column(name)
            kinds = set(map(type, column))
            if str in kinds and columns[name] not in not_numbers:
                text = next(value for value in column if type(value) is str)
                if int in kinds or float in kinds or _NUMERAL.fullmatch(text):
                    not_numbers[columns[name]] = quoted(text)
            values[columns[name]] = column if kinds.isdisjoint(_NESTED) else _flattened(column)
        _insert(database, "rows", list(values), list(values.values()))
    renamed = [f"{quoted(name)} is {quoted(new)}" for name, new in columns.items() if new != name]
    whole = [
        source.shortfall(),
        f"Only the first {len(columns):,} fields are columns." * has_more_fields,
        f"Columns whose names clash are numbered: {', '.join(renamed[:3])[:150]}." * bool(renamed),
    ]
    return [(None, remark) for remark in whole] + [
        (name, f"{quoted(name)} holds text, such as {text}, which doesn't sort or add as a number.")
        for name, text in not_numbers.items()
    ]


def _free_name(name: str, taken: set[bytes]) -> str:
    """To SQLite, names that differ only in the case of ASCII letters are the same."""
    name = _valid(name).replace("\0", r"\0")
    options = chain([name], (f"{name}_{number}" for number in count(2)))
    free = next(option for option in options if option.encode().lower() not in taken)
    taken.add(free.encode().lower())
    return free


def _add_columns(database: sqlite3.Connection, names: list[str], is_empty: bool) -> None:
    if names and is_empty:  # Adding one takes time in proportion to those before it.
        database.execute("DROP TABLE rows")
        database.execute(f"CREATE TABLE rows (_key, {', '.join(map(identifier, names))})")
    else:
        for name in names:
            database.execute(f"ALTER TABLE rows ADD COLUMN {identifier(name)}")


def _insert(database: sqlite3.Connection, table: str, names: list[str], columns: list[Sequence[Any]]) -> None:
    def statement(rows: int) -> str:
        row = f"({','.join('?' * len(names))})"
        return f"INSERT INTO {table} ({','.join(map(identifier, names))}) VALUES {','.join([row] * rows)}"

    width = len(columns)
    values: list[Any] = [None] * (width * len(columns[0]))
    for index, column in enumerate(columns):
        values[index::width] = column
    at = 0
    for rows in max(VALUES_AT_ONCE // width, 1), 1:
        sql, step = statement(rows), rows * width
        while len(some := values[at : at + step]) == step:
            try:
                database.execute(sql, some)
            except (OverflowError, UnicodeEncodeError):
                database.execute(sql, list(map(_storable, some)))
            at += step


def _flattened(column: Sequence[Any]) -> Sequence[Any]:
    """Nested values become JSON text."""
    flat = list(column)
    places = list(compress(count(), map(_NESTED.__contains__, map(type, column))))
    # One call for them all is several times as fast as one for each.
    spaced: list[Any] = [_BETWEEN] * (2 * len(places) - 1)
    spaced[::2] = map(flat.__getitem__, places)
    for place, text in zip(places, as_json(spaced)[1:-1].split(f',"{_BETWEEN}",'), strict=True):
        flat[place] = text
    return flat


def _storable(value: Any) -> Any:
    """An integer past 64 bits stays exact as text."""
    if type(value) is str:
        return _valid(value)
    return str(value) if type(value) is int and not -(2**63) <= value < 2**63 else value


def _valid(text: str) -> str:
    """A lone surrogate is spelled as its escape."""
    return text.encode(errors="backslashreplace").decode()
