"""The folders in which clients keep their configs, on each system."""

import itertools
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mcpcap.common.printable import escaped

SYSTEM_ROOT = Path("/")


@dataclass(frozen=True)
class Places:
    home: Path
    cwd: Path
    environ: Mapping[str, str]
    platform: str

    @classmethod
    def here(cls) -> "Places":
        return cls(Path.home(), Path.cwd(), os.environ, sys.platform)

    def paths(self, *patterns: str) -> list[Path]:
        """The files that the patterns stand for, in order, whether or not they exist.

        A pattern starts with `$VARIABLE` or a name from `_folders`, and may hold `{a,b}` and `*`. In `A or B`, B
        counts only if A's variable isn't set.
        """
        paths: list[Path] = []
        for pattern in patterns:
            for choice in pattern.split(" or "):
                start, _, rest = choice.partition("/")
                folders = self._folders(start)
                for folder, name in itertools.product(folders, _without_braces(rest)):
                    paths += sorted(folder.glob(name)) if "*" in name else [folder / name]
                if folders:
                    break
        return list(dict.fromkeys(paths))

    def _folders(self, name: str) -> list[Path]:
        match name, self.platform:
            case "~", _:
                return [self.home]
            case "<project>", _:
                return self.project_folders
            case "<parents>", _:
                return [*reversed(self.cwd.parents), self.cwd]
            case "<config>", _:  # where terminal programs look, on macOS and Windows too
                return self.paths("$XDG_CONFIG_HOME or ~/.config")
            case "<data>", "win32":
                return self.paths("$LOCALAPPDATA or ~/AppData/Local")
            case "<data>", _:
                return self.paths("~/.local/share")
            case "<apps>", "win32":  # where desktop apps look
                return self.paths("$APPDATA or ~/AppData/Roaming")
            case "<apps>", "darwin":
                return self.paths("~/Library/Application Support")
            case "<apps>", _:
                return self._folders("<config>")
            case "<system>", "win32":  # where an administrator configures a client for every user
                return self.paths("$PROGRAMDATA", "$PROGRAMFILES")
            case "<system>", _:
                return [SYSTEM_ROOT / "etc", SYSTEM_ROOT / "Library/Application Support"]
        value = self.environ.get(name.removeprefix("$"))
        return [self.cwd / value] if value else []

    @property
    def project_folders(self) -> list[Path]:
        """From the root of the git repository down to the working directory, or that alone outside a repository."""
        folders: list[Path] = []
        for folder in (self.cwd, *self.cwd.parents):
            folders.insert(0, folder)
            if os.path.exists(folder / ".git"):
                return folders
        return [self.cwd]

    def short(self, path: Path) -> str:
        """A path as it is printed."""
        if path.is_relative_to(self.home):
            path = "~" / path.relative_to(self.home)
        return escaped(str(path))


def _without_braces(pattern: str) -> list[str]:
    """`a.json` and `a.jsonc` for `a.json{,c}`."""
    choices = [part.split(",") for part in re.split("[{}]", pattern)]
    return ["".join(parts) for parts in itertools.product(*choices)]
