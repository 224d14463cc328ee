"""The store's folder and files: their names, their privacy and their locks."""

import base64
import os
import re
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Literal

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

# All that we write is in this subfolder of the store, which may be a folder of the user's own. The number is the
# format version: another version gets another subfolder, and neither touches the other's.
SUBFOLDER = "mcpcap-v1"

HANDLE_PREFIX = "mcpcap:"
NAME = re.compile(r"[a-z2-7]{20}")  # 100 random bits
type OriginalKind = Literal["text", "json"]
KEPT = {"text": ".txt", "json": ".json"}
DRAFT = ".part"
CACHE = ".db"
OWNER = ".owner"
# Version 0.1 kept an index of lines beside a large original. Nothing reads it, but it is swept.
OBSOLETE = ".lines"

# Freeing a file's pages takes time in proportion to its size, which for more than this would hold up other calls.
SLOW_TO_DELETE = 64 * 1024**2


def new_name() -> str:
    return base64.b32encode(os.urandom(15))[:20].decode().lower()


def make_folder(home: Path) -> None:
    """Make sure that the subfolder exists and that only its owner can list it, since its file names are handles."""
    try:
        mode = home.stat().st_mode
    except FileNotFoundError:
        home.parent.mkdir(0o700, parents=True, exist_ok=True)
        home.mkdir(0o700, exist_ok=True)
    else:
        if mode & 0o077:
            home.chmod(mode & 0o700)


def private(path: str, flags: int) -> int:
    """An opener for `open`: it creates a missing file, for its owner alone."""
    return os.open(path, flags | os.O_CREAT, 0o600)


def try_lock(descriptor: int) -> bool:
    """Lock a file unless someone else has. The lock ends when the file is closed, or its process dies."""
    if sys.platform == "win32":
        # Its locks bar reads and writes, even SQLite's in this process, so this one is on a byte that no file reaches.
        position = os.lseek(descriptor, 0, os.SEEK_CUR)
        os.lseek(descriptor, 2**40, os.SEEK_SET)
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except OSError:
            return False
        finally:
            os.lseek(descriptor, position, os.SEEK_SET)
    else:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return False
    return True


def dispose(delete: Callable[[], None], size: int) -> None:
    """Run `delete`, on a thread of its own if the file is large."""
    if size < SLOW_TO_DELETE:
        delete()
    else:
        threading.Thread(target=delete, name="mcpcap-delete").start()
