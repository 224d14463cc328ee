"""What one mcpcap process owns, whatever its transport: the rules, the store, the reader and the statistics."""

import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path

from mcpcap.reader.reader import Reader
from mcpcap.rules.load import Scope, every_server
from mcpcap.rules.watch import RulesWatcher
from mcpcap.runtime.heap import Heap
from mcpcap.store.stats import Stats
from mcpcap.store.store import Store

logger = logging.getLogger("mcpcap")

DEFAULT_CONFDIR = "~/.mitmproxy"
# Changes to the rules are promised within two seconds.
TICK_SECONDS = 0.5


def rules_path(given: str | None, confdir: str = DEFAULT_CONFDIR) -> Path:
    return Path(os.path.expanduser(given or Path(confdir, "mcpcap", "rules.yaml"))).absolute()


def store_path(given: str | None, confdir: str = DEFAULT_CONFDIR) -> Path:
    return Path(os.path.expanduser(given or Path(confdir, "mcpcap", "store"))).absolute()


class Runtime:
    def __init__(self, rules_file: Path, store_folder: Path, scope: Scope = every_server) -> None:
        """Raises RulesError if the rules are bad."""
        self.watcher = RulesWatcher(rules_file, scope)
        self.store = Store(store_folder, lambda: self.watcher.rules.store)
        self.reader = Reader(self.store)
        self.stats = Stats(store_folder)
        self.beside_client = False
        """Whether the client is known to be on this machine, where it can open the store's files."""

    def tick(self) -> None:
        """One round of `keep_house`."""
        self.watcher.poll()
        self.store.tick()
        self.stats.tick()

    def close(self) -> None:
        self.reader.close()
        self.stats.close()


def keep_house(get_runtime: Callable[[], Runtime], stopping: threading.Event) -> None:
    """For a background thread of a process that is ours, since it also tunes the allocator."""
    heap = Heap()
    while not stopping.wait(TICK_SECONDS):
        try:
            get_runtime().tick()
            heap.tick()
        except Exception:
            # Were this thread to die, the rules would stop reloading and nothing would expire.
            logger.exception("mcpcap: housekeeping failed")
