"""Make changes in the configs on disk, and keep the record from which they are undone."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from mcpcap.clients.bridges import Bridge
from mcpcap.clients.changes import Allow, ConfigChange, Repoint, Wrap, WrapperChange
from mcpcap.clients.configs import ConfiguredServer
from mcpcap.clients.drafts import content, remove_drafts, replace_file
from mcpcap.clients.formats import Keys, is_toml, parse_config
from mcpcap.clients.splice import ConfigText
from mcpcap.common.startup import StartupError

# How often to start again when a running client writes the file while we edit it.
_ATTEMPTS = 5
_KINDS = {kind.__name__: kind for kind in (Allow, Bridge, Repoint, Wrap)}


@dataclass
class _Record:
    """What has been done to one file."""

    changes: list[ConfigChange] = field(default_factory=list)
    made_keys: list[Keys] = field(default_factory=list)
    """The lists and tables that didn't exist."""
    made_paths: list[str] = field(default_factory=list)
    """The file, and then the folders around it, that didn't exist."""


class Journal:
    """Only one process may have it open at a time.

    `make` and `undo` raise OSError or ValueError, and then have left the config as it was.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            saved = json.loads(content(path) or "{}")
            self._records = {Path(file): _loaded(record) for file, record in saved.items()}
        except (ValueError, TypeError, KeyError, AttributeError):
            raise StartupError(f"{path} is damaged: delete it, and take earlier changes out by hand") from None
        # A file is recorded before it is written, so these are all the places where a draft can have been left.
        for file in (path, *self._records):
            remove_drafts(file)

    @property
    def changes(self) -> list[ConfigChange]:
        return [change for record in self._records.values() for change in record.changes]

    def make(self, file: Path, changes: list[ConfigChange]) -> list[ConfigChange]:
        """Returns them all, since two clients may share a file, and so a change."""
        earlier = self._records.get(file, _Record())
        missing_paths = [str(path) for path in (file, *file.parents) if not os.path.lexists(path)]

        def edit(config: ConfigText) -> None:
            made = [change for change in changes if _alters(change.make, config)]
            self._records[file] = _Record(
                changes=[change for change in earlier.changes if change not in made] + made,
                made_keys=earlier.made_keys + config.made,
                made_paths=missing_paths or earlier.made_paths,
            )
            # Saved first, so that no crash leaves a change that can't be undone.
            self._save()

        try:
            _rewrite(file, edit)
        except (OSError, ValueError):
            self._records[file] = earlier
            self._save()
            raise
        return changes

    def undo(self, file: Path, changes: list[ConfigChange]) -> list[ConfigChange]:
        """Returns those that the user hadn't taken out already."""
        record = self._records[file]
        undone: list[ConfigChange] = []
        keys_left: list[Keys] = []

        def edit(config: ConfigText) -> None:
            undone.clear()
            keys_left.clear()
            for change in reversed(changes):
                if _alters(change.undo, config):
                    undone.insert(0, change)
            for keys in reversed(record.made_keys):
                if not config.prune(keys):
                    keys_left.insert(0, keys)

        if file.exists():
            _rewrite(file, edit)
            if record.made_paths and not file.read_bytes().strip():
                file.unlink()
                with suppress(OSError):
                    for folder in record.made_paths[1:]:
                        os.rmdir(folder)
        record.changes = [change for change in record.changes if change not in changes]
        record.made_keys = keys_left
        self._save()
        return undone

    def note_moved_file(self, old: Path, new: Path) -> None:
        """From now on, what was done to `old` is undone in `new`."""
        moved = self._records.pop(old)
        record = self._records.setdefault(new, _Record())
        record.changes[:0] = [replace(change, file=new) for change in moved.changes]
        record.made_keys[:0] = moved.made_keys
        for each in self._records.values():
            each.changes = [
                replace(change, server_file=new) if change.server_file == old else change for change in each.changes
            ]
        self._save()

    def note_copied_entry(self, origin: WrapperChange, copy: ConfiguredServer) -> None:
        """What was done inside the entry of `origin` is from now on also undone in that of `copy`."""
        entry = origin.keys[:-1] if copy.is_nested else origin.keys

        def is_inside(keys: Keys) -> bool:
            return keys[: len(entry)] == entry

        def in_copy(keys: Keys) -> Keys:
            return copy.keys + keys[len(entry) :]

        source = self._records[origin.file]
        record = self._records.setdefault(copy.file, _Record())
        record.changes += [
            replace(change, server=copy.name, server_file=copy.file, file=copy.file, keys=in_copy(change.keys))
            for change in source.changes
            if is_inside(change.keys)
        ]
        record.made_keys += [in_copy(keys) for keys in source.made_keys if is_inside(keys)]
        self._save()

    def _save(self) -> None:
        saved = {str(file): _stored(record) for file, record in self._records.items() if record.changes}
        if saved:
            replace_file(self._path, json.dumps(saved, indent=1, default=str).encode())
        else:
            self._path.unlink(missing_ok=True)


def _alters(edit: Callable[[ConfigText], None], config: ConfigText) -> bool:
    before = config.text
    edit(config)
    return config.text != before


def _stored(record: _Record) -> dict[str, Any]:
    changes = [[type(change).__name__, asdict(change)] for change in record.changes]
    return {"changes": changes, "made_keys": record.made_keys, "made_paths": record.made_paths}


def _loaded(saved: dict[str, Any]) -> _Record:
    changes: list[ConfigChange] = []
    for kind, fields in saved["changes"]:
        fields.update(file=Path(fields["file"]), server_file=Path(fields["server_file"]), keys=tuple(fields["keys"]))
        if kind == "Repoint" and isinstance(fields["old"], str):
            # Before version 0.3, a launcher was replaced as one word.
            fields.update(old=[fields["old"]], new=[fields["new"]])
        changes.append(_KINDS[kind](**fields))
    return _Record(changes, made_keys=[tuple(keys) for keys in saved["made_keys"]], made_paths=saved["made_paths"])


def _rewrite(file: Path, edit: Callable[[ConfigText], None]) -> None:
    target = Path(os.path.realpath(file))
    for _ in range(_ATTEMPTS):
        old = content(target)
        encoding = json.detect_encoding(old)
        config = ConfigText(old.decode(encoding), toml=is_toml(file))
        if config.text.encode(encoding) != old:
            raise ValueError("it isn't UTF-8")
        edit(config)
        new = config.text.encode(encoding)
        if new == old:
            return
        # This raises rather than let us write a config that no client could read.
        parse_config(config.text, config.toml)
        if replace_file(target, new, expected=old):
            return
    raise ValueError("another program keeps writing it")
