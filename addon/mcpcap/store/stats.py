"""Counts of calls and cuts by server and tool, added up in one file by every process that shares the store."""

import json
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mcpcap.common.tokens import estimate
from mcpcap.store import files

FILE = "stats.json"
# Version 0.1.0 takes a file with a field that it doesn't know for damaged, and starts it again. So these stand apart.
TOKENS_FILE = "stats-tokens.json"
_FIELDS = {FILE: ("calls", "cuts", "bytes_before", "bytes_after"), TOKENS_FILE: ("bytes_rated", "tokens_rated")}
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
        if self.bytes_rated > self.bytes_saved:  # The counts were started again, and the rates weren't.
            return self.bytes_saved * self.tokens_rated // self.bytes_rated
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
    with suppress(ValueError):
        _merge(table, {key: counts for key, counts in _read(home / TOKENS_FILE).items() if key in table})
    return table


def _read(path: Path) -> Table:
    try:
        return {
            (str(row["server"]), str(row["tool"])): Counts(**{key: int(row[key]) for key in _FIELDS[path.name]})
            for row in json.loads(path.read_bytes())
        }
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise ValueError(f"{path} is damaged; the counts start again with the next call") from error


def _write(path: Path, table: Table) -> None:
    rows = [
        {"server": server, "tool": tool, **{key: getattr(counts, key) for key in _FIELDS[path.name]}}
        for (server, tool), counts in table.items()
    ]
    replacement = path.with_suffix(".new")
    with open(replacement, "wb", opener=files.private) as file:
        file.write(json.dumps(rows).encode())
    os.replace(replacement, path)


class Stats:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unflushed: Table = {}
        self._lock = threading.Lock()

    def call(self, server: str, tool: str) -> None:
        with self._lock:
            _row(self._unflushed, server, tool).calls += 1

    def cut(self, server: str, tool: str, before: int, after: int, sample: bytes = b"") -> None:
        """What was left out is taken to be as dense in tokens as the sample of what was shown."""
        rated = max(0, before - after) if sample else 0
        counts = Counts(0, 1, before, after, rated, rated and rated * estimate(sample) // len(sample))
        with self._lock:
            _row(self._unflushed, server, tool).add(counts)

    def tick(self) -> None:
        self._flush(0)

    def close(self) -> None:
        self._flush(CLOSE_WAIT_SECONDS)

    def _flush(self, wait: float) -> None:
        """If another process has the file or the disk fails, the counts wait for the next flush."""
        if not self._unflushed:
            return
        home = self._folder / files.SUBFOLDER
        deadline = time.monotonic() + wait
        with suppress(OSError):
            files.make_folder(home)
            with open(home / "stats.lock", "ab", opener=files.private) as lock:
                while not files.try_lock(lock.fileno()):
                    if time.monotonic() >= deadline:
                        return
                    time.sleep(0.005)
                with self._lock:
                    fresh, self._unflushed = self._unflushed, {}
                try:
                    self._add_to_files(home, fresh)
                except OSError:
                    with self._lock:
                        _merge(self._unflushed, fresh)

    def _add_to_files(self, home: Path, fresh: Table) -> None:
        try:
            table = load(self._folder)
        except ValueError:
            table = {}
        _merge(table, fresh)
        _write(home / FILE, table)
        if any(counts.bytes_rated for counts in fresh.values()):
            # The counts are in, and must not be added again for want of a rate.
            with suppress(OSError):
                _write(home / TOKENS_FILE, table)


def _row(table: Table, server: str, tool: str) -> Counts:
    key = (server[:MAX_NAME], tool[:MAX_NAME])
    return table.get(key) or table.setdefault(key if len(table) < MAX_ROWS else (OTHER, OTHER), Counts())


def _merge(table: Table, fresh: Table) -> None:
    for (server, tool), counts in fresh.items():
        _row(table, server, tool).add(counts)
