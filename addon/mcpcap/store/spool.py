"""Holds a message until it is known whether it must pass whole."""

import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

from mcpcap.store import files

# Enough for a result with the default allowance of media, so that a screenshot never touches the disk.
MEMORY_BYTES = 6 * 1024**2
READ_BYTES = 1024**2


class DiskSpool:
    """The message is what the file has, followed by what memory has. So a disk that fails midway loses nothing."""

    __slots__ = ("_chunks", "_disk_failed", "_file", "_home", "_size")

    def __init__(self, home: Path) -> None:
        self._home = home
        self._chunks: list[bytes] = []
        self._size = 0
        self._file: IO[bytes] | None = None
        self._disk_failed = False

    def write(self, data: bytes) -> None:
        self._chunks.append(data)
        self._size += len(data)
        if self._size > MEMORY_BYTES and not self._disk_failed:
            try:
                self._spill()
            except OSError:
                self._disk_failed = True

    def read(self) -> list[bytes]:
        """All that was written. This closes the spool."""
        try:
            if self._file is None:
                return self._chunks
            self._file.seek(0)
            return [*iter(partial(self._file.read, READ_BYTES), b""), *self._chunks]
        finally:
            self.close()

    def close(self) -> None:
        self._chunks = []
        if self._file is not None:
            files.dispose(partial(_close, self._file), self._size)
            self._file = None
        self._size = 0

    def _spill(self) -> None:
        if self._file is None:
            # Not the system's temporary folder, which is often memory.
            files.make_folder(self._home)
            self._file = tempfile.TemporaryFile(buffering=0, dir=self._home)  # noqa: SIM115
        for index, chunk in enumerate(self._chunks):
            while chunk:  # A disk that is filling up takes part of a write.
                written = self._file.write(chunk)
                chunk = chunk[written:]
                self._chunks[index] = chunk
        self._chunks.clear()


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):
        file.close()
