"""Bytes that can be read from any offset without holding them: an original, or a part of one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO, Protocol

BLOCK = 256 * 1024


def as_text(data: bytes) -> str:
    """What isn't UTF-8, as a lone surrogate isn't, is spelled out: clients fail on it, and U+FFFD would hide which."""
    return data.decode(errors="backslashreplace")


class View(Protocol):
    def read(self, offset: int, size: int) -> bytes:
        """Fewer than `size` bytes only at the end."""

    def size(self) -> int: ...

    def __hash__(self) -> int:
        """By identity, for the caches of what has been learnt about a view."""


def blocks(view: View, offset: int = 0) -> Iterator[bytes]:
    while block := view.read(offset, BLOCK):
        yield block
        offset += len(block)


class FileView:
    """Open only during a read or `held_open`, so that a cached view never keeps a swept original on the disk."""

    def __init__(self, path: Path, on_read: Callable[[], None] = lambda: None) -> None:
        """`on_read` is called at each read, which tells a worker's watchdog that it is getting on."""
        self._path = path
        self._on_read = on_read
        self._size = path.stat().st_size
        self._held: BinaryIO | None = None

    @contextmanager
    def held_open(self) -> Iterator[None]:
        """For many small reads. On Windows, opening a file costs far more than one of those."""
        with open(self._path, "rb") as self._held:
            try:
                yield
            finally:
                self._held = None

    def read(self, offset: int, size: int) -> bytes:
        self._on_read()
        if offset >= self._size:
            return b""
        with nullcontext(self._held) if self._held else open(self._path, "rb") as file:
            file.seek(offset)
            return file.read(min(size, self._size - offset))

    def size(self) -> int:
        return self._size


class Slice:
    """A stretch of another view, between a prefix and a suffix."""

    def __init__(self, view: View, start: int, end: int, prefix: bytes = b"", suffix: bytes = b"") -> None:
        self._view = view
        self._start = start
        self._length = end - start
        self._prefix = prefix
        self._suffix = suffix

    def read(self, offset: int, size: int) -> bytes:
        data = self._prefix[offset : offset + size]
        in_stretch = max(offset - len(self._prefix), 0)
        if in_stretch < self._length:
            data += self._view.read(self._start + in_stretch, min(size - len(data), self._length - in_stretch))
        in_suffix = max(in_stretch - self._length, 0)
        return data + self._suffix[in_suffix : in_suffix + size - len(data)]

    def size(self) -> int:
        return len(self._prefix) + self._length + len(self._suffix)


class BytesView:
    def __init__(self, data: bytes) -> None:
        self._data = data

    def read(self, offset: int, size: int) -> bytes:
        return self._data[offset : offset + size]

    def size(self) -> int:
        return len(self._data)
