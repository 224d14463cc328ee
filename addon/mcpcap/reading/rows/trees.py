"""Finds the few nodes that differ from the others, in a list whose items hold more of their like."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from mcpcap.jsonscan.pieces import child_path
from mcpcap.reading.rows.batch import ValueBatch
from mcpcap.reading.rows.fields import FieldTree
from mcpcap.reading.rows.rare import RareCandidates, rarities

_LOOKED_AT = 32
_MOST_SHOWN = 20
_LONGEST_VALUE = 200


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
        for key, value in item.items() if type(item) is dict else ():
            if type(value) is not list or not value or type(value[0]) is not dict:
                continue
            is_like = 2 * len(item.keys() & value[0].keys()) >= max(len(item), len(value[0]))
            if is_like and any(type(child) is dict and key in child for child in value[:_LOOKED_AT]):
                return str(key)
    return None


class TreeTally:
    """Counts the fields of the nodes at every depth, as if they were the rows of one list."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._fields = FieldTree()
        self._candidates = RareCandidates[tuple[str, dict[str, Any]]](self._fields, room=_MOST_SHOWN * 4, weigh=len)

    def add(self, items: list[Any], first: int) -> None:
        """`first` is the position of the first of these items in their list."""
        step = child_path("", self._key)
        level = [(f"/{position}", item) for position, item in enumerate(items, first) if type(item) is dict]
        nodes: list[tuple[str, dict[str, Any]]] = []
        while level:
            below = []
            for path, node in level:
                own = node.copy()
                children = own.pop(self._key, None)
                nodes.append((path, own))
                for position, child in enumerate(children) if type(children) is list else ():
                    if type(child) is dict:
                        below.append((f"{path}{step}/{position}", child))
            level = below
        if not nodes:
            return
        before = self._fields.rows

        def fetch(positions: list[int]) -> Iterator[tuple[int, tuple[str, dict[str, Any]]]]:
            return ((position, nodes[position - before]) for position in positions)

        self._fields.add(ValueBatch([node for _, node in nodes]))
        self._candidates.add(before, fetch)

    def digest(self) -> TreeDigest:
        found = rarities(self._fields)
        shown: list[OddNode] = []
        for rarity in found:
            if rarity.position in self._candidates.rows and len(shown) < _MOST_SHOWN:
                path, node = self._candidates.rows[rarity.position]
                keys = dict.fromkeys([*list(node)[:1], str(rarity.field.path[0])])
                shown.append(OddNode(path, "{" + ", ".join(_member(key, node.get(key)) for key in keys) + "}"))
        return TreeDigest(nodes=self._fields.rows, odd=len(found), shown=tuple(shown))


def _member(key: str, value: object) -> str:
    written = json.dumps({key: value}, ensure_ascii=False)[1:-1]
    return written if len(written) <= _LONGEST_VALUE else written[:_LONGEST_VALUE] + "…"
