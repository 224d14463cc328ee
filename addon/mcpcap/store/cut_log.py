"""The latest cuts, one line of JSON for each, which every process that shares the store appends to."""

import json
import os
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from mcpcap.common.cut_entry import CutEntry
from mcpcap.store import files

FILE = "cuts.jsonl"
OLDER_FILE = "cuts.1.jsonl"
# About a thousand cuts. A file of this size replaces the older one.
MAX_BYTES = 256 * 1024
# Clients choose their own names and those of the tools.
MAX_NAME = 128


def append(home: Path, entry: CutEntry) -> None:
    """Raises OSError."""
    fields = {key: value[:MAX_NAME] if isinstance(value, str) else value for key, value in asdict(entry).items()}
    # The line end comes first, so that a line that a full disk broke off spoils no other.
    line = b"\n" + json.dumps(fields).encode()
    files.make_folder(home)
    with open(home / FILE, "ab", buffering=0, opener=files.private) as file:
        file.write(line)
        end = file.tell()
    # Only one writer's line crosses the mark, so no lock is needed. If that writer fails, there is the next multiple.
    if end % MAX_BYTES < len(line):
        os.replace(home / FILE, home / OLDER_FILE)


def read(home: Path) -> list[CutEntry]:
    """With the newest last. Raises OSError."""
    entries = []
    for name in (OLDER_FILE, FILE):
        with suppress(FileNotFoundError):
            for line in (home / name).read_bytes().splitlines():
                with suppress(ValueError, TypeError):
                    entries.append(CutEntry(**json.loads(line)))
    return entries


def delete(home: Path) -> None:
    for name in (FILE, OLDER_FILE):
        (home / name).unlink(missing_ok=True)
