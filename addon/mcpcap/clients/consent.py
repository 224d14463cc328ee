"""The changes that `init --apply` makes only when the user names their file or client.

Most are changes to a file that also reaches other people or machines, where mcpcap isn't at the same path.
"""

import os
import re
import subprocess
from pathlib import Path

from mcpcap.clients.catalog import CLIENTS, KnownClient
from mcpcap.clients.changes import ConfigChange, WrapperChange
from mcpcap.clients.places import Places

# The folders of Dropbox, OneDrive, Google Drive and Nextcloud, and those in which macOS keeps iCloud's and all others.
_SYNCED_FOLDER = re.compile(r"Dropbox( \(.*\))?|OneDrive( - .*)?|Google Drive|Nextcloud|Mobile Documents|CloudStorage")


def needs_naming(change: ConfigChange, places: Places) -> dict[Path | KnownClient, str]:
    """What the user must name, and why."""
    reasons: dict[Path | KnownClient, str] = {}
    if shared := _how_shared(change.file, places):
        reasons[change.file] = shared
    for client in CLIENTS:
        if client.name == change.client and client.max_tools and isinstance(change, WrapperChange):
            reasons[client] = f"{client.name} takes at most {client.max_tools} tools, and each server gains one"
    return reasons


def _how_shared(file: Path, places: Places) -> str | None:
    name = places.short(file)
    # Dotfiles are often links into a repository or a synced folder.
    target = Path(os.path.realpath(file))
    if _is_tracked(file) or (target != file and _is_tracked(target)):
        return f"git tracks {name}"
    if any(file.is_relative_to(folder) for folder in places.paths("<system>")):
        return f"{name} is for every user of this machine"
    if _is_in_settings_sync(file):
        return f"Settings Sync copies {name} to your other machines"
    for folder in target.parents:
        # Syncthing marks its folders with the second.
        if _SYNCED_FOLDER.fullmatch(folder.name) or os.path.exists(folder / ".stfolder"):
            return f"{name} is synced to other machines, as part of {places.short(folder)}"
    return None


def _is_in_settings_sync(file: Path) -> bool:
    """VS Code keeps what it last synced of `User/mcp.json` in `User/sync`, and likewise for each profile."""
    if file.parent.name == "User":
        state = file.parent / "sync"
    elif file.match("User/profiles/*/*"):
        state = file.parents[2] / "sync" / file.parent.name
    else:
        return False
    return os.path.exists(state / file.stem / f"lastSync{file.stem}.json")


def _is_tracked(file: Path) -> bool:
    if not any(os.path.exists(folder / ".git") for folder in file.parents) or not os.path.lexists(file):
        return False
    # A repository's own settings could make git run a file monitor, which is a program of the repository's choice.
    git = ["git", "-c", "core.fsmonitor=false", "-c", "safe.directory=*", "--literal-pathspecs", "-C", str(file.parent)]
    try:
        return bool(subprocess.run([*git, "ls-files", "--", file.name], capture_output=True, check=False).stdout)
    except OSError:
        # Without git there is no telling.
        return True
