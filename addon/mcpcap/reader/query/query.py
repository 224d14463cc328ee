"""The reply to a SQL query: a line with the names of its columns, and a line for each row that fits."""

import math
import re
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from mcpcap.common.printable import printable
from mcpcap.common.sizes import human
from mcpcap.reader.arguments import Refusal
from mcpcap.reader.budget import ReplyBudget, Texts
from mcpcap.reader.original.pointer import ROOT, Selection
from mcpcap.reader.original.trim import ELLIPSIS
from mcpcap.reader.original.views import as_text
from mcpcap.reader.query import tables
from mcpcap.reader.query.row_source import find_rows
from mcpcap.reader.query.sandbox import MAX_HEAP, Sandbox
from mcpcap.reader.workers.job import ReaderJob
from mcpcap.reader.workers.watchdog import watchdog
from mcpcap.store.cache import cached

LINES = "The table lines has the columns line, text."
# Loading runs only our own code, so this is for a disk that hangs.
LOAD_STALL_SECONDS = 60.0
# In a row with more columns than fit, each value shows this many characters.
_NARROW_VALUE = 40

_MISSING = re.compile(r"no such table: (rows|lines)", re.IGNORECASE)
# Columns have no type, so `id = '410'` is false where id is 410, which other databases would convert.
_QUOTED_NUMBER = re.compile(
    r"(?:[=<]|(?<!-)(?<!->)>|\bIN\s*\(|\bBETWEEN)\s*'-?(?:0|[1-9]\d*)(?:\.\d+)?'", re.IGNORECASE
)


class NoRows(Exception):
    pass


class Query:
    """`part` gives what a table is made of: for lines if its argument is true. It isn't asked once that is cached."""

    def __init__(self, job: ReaderJob, part: Callable[[bool], Selection]) -> None:
        self._job = job
        self._part = part
        self._sandbox = Sandbox(job.bounds.query, job.bounds.scratch)
        self._columns: dict[str, list[str]] = {}
        self._remarks: list[tuple[str | None, str]] = []

    def answer(self, sql: str) -> Texts:
        with closing(self._sandbox):
            try:
                cursor = self._run(sql)
                read = [remark for column, remark in self._remarks if column in self._sandbox.columns_read]
                self._job.budget.remarks += read[:2]
                if "rows" in self._columns and _QUOTED_NUMBER.search(sql):
                    self._job.budget.remarks.append("A number in quotes is text, and doesn't compare with numbers.")
                return _reply(cursor, self._job.budget, self._sandbox)
            except NoRows:
                where = f"at {printable(self._job.call.path)}" if self._job.call.path else "in this original"
                raise Refusal(f"There are no rows {where}: no JSON list, JSON Lines, CSV or table. {LINES}") from None
            except MemoryError:
                raise Refusal(f"The query was stopped: it needs more than {human(MAX_HEAP)} of memory.") from None
            except sqlite3.Error as error:
                if self._sandbox.stopped_because:
                    raise Refusal(f"The query was stopped: {self._sandbox.stopped_because}.") from None
                raise Refusal(f"SQLite says: {printable(str(error)).rstrip('.')}. {self._help(str(error))}") from None

    def _run(self, sql: str) -> sqlite3.Cursor:
        """Only the tables that the query turns out to name are loaded."""
        while True:
            # This ends a single step that takes too long, such as a pattern that backtracks.
            watchdog.start(self._job.bounds.query + 1)
            try:
                return self._sandbox.run(sql)
            except sqlite3.OperationalError as error:
                missing = _MISSING.fullmatch(str(error))
                if not missing or missing[1].lower() in self._columns:
                    raise
            self._attach(missing[1].lower())

    def _attach(self, table: str) -> None:
        job = self._job
        watchdog.start(LOAD_STALL_SECONDS)
        try:
            file = cached(job.file, f"{table} {job.call.path}", partial(self._load, table))
            database = self._sandbox.attach(file, f"_{table}")
        except sqlite3.Error as error:
            raise Refusal(f"The store can't hold the table: {error}. Use pattern, or a path to fewer rows.") from None
        self._remarks += (remarks := database.execute(f"SELECT * FROM _{table}._remarks").fetchall())
        job.budget.remarks += [remark for column, remark in remarks if column is None]
        job.budget.warning = job.budget.warning or database.execute(f"SELECT * FROM _{table}._warning").fetchone()[0]
        self._columns[table] = [column[0] for column in database.execute(f"SELECT * FROM {table} LIMIT 0").description]

    def _load(self, table: str, file: Path) -> None:
        job, part = self._job, self._part(table == "lines")
        job.budget.heed_tags(part.view)
        with tables.new_database(file, job.max_cache) as database:
            if table == "lines":
                tables.write_lines(database, part.view)
                path, remarks = part.path, []
            elif source := find_rows(part, chosen=job.call.path not in ("", ROOT)):
                job.budget.heed_tags(source.view)
                path, remarks = source.path, tables.write_rows(database, source)
            else:
                raise NoRows
            found = f"The table {table} is {printable(path)}." * (not job.call.path.startswith(path))
            database.execute("CREATE TABLE _remarks (about, remark)")
            database.executemany("INSERT INTO _remarks VALUES (?, ?)", [(None, found), *remarks])
            database.execute("CREATE TABLE _warning AS SELECT ?", (job.budget.warning,))

    def _help(self, error: str) -> str:
        if "authoriz" in error:
            return "Only one SELECT is allowed."
        if not self._columns:
            with suppress(NoRows):
                self._attach("rows")
        if "rows" not in self._columns:
            return LINES
        names = (name if name.isidentifier() else tables.identifier(printable(name)) for name in self._columns["rows"])
        quotes = "Text goes in 'single quotes'. " * error.startswith("no such column")
        return f"{quotes}{LINES} The table rows has the columns {', '.join(names)}."


def _reply(cursor: sqlite3.Cursor, budget: ReplyBudget, sandbox: Sandbox) -> Texts:
    if cursor.description is None:
        raise Refusal("Give one SELECT, such as SELECT * FROM rows LIMIT 3.")
    cursor.connection.text_factory = as_text
    names = [column[0] for column in cursor.description]
    lines = [_line(names, budget.size)]
    first: tuple[object, ...] = ()
    size = total = 0
    try:
        for row in cursor:
            total += 1
            if size <= budget.size:
                first = first or row
                lines.append(_line(row, budget.size))
                size += len(lines[-1])
        counted = f"{total:,}"
    except sqlite3.OperationalError:
        if size <= budget.size or not sandbox.stopped_because:
            raise
        counted = f"at least {total:,}"

    def build(rows: int) -> Texts:
        note = f"{rows:,} of {counted} rows. Narrow the query, or go on with LIMIT and OFFSET."
        return budget.texts("".join(lines[: rows + 1]), note * (rows < total))

    def build_trimmed(width: int) -> Texts:
        note = f"1 of {counted} rows, with long values trimmed. Select fewer columns, or use substr()."
        return budget.texts(lines[0] + _line(first, width), note)

    def build_narrowed(columns: int) -> Texts:
        note = f"1 of {counted} rows, and {columns:,} of {len(names):,} columns. Select fewer columns."
        return budget.texts(_line(names[:columns], budget.size) + _line(first[:columns], _NARROW_VALUE), note)

    if (rows := budget.most(len(lines) - 1, build)) or not total:
        return build(rows)
    if width := budget.most(budget.size, build_trimmed):
        return build_trimmed(width)
    if columns := budget.most(len(names), build_narrowed):
        return build_narrowed(columns)
    raise Refusal("Not even one row fits in a reply. Select fewer columns.")


def _line(values: tuple[object, ...] | list[str], width: int) -> str:
    return tables.as_json([_shown(value, width) for value in values]) + "\n"


def _shown(value: object, width: int) -> object:
    if isinstance(value, bytes):
        value = value[:width].hex()
    if isinstance(value, str) and len(value) > width:
        return value[:width] + ELLIPSIS
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
