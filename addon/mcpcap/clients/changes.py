"""The changes to a client's config. Each can be described, made and undone, and holds none of the config's secrets."""

import json
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcpcap.clients.commands import Wrapper, find_wrapper
from mcpcap.clients.formats import Keys
from mcpcap.clients.splice import ConfigText


@dataclass(frozen=True)
class ConfigChange(ABC):
    """`make` and `undo` look at the text afresh, since a client may have written it meanwhile.

    The journal stores a change by the names of its class and its fields, so those are part of a stored format.
    """

    client: str
    server: str
    server_file: Path
    file: Path
    """The file to change. A reader's permission may be in another than its server."""
    keys: Keys

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def make(self, config: ConfigText) -> None:
        """Does nothing if it has been made. Raises ValueError if the config has a shape that we don't know."""

    @abstractmethod
    def undo(self, config: ConfigText) -> None:
        """Does nothing if the user has taken it out."""


@dataclass(frozen=True)
class WrapperChange(ConfigChange):
    """A change that makes the server at `keys` start through mcpcap."""

    words: list[str]
    """The first words of the new command."""

    @property
    def launcher(self) -> list[str]:
        return self.words[: self.words.index("stdio")]

    @abstractmethod
    def is_for_server_of(self, wrapper: Wrapper) -> bool:
        """Whether a wrapper stands in for this change's server, whatever its entry is now called."""


@dataclass(frozen=True)
class Wrap(WrapperChange):
    """Put the words in front of a stdio server's command."""

    in_one_string: bool
    """For a `command` that holds a whole command line. The client splits it, so no word may need quotes."""

    def describe(self) -> str:
        words = _shown(self._line) if self.in_one_string else _shown(self.words)[1:-1]
        return f"put {words} in front of its command"

    @property
    def _line(self) -> str:
        return " ".join(self.words) + " "

    def is_for_server_of(self, wrapper: Wrapper) -> bool:
        return wrapper.options.get("--name") == self.words[self.words.index("--name") + 1]

    def make(self, config: ConfigText) -> None:
        command = CommandText(config, self.keys)
        words = command.words
        if not (words and isinstance(words[0], str)):
            raise ValueError(f"the command of `{self.server}` isn't text")
        if find_wrapper(words[0].split() if self.in_one_string else words):
            return
        if self.in_one_string:
            command.replace_program(re.sub("^[\"']+", lambda quotes: quotes[0] + self._line, command.written(0)))
        else:
            command.prepend(self.words)

    def undo(self, config: ConfigText) -> None:
        command = CommandText(config, self.keys)
        words = command.words
        if words and self.in_one_string and self._line in str(words[0]):
            command.replace_program(command.written(0).replace(self._line, "", 1))
            return
        wrapper = find_wrapper(words)
        if wrapper is None or wrapper.is_bridge:
            return
        # What stands before our own words, such as `env TOKEN=1`, is the user's. `uvx mcpcap` goes whole.
        start = 0
        if wrapper.launcher[-len(self.launcher) :] == self.launcher:
            start = len(wrapper.launcher) - len(self.launcher)
        # Counted afresh, since the user may have given mcpcap more options, or another server.
        command.remove(start, count=len(words) - len(wrapper.server) - start)


@dataclass(frozen=True)
class Repoint(ConfigChange):
    """Replace the words that start mcpcap in the command of the server at `keys`."""

    old: list[str]
    new: list[str]

    def describe(self) -> str:
        return f"replace {_shown(self.old)[1:-1]} with {_shown(self.new)[1:-1]} in its command"

    def make(self, config: ConfigText) -> None:
        self._swap(config, self.old, self.new)

    def undo(self, config: ConfigText) -> None:
        self._swap(config, self.new, self.old)

    def _swap(self, config: ConfigText, old: list[str], new: list[str]) -> None:
        command = CommandText(config, self.keys)
        if command.words[: len(old)] == old:
            command.remove(0, count=len(old) - 1)
            command.replace_program(config.literal(new[-1]))
            command.prepend(new[:-1])


@dataclass(frozen=True)
class Allow(ConfigChange):
    """Add an entry to the list at `keys`, or with a `value`, to the table."""

    entry: Any
    value: str | None

    def describe(self) -> str:
        entry = f"{_shown(self.entry)}: {_shown(self.value)}" if self.value else _shown(self.entry)
        return f"add {entry} to `{'.'.join(self.keys)}`"

    def make(self, config: ConfigText) -> None:
        config.ensure(self.keys, "{\n}" if self.value else "[\n]")
        if self.entry in config.get(self.keys):
            return
        if self.value:
            config.put((*self.keys, self.entry), config.literal(self.value))
        else:
            config.insert(self.keys, [config.literal(self.entry)])

    def undo(self, config: ConfigText) -> None:
        entries = config.get(self.keys)
        if isinstance(entries, list) and self.entry in entries:
            config.remove_items(self.keys, entries.index(self.entry))
        elif self.value and isinstance(entries, dict) and entries.get(self.entry) == self.value:
            config.remove((*self.keys, self.entry))


class CommandText:
    """A server's command as one row of words, whether the config has it as a list, or as `command` and `args`."""

    def __init__(self, config: ConfigText, server: Keys) -> None:
        self._config = config
        self._command = (*server, "command")
        self._args = (*server, "args")

    @property
    def _is_list(self) -> bool:
        return isinstance(self._config.get(self._command), list)

    @property
    def words(self) -> list[Any]:
        command, args = self._config.get(self._command), self._config.get(self._args)
        if isinstance(command, str):
            return [command, *args] if isinstance(args, list) else [command]
        return command if isinstance(command, list) else []

    def written(self, index: int) -> str:
        """A word as the file spells it."""
        if self._is_list:
            return self._config.written(self._command, index)
        if index == 0:
            return self._config.written(self._command)
        return self._config.written(self._args, index - 1)

    def replace_program(self, literal: str) -> None:
        self._config.replace(self._command, literal, index=0 if self._is_list else None)

    def prepend(self, words: list[str]) -> None:
        literals = [self._config.literal(word) for word in words]
        if not literals:
            return
        if self._is_list:
            self._config.insert(self._command, literals, first=True)
        else:
            self._config.ensure(self._args, "[]")
            self._config.insert(self._args, [*literals[1:], self.written(0)], first=True)
            self.replace_program(literals[0])

    def remove(self, start: int, count: int) -> None:
        if not count:
            return
        if self._is_list:
            self._config.remove_items(self._command, start, count)
        elif start > 0:
            self._config.remove_items(self._args, start - 1, count)
        else:
            self.replace_program(self.written(count))
            self._config.remove_items(self._args, 0, count)


def _shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
