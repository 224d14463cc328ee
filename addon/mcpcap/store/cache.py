"""What a query has made of an original. It lies beside the original, and is swept before any original is."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from mcpcap.store import files


def cached(original: Path, key: str, build: Callable[[Path], None]) -> Path:
    """The file for `key`, which `build` fills unless that has been done. Like an original, it appears whole."""
    digest = hashlib.sha256(key.encode()).hexdigest()[:16]
    path = original.with_suffix(f".{digest}{files.CACHE}")
    if path.exists():
        return path
    draft = original.with_name(files.new_name() + files.DRAFT)
    try:
        with open(draft, "xb", opener=files.private) as file:
            files.try_lock(file.fileno())
            build(draft)
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    if not original.exists():  # It was purged meanwhile.
        path.unlink(missing_ok=True)
        raise FileNotFoundError
    return path
