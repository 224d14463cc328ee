"""Deletes what has expired, what is over the quota, and what a killed process left."""

import math
import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mcpcap.rules.settings import StoreLimits
from mcpcap.store import files

# A live draft is unlocked for an instant after it is created, and again before it is renamed.
GRACE_SECONDS = 2.0
IN_USE_SECONDS = 15.0

_SUFFIXES = "|".join(map(re.escape, (*files.KEPT.values(), files.DRAFT, files.OWNER, files.OBSOLETE)))
_CACHE_SUFFIX = rf"\.[0-9a-f]{{16}}{re.escape(files.CACHE)}"
_OURS = re.compile(rf"(?P<name>{files.NAME.pattern})(?:{_SUFFIXES}|{_CACHE_SUFFIX})")


class StoredFile(NamedTuple):
    written: float
    size: int
    name: str
    """That of its original."""
    suffix: str
    path: str

    @property
    def is_original(self) -> bool:
        return self.suffix in files.KEPT.values()


def sweep(home: Path, limits: StoreLimits) -> float:
    """Returns the time at which another sweep could find work, if nothing is added meanwhile."""
    now = time.time()
    due = math.inf
    originals, others = _listed(home)
    # Drafts don't count towards the quota: one that turns out too large must not have cost the others their place.
    total = 0
    kept = set()
    for original in originals:
        total += original.size
        if total <= limits.max_bytes and now - original.written < limits.ttl:
            kept.add(original.name)
            due = min(due, original.written + limits.ttl)
        else:
            with suppress(OSError):
                os.unlink(original.path)
    for file in others:
        if file.name in kept and file.suffix == files.OWNER:
            continue
        # Caches get only the room that the originals leave.
        if file.name in kept and file.suffix == files.CACHE and total + file.size <= limits.max_bytes:
            total += file.size
            continue
        with suppress(OSError):
            if _is_in_use(file, now):
                due = min(due, now + GRACE_SECONDS)
            else:
                os.unlink(file.path)
    return due


def purge(home: Path) -> tuple[int, int]:
    """Delete every original, and return their number and bytes. Drafts still being written stay."""
    originals, others = _listed(home)
    count = size = 0
    for original in originals:
        with suppress(FileNotFoundError):
            _delete(original.path)
            count += 1
            size += original.size
    for file in others:
        with suppress(FileNotFoundError):
            if not _is_in_use(file, now=math.inf):
                _delete(file.path)
    return count, size


def _listed(home: Path) -> tuple[list[StoredFile], list[StoredFile]]:
    """The originals and our other files, each with the newest first. Nothing else is ever deleted."""
    found = []
    with suppress(FileNotFoundError), os.scandir(home) as listing:
        for item in listing:
            ours = _OURS.fullmatch(item.name)
            if ours and item.is_file(follow_symlinks=False):
                with suppress(FileNotFoundError):  # Another process got there first.
                    status = item.stat()
                    suffix = os.path.splitext(item.name)[1]
                    found.append(StoredFile(status.st_mtime, status.st_size, ours["name"], suffix, item.path))
    found.sort(reverse=True)
    return [file for file in found if file.is_original], [file for file in found if not file.is_original]


def _is_in_use(file: StoredFile, now: float) -> bool:
    """A draft is while it has a writer, and an owner's record while its original exists or may yet appear."""
    if file.suffix == files.OWNER:
        # The draft comes first, so that one that is renamed meanwhile is seen under one name or the other.
        return any(Path(file.path).with_suffix(suffix).exists() for suffix in (files.DRAFT, *files.KEPT.values()))
    if file.suffix != files.DRAFT:
        return False
    if now - file.written < GRACE_SECONDS:
        return True
    with open(file.path, "r+b") as draft:
        return not files.try_lock(draft.fileno())


def _delete(path: str) -> None:
    """Windows can't delete a file while a sync or a reader has it open, which neither does for long."""
    deadline = time.monotonic() + IN_USE_SECONDS
    while sys.platform == "win32" and time.monotonic() < deadline:
        with suppress(PermissionError):
            return os.unlink(path)
        time.sleep(0.05)
    os.unlink(path)
