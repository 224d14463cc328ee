"""The marks that stand in a JSON list, or among a result's blocks, for what is left out of it."""

import re
from collections.abc import Sequence

from mcpcap.common.marker import LONGEST_NAME, Gap, items_mark, mark
from mcpcap.common.printable import map_line, map_lines
from mcpcap.cut.render.selection import Costs
from mcpcap.jsonscan.pieces import quote
from mcpcap.reading.rows.digest import Digest, IndexEntry, RareRow
from mcpcap.reading.rows.trees import TreeDigest

# About how long the mark for a gap is, if it counts what is shown.
GAP_COST = 150
# How long the mark for a stretch of items is, with its commas.
_ITEMS_MARK_COST = len(quote(items_mark(range(10**6, 10**7)))) + 2
# A tree's odd nodes may take one byte in this many of its budget.
_TREE_ONE_IN = 4
_MARK_END = re.compile(r"\.\.\.\s*\]")


def list_mark(gap: Gap, digest: str) -> bytes:
    detail = f"{gap.returned} shown{gap.remark}"
    return mark(gap.amount, f"{detail}. {digest}" if digest else detail)


def index_mark(index: list[IndexEntry], digest: Digest) -> bytes:
    """Each item's position and name. A map's items have only their keys."""
    by = " and ".join(map(digest.name_of, digest.named_by))
    entries = "; ".join(_entries(index, are_keys=not by))
    span = range(index[0].position, index[-1].position + 1)
    return items_mark(span, f"by {by}: {entries}" if by else f"their keys: {entries}")


def tree_mark(tree: TreeDigest, *, path: str, amount: int, budget: int) -> bytes:
    """Nothing, unless some node differs."""
    listed: list[str] = []
    left = budget // _TREE_ONE_IN
    for node in tree.shown:
        words = _without_mark_end(map_line(f"{path}{node.path} {node.fields}".encode(errors="replace")).decode())
        left -= len(words.encode())
        if left < 0:
            break
        listed.append(words)
    if not listed:
        return b""
    verb = "differs" if tree.odd == 1 else "differ"
    such_as = ", such as" if len(listed) < tree.odd else ":"
    return mark(amount, f"{tree.odd:,} of {tree.nodes:,} nodes {verb}{such_as} {'; '.join(listed)}")


def json_costs(digest: Digest | None, *, has_marker: bool) -> Costs:
    """A list that holds the marker needs no mark for its gap."""
    names = " and ".join(map(digest.name_of, digest.named_by)) if digest else ""

    def rare_row(row: RareRow, most: int) -> int:
        return min(len(row.written), most) + _ITEMS_MARK_COST

    def escaped_size(words: str) -> int:
        return len(quote(words.encode())) - len('""')

    def index_entries(index: Sequence[IndexEntry]) -> list[int]:
        return [escaped_size(entry + "; ") for entry in _entries(index, are_keys=not names)]

    return Costs(
        gap=0 if has_marker else GAP_COST,
        rare_row=rare_row,
        index_frame=_ITEMS_MARK_COST + escaped_size(f": by {names}: their keys"),
        index_entries=index_entries,
        digest=escaped_size,
    )


def safe_names(index: Sequence[IndexEntry]) -> list[str]:
    """Each as a part of a line of a map. They are made safe together, in one call."""
    if not index:
        return []
    names = [_shortened(entry.name).replace("\n", " ") for entry in index]
    return map_lines("\n".join(names).encode(errors="replace")).decode().split("\n")


def _shortened(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else name[:LONGEST_NAME] + "…"


def _entries(index: Sequence[IndexEntry], *, are_keys: bool) -> list[str]:
    """Their quotes are none of JSON's, so a name needs no more escapes here than it has in its row."""
    names = [_without_mark_end(name).replace("»", "›") for name in safe_names(index)]
    if are_keys:
        return [f"«{name}»" for name in names]
    return [f"{entry.position} «{name}»" for entry, name in zip(index, names, strict=True)]


def _without_mark_end(text: str) -> str:
    return _MARK_END.sub("…]", text) if "..." in text else text
