"""A copy of mcpcap's source, taken at start-up, from which workers import.

A session may last for days, and starts workers as it needs them. An upgrade meanwhile replaces or removes the files on
disk, and a worker of another version would not understand its jobs.

A new worker runs this file before it can import anything of mcpcap's, so this file imports none of it either.
"""

import os
import sys
from functools import cache
from importlib.machinery import ModuleSpec, SourceFileLoader

type Snapshot = dict[str, tuple[str, float, bytes]]
"""For each module's name: the path of its file, the time when that was written, and its source."""


@cache
def take_snapshot() -> Snapshot:
    snapshot: Snapshot = {}
    _add_package(snapshot, "mcpcap", os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))))
    return snapshot


def _add_package(snapshot: Snapshot, package: str, folder: str) -> None:
    for entry in os.scandir(folder):
        stem = entry.name.removesuffix(".py")
        if not stem.isidentifier() or stem == "__pycache__":
            continue
        if entry.is_dir():
            _add_package(snapshot, f"{package}.{stem}", entry.path)
        elif entry.name.endswith(".py"):
            module = package if stem == "__init__" else f"{package}.{stem}"
            with open(entry.path, "rb", buffering=0) as file:
                snapshot[module] = entry.path, entry.stat().st_mtime, file.read()


def import_from(snapshot: Snapshot) -> None:
    """From now on, this process takes mcpcap's modules from the snapshot."""
    sys.meta_path.insert(0, _SnapshotFinder(snapshot))


class _SnapshotFinder:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._snapshot:
            return None
        loader = _SnapshotLoader(name, *self._snapshot[name])
        spec = ModuleSpec(name, loader, origin=loader.path, is_package=loader.is_package(name))
        spec.has_location = True
        return spec


class _SnapshotLoader(SourceFileLoader):
    """Python's own loader, shown the file as it was. So it still uses compiled code that is of that very file."""

    def __init__(self, name: str, path: str, written: float, source: bytes) -> None:
        super().__init__(name, path)
        self._written = written
        self._source = source

    def path_stats(self, path: str) -> dict[str, float]:
        return {"mtime": self._written, "size": len(self._source)}

    def get_data(self, path: str) -> bytes:
        return self._source if path == self.path else super().get_data(path)

    def set_data(self, path: str, data: bytes, *, _mode: int = 0o666) -> None:  # type: ignore[override]
        """Compiled code is saved only beside the file that it was made from."""
        if os.path.exists(self.path) and os.path.getmtime(self.path) == self._written:
            super().set_data(path, data, _mode=_mode)
