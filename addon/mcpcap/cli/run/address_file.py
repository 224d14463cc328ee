"""The file in which a running proxy keeps the variables that lead to it.

It has the form of Claude Code's settings, since it is also how a background session gets the variables. Such a session
reads the file again whenever it is resumed, perhaps days later. So the file is never deleted: a proxy locks one of a
few numbered files while it runs, and empties it when it ends.
"""

import itertools
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from mcpcap.store.files import private, try_lock

_FINGERPRINT = "MCPCAP_RUN"


class ProxyAddress(NamedTuple):
    file: Path
    variables: dict[str, str]

    @property
    def url(self) -> str:
        return self.variables["HTTPS_PROXY"]


@contextmanager
def published(folder: Path, variables: dict[str, str], fingerprint: str) -> Iterator[ProxyAddress]:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    # A proxy that was killed has left its address behind.
    for path in folder.glob("*.json"):
        with _open(path) as file:
            if try_lock(file.fileno()):
                _write(file, {})
    for number in itertools.count():
        path = folder / f"{number}.json"
        with _open(path) as file:
            if try_lock(file.fileno()):
                _write(file, variables | {_FINGERPRINT: fingerprint})
                try:
                    yield ProxyAddress(path, variables)
                finally:
                    _write(file, {})
                return


def find_running(folder: Path, fingerprint: str) -> ProxyAddress | None:
    """The proxy of an earlier run with the same fingerprint, if it is still there."""
    for path in folder.glob("*.json"):
        # It may be in the middle of being written.
        with suppress(ValueError, KeyError), _open(path) as file:
            variables = json.load(file)["env"]
            if variables.pop(_FINGERPRINT) == fingerprint and not try_lock(file.fileno()):
                return ProxyAddress(path, variables)
    return None


def _open(path: Path) -> IO[str]:
    return open(path, "r+", encoding="utf-8", opener=private)


def _write(file: IO[str], variables: dict[str, str]) -> None:
    file.seek(0)
    json.dump({"env": variables}, file)
    file.truncate()
    file.flush()
