"""The folder of originals, which several processes can share."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mcpcap.common.printable import printable
from mcpcap.rules.settings import StoreLimits
from mcpcap.store import files, sweep
from mcpcap.store.draft import DraftFile
from mcpcap.store.spool import DiskSpool

logger = logging.getLogger("mcpcap")

# After a sweep, rest this many times as long as it took, so that a large folder costs little.
REST_FACTOR = 50
# A folder's time is too coarse on some file systems to show every change.
LONGEST_PAUSE_SECONDS = 60.0
WARNING_PAUSE_SECONDS = 60.0


class BadHandle(Exception):
    """No original has this handle. The message says what to do."""


class Store:
    def __init__(self, folder: Path, limits: Callable[[], StoreLimits]) -> None:
        self.folder = folder
        self.home = folder / files.SUBFOLDER
        self.limits = limits
        self._swept: tuple[int, StoreLimits] | None = None
        self._sweep_due = 0.0
        self._rest_until = -math.inf
        self._quiet_until = -math.inf

    def draft(self, kind: files.OriginalKind) -> DraftFile:
        return DraftFile(self.home, kind, self.limits().max_bytes, self._kept, self._failed)

    def spool(self) -> DiskSpool:
        return DiskSpool(self.home)

    def find(self, handle: str) -> Path:
        """The file of an original. Raises BadHandle if there is none."""
        name = handle.strip().removeprefix(files.HANDLE_PREFIX)
        if not files.NAME.fullmatch(name):
            raise BadHandle(
                f'"{printable(handle[:60])}" is not a handle. Copy one from a marker: '
                f'"{files.HANDLE_PREFIX}" and 20 letters and digits.'
            )
        for suffix in files.KEPT.values():
            path = self.home / (name + suffix)
            with suppress(FileNotFoundError, NotADirectoryError):
                if time.time() - path.stat().st_mtime < self.limits().ttl:
                    return path
        raise BadHandle(
            f"The handle {files.HANDLE_PREFIX}{name} is unknown or has expired. "
            "Check it against the marker, or run the tool again for a new one."
        )

    def purge(self) -> tuple[int, int]:
        """Delete every original, and return their number and bytes. Raises OSError if one can't be deleted."""
        return sweep.purge(self.home)

    def tick(self) -> None:
        """Housekeeping, for a background thread."""
        with suppress(OSError):  # No folder yet, or an unusable one, which the next draft reports.
            self._sweep_if_due()

    def _sweep_if_due(self) -> None:
        if time.monotonic() < self._rest_until:
            return
        limits = self.limits()
        state = (self.home.stat().st_mtime_ns, limits)
        if state != self._swept or time.time() >= self._sweep_due:
            started = time.thread_time()
            self._sweep_due = min(sweep.sweep(self.home, limits), time.time() + LONGEST_PAUSE_SECONDS)
            self._swept = state
            rest = min((time.thread_time() - started) * REST_FACTOR, LONGEST_PAUSE_SECONDS)
            self._rest_until = time.monotonic() + rest

    def _kept(self) -> None:
        self._swept = None

    def _failed(self, cause: str) -> None:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + WARNING_PAUSE_SECONDS
            logger.warning("mcpcap: could not keep an original in %s: %s", printable(str(self.folder)), cause)
