"""What one mcpcap process owns, whatever its transport: the rules, the store, the reader and the statistics."""

import ctypes
import sys
import time
from pathlib import Path

from mcpcap.rules.watch import RulesWatcher
from mcpcap.store.reader import Reader
from mcpcap.store.stats import Stats
from mcpcap.store.store import Store

DEFAULT_CONFDIR = "~/.mitmproxy"
# Changes to the rules are promised within two seconds.
TICK_SECONDS = 0.5
# With less work than this between two ticks, traffic has paused.
_IDLE_CPU_SECONDS = 0.02


def rules_path(given: str | None, confdir: str = DEFAULT_CONFDIR) -> Path:
    return Path(given or Path(confdir, "mcpcap", "rules.yaml")).expanduser().absolute()


def store_path(given: str | None, confdir: str = DEFAULT_CONFDIR) -> Path:
    return Path(given or Path(confdir, "mcpcap", "store")).expanduser().absolute()


class Runtime:
    def __init__(self, rules_file: Path, store_folder: Path) -> None:
        """Raises RulesError if the rules are bad."""
        self.watcher = RulesWatcher(rules_file)
        self.store = Store(store_folder, lambda: self.watcher.rules.store)
        self.reader = Reader(self.store)
        self.stats = Stats(store_folder)
        self._cpu_time = 0.0
        self._has_worked = False

    def tick(self) -> None:
        """Housekeeping, for a background thread to call every TICK_SECONDS."""
        self.watcher.poll()
        self.store.tick()
        self.stats.tick()
        worked = time.process_time() - self._cpu_time
        self._cpu_time += worked
        if worked > _IDLE_CPU_SECONDS:
            self._has_worked = True
        elif self._has_worked:
            self._has_worked = False
            _release_free_memory()

    def close(self) -> None:
        self.reader.close()
        self.stats.close()


def _release_free_memory() -> None:
    """glibc keeps freed blocks that lie between live ones: 70 MB, after a burst from 200 clients."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
