"""Finds the few nodes that differ from the others, in a list whose items hold more of their like."""

import json
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from mcpcap.jsonscan.pieces import child_path
from mcpcap.reading.rows.batch import ValueBatch
from mcpcap.reading.rows.fields import FieldTree
from mcpcap.reading.rows.rare import RareCandidates, rarities

# So many of a list's first items, and of their children, show whether it is a tree.
_LOOKED_AT = 32
# Of the odd nodes so many are shown. Twice as many are kept while it isn't known which are the rarest.
_MOST_SHOWN = 20
_MOST_KEPT = 2 * _MOST_SHOWN
# In characters, with its key.
_LONGEST_VALUE = 200

type _TreeNode = tuple[str, dict[str, Any]]
"""A node's path from the list, and its fields."""


class OddNode(NamedTuple):
    path: str
    """From the list."""
    fields: str
    """Its first field and the one that differs, as JSON."""


class TreeDigest(NamedTuple):
    nodes: int
    odd: int
    shown: tuple[OddNode, ...]
    """The rarest first. They may be fewer than `odd`."""


def branching_key(items: list[Any]) -> str | None:
    """The key under which an item holds others that have most of its keys, if it is a node of a tree."""
    for item in items[:_LOOKED_AT]:
        if type(item) is not dict:
            continue
        for key, value in item.items():
            if type(value) is list and _are_children(value, parent=item, key=key):
                return str(key)
    return None


def _are_children(values: list[Any], *, parent: dict[str, Any], key: str) -> bool:
    if not values or type(values[0]) is not dict:
        return False
    common_keys = parent.keys() & values[0].keys()
    if len(common_keys) < max(len(parent), len(values[0])) / 2:
        return False
    return any(type(child) is dict and key in child for child in values[:_LOOKED_AT])


class TreeTally:
    """Counts the fields of the nodes at every depth, as if they were the rows of one list."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._fields = FieldTree()
        self._candidates = RareCandidates[_TreeNode](self._fields, room=_MOST_KEPT, weigh=lambda node: 1)

    def add(self, items: list[Any], first: int) -> None:
        """`first` is the position of the first of these items in their list."""
        nodes = self._nodes_in(items, first)
        if not nodes:
            return
        before = self._fields.rows

        def fetch(positions: list[int]) -> Iterator[tuple[int, _TreeNode]]:
            for position in positions:
                yield position, nodes[position - before]

        self._fields.add(ValueBatch([fields for _, fields in nodes]))
        self._candidates.add(before, fetch)

    def _nodes_in(self, items: list[Any], first: int) -> list[_TreeNode]:
        """Level by level, each without its children."""
        step = child_path("", self._key)
        nodes: list[_TreeNode] = []
        lists = deque([("", first, items)])
        while lists:
            path, start, values = lists.popleft()
            for position, value in enumerate(values, start):
                if type(value) is not dict:
                    continue
                fields = value.copy()
                children = fields.pop(self._key, None)
                nodes.append((f"{path}/{position}", fields))
                if type(children) is list and children:
                    lists.append((f"{path}/{position}{step}", 0, children))
        return nodes

    def digest(self) -> TreeDigest:
        found = rarities(self._fields)
        kept = [rarity for rarity in found if rarity.position in self._candidates.rows]
        shown = []
        for rarity in kept[:_MOST_SHOWN]:
            path, fields = self._candidates.rows[rarity.position]
            shown.append(OddNode(path, _described(fields, odd_key=str(rarity.field.path[0]))))
        return TreeDigest(nodes=self._fields.rows, odd=len(found), shown=tuple(shown))


def _described(fields: dict[str, Any], odd_key: str) -> str:
    keys = list(fields)[:1]
    if odd_key not in keys:
        keys.append(odd_key)
    members = [_member(key, fields.get(key)) for key in keys]
    return "{" + ", ".join(members) + "}"


def _member(key: str, value: object) -> str:
    written = json.dumps({key: value}, ensure_ascii=False)[1:-1]
    if len(written) <= _LONGEST_VALUE:
        return written
    return written[:_LONGEST_VALUE] + "…"
