"""Tells whether entries can be counted as files, which they can't once a path has come twice."""

_REMEMBERED = 16_384


class SeenPaths:
    def __init__(self) -> None:
        self._hashes: set[int] = set()

    def may_repeat(self, path: bytes) -> bool:
        """Notes a path, and says whether it has come before, or there have been too many to tell."""
        if hash(path) in self._hashes or len(self._hashes) >= _REMEMBERED:
            return True
        self._hashes.add(hash(path))
        return False
