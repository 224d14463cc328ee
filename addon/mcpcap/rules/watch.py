"""Keep the rules current while their files change."""

import logging
import os
import time
from pathlib import Path

from mcpcap.common.printable import escaped
from mcpcap.rules.load import RulesError, Scope, every_server, host_files, load_rules, shipped_file

logger = logging.getLogger("mcpcap")

# An editor empties or moves a file before it writes it, and no rules at all are valid rules.
_SETTLE_SECONDS = 0.05


class RulesWatcher:
    def __init__(self, path: Path, scope: Scope = every_server) -> None:
        """Raises RulesError if the rules are bad."""
        self.path = path
        self._scope = scope
        self._shipped = shipped_file()
        self._seen = self._stamps()
        self.rules = load_rules(path, scope)

    def poll(self) -> None:
        """Reload if a file changed. Bad rules are reported once, and the last good ones stay."""
        stamps = self._stamps()
        if stamps == self._seen:
            return
        time.sleep(_SETTLE_SECONDS)
        if stamps != self._stamps():
            return
        self._seen = stamps
        try:
            self.rules = load_rules(self.path, self._scope)
        except RulesError as error:
            logger.warning("mcpcap: %s (the last good rules stay)", error)
        else:
            logger.info("mcpcap: reloaded the rules at %s", escaped(str(self.path)))

    def _stamps(self) -> object:
        """Something that differs after any change to the rules."""
        try:
            files = [self._shipped, self.path, *host_files(self.path, self._scope)]
        except RulesError as error:
            return str(error)
        return [(file, _stamp(file)) for file in files]


def _stamp(file: Path) -> object:
    try:
        status = file.stat()
    except OSError as error:
        return error.errno, os.path.islink(file)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
