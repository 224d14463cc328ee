"""Counts of calls and cuts by server and tool, added up in one file by every process that shares the store."""

import json
import os
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

from mcpcap.common.tokens import estimate
from mcpcap.store import files

FILE = "stats.json"
LOCK_FILE = "stats.lock"
# An earlier release kept `bytes_rated` and `tokens_rated` in this file. The first flush folds it in.
FORMER_TOKENS_FILE = "stats-tokens.json"
# For cuts that were counted without a sample.
USUAL_BYTES_PER_TOKEN = 4
# Clients choose the tool names, so their number and length need bounds. The rest are counted together.
MAX_ROWS = 2000
MAX_NAME = 128
OTHER = "(other)"
CLOSE_WAIT_SECONDS = 1.0


@dataclass(slots=True)
class Counts:
    calls: int = 0
    cuts: int = 0
    bytes_before: int = 0
    bytes_after: int = 0
    bytes_rated: int = 0
    """The saved bytes for which a sample gave a rate of tokens, and the tokens that they came to."""
    tokens_rated: int = 0

    @property
    def bytes_saved(self) -> int:
        return self.bytes_before - self.bytes_after

    @property
    def tokens_saved(self) -> int:
        return self.tokens_rated + (self.bytes_saved - self.bytes_rated) // USUAL_BYTES_PER_TOKEN

    def add(self, other: "Counts") -> None:
        self.calls += other.calls
        self.cuts += other.cuts
        self.bytes_before += other.bytes_before
        self.bytes_after += other.bytes_after
        self.bytes_rated += other.bytes_rated
        self.tokens_rated += other.tokens_rated


type Table = dict[tuple[str, str], Counts]


def load(folder: Path) -> Table:
    """What has been flushed so far. Raises ValueError if the file is damaged."""
    home = folder / files.SUBFOLDER
    table = _read(home / FILE)
    if not any(counts.bytes_rated for counts in table.values()):
        with suppress(ValueError):  # Damaged rates cost no count.
            _add_former_rates(table, _read(home / FORMER_TOKENS_FILE))
    return table


def _add_former_rates(table: Table, rates: Table) -> None:
    for key, counts in table.items():
        rate = rates.get(key)
        if rate is not None and rate.bytes_rated > 0:
            # The rates may cover more than the counts, if those were once started again.
            counts.bytes_rated = min(rate.bytes_rated, counts.bytes_saved)
            counts.tokens_rated = rate.tokens_rated * counts.bytes_rated // rate.bytes_rated


def _read(path: Path) -> Table:
    """A count that the file lacks is 0."""
    table = {}
    try:
        for row in json.loads(path.read_bytes()):
            key = str(row.pop("server")), str(row.pop("tool"))
            table[key] = Counts(**{name: int(count) for name, count in row.items()})
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
        raise ValueError(f"{path} is damaged; the counts start again with the next call") from error
    return table


def _write(path: Path, table: Table) -> None:
    rows = [{"server": server, "tool": tool, **asdict(counts)} for (server, tool), counts in table.items()]
    replacement = path.with_suffix(".new")
    with open(replacement, "wb", opener=files.private) as file:
        file.write(json.dumps(rows).encode())
    os.replace(replacement, path)


class Stats:
    """Counts in memory, which `tick` and `close` add to the file."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._home = folder / files.SUBFOLDER
        self._unflushed: Table = {}
        self._lock = threading.Lock()

    def call(self, server: str, tool: str) -> None:
        with self._lock:
            _row(self._unflushed, server, tool).calls += 1

    def cut(self, server: str, tool: str, before: int, after: int, sample: bytes = b"") -> None:
        """What was left out is taken to be as dense in tokens as the sample of what was shown."""
        counts = Counts(cuts=1, bytes_before=before, bytes_after=after)
        if sample and before > after:
            counts.bytes_rated = before - after
            counts.tokens_rated = counts.bytes_rated * estimate(sample) // len(sample)
        with self._lock:
            _row(self._unflushed, server, tool).add(counts)

    def tick(self) -> None:
        self._flush(wait_seconds=0)

    def close(self) -> None:
        self._flush(wait_seconds=CLOSE_WAIT_SECONDS)

    def _flush(self, wait_seconds: float) -> None:
        """If another process has the file or the disk fails, the counts wait for the next flush."""
        if not self._unflushed:
            return
        with suppress(OSError):
            files.make_folder(self._home)
            with open(self._home / LOCK_FILE, "ab", opener=files.private) as lock:
                if _lock_within(lock, wait_seconds):
                    self._add_to_file()

    def _add_to_file(self) -> None:
        try:
            table = load(self._folder)
        except ValueError:
            table = {}
        with self._lock:
            fresh, self._unflushed = self._unflushed, {}
        _merge(table, fresh)
        try:
            _write(self._home / FILE, table)
        except OSError:
            with self._lock:
                _merge(self._unflushed, fresh)
            raise
        (self._home / FORMER_TOKENS_FILE).unlink(missing_ok=True)


def _lock_within(file: IO[bytes], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not files.try_lock(file.fileno()):
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.005)
    return True


def _row(table: Table, server: str, tool: str) -> Counts:
    key = (server[:MAX_NAME], tool[:MAX_NAME])
    if key not in table and len(table) >= MAX_ROWS:
        key = (OTHER, OTHER)
    if key not in table:
        table[key] = Counts()
    return table[key]


def _merge(table: Table, fresh: Table) -> None:
    for (server, tool), counts in fresh.items():
        _row(table, server, tool).add(counts)
