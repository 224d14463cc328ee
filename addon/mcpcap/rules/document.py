"""A YAML file as keys and text that know their place in it.

Values stay text, because YAML's own types get rules wrong: they make a tool named `off` False and `010000` octal, and
keep only the last of two equal keys.
"""

import json
import os
import re
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import NamedTuple

import yaml

from mcpcap.common.printable import escaped, printable
from mcpcap.common.startup import StartupError

MAX_FILE_BYTES = 1024**2


class RulesError(StartupError):
    """One line: the file, the line, the key and the cause."""


class Entry(NamedTuple):
    """A key and its value. With no keys it is the whole file."""

    file: Path
    line: int
    keys: tuple[str, ...] = ()
    node: yaml.Node | None = None

    @property
    def key(self) -> str:
        return self.keys[-1]

    @property
    def place(self) -> str:
        return f"{escaped(str(self.file))}:{self.line}"

    @property
    def is_value(self) -> bool:
        return isinstance(self.node, yaml.ScalarNode) and self.node.value != ""

    def error(self, cause: str) -> RulesError:
        key = " > ".join(map(printable, self.keys))
        return RulesError(f"{self.place}: {key}: {cause}" if key else f"{self.place}: {cause}")

    def value[T](self, parse: Callable[[str], T]) -> T:
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.error("takes one value, not a list or more keys")
        return self.parsed(parse, self.node.value)

    def parsed[T](self, parse: Callable[[str], T], text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise self.error(str(error)) from None

    def children[K: Hashable](self, example: str, name: Callable[[str], K]) -> dict[K, "Entry"]:
        """The entries under this one, by what `name` makes of their keys. `example` shows one in an error."""
        node = self.node
        if node is None or (isinstance(node, yaml.ScalarNode) and node.value.lower() in ("", "~", "null")):
            return {}
        if not isinstance(node, yaml.MappingNode):
            found = f"`{printable(node.value)}`" if isinstance(node, yaml.ScalarNode) else "a list"
            raise self.error(f"must hold keys and values such as `{example}`, not {found}")
        inherited: dict[K, Entry] = {}
        own: dict[K, Entry] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise self._replace(line=line).error("a key that starts with [ or { needs quotes")
            if key.value == "<<":
                for base in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    inherited = self._replace(line=line, node=base).children(example, name) | inherited
                continue
            child = Entry(self.file, line, (*self.keys, key.value.strip()), value)
            first = own.setdefault(child.parsed(name, child.key), child)
            if first is not child:
                raise child.error(f"duplicate key, first on line {first.line}")
        return inherited | own


def read_document(file: Path) -> Entry:
    """A file that isn't there is an empty one."""
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        refuse_broken_link(file)
        return Entry(file, 1)
    except OSError as error:
        raise unreadable(file, error) from None
    if len(data) > MAX_FILE_BYTES:
        raise Entry(file, 1).error("a rules file can be at most 1 MB")
    try:
        text = _plain_spaces(data.decode(json.detect_encoding(data)))
        node = yaml.compose(text, yaml.BaseLoader)
    except UnicodeDecodeError as error:
        raise Entry(file, data.count(b"\n", 0, error.start) + 1).error("not UTF-8; save the file as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(file, error) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise Entry(file, line).error(f"holds the control character {escaped(text[error.position])}") from None
    except (ValueError, OverflowError):  # How PyYAML reports a `\U` escape past the end of Unicode.
        raise Entry(file, 1).error("not valid YAML: a `\\U` escape names no character") from None
    return Entry(file, node.start_mark.line + 1 if node else 1, (), node)


def _plain_spaces(text: str) -> str:
    """Text copied from a web page has no-break spaces, and PyYAML refuses tabs even where YAML allows them."""
    text = re.sub("[\u00a0\u202f]", " ", text)
    # A tab that indents stays, to be refused: how deep it is meant to be is anyone's guess.
    return re.sub(r"(?m)^([ \t]++)(?=[^\s#])|\t", lambda match: match[1] or " ", text)


def refuse_broken_link(missing: Path) -> None:
    """Rules that were never written are no fault. Rules behind a link that leads nowhere are meant to apply."""
    for path in (missing, *missing.parents):
        if os.path.islink(path) and not os.path.exists(path):
            raise RulesError(f"{escaped(str(path))}: is a link to {escaped(os.readlink(path))}, which doesn't exist")


def unreadable(path: Path, error: OSError) -> RulesError:
    return RulesError(f"{escaped(str(path))}: can't be read: {error.strerror}")


# PyYAML's words for the commonest slips, and what to do about each.
_ADVICE = {
    "alias": 'put a glob that starts with * in quotes, like "*.example.com"',
    "'\\t'": "use spaces, not tabs",
    "'`'": "delete the ``` lines around the rules",
    "mapping values": "check the indentation, and put a value that holds `: ` in quotes",
    "expected <block end>": "check the indentation, and put a key that starts with [ in quotes",
    "could not find expected ':'": "write `key: value`, with a space after the colon",
}


def _syntax_error(file: Path, error: yaml.MarkedYAMLError) -> RulesError:
    cause = ", ".join(filter(None, (error.context, error.problem)))
    advice = next((f"; {advice}" for words, advice in _ADVICE.items() if words in cause), "")
    # A missing colon, quote or bracket is only noticed further on.
    noticed_late = any(words in cause for words in ("simple key", "quoted scalar", "flow mapping", "flow sequence"))
    mark = error.context_mark if noticed_late else error.problem_mark
    return Entry(file, mark.line + 1 if mark else 1).error(f"not valid YAML ({printable(cause)}){advice}")
