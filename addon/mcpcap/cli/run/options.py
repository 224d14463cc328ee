"""What both processes of `mcpcap run` work out from its options and its environment."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from mcpcap.runtime.runtime import DEFAULT_CONFDIR, rules_path


@dataclass(frozen=True)
class RunOptions:
    settings: list[str]
    """mitmproxy's options, each as for `--set`."""

    @property
    def rules_file(self) -> Path:
        return rules_path(self._value("mcpcap_rules"), self._confdir)

    @property
    def log(self) -> Path:
        return self._folder / "run.log"

    @property
    def addresses(self) -> Path:
        return self._folder / "run"

    @property
    def may_name_relative_paths(self) -> bool:
        """Our own paths are made absolute at the start, but mitmproxy reads some of its files for each connection."""
        return not all(setting.startswith("mcpcap_") for setting in self.settings)

    def fingerprint(self) -> str:
        """Equal for two runs whose proxies would be alike in every way, down to the installation of mcpcap."""
        conditions = (self.settings, os.getcwd(), sorted(os.environ.items()), __file__, os.path.getmtime(__file__))
        return hashlib.sha256(ascii(conditions).encode()).hexdigest()

    @property
    def _confdir(self) -> str:
        return self._value("confdir") or DEFAULT_CONFDIR

    @property
    def _folder(self) -> Path:
        return Path(self._confdir, "mcpcap").expanduser().absolute()

    def _value(self, option: str) -> str | None:
        values = [value for name, _, value in (setting.partition("=") for setting in self.settings) if name == option]
        return values[-1] if values else None
