"""The folder of originals, which several processes can share."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mcpcap.common.caller import Caller
from mcpcap.common.cut_entry import CutEntry
from mcpcap.common.printable import printable
from mcpcap.rules.settings import StoreLimits
from mcpcap.store import cut_log, files, owner, sweep
from mcpcap.store.draft import DraftFile
from mcpcap.store.spool import DiskSpool

logger = logging.getLogger("mcpcap")

# After a sweep, rest this many times as long as it took, so that a large folder costs little.
REST_FACTOR = 50
# A folder's time is too coarse on some file systems to show every change.
LONGEST_PAUSE_SECONDS = 60.0
WARNING_PAUSE_SECONDS = 60.0


class BadHandle(Exception):
    """No original that the caller may read has this handle. The message says what to do."""


class Store:
    def __init__(self, folder: Path, limits: Callable[[], StoreLimits]) -> None:
        self.folder = folder
        self.home = folder / files.SUBFOLDER
        self.limits = limits
        self._swept: tuple[int, StoreLimits] | None = None
        self._sweep_due = 0.0
        self._rest_until = -math.inf
        self._quiet_until = -math.inf

    def draft(self, kind: files.OriginalKind, caller: Caller | None = None) -> DraftFile:
        """Begin an original that `caller` has fetched."""
        max_bytes = self.limits().max_bytes
        return DraftFile(
            self.home, kind, owner=caller, max_bytes=max_bytes, on_kept=self._kept, on_failure=self._failed
        )

    def spool(self) -> DiskSpool:
        return DiskSpool(self.home)

    def find(self, handle: str, caller: Caller | None = None) -> Path:
        """The file of an original. Raises BadHandle, in the same words if there is none and if it is another's."""
        name = handle.strip().removeprefix(files.HANDLE_PREFIX)
        if not files.NAME.fullmatch(name):
            raise BadHandle(
                f'"{printable(handle[:60])}" is not a handle. Copy one from a marker: '
                f'"{files.HANDLE_PREFIX}" and 20 letters and digits.'
            )
        path = self._unexpired(name)
        if path is not None and (caller is None or owner.may_read(path, caller)):
            return path
        causes = "is unknown or has expired"
        if caller is not None:
            causes += ", or it came from another server or with other credentials"
        raise BadHandle(
            f"The handle {files.HANDLE_PREFIX}{name} {causes}. "
            "Check it against the marker, or run the tool again for a new one."
        )

    def log_cut(self, entry: CutEntry) -> None:
        with suppress(OSError):  # A result must be delivered whatever the disk does.
            cut_log.append(self.home, entry)

    def purge(self) -> tuple[int, int]:
        """Delete every original and the log of cuts, and give the originals' number and bytes. Raises OSError."""
        deleted = sweep.purge(self.home)
        cut_log.delete(self.home)
        return deleted

    def tick(self) -> None:
        """Housekeeping, for a background thread."""
        with suppress(OSError):  # No folder yet, or an unusable one, which the next draft reports.
            self._sweep_if_due()

    def _unexpired(self, name: str) -> Path | None:
        for suffix in files.KEPT.values():
            path = self.home / (name + suffix)
            with suppress(FileNotFoundError, NotADirectoryError):
                if time.time() - path.stat().st_mtime < self.limits().ttl:
                    return path
        return None

    def _sweep_if_due(self) -> None:
        """A sweep is due if the folder or the limits have changed since the last, or if something has expired."""
        if time.monotonic() < self._rest_until:
            return
        limits = self.limits()
        state = (self.home.stat().st_mtime_ns, limits)
        if state == self._swept and time.time() < self._sweep_due:
            return
        started = time.thread_time()
        next_expiry = sweep.sweep(self.home, limits)
        rest = (time.thread_time() - started) * REST_FACTOR
        self._swept = state
        self._sweep_due = min(next_expiry, time.time() + LONGEST_PAUSE_SECONDS)
        self._rest_until = time.monotonic() + min(rest, LONGEST_PAUSE_SECONDS)

    def _kept(self) -> None:
        self._swept = None

    def _failed(self, cause: str) -> None:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + WARNING_PAUSE_SECONDS
            logger.warning("mcpcap: could not keep an original in %s: %s", printable(str(self.folder)), cause)
