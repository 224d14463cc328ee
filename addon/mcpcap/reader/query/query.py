"""Answers a SQL query, loading only the tables that it turns out to name."""

import re
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from mcpcap.common.printable import printable
from mcpcap.common.sizes import human
from mcpcap.reader.arguments import Refusal
from mcpcap.reader.budget import Texts
from mcpcap.reader.query.loading import Holding, NoRows, SelectPart, TableFacts, TableLoader
from mcpcap.reader.query.number_check import NumberCheck
from mcpcap.reader.query.reply import reply
from mcpcap.reader.query.sandbox import MAX_HEAP, Sandbox
from mcpcap.reader.query.sql_terms import names_in
from mcpcap.reader.query.tables import identifier
from mcpcap.reader.workers.job import ReaderJob
from mcpcap.reader.workers.watchdog import watchdog

# Loading runs only our own code, so this is for a disk that hangs.
LOAD_STALL_SECONDS = 60.0
# SQLite attaches ten databases, and two may be `rows` and `lines`.
MAX_OTHER_ORIGINALS = 8
MAX_LEAVES = 64
_FIRST_VERSION_WITH_ARROWS = (3, 38)

_MISSING_TABLE = re.compile(r"no such table: (rows|lines|mcpcap:\w+)", re.IGNORECASE)
# `pragma_table_info('rows')` names its table in a text, so SQLite never says that the table is missing.
_TABLE_INFO = re.compile(r"""table_x?info\s*\(\s*['"]?(rows|lines|mcpcap:\w+)""", re.IGNORECASE)
# A name from a digest that may be no column: that of a nested field, or the position of a cell that has a name.
_LEAF = re.compile(r".+(?:\..+|\[\d+\])|c\d+", re.DOTALL)


class Query:
    def __init__(self, job: ReaderJob, select_part: SelectPart) -> None:
        self._job = job
        self._loader = TableLoader(select_part=select_part, budget=job.budget, max_bytes=job.max_cache)
        self._sandbox = Sandbox(job.bounds.query, job.bounds.scratch)
        self._tables: dict[str, TableFacts] = {}
        self._leaves: list[str] = []

    def answer(self, sql: str) -> Texts:
        with closing(self._sandbox):
            try:
                self._load_tables(sql)
                return self._run(sql)
            except MemoryError:
                raise Refusal(f"The query was stopped: it needs more than {human(MAX_HEAP)} of memory.") from None
            except sqlite3.Error as error:
                if self._sandbox.stopped_because:
                    raise Refusal(f"The query was stopped: {self._sandbox.stopped_because}.") from None
                says = printable(str(error)).rstrip(".")
                raise Refusal(f"SQLite says: {says}. {self._help(str(error), sql)}") from None

    def _run(self, sql: str) -> Texts:
        watchdog.start(self._job.bounds.query + 1)  # For one step that takes too long, as a pattern can.
        self._sandbox.start_clock()
        types = {name: self._sandbox.types_in(name) for name in self._tables}
        NumberCheck(self._sandbox, types).check(sql)

        cursor = self._sandbox.run(sql)
        if cursor.description is None:
            raise Refusal("Give one SELECT, such as SELECT * FROM rows LIMIT 3.")
        self._add_remarks()
        names = [column[0] for column in cursor.description]
        names, rows = self._without_unasked_leaves(names, cursor)
        return reply(names, rows, self._job.budget, self._sandbox)

    def _load_tables(self, sql: str) -> None:
        """SQLite tells what is missing, one thing at a time. Raises its error if that is nothing that can be loaded."""
        for name in {name.lower() for name in _TABLE_INFO.findall(sql)}:
            self._load(name)
        while True:
            try:
                self._sandbox.compile(sql)
                return
            except sqlite3.OperationalError as error:
                if not self._load_what_is_missing(str(error), sql):
                    raise

    def _load_what_is_missing(self, error: str, sql: str) -> bool:
        """False if nothing that could help is left to load."""
        missing = _MISSING_TABLE.fullmatch(error)
        if missing and missing[1].lower() not in self._tables:
            self._load(missing[1].lower())
            return True

        leaves = sorted(set(filter(_LEAF.fullmatch, names_in(sql))))[:MAX_LEAVES]
        if not error.startswith("no such column") or leaves == self._leaves:
            return False
        # The tables are loaded again, with a column for each nested field that the query may mean.
        self._leaves = leaves
        for name, facts in list(self._tables.items()):
            if not facts.is_lines:
                self._load(name)
        return True

    def _load(self, name: str) -> None:
        job = self._job
        watchdog.start(LOAD_STALL_SECONDS)
        if name == "lines":
            file, facts = self._loader.load(job.file, job.call.path, Holding.LINES, leaves=())
        elif name == "rows":
            file, facts = self._loader.load(job.file, job.call.path, Holding.ROWS, self._leaves)
        else:
            file, facts = self._loader.load(self._other_original(name), "", Holding.ROWS_OR_ELSE_LINES, self._leaves)
        self._sandbox.add_table(name, file, facts.columns)
        self._tables[name] = facts
        job.budget.warning = job.budget.warning or facts.warning

    def _other_original(self, handle: str) -> Path:
        if len({handle, *self._tables} - {"rows", "lines"}) > MAX_OTHER_ORIGINALS:
            raise Refusal(f"A query can name at most {MAX_OTHER_ORIGINALS} other originals.")
        unknown = f"{printable(handle[:60])} is not a handle. Copy one from a marker."
        found = self._job.others.get(handle, unknown)
        if isinstance(found, str):
            raise Refusal(found)
        return found

    def _add_remarks(self) -> None:
        remarks = self._job.budget.remarks
        for name, facts in self._tables.items():
            is_own = name in ("rows", "lines")
            is_named_by_call = is_own and self._job.call.path.startswith(facts.path)
            if facts.path and not is_named_by_call:
                remarks.append(f"The table {name} is {printable(facts.path)}.")
            opening = "" if is_own else f"In {name}: "
            remarks += [opening + remark for remark in facts.remarks]

    def _without_unasked_leaves(
        self, names: list[str], rows: Iterable[Sequence[object]]
    ) -> tuple[list[str], Iterable[Sequence[object]]]:
        """`SELECT *` gives a table's own columns, whichever nested fields the rest of the query names."""
        unasked: set[int] = set()
        for facts in self._tables.values():
            if not facts.leaves:
                continue
            # A `*` shows as a run of all the table's names, of which the leaves are the last.
            everything = [name for _, name in facts.columns]
            for end in range(len(everything), len(names) + 1):
                if names[end - len(everything) : end] == everything:
                    unasked.update(range(end - len(facts.leaves), end))
        if not unasked:
            return names, rows
        kept = [place for place in range(len(names)) if place not in unasked]
        kept_names = [names[place] for place in kept]
        kept_rows = ([row[place] for place in kept] for row in rows)
        return kept_names, kept_rows

    def _help(self, error: str, sql: str) -> str:
        if "authoriz" in error or "is a view" in error:
            return "Only one SELECT is allowed."
        if "->" in sql and sqlite3.sqlite_version_info < _FIRST_VERSION_WITH_ARROWS:
            return f"SQLite {sqlite3.sqlite_version} has no -> or ->>. Write json_extract(column, '$.key')."
        if not self._tables:
            with suppress(NoRows):
                self._load("rows")
        sentences = []
        if error.startswith("no such column"):
            sentences.append("""Text goes in 'single quotes', and a nested field in double ones, as in "a.b".""")
        if "mcpcap:" in sql and ("syntax error" in error or "unrecognized token" in error):
            sentences.append("Another original's handle goes in double quotes.")
        if error.startswith("no such table"):
            sentences.append("For another list in the same JSON, give its path beside sql. It is then the table rows.")
        sentences.append("The table lines has the columns line, text.")
        for table, facts in self._tables.items():
            if table != "lines":
                columns = ", ".join(_as_in_sql(name) for _, name in facts.columns)
                sentences.append(f"The table {table} has the columns {columns}.")
        return " ".join(sentences)


def _as_in_sql(name: str) -> str:
    return name if name.isidentifier() else identifier(printable(name))
