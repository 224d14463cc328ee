"""Keeps the journal true when a wrapped server has been renamed or copied, or its project's folder has moved.

The journal says where each change was made. A wrapper found anywhere else is ours too, if it starts the same mcpcap for
the same server as a recorded one.
"""

from collections.abc import Iterable
from pathlib import Path

from mcpcap.clients.bridges import Bridge
from mcpcap.clients.changes import Repoint, WrapperChange
from mcpcap.clients.commands import Wrapper, find_wrapper
from mcpcap.clients.configs import ConfiguredServer, Survey
from mcpcap.clients.journal import Journal
from mcpcap.clients.places import Places


def follow_moves(journal: Journal, places: Places, named_files: Iterable[Path]) -> None:
    """Looks in the configs that apply here, in those that are recorded or named, and in renamed folders."""
    files = list(named_files)
    for file in dict.fromkeys(change.file for change in _wrapper_changes(journal)):
        files += [file] if file.exists() else _in_renamed_folders(file)
    for server in Survey(places, files=files).servers:
        wrapper = find_wrapper(server.command)
        if wrapper is None:
            continue
        origin = _origin(journal, server, wrapper)
        if origin and origin.file.name == server.file.name and not origin.file.exists():
            journal.note_moved_file(origin.file, server.file)
            # The server may have been renamed as well.
            origin = _origin(journal, server, wrapper)
        if origin:
            journal.note_copied_entry(origin, server)


def missing_files(journal: Journal) -> list[Path]:
    """The files that had a wrapper and aren't there now. They may be somewhere that we haven't looked."""
    return list(dict.fromkeys(change.file for change in _wrapper_changes(journal) if not change.file.exists()))


def _wrapper_changes(journal: Journal) -> list[WrapperChange]:
    return [change for change in journal.changes if isinstance(change, WrapperChange)]


def _in_renamed_folders(file: Path) -> list[Path]:
    """The same file in each neighbour of the outermost folder that is missing."""
    missing = [folder for folder in file.parents if not folder.exists()]
    if not missing:
        return []
    return sorted(missing[-1].parent.glob(f"*/{file.relative_to(missing[-1]).as_posix()}"))


def _origin(journal: Journal, server: ConfiguredServer, wrapper: Wrapper) -> WrapperChange | None:
    """The change that wrote this wrapper somewhere else. None if it is recorded where it is, or isn't ours."""
    changes = [change for change in _wrapper_changes(journal) if isinstance(change, Bridge) == wrapper.is_bridge]
    if any(change.file == server.file and change.keys == server.command_keys for change in changes):
        return None
    launchers = [change.launcher for change in changes]
    launchers += [change.new for change in journal.changes if isinstance(change, Repoint)]
    if not any(wrapper.launcher[-len(launcher) :] == launcher for launcher in launchers):
        return None
    origins = [change for change in changes if change.is_for_server_of(wrapper)]
    if wrapper.is_bridge:
        # Undoing a bridge writes the entry in its client's own spelling.
        origins = [change for change in origins if change.file.name == server.file.name]
    # A new name in the same file is the likeliest, and then a file that has moved.
    origins.sort(key=lambda change: (change.file != server.file, change.file.exists()))
    return origins[0] if origins else None
