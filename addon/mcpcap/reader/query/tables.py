"""Writes an original's lines or rows as the table `data` of a database of its own."""

import json
import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import compress, count
from pathlib import Path
from typing import Any

from mcpcap.common.colour import without_colour
from mcpcap.common.marker import quoted_name
from mcpcap.jsonscan.pieces import character_start
from mcpcap.reader.original.views import View, as_text, blocks
from mcpcap.reader.query.row_source import RowSource
from mcpcap.reading.json_document import cell_names
from mcpcap.reading.rows.batch import Column, ColumnNames, RowBatch, keys_of, members, position_name
from mcpcap.reading.rows.column_type import ColumnType, ValueKind
from mcpcap.reading.rows.totals import ColumnSum

# SQLite allows 2,000 columns. Each takes a byte of every row, so short rows with ever new fields get fewer.
MAX_COLUMNS = 2000
SURE_COLUMNS = 256
# A longer line is several rows with one number.
LONGEST_LINE = 1024**2
PAGE_BYTES = 16 * 1024
# Many rows in one statement go in twice as fast.
VALUES_AT_ONCE = 256

# With a declared type, SQLite converts what a column is compared with, so that `id = '410'` is true where id is 410.
DECLARED = {
    ValueKind.INTEGER: "INTEGER",
    ValueKind.REAL: "REAL",
    ValueKind.BOOLEAN: "BOOLEAN",
    ValueKind.TEXT: "TEXT",
    ValueKind.MIXED: "",
}

as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode
_NESTED = {dict, list}
_BETWEEN = os.urandom(8).hex()
_POSITION = re.compile(r"\[(\d{1,9})\]")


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
    database.execute("DROP TABLE IF EXISTS data")
    database.execute("CREATE TABLE data (line INTEGER, text TEXT)")
    number, rest = 1, b""
    for block in blocks(view):
        whole, line_end, rest = (rest + block).rpartition(b"\n")
        texts = as_text(without_colour(whole + line_end)).replace("\r\n", "\n").split("\n")[:-1]
        _insert(database, {"line": range(number, number + len(texts)), "text": texts})
        number += len(texts)
        if len(rest) > LONGEST_LINE:
            cut = character_start(rest, LONGEST_LINE)
            _insert(database, {"line": [number], "text": [as_text(without_colour(rest[:cut]))]})
            rest = rest[cut:]
    if rest:
        _insert(database, {"line": [number], "text": [as_text(without_colour(rest))]})


class RowsWriter:
    """Types each column by what it has held so far. If a later value overturns that, the rows are written again.

    `leaves` are names from a digest, such as `fields.status.name`. Those that the rows have become further columns.
    """

    def __init__(self, database: sqlite3.Connection, source: RowSource, leaves: Sequence[str]) -> None:
        self.leaves: list[str] = []
        """After `write`, the further columns. They come last."""
        self._database = database
        self._source = source
        self._wanted_leaves = leaves
        self._types = {leaf: ColumnType(leaf) for leaf in leaves}
        self._start()

    def _start(self) -> None:
        self._names = ColumnNames()
        self._columns: dict[str, str] = {}
        """For each field, its column."""
        self._cell_names: dict[str, str] = {}
        self._sums: defaultdict[str, ColumnSum] = defaultdict(ColumnSum)
        self._rows = 0
        self._has_keys = self._has_more_fields = False

    def write(self) -> list[str]:
        """Gives the remarks for the note of every query. Raises Withdrawn."""
        self._write_all()
        if any([column.settle() for column in self._types.values()]):  # noqa: C419 (each must be settled)
            self._start()
            self._write_all()
        self.leaves = [name for name in self._wanted_leaves if self._types[name].was_given]
        self.leaves = [name for name in self.leaves if name not in self._columns.values()]
        self._declare_types()

        remarks = list(dict.fromkeys(self._source.remarks))
        if self._has_more_fields:
            remarks.append(f"Only the first {len(self._columns):,} fields are columns.")
        names = {self._cell_names.get(field, field): column for field, column in self._columns.items()}
        if renamed := [f"{quoted_name(name)} is {quoted_name(new)}" for name, new in names.items() if new != name]:
            remarks.append(f"Columns whose names clash are numbered: {', '.join(renamed[:3])[:150]}.")
        return list(filter(None, remarks))

    def _write_all(self) -> None:
        self._create()
        for batch in self._source.batches(self._sums_of_numbers):
            self._write_batch(batch)

    def _sums_of_numbers(self) -> dict[str, ColumnSum]:
        return {field: self._sums[column] for field, column in self._columns.items() if self._types[column].span}

    def _write_batch(self, batch: RowBatch) -> None:
        fields = list(batch.names())
        self._add_columns(fields, batch)
        columns = {self._columns[field]: batch.column(field) for field in fields if field in self._columns}
        self._has_more_fields |= len(columns) < len(fields)

        first = self._source.first + self._rows
        self._has_keys = batch.keys is not None
        stored: dict[str, Column] = {"_key": batch.keys or range(first, first + batch.rows)}
        for name, column in columns.items():
            stored[name] = self._typed(name, column, sums=batch.has_cells)
        for number, leaf in enumerate(self._wanted_leaves):
            values = batch.column(leaf) if leaf in self._cell_names else _leaf(columns, leaf)
            if values is not None and leaf not in columns:
                stored[f"_key_leaf{number}"] = self._typed(leaf, values, sums=False)
        _insert(self._database, stored)
        self._rows += batch.rows

    def _typed(self, name: str, column: Column, *, sums: bool) -> Column:
        kinds = set(map(type, column))
        typed = self._types[name].add(column, kinds)
        if sums and self._types[name].span:
            self._sums[name].add(typed)
        return typed if kinds.isdisjoint(_NESTED) else _nested_as_json(typed)

    def _add_columns(self, fields: list[str], batch: RowBatch) -> None:
        if not self._rows and fields == list(map(position_name, range(len(fields)))):
            names = cell_names(self._source.siblings, width=len(fields))
            self._cell_names = dict(zip(fields, names or (), strict=False))
        new = [field for field in fields if field not in self._columns]
        if not new:
            return
        most = MAX_COLUMNS - 1 - len(self._wanted_leaves)
        if len(self._columns) + len(new) > SURE_COLUMNS:
            most = min(most, max(batch.values_in_row() * 4, SURE_COLUMNS))
        for field in new[: max(most - len(self._columns), 0)]:
            self._columns[field] = self._names.add(self._cell_names.get(field, field))
            self._types.setdefault(self._columns[field], ColumnType(self._columns[field]))
            if self._rows:
                self._database.execute(f"ALTER TABLE data ADD COLUMN {identifier(self._columns[field])}")
        if not self._rows:
            self._create()  # Adding a column takes time in proportion to those before it.

    def _create(self) -> None:
        self._database.execute("DROP TABLE IF EXISTS data")
        self._database.execute(self._definition(types={}))

    def _definition(self, types: dict[str, str]) -> str:
        names = ["_key", *(f"_key_leaf{number}" for number in range(len(self._wanted_leaves))), *self._columns.values()]
        return f"CREATE TABLE data ({', '.join(f'{identifier(name)} {types.get(name, "")}' for name in names)})"

    def _declare_types(self) -> None:
        """They are known only now. SQLite lets a definition be rewritten where that changes nothing that is stored."""
        types = {"_key": "TEXT" if self._has_keys else "INTEGER"}
        types |= {name: DECLARED[self._types[name].kind] for name in self._columns.values()}
        leaves = enumerate(self._wanted_leaves)
        types |= {f"_key_leaf{number}": DECLARED[self._types[leaf].kind] for number, leaf in leaves}
        self._database.setconfig(sqlite3.SQLITE_DBCONFIG_DEFENSIVE, False)
        self._database.execute("PRAGMA writable_schema=on")
        self._database.execute("UPDATE sqlite_master SET sql = ? WHERE name = 'data'", (self._definition(types),))
        self._database.execute("PRAGMA writable_schema=off")

    def selection(self) -> list[tuple[str, str]]:
        """After `write`: each column of the stored table that a query sees, and the name under which it does."""
        leaves = [(f"_key_leaf{self._wanted_leaves.index(leaf)}", leaf) for leaf in self.leaves]
        return [(name, name) for name in ("_key", *self._columns.values())] + leaves


def _leaf(columns: dict[str, Column], name: str) -> Column | None:
    """The values that a name such as `labels[0].name` leads to. A key may hold dots itself, so the rows decide."""
    for key in sorted((key for key in columns if name.startswith(key)), key=len, reverse=True):
        found = _below(columns[key], name.removeprefix(key))
        if found is not None:
            return found
    return None


def _below(column: Column, steps: str) -> Column | None:
    if not steps:
        return column
    if position := _POSITION.match(steps):
        return _below(members(column, int(position[1])), steps[position.end() :])
    objects = [value for value in column if type(value) is dict]
    if not steps.startswith(".") or not objects:
        return None
    return _leaf({key: members(column, key) for key in keys_of(objects) if steps.startswith(key, 1)}, steps[1:])


def _insert(database: sqlite3.Connection, columns: dict[str, Column]) -> None:
    def statement(rows: int) -> str:
        row = f"({','.join('?' * len(columns))})"
        return f"INSERT INTO data ({','.join(map(identifier, columns))}) VALUES {','.join([row] * rows)}"

    width = len(columns)
    values: list[Any] = [None] * sum(map(len, columns.values()))
    for index, column in enumerate(columns.values()):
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


def _nested_as_json(column: Column) -> Column:
    flat = list(column)
    places = list(compress(count(), map(_NESTED.__contains__, map(type, column))))
    # One call for them all is several times as fast as one for each.
    spaced: list[Any] = [_BETWEEN] * (2 * len(places) - 1)
    spaced[::2] = map(flat.__getitem__, places)
    for place, text in zip(places, as_json(spaced)[1:-1].split(f',"{_BETWEEN}",'), strict=True):
        flat[place] = text
    return flat


def _storable(value: Any) -> Any:
    """An integer past 64 bits stays exact as text, and a lone surrogate is spelled as its escape."""
    if type(value) is str:
        return value.encode(errors="backslashreplace").decode()
    return str(value) if type(value) is int and not -(2**63) <= value < 2**63 else value
