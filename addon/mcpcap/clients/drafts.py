"""Replaces a file in one step, by way of a draft. A draft of a config holds its secrets, so none may stay behind."""

import os
import secrets
import shutil
import signal
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = ".mcpcap-"
_OPEN_FILES = Path("/proc/self/fd")


def content(file: Path) -> bytes:
    return file.read_bytes() if file.exists() else b""


def replace_file(file: Path, data: bytes, *, expected: bytes | None = None) -> bool:
    """Returns False, and changes nothing, if the file no longer holds what is expected. Raises ValueError or OSError.

    The owner and the permissions stay. A new file is for its owner alone.
    """
    status = file.stat() if file.exists() else None
    if status and not (status.st_mode & stat.S_IWUSR and os.access(file, os.W_OK)):
        raise ValueError("it is read-only")
    if status and status.st_nlink > 1:
        raise ValueError("it has a hard link, which replacing it would break")
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(_PREFIX + secrets.token_hex(4))
    with _signals_held():
        try:
            descriptor, path = _open_draft(draft)
            with open(descriptor, "wb") as stream:
                if status:
                    if sys.platform != "win32":
                        os.chown(path, status.st_uid, status.st_gid)
                    # Before the write, so that the time is new, and a client that watches the file notices.
                    shutil.copystat(file, path)
                stream.write(data)
                stream.flush()
                os.fsync(descriptor)
                if expected is not None and content(file) != expected:
                    return False
                if path != draft:
                    # With a `src_dir_fd`, which an absolute path doesn't use, Python links what the path leads to.
                    os.link(path, draft, src_dir_fd=descriptor)
            os.replace(draft, file)
            return True
        finally:
            draft.unlink(missing_ok=True)


def remove_drafts(file: Path) -> None:
    """Delete what a killed mcpcap has left beside a file. No other may be writing there now."""
    for draft in Path(os.path.realpath(file)).parent.glob(_PREFIX + "[a-z0-9_]" * 8):
        with suppress(OSError):
            draft.unlink()


def _open_draft(draft: Path) -> tuple[int, Path]:
    """A descriptor, and a path to it. On Linux the file has no name yet, so not even `kill -9` leaves it behind."""
    if sys.platform == "linux" and _OPEN_FILES.is_dir():
        # Some file systems can't do this.
        with suppress(OSError):
            descriptor = os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, 0o600)
            return descriptor, _OPEN_FILES / str(descriptor)
    return os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY | getattr(os, "O_BINARY", 0), 0o600), draft


@contextmanager
def _signals_held() -> Iterator[None]:
    """Puts off the signals that would end the process with no clearing up, as when its terminal is closed."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
