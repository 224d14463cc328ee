"""A switch in a client's own config file, such as the one that turns on goose's Code Mode."""

import os
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import yaml

# Some clients allow comments in their JSON. The `//` of a URL follows a colon, and not white space.
_COMMENT = re.compile(r"(?:^|\s)//.*", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class ClientOption:
    key: str
    """The names that lead to it, joined by dots."""
    files: tuple[str, ...]
    """YAML or JSON files that may hold it. They may use `~` and environment variables."""

    def __str__(self) -> str:
        return " ".join((self.key, *self.files))

    def is_on(self) -> bool:
        """Whether any of the files sets it to true. A file that is missing or can't be read does not."""
        for pattern in self.files:
            file = os.path.abspath(os.path.expanduser(os.path.expandvars(pattern)))
            if os.path.isfile(file) and _says_true(file, self.key):
                return True
        return False


def _says_true(file: str, key: str) -> bool:
    try:
        value = _parsed(Path(file).read_text(encoding="utf-8-sig", errors="replace"))
    except OSError:
        return False
    for name in key.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value is True


@lru_cache(maxsize=8)
def _parsed(text: str) -> object:
    """The file is read for each call, so that a change applies at once, but parsed only when it has changed."""
    try:
        # JSON is YAML too, once it has no comments and no tabs.
        return yaml.safe_load(_COMMENT.sub("", text).expandtabs())
    except (yaml.YAMLError, ValueError, RecursionError):
        return None
