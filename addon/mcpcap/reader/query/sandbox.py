"""A SQLite connection for a query that a hostile result may have prompted. It can only read, within limits."""

import os
import re
import shutil
import sqlite3
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mcpcap.common.printable import printable
from mcpcap.common.sizes import human
from mcpcap.reader.original.views import as_text
from mcpcap.reader.query.tables import identifier

MAX_HEAP = 256 * 1024**2
MAX_VALUE = 64 * 1024**2
# The limits are checked after this many steps of SQLite's machine, which is about every ten rows.
_STEPS = 200
_SCRATCH_CHECK_SECONDS = 0.05

_ALLOWED = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_ALLOWED_PRAGMAS = {"table_info", "table_xinfo"}
_NOT_A_QUERY = re.compile(r"(?:\s++|--.*+)*+(?:\Z|EXPLAIN)", re.IGNORECASE)
_UNSAFE_FUNCTIONS = {"load_extension", "fts3_tokenizer"}


class Sandbox:
    """Its methods raise sqlite3.Error or MemoryError, as reading from a cursor may."""

    def __init__(self, seconds: float, max_scratch: int) -> None:
        self.stopped_because = ""
        """Why a query was interrupted, or a function of ours failed."""
        self._seconds = seconds
        self._max_scratch = max_scratch
        self._deadline = self._check_at = 0.0
        self._scratch_before = 0
        self._schemas: dict[str, str] = {}
        self._database = database = sqlite3.connect("file::memory:", uri=True, isolation_level=None)
        database.text_factory = as_text
        database.execute(f"PRAGMA hard_heap_limit={MAX_HEAP}")
        database.execute("PRAGMA temp_store=file")
        # The first use of these declares a table, which would count as a write.
        database.execute(
            "SELECT * FROM json_each('[]'), json_tree('[]'), pragma_table_info(''), pragma_table_xinfo('')"
        )
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE)
        # Otherwise a misspelt "column" is a string, and the answer is quietly wrong.
        database.setconfig(sqlite3.SQLITE_DBCONFIG_DQS_DML, False)
        database.create_function("regexp", 2, self._regexp, deterministic=True)
        for arguments in (2, 3):
            database.create_function("regexp_extract", arguments, self._regexp_extract, deterministic=True)

    def add_table(self, name: str, file: Path, columns: Sequence[tuple[str, str]]) -> None:
        """Shows the table `data` of a finished database under `name`, with some of its columns under other names."""
        database = self._unrestricted()
        if name in self._schemas:
            database.execute(f"DROP VIEW {identifier(name)}")
            database.execute(f"DETACH {self._schemas[name]}")
        schema = self._schemas.setdefault(name, f"_table{len(self._schemas)}")
        database.execute("ATTACH ? AS ?", (f"{file.absolute().as_uri()}?mode=ro&immutable=1", schema))
        selected = ", ".join(f"{identifier(stored)} AS {identifier(shown)}" for stored, shown in columns)
        database.execute(f"CREATE TEMP VIEW {identifier(name)} AS SELECT {selected} FROM {schema}.data")

    def types_in(self, table: str) -> dict[str, str]:
        """The declared type of each column, by its name in lower case."""
        columns = self._unrestricted().execute("SELECT name, type FROM pragma_table_info(?)", (table,))
        return {name.lower(): "" if declared == "BLOB" else declared for name, declared in columns}

    def compile(self, sql: str) -> None:
        """Raises what running the query would raise for a mistake in it, and runs nothing."""
        if not _NOT_A_QUERY.match(sql):
            self._restricted().execute("EXPLAIN " + sql).close()

    def start_clock(self) -> None:
        """The limits are for all that is run from now on."""
        self._deadline = time.monotonic() + self._seconds
        self._scratch_before = _scratch_bytes()

    def run(self, sql: str) -> sqlite3.Cursor:
        database = self._restricted()
        database.set_progress_handler(self._must_stop, _STEPS)
        return database.execute(sql)

    def _restricted(self) -> sqlite3.Connection:
        self._database.set_authorizer(_authorize)
        return self._database

    def _unrestricted(self) -> sqlite3.Connection:
        self._database.set_authorizer(None)
        self._database.set_progress_handler(None, 0)
        return self._database

    def close(self) -> None:
        self._database.close()

    def _must_stop(self) -> bool:
        now = time.monotonic()
        if now < self._check_at:
            return False
        self._check_at = now + _SCRATCH_CHECK_SECONDS
        if now > self._deadline:
            self.stopped_because = f"it ran for {self._seconds:g} seconds"
        elif _scratch_bytes() - self._scratch_before > self._max_scratch:
            self.stopped_because = f"it needs more than {human(self._max_scratch)} of scratch space"
        return bool(self.stopped_because)

    def _regexp(self, pattern: object, value: object) -> bool | None:
        if pattern is None or value is None:
            return None
        return self._compiled(pattern).search(str(value)) is not None

    def _regexp_extract(self, value: object, pattern: object, group: int | str = 0) -> str | None:
        if pattern is None or value is None:
            return None
        found = self._compiled(pattern).search(str(value))
        try:
            return found[group] if found else None
        except IndexError:
            self.stopped_because = f"its pattern has no group {printable(str(group))}"
            raise

    def _compiled(self, pattern: object) -> re.Pattern[str]:
        try:
            return re.compile(str(pattern))
        except re.error as error:
            self.stopped_because = f"its pattern is not a valid regular expression: {error}"
            raise


def _authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    if action == sqlite3.SQLITE_PRAGMA:
        is_allowed = (first or "").lower() in _ALLOWED_PRAGMAS
    else:
        is_allowed = action in _ALLOWED and not (action == sqlite3.SQLITE_FUNCTION and second in _UNSAFE_FUNCTIONS)
    return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY


def _scratch_bytes() -> int:
    """SQLite has no limit for the files in which it sorts. It deletes them once they are open, so they have no name."""
    if sys.platform == "win32":
        # It can't list a process's files, so all that is on their disk stands in for them.
        return shutil.disk_usage(tempfile.gettempdir()).used
    total = 0
    with suppress(OSError):
        for descriptor in os.listdir("/dev/fd"):
            with suppress(OSError):
                status = os.fstat(int(descriptor))
                total += 0 if status.st_nlink else status.st_size
    return total
