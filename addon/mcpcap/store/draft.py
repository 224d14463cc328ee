"""An original on its way to disk."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO, Literal

from mcpcap.common.caller import Caller
from mcpcap.common.sizes import human
from mcpcap.store import files
from mcpcap.store.owner import write_record

# Writes are gathered to this size and then made on another thread while the scan goes on: filling fresh pages of the
# cache takes over 2 ms a megabyte. A draft has one such write under way at most, which bounds its memory.
BATCH_BYTES = 512 * 1024
_writer = ThreadPoolExecutor(1, "mcpcap-write")
# A sync waits for the disk, so it holds up neither the result nor the writes of the next.
_syncer = ThreadPoolExecutor(1, "mcpcap-sync")


class DraftFile:
    """Written under a locked temporary name, and renamed once whole, so a handle never opens half an original.

    No method raises: a result must be cut and delivered whatever the disk does.
    """

    def __init__(
        self,
        home: Path,
        kind: files.OriginalKind,
        *,
        owner: Caller | None,
        max_bytes: int,
        on_kept: Callable[[], None],
        on_failure: Callable[[str], None],
    ) -> None:
        self._name = files.new_name()
        self.handle = files.HANDLE_PREFIX + self._name
        self._home = home
        self._kind = kind
        self._owner = owner
        self._max_bytes = max_bytes
        self._on_kept = on_kept
        self._on_failure = on_failure
        self._state: Literal["open", "kept", "dropped"] = "open"
        self._file: BinaryIO | None = None
        self._size = 0
        self._batch: list[bytes] = []
        self._batched_from = 0
        self._writing: Future[int] | None = None

    @cached_property
    def path(self) -> Path:
        """Where the original is once it has been kept."""
        return self._home / (self._name + files.KEPT[self._kind])

    @cached_property
    def _draft_path(self) -> Path:
        return self._home / (self._name + files.DRAFT)

    def write(self, data: bytes) -> None:
        if self._state != "open":
            return
        self._size += len(data)
        if self._size > self._max_bytes:
            self._fail(f"it is larger than the store's max_bytes, {human(self._max_bytes)}")
            return
        self._batch.append(data)
        if self._file is None or self._size - self._batched_from >= BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        """Start to write what has been gathered."""
        if self._state != "open":
            return
        try:
            self._writing = _writer.submit(self._opened().write, self._next_batch())
        except OSError as error:
            self._fail(error.strerror or type(error).__name__)

    def read(self) -> Iterator[bytes]:
        """All that was written, before it is kept. Unlike the others, this raises OSError if the draft has failed."""
        if self._state != "open":
            raise OSError("the draft is gone")
        file = self._opened()
        file.write(self._next_batch())
        file.seek(0)
        yield from iter(partial(file.read, BATCH_BYTES), b"")

    def keep(self) -> bool:
        """Publish the original. Returns whether the handle opens it."""
        if self._state != "open":
            return self._state == "kept"
        try:
            self._publish()
        except OSError as error:
            self._fail(error.strerror or type(error).__name__)
            return False
        self._state = "kept"
        self._on_kept()
        _syncer.submit(_sync, self.path)
        if self._owner is not None:
            _syncer.submit(_sync, self.path.with_suffix(files.OWNER))
        return True

    def discard(self) -> None:
        if self._state == "open":
            self._state = "dropped"
            files.dispose(self._delete, self._size)

    def _publish(self) -> None:
        # Windows can't rename an open file. The sweep spares an unlocked draft while its time is fresh.
        with self._opened() as file:
            file.write(self._next_batch())
            file.flush()
            write_record(self.path, self._owner)
            now = time.time_ns()
            os.utime(self._draft_path, ns=(now, now))
        os.replace(self._draft_path, self.path)

    def _next_batch(self) -> bytes:
        """Waits for the write before it, and raises its error."""
        if self._writing is not None:
            self._writing.result()
        batch = b"".join(self._batch)
        self._batch = []
        self._batched_from = self._size
        return batch

    def _opened(self) -> BinaryIO:
        if self._file is None:
            files.make_folder(self._home)
            self._file = open(self._draft_path, "x+b", opener=files.private)  # noqa: SIM115
            files.try_lock(self._file.fileno())
        return self._file

    def _fail(self, cause: str) -> None:
        self.discard()
        self._on_failure(cause)

    def _delete(self) -> None:
        with suppress(OSError):
            self._next_batch()
        if self._file:
            with suppress(OSError):  # On a full disk the flush fails, but the descriptor is still closed.
                self._file.close()
            with suppress(OSError):
                self._draft_path.unlink()


def _sync(path: Path) -> None:
    with suppress(OSError), open(path, "r+b") as file:  # It may have been swept by now.
        os.fsync(file.fileno())
