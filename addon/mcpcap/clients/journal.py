"""Make changes in the configs on disk, and keep the record from which they are undone."""

import json
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from mcpcap.clients.changes import Allow, ConfigChange, Repoint, Wrap
from mcpcap.clients.formats import Keys, is_toml, parse_config
from mcpcap.clients.splice import ConfigText
from mcpcap.common.startup import StartupError

# How often to start again when a running client writes the file while we edit it.
_ATTEMPTS = 5
_KINDS = {kind.__name__: kind for kind in (Allow, Repoint, Wrap)}


@dataclass(frozen=True)
class _Record:
    """What has been done to one file."""

    changes: list[ConfigChange] = field(default_factory=list)
    made_keys: list[Keys] = field(default_factory=list)
    made_paths: list[str] = field(default_factory=list)
    """The file, and then the folders around it, that didn't exist."""


class Journal:
    """`make` and `undo` raise OSError or ValueError, and then have left the config as it was."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            saved = json.loads(path.read_bytes()) if path.exists() else {}
            self._records = {Path(file): _loaded(record) for file, record in saved.items()}
        except (ValueError, TypeError, KeyError, AttributeError):
            raise StartupError(f"{path} is damaged: delete it, and take earlier changes out by hand") from None

    @property
    def changes(self) -> list[ConfigChange]:
        return [change for record in self._records.values() for change in record.changes]

    def make(self, file: Path, changes: list[ConfigChange]) -> list[ConfigChange]:
        """Returns them all, since two clients may share a file, and so a change."""
        earlier = self._records.get(file, _Record())
        made_paths = [str(path) for path in (file, *file.parents) if not os.path.lexists(path)] or earlier.made_paths

        def edit(config: ConfigText) -> None:
            made = [each for each in changes if _alters(each.make, config) and each not in earlier.changes]
            # Saved first, so that no crash leaves a change that can't be undone.
            self._save(file, _Record(earlier.changes + made, earlier.made_keys + config.made, made_paths))

        try:
            _rewrite(file, edit)
        except (OSError, ValueError):
            self._save(file, earlier)
            raise
        return changes

    def undo(self, file: Path, changes: list[ConfigChange]) -> list[ConfigChange]:
        """Returns those that the user hadn't taken out already."""
        record = self._records[file]
        undone: list[ConfigChange] = []
        made_keys: list[Keys] = []

        def edit(config: ConfigText) -> None:
            undone[:] = [each for each in reversed(changes) if _alters(each.undo, config)][::-1]
            made_keys[:] = [keys for keys in reversed(record.made_keys) if not config.prune(keys)][::-1]

        if file.exists():
            _rewrite(file, edit)
            if record.made_paths and not file.read_bytes().strip():
                file.unlink()
                with suppress(OSError):
                    for folder in record.made_paths[1:]:
                        os.rmdir(folder)
        left = [change for change in record.changes if change not in changes]
        self._save(file, replace(record, changes=left, made_keys=made_keys))
        return undone

    def _save(self, file: Path, record: _Record) -> None:
        self._records[file] = record
        saved = {
            str(path): asdict(each) | {"changes": [[type(change).__name__, asdict(change)] for change in each.changes]}
            for path, each in self._records.items()
            if each.changes
        }
        if saved:
            _write(self._path, json.dumps(saved, indent=1, default=str).encode())
        else:
            self._path.unlink(missing_ok=True)


def _alters(edit: Callable[[ConfigText], None], config: ConfigText) -> bool:
    before = config.text
    edit(config)
    return config.text != before


def _loaded(saved: dict[str, Any]) -> _Record:
    types: dict[str, Callable[[Any], Any]] = {"file": Path, "server_file": Path, "keys": tuple}
    changes: list[ConfigChange] = [
        _KINDS[kind](**fields | {name: convert(fields[name]) for name, convert in types.items()})
        for kind, fields in saved["changes"]
    ]
    return _Record(changes, [tuple(keys) for keys in saved["made_keys"]], saved["made_paths"])


def _rewrite(file: Path, edit: Callable[[ConfigText], None]) -> None:
    target = Path(os.path.realpath(file))
    for _ in range(_ATTEMPTS):
        old = _content(target)
        encoding = json.detect_encoding(old)
        config = ConfigText(old.decode(encoding), is_toml(file))
        if config.text.encode(encoding) != old:
            raise ValueError("it isn't UTF-8")
        edit(config)
        if (new := config.text.encode(encoding)) == old:
            return
        parse_config(config.text, config.toml)
        if _write(target, new, old):
            return
    raise ValueError("another program keeps writing it")


def _content(file: Path) -> bytes:
    return file.read_bytes() if file.exists() else b""


def _write(file: Path, data: bytes, expected: bytes | None = None) -> bool:
    """Replace a file in one step, unless it no longer holds what is expected. Returns whether it did.

    The owner and the permissions stay. A new file is for its owner alone.
    """
    status = file.stat() if file.exists() else None
    if status and not (status.st_mode & stat.S_IWUSR and os.access(file, os.W_OK)):
        raise ValueError("it is read-only")
    if status and status.st_nlink > 1:
        raise ValueError("it has a hard link, which replacing it would break")
    file.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(prefix=".mcpcap-", dir=file.parent)
    try:
        with open(descriptor, "wb") as stream:
            if status:
                if sys.platform != "win32":
                    os.chown(draft, status.st_uid, status.st_gid)
                # Before the write, so that the time is new, and a client that watches the file notices.
                shutil.copystat(file, draft)
            stream.write(data)
            stream.flush()
            os.fsync(descriptor)
        if unchanged := expected in (None, _content(file)):
            os.replace(draft, file)
        return unchanged
    finally:
        Path(draft).unlink(missing_ok=True)
