"""YAML as JSON's values: parsed in full for the reader's table, and skimmed for a cut, where that would be too slow.

A plain scalar is null, a boolean or a number only as YAML 1.2 has them, and only if that alters nothing. So `no`,
`1.10` and `22:22` stay text.
"""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from mcpcap.jsonscan.skeleton import MAX_DEPTH
from mcpcap.reading.withdrawn import Withdrawn

_CONSTANTS: dict[str, object] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(\.[0-9]{1,17})?")
# Aliases may make a stretch this many times as large, and this much more.
_MOST_EXPANSION = 20
_FREE_EXPANSION = 1024**2

_MOST_CHECKED_EVENTS = 5000

_SKIMMED_DEPTH = 3
_DEEPEST_INDENT = 10
_PLAIN_KEY = r"""[^\s"'#\[{?-](?:[^:\n]++|:(?=\S))*+"""
_QUOTED_KEY = r""""[^"\\\n]*+"|'[^'\n]*+'"""
_EMPTY_LINES = r"(?:\n *+(?:#.*+|\r)?+$)*+"
# The groups are a key's indentation, the key, its value, and the indentation and any dash of the next filled line.
_MEMBER = re.compile(
    rf"^( {{0,{_DEEPEST_INDENT}}}+)({_PLAIN_KEY}|{_QUOTED_KEY}):(?: ++(.*+)|\r?$)(?={_EMPTY_LINES}\n?+( *+)(-?))",
    re.MULTILINE,
)
_FIRST_DASH = re.compile(r"\A( *+)-(?= |\r?\n)")
_SIMPLY_QUOTED = re.compile(r""""[^"\\]*+"|'(?:[^']|'')*+'""")


def plain_scalar(text: str, *, is_cell: bool) -> object:
    """The numerals in a row's own fields stay text, to be typed with their whole column."""
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    number = None if is_cell else _NUMBER.fullmatch(text)
    if number is None:
        return text
    value = float(text) if number[1] else int(text)
    return value if str(value) == text else text


class _Node(NamedTuple):
    """A value, and what an alias of it would add to the rows."""

    value: object
    size: int
    depth: int


@dataclass(slots=True, kw_only=True)
class _OpenContainer:
    items: list[Any] = field(default_factory=list)
    """Of a mapping, its keys and values in turn."""
    is_mapping: bool = False
    anchor: str | None = None
    size_before: int = 0
    depth: int = 1

    def add(self, node: _Node) -> None:
        self.items.append(node.value)
        self.depth = max(self.depth, node.depth + 1)

    def close(self, size_after: int) -> _Node:
        value = _mapping(self.items) if self.is_mapping else self.items
        return _Node(value, size=size_after - self.size_before, depth=self.depth)


class YamlParser:
    """It keeps its anchors, since an item may refer to one in an earlier stretch."""

    def __init__(self) -> None:
        self._anchors: dict[str, _Node] = {}

    def documents(self, written: bytes, *, cells_at_depth: int) -> list[Any]:
        import yaml

        most_size = _MOST_EXPANSION * len(written) + _FREE_EXPANSION
        stack = [_OpenContainer()]
        size = 0
        try:
            for event in _events(written):
                kind, top = type(event), stack[-1]
                if kind is yaml.ScalarEvent:
                    value = event.value
                    size += len(value) + 1
                    is_key = top.is_mapping and len(top.items) % 2 == 0
                    if not is_key and not event.style and not event.tag:
                        value = plain_scalar(value, is_cell=len(stack) == cells_at_depth + 1)
                    if event.anchor:
                        self._anchors[event.anchor] = _Node(value, size=len(event.value), depth=0)
                    top.items.append(value)
                elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                    is_mapping = kind is yaml.MappingStartEvent
                    stack.append(_OpenContainer(is_mapping=is_mapping, anchor=event.anchor, size_before=size))
                    size += 1
                    _check_depth(len(stack))
                elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                    node = stack.pop().close(size)
                    if top.anchor:
                        self._anchors[top.anchor] = node
                    stack[-1].add(node)
                elif kind is yaml.AliasEvent:
                    if event.anchor not in self._anchors:
                        raise Withdrawn("an alias names nothing in the rows before it")
                    node = self._anchors[event.anchor]
                    size += node.size
                    if size > most_size:
                        raise Withdrawn(f"its aliases make it more than {_MOST_EXPANSION} times as large")
                    _check_depth(len(stack) + node.depth)
                    top.add(node)
        except yaml.YAMLError:
            raise Withdrawn("an item is not well formed") from None
        return stack[0].items


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise Withdrawn(f"it is nested more than {MAX_DEPTH} levels deep")


def _events(written: bytes) -> Iterable[Any]:
    # It takes 20 ms to load, which no other notation should wait for.
    import yaml

    loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
    events: Iterable[Any] = yaml.parse(written.decode(errors="replace"), loader)
    return events


def is_malformed(row: bytes) -> bool:
    """For a last row, which a server may have cut short. A long one would take too long to check in a cut."""
    import yaml

    try:
        deque(islice(_events(row), _MOST_CHECKED_EVENTS), maxlen=0)
    except yaml.YAMLError:
        return True
    return False


def _mapping(items: list[Any]) -> dict[str, Any]:
    keys = items[::2]
    if set(map(type, keys)) - {str}:
        raise Withdrawn("a key is not plain text")
    mapping = dict(zip(keys, items[1::2], strict=True))
    if len(mapping) < len(keys):
        raise Withdrawn("a key comes twice")
    if "<<" not in mapping:
        return mapping
    others = mapping.pop("<<")
    merged: dict[str, Any] = {}
    # Of two mappings with one key, the earlier wins.
    for other in reversed(others) if isinstance(others, list) else [others]:
        if not isinstance(other, dict):
            raise Withdrawn("an item is not well formed")
        merged |= other
    return merged | mapping


def skim(row: str) -> dict[str, Any]:
    """The outer fields of one mapping in block style. Lists, deep values and those of several lines are `...`.

    Raises Withdrawn where it sees that the parser would.
    """
    fields: dict[str, Any] = {}
    # The mappings that a line may belong to, each with the indentation of its key. An unread one is None.
    open_mappings: list[tuple[int, dict[str, Any] | None]] = [(-1, fields)]
    for spaces, key, value, next_spaces, next_dash in _MEMBER.findall(_FIRST_DASH.sub(r"\1 ", row)):
        indent, next_indent = len(spaces), len(next_spaces)
        while open_mappings[-1][0] >= indent:
            open_mappings.pop()
        parent = open_mappings[-1][1]
        if parent is None:
            continue
        key = key[1:-1] if key[0] in "\"'" else key.rstrip()
        value = value.rstrip()
        if key in parent:
            raise Withdrawn("a key comes twice")

        holds_list = next_dash and not value and next_indent >= indent
        if next_indent <= indent and not holds_list:
            parent[key] = _skimmed_scalar(value, is_cell=len(open_mappings) == 1)
        elif value or holds_list or len(open_mappings) >= _SKIMMED_DEPTH or next_indent > _DEEPEST_INDENT:
            parent[key] = ...
            open_mappings.append((indent, None))
        else:
            parent[key] = {}
            open_mappings.append((indent, parent[key]))
    return fields


def _skimmed_scalar(text: str, *, is_cell: bool) -> object:
    if not text or text[0] not in "'\"[{&*!|>#":
        return plain_scalar(text.partition(" #")[0].rstrip() if "#" in text else text, is_cell=is_cell)
    if _SIMPLY_QUOTED.fullmatch(text):
        return text[1:-1].replace("''", "'") if text[0] == "'" else text[1:-1]
    if text.startswith("{{"):
        raise Withdrawn("it is a template")
    return ...
