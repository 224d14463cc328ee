"""Bytes that can be read from any offset without holding them: an original, or a part of one."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

BLOCK = 256 * 1024


class View(Protocol):
    def read(self, offset: int, size: int) -> bytes:
        """Fewer than `size` bytes only at the end."""

    def size(self) -> int: ...


class FileView:
    """Opens the file for each read, so that a cached view never keeps a swept original on the disk."""

    def __init__(self, path: Path, on_read: Callable[[], None] = lambda: None) -> None:
        self._path = path
        self._on_read = on_read
        self._size = path.stat().st_size

    def read(self, offset: int, size: int) -> bytes:
        self._on_read()
        if offset >= self._size:
            return b""
        with open(self._path, "rb") as file:
            file.seek(offset)
            return file.read(min(size, self._size - offset))

    def size(self) -> int:
        return self._size


def character_start(data: bytes, position: int) -> int:
    """Step back to the first byte of the UTF-8 character that `position` is in."""
    for start in range(position, max(position - 4, -1), -1):
        if start >= len(data) or data[start] & 0xC0 != 0x80:
            return start
    return position
