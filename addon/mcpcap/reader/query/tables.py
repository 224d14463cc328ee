"""Writes an original's lines or rows as the table `data` of a database of its own."""

import json
import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from mcpcap.common.colour import without_colour
from mcpcap.common.marker import quoted_name
from mcpcap.jsonscan.pieces import character_start
from mcpcap.reader.original.views import View, as_text, blocks
from mcpcap.reader.query.row_source import RowSource
from mcpcap.reading.json_document import cell_names
from mcpcap.reading.rows.batch import Column, ColumnNames, RowBatch, keys_of, members, position_names
from mcpcap.reading.rows.column_type import SQL_INTEGERS, ColumnType, ValueKind
from mcpcap.reading.rows.totals import ColumnSum

# SQLite allows 2,000 columns. Each takes a byte of every row, so beyond the sure ones a table gets only a few for each
# value in an average row.
MAX_COLUMNS = 2000
SURE_COLUMNS = 256
COLUMNS_FOR_A_VALUE = 4
# A longer line is several rows with one number.
LONGEST_LINE = 1024**2
PAGE_BYTES = 16 * 1024
# However little the store has left, a database may have the pages of its schema and its two tables.
FEWEST_PAGES = 4
# Many rows in one statement go in twice as fast.
VALUES_AT_ONCE = 256
# A remark names so many of the columns that were renamed, in so many characters.
_MOST_EXAMPLES = 3
_LONGEST_EXAMPLES = 150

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
# Stands between values that are encoded together. It is random, so that no value holds it.
_BETWEEN = os.urandom(8).hex()
_POSITION = re.compile(r"\[(\d{1,9})\]")


@contextmanager
def new_database(file: Path, max_bytes: int) -> Iterator[sqlite3.Connection]:
    """The file is ours alone until it is whole, so it needs no journal and no lock."""
    with closing(sqlite3.connect(f"{file.absolute().as_uri()}?nolock=1", uri=True)) as database:
        database.execute(f"PRAGMA page_size={PAGE_BYTES}")
        database.execute(f"PRAGMA max_page_count={max(max_bytes // PAGE_BYTES, FEWEST_PAGES)}")
        database.execute("PRAGMA journal_mode=off")
        database.execute("PRAGMA synchronous=off")
        yield database
        database.commit()


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def write_lines(database: sqlite3.Connection, view: View) -> None:
    database.execute("DROP TABLE IF EXISTS data")
    database.execute("CREATE TABLE data (line INTEGER, text TEXT)")
    number = 1
    rest = b""
    for block in blocks(view):
        whole, line_end, rest = (rest + block).rpartition(b"\n")
        lines = _plain_text(whole + line_end).replace("\r\n", "\n")
        texts = lines.split("\n")[:-1]
        _insert(database, {"line": range(number, number + len(texts)), "text": texts})
        number += len(texts)
        if len(rest) > LONGEST_LINE:
            cut = character_start(rest, LONGEST_LINE)
            _insert(database, {"line": [number], "text": [_plain_text(rest[:cut])]})
            rest = rest[cut:]
    if rest:
        _insert(database, {"line": [number], "text": [_plain_text(rest)]})


def _plain_text(data: bytes) -> str:
    return as_text(without_colour(data))


class RowsWriter:
    """Types each column by what it has held so far. If a later value overturns that, the rows are written again.

    `leaves` are names from a digest, such as `fields.status.name`. Those that the rows have become further columns.
    """

    def __init__(self, database: sqlite3.Connection, source: RowSource, leaves: Sequence[str]) -> None:
        self.leaves: list[str] = []
        """After `write`, the further columns. They come last."""
        self._database = database
        self._source = source
        self._leaf_columns = {leaf: f"_key_leaf{number}" for number, leaf in enumerate(leaves)}
        """For each name that may be a leaf, its stored column, under a name that no field is likely to have."""
        self._types = {leaf: ColumnType(leaf) for leaf in leaves}
        self._start()

    def _start(self) -> None:
        self._names = ColumnNames()
        self._columns: dict[str, str] = {}
        """For each field, its column."""
        self._cell_names: dict[str, str] = {}
        """For rows that are arrays: the name found for each of `c1`, `c2`…"""
        self._sums: defaultdict[str, ColumnSum] = defaultdict(ColumnSum)
        self._rows = 0
        self._has_keys = self._has_more_fields = False

    def write(self) -> list[str]:
        """Gives the remarks for the note of every query. Raises Withdrawn."""
        self._write_all()
        overturned = [column for column in self._types.values() if column.settle()]
        if overturned:
            self._start()
            self._write_all()
        for leaf in self._leaf_columns:
            if self._types[leaf].was_given and leaf not in self._columns.values():
                self.leaves.append(leaf)
        self._declare_types()
        return self._remarks()

    def _remarks(self) -> list[str]:
        # The source repeats its remarks each time that it is read.
        remarks = [remark for remark in dict.fromkeys(self._source.remarks) if remark]
        if self._has_more_fields:
            remarks.append(f"Only the first {len(self._columns):,} fields are columns.")

        columns = {self._name_of(field): column for field, column in self._columns.items()}
        renamed = [f"{quoted_name(name)} is {quoted_name(new)}" for name, new in columns.items() if new != name]
        if renamed:
            examples = ", ".join(renamed[:_MOST_EXAMPLES])[:_LONGEST_EXAMPLES]
            remarks.append(f"Columns whose names clash are numbered: {examples}.")
        return remarks

    def _name_of(self, field: str) -> str:
        return self._cell_names.get(field, field)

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
        for leaf, name in self._leaf_columns.items():
            if leaf in columns:
                continue
            values = batch.column(leaf) if leaf in self._cell_names else _leaf(columns, leaf)
            if values is not None:
                stored[name] = self._typed(leaf, values, sums=False)
        _insert(self._database, stored)
        self._rows += batch.rows

    def _typed(self, name: str, column: Column, *, sums: bool) -> Column:
        kinds = set(map(type, column))
        typed = self._types[name].add(column, kinds)
        if sums and self._types[name].span:
            self._sums[name].add(typed)
        if kinds.isdisjoint(_NESTED):
            return typed
        return _nested_as_json(typed)

    def _add_columns(self, fields: list[str], batch: RowBatch) -> None:
        is_first_batch = not self._rows
        if is_first_batch and fields == position_names(len(fields)):
            names = cell_names(self._source.siblings, width=len(fields))
            self._cell_names = dict(zip(fields, names or (), strict=False))
        new = [field for field in fields if field not in self._columns]
        if not new:
            return

        for field in new[: self._free_columns(len(new), batch)]:
            column = self._names.add(self._name_of(field))
            self._columns[field] = column
            self._types.setdefault(column, ColumnType(column))
            if not is_first_batch:
                self._database.execute(f"ALTER TABLE data ADD COLUMN {identifier(column)}")
        if is_first_batch:
            self._create()  # All at once, since adding a column takes time in proportion to those before it.

    def _free_columns(self, new: int, batch: RowBatch) -> int:
        """How many more fields may become columns, when a batch brings `new` ones."""
        most = MAX_COLUMNS - len(["_key", *self._leaf_columns])
        if len(self._columns) + new > SURE_COLUMNS:
            most = min(most, max(batch.values_in_row() * COLUMNS_FOR_A_VALUE, SURE_COLUMNS))
        return max(most - len(self._columns), 0)

    def _create(self) -> None:
        self._database.execute("DROP TABLE IF EXISTS data")
        self._database.execute(self._definition(types={}))

    def _definition(self, types: dict[str, str]) -> str:
        names = ["_key", *self._leaf_columns.values(), *self._columns.values()]
        columns = [f"{identifier(name)} {types.get(name, '')}" for name in names]
        return f"CREATE TABLE data ({', '.join(columns)})"

    def _declare_types(self) -> None:
        """They are known only now. SQLite lets a definition be rewritten where that changes nothing that is stored."""
        types = {"_key": "TEXT" if self._has_keys else "INTEGER"}
        for column in self._columns.values():
            types[column] = DECLARED[self._types[column].kind]
        for leaf, column in self._leaf_columns.items():
            types[column] = DECLARED[self._types[leaf].kind]
        self._database.setconfig(sqlite3.SQLITE_DBCONFIG_DEFENSIVE, False)
        self._database.execute("PRAGMA writable_schema=on")
        self._database.execute("UPDATE sqlite_master SET sql = ? WHERE name = 'data'", (self._definition(types),))
        self._database.execute("PRAGMA writable_schema=off")

    def selection(self) -> list[tuple[str, str]]:
        """After `write`: each column of the stored table that a query sees, and the name under which it does."""
        own = [(name, name) for name in ("_key", *self._columns.values())]
        leaves = [(self._leaf_columns[leaf], leaf) for leaf in self.leaves]
        return own + leaves


def _leaf(columns: dict[str, Column], name: str) -> Column | None:
    """The values that a name such as `labels[0].name` leads to. A key may hold dots itself, so the rows decide."""
    keys = [key for key in columns if name.startswith(key)]
    for key in sorted(keys, key=len, reverse=True):
        found = _below(columns[key], name.removeprefix(key))
        if found is not None:
            return found
    return None


def _below(column: Column, steps: str) -> Column | None:
    """The values that steps such as `[0].name` lead to from those of a column."""
    if not steps:
        return column
    if position := _POSITION.match(steps):
        return _below(members(column, int(position[1])), steps[position.end() :])
    objects = [value for value in column if type(value) is dict]
    if not steps.startswith(".") or not objects:
        return None
    name = steps.removeprefix(".")
    inner = {key: members(column, key) for key in keys_of(objects) if name.startswith(key)}
    return _leaf(inner, name)


def _insert(database: sqlite3.Connection, columns: dict[str, Column]) -> None:
    """Inserts as many rows at once as a statement takes, and those that are left over one by one."""
    width = len(columns)
    values: list[Any] = [None] * sum(map(len, columns.values()))
    for index, column in enumerate(columns.values()):
        values[index::width] = column

    names = ",".join(map(identifier, columns))
    one_row = "(" + ",".join("?" * width) + ")"
    at = 0
    for rows_at_once in (max(VALUES_AT_ONCE // width, 1), 1):
        sql = f"INSERT INTO data ({names}) VALUES " + ",".join([one_row] * rows_at_once)
        step = rows_at_once * width
        while at + step <= len(values):
            some = values[at : at + step]
            try:
                database.execute(sql, some)
            except (OverflowError, UnicodeEncodeError):
                database.execute(sql, list(map(_storable, some)))
            at += step


def _nested_as_json(column: Column) -> Column:
    """The column with each array and object as its JSON."""
    flat = list(column)
    places = [place for place, value in enumerate(flat) if type(value) in _NESTED]
    # Encoding them all in one call is several times as fast as a call for each.
    spaced: list[Any] = [_BETWEEN] * (2 * len(places) - 1)
    spaced[::2] = [flat[place] for place in places]
    texts = as_json(spaced)[1:-1].split(f',"{_BETWEEN}",')
    for place, text in zip(places, texts, strict=True):
        flat[place] = text
    return flat


def _storable(value: Any) -> Any:
    """An integer past 64 bits stays exact as text, and a lone surrogate is spelled as its escape."""
    if type(value) is str:
        return value.encode(errors="backslashreplace").decode()
    if type(value) is int and value not in SQL_INTEGERS:
        return str(value)
    return value
