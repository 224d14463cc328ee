"""Where the proxy writes its CA and its bundles of roots, and how two proxies that start at once agree on one CA."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mitmproxy import ctx

from mcpcap.common.printable import escaped
from mcpcap.common.startup import StartupError
from mcpcap.runtime.runtime import store_path
from mcpcap.store.files import private, try_lock

CA_FILE = "mitmproxy-ca.pem"
# mitmproxy needs both, and writes them if they are missing.
_CA_FILES = (CA_FILE, "mitmproxy-dhparam.pem")


def writable_confdir() -> Path:
    """mitmproxy's `confdir`. If that is read-only and a store has been named, a folder in the store stands in."""
    if not _can_write(_confdir()) and ctx.options.mcpcap_store:
        return store_path(ctx.options.mcpcap_store) / "mcpcap-confdir"
    return _confdir()


def ca_folder() -> Path:
    """A CA that the user has provided is used where it is."""
    return _confdir() if _has_ca(_confdir()) else writable_confdir()


@contextmanager
def turn_at_ca() -> Iterator[Path]:
    """Gives the CA's folder to one process at a time. Two that each made a CA would overwrite each other's file."""
    folder = ca_folder()
    if not _can_write(folder):
        if not _has_ca(folder):
            raise StartupError(f"can't write to {escaped(str(folder))}. Give --store a folder that can be written.")
        yield folder
        return
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with open(folder / "mcpcap-ca.lock", "ab", opener=private) as lock:
        while not try_lock(lock.fileno()):
            time.sleep(0.05)
        yield folder


def _confdir() -> Path:
    return Path(ctx.options.confdir).expanduser().absolute()


def _has_ca(folder: Path) -> bool:
    return all(os.path.exists(folder / name) for name in _CA_FILES)


def _can_write(folder: Path) -> bool:
    """Also true if the folder can be made."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    return os.access(nearest, os.W_OK)
