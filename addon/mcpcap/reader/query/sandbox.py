"""A SQLite connection for a query that a hostile result may have prompted. It can only read, within limits."""

import os
import re
import shutil
import sqlite3
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from mcpcap.common.sizes import human

MAX_HEAP = 256 * 1024**2
MAX_VALUE = 64 * 1024**2
# The limits are checked after this many steps of SQLite's machine, which is about every ten rows.
_STEPS = 200
_SCRATCH_CHECK_SECONDS = 0.05

_ALLOWED = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_UNSAFE_FUNCTIONS = {"load_extension", "fts3_tokenizer"}


class Sandbox:
    def __init__(self, seconds: float, max_scratch: int) -> None:
        self.stopped_because = ""
        """Why a query was interrupted, or a function of ours failed."""
        self.columns_read: set[str] = set()
        self._seconds = seconds
        self._max_scratch = max_scratch
        self._deadline = self._check_at = 0.0
        self._scratch_before = 0
        self._database = database = sqlite3.connect("file::memory:", uri=True, isolation_level=None)
        database.execute(f"PRAGMA hard_heap_limit={MAX_HEAP}")
        database.execute("PRAGMA temp_store=file")
        # The first use of these declares a table, which would count as a write.
        database.execute("SELECT * FROM json_each('[]'), json_tree('[]')")
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE)
        # Otherwise a misspelt "column" is a string, and the answer is quietly wrong.
        database.setconfig(sqlite3.SQLITE_DBCONFIG_DQS_DML, False)
        database.create_function("regexp", 2, self._regexp, deterministic=True)

    def attach(self, file: Path, name: str) -> sqlite3.Connection:
        """Adds a finished database. What it returns is for our own statements, up to the next `run`."""
        self._database.set_authorizer(None)
        self._database.set_progress_handler(None, 0)
        self._database.execute("ATTACH ? AS ?", (f"{file.absolute().as_uri()}?mode=ro&immutable=1", name))
        return self._database

    def run(self, sql: str) -> sqlite3.Cursor:
        """Raises sqlite3.Error or MemoryError, as reading from the cursor may."""
        self._deadline = time.monotonic() + self._seconds
        self._scratch_before = _scratch_bytes()
        self._database.set_authorizer(self._authorize)
        self._database.set_progress_handler(self._must_stop, _STEPS)
        return self._database.execute(sql)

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
        try:
            return None if pattern is None or value is None else bool(re.search(str(pattern), str(value)))
        except re.error as error:
            self.stopped_because = f"its pattern is not a valid regular expression: {error}"
            raise

    def _authorize(self, action: int, _table: str | None, name: str | None, *_: str | None) -> int:
        if action == sqlite3.SQLITE_READ and name:
            self.columns_read.add(name)
        is_unsafe = action == sqlite3.SQLITE_FUNCTION and name in _UNSAFE_FUNCTIONS
        return sqlite3.SQLITE_OK if action in _ALLOWED and not is_unsafe else sqlite3.SQLITE_DENY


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
