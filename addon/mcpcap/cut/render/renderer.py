"""Writes any sketch within a budget."""

import json
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from mcpcap.common.fitting import largest_that_fits
from mcpcap.common.marker import KEY, SHORTEST_CUT, Gap, items_mark, mark
from mcpcap.cut.budget import divide, level
from mcpcap.cut.render import marks
from mcpcap.cut.render.selection import ItemChoice, select
from mcpcap.cut.render.table import cut_as_table
from mcpcap.cut.render.text import TextCut, cut_as_text
from mcpcap.cut.sketch.json_scanner import LEAST_ROOM, sketch_text, sketch_value
from mcpcap.cut.sketch.scan import Scan
from mcpcap.cut.sketch.table import TableSketch
from mcpcap.cut.sketch.values import (
    LEAST_ITEM,
    Collection,
    JsonInText,
    Sketch,
    Text,
    as_member,
    original_size,
    original_sizes,
    weight,
)
from mcpcap.jsonscan.pieces import child_path, quote, unquote
from mcpcap.reading.json_document import FEW_ITEMS, cell_names, is_wrapper, may_name_cells
from mcpcap.reading.rows.digest import Digest
from mcpcap.rules.settings import Settings

type WriteMarker = Callable[[Gap], bytes]
"""Words the marker at the root of a part. Its length comes on top of the budget."""

# Values up to this size are looked at for a cursor.
SHORT_ASIDE = 2048
# With less than this, a nested container gets only a mark. Taking it apart would show little but marks, at a high cost.
_LEAST_FOR_NESTED = 300
_KEY_PREFIX = f'"{KEY}":'.encode()


class Position(NamedTuple):
    """Where a value is in its part."""

    path: str = ""
    depth: int = 0
    is_main: bool = True
    """Whether the marker is to describe a gap in it. Only that gap's digest goes in the marker."""
    is_in_tree: bool = False
    """Whether a list around it has already shown its odd nodes."""
    siblings: tuple[bytes, ...] = ()
    """The values beside it that may name the cells of its rows."""


class Shown(NamedTuple):
    data: bytes
    gap: Gap | None = None
    """The main one, or else the largest. With none, nothing was lost but white space."""

    @property
    def cost(self) -> int:
        """With what its gap will add to the marker."""
        return len(self.data) + (len(self.gap.digest.encode()) if self.gap else 0)


class Renderer:
    """Where a method takes `marker`, the value is the root of its part, and holds the full marker."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def sketch_of_value(self, whole: bytes, budget: int, depth: int = 0) -> Sketch:
        """A value that was held whole is taken apart only if its budget turns out too small, in a scan of its own."""
        return sketch_value(whole, budget, Scan.under([self._settings], is_over_cap=True), depth)

    def sketch_of_text(self, whole: bytes, budget: int) -> Text:
        return sketch_text(whole, budget, Scan.under([self._settings], is_over_cap=True))

    def value(self, sketch: Sketch, budget: int, at: Position, marker: WriteMarker | None = None) -> Shown:
        """As JSON."""
        if isinstance(sketch, bytes):
            if len(sketch) <= max(budget, SHORTEST_CUT):
                return Shown(sketch)
            is_scrap = budget < _LEAST_FOR_NESTED and at.depth > 2 and not sketch.startswith(b'"')
            sketch = self.sketch_of_value(sketch, 0 if is_scrap else budget, at.depth)
        if marker is not None or budget >= min(LEAST_ROOM, len(sketch)):
            if isinstance(sketch, Collection):
                return self._collection(sketch, budget, at, marker)
            if isinstance(sketch, Text):
                return self._string(sketch, budget, at, marker)
        gap = Gap(amount=original_size(sketch), returned="a mark in place", path=at.path)
        return Shown(quote(marker(gap) if marker else mark(gap.amount)), gap)

    def text(self, text: Text, budget: int, at: Position, marker: WriteMarker | None = None) -> Shown:
        """Unescaped."""
        if not text.is_untrusted:
            return self._trusted_text(text, budget, at, marker)
        # All that came from the server stays between the tags, and a model is told to obey nothing there.
        data, gap = self._trusted_text(text, budget, at._replace(is_main=False), marker=None)
        if gap is None:
            return Shown(data)
        gap = replace(gap, is_main=at.is_main, search="", way=gap.way if gap.way != "pattern" else "whole")
        if gap.path != at.path:
            # The path has the server's keys, and positions mean nothing without it.
            gap = replace(gap, path=at.path, missing=range(0), lines=range(0))
            gap = replace(gap, way="sql" if gap.way == "sql" else "whole")
        return Shown(marker(gap) + b"\n" + data if marker else data, gap)

    def _string(self, text: Text, budget: int, at: Position, marker: WriteMarker | None) -> Shown:
        """A text as a JSON string, whose escapes count."""

        def render(size: int) -> Shown:
            data, gap = self.text(text, size, at, marker)
            return Shown(quote(data), gap)

        size = budget if len(text) <= budget else int(budget * 0.99 / text.escaping)
        if marker is not None:
            return render(size)
        return largest_that_fits(render, lambda shown: shown.cost / max(budget, 1), start=size, most=size, enough=0.9)

    def _trusted_text(self, text: Text, budget: int, at: Position, marker: WriteMarker | None) -> Shown:
        json_in_text = text.structure
        if isinstance(json_in_text, JsonInText) and 2 * len(json_in_text.before + json_in_text.after) <= max(budget, 0):
            return self._json_in_text(json_in_text, budget, at, marker)

        has_long_mark = marker is None and budget > 8 * marks.GAP_COST
        if marker is None and text.plain_size > budget:
            budget -= marks.GAP_COST if has_long_mark else SHORTEST_CUT
        cut = self._cut_text(text, max(0, min(budget, text.room)))
        gap = replace(cut.gap, path=at.path, is_main=at.is_main)
        if gap.way == "bytes" and not (gap.amount and marker):
            return Shown(cut.head, gap if gap.amount else None)  # Its notes say all there is to say.
        if marker is not None:
            return Shown(cut.joined(marker(gap)), gap)

        details = []
        if has_long_mark and cut.in_view:
            details.append(f"showing {cut.in_view}")
        if has_long_mark and gap.digest and not at.is_main:
            details.append(gap.digest)
        return Shown(cut.joined(mark(gap.amount, ". ".join(details))), gap if at.is_main else replace(gap, digest=""))

    def _cut_text(self, text: Text, budget: int) -> TextCut:
        head_ratio, maps = self._settings.head_ratio, self._settings.notable_lines
        is_table = isinstance(text.structure, TableSketch) and maps and text.plain_size > budget
        if is_table and (cut := cut_as_table(text, text.structure, budget=budget, head_ratio=head_ratio)):  # type: ignore[arg-type]
            return cut
        return cut_as_text(text, text.map.cut(budget, head_ratio, maps))

    def _json_in_text(self, found: JsonInText, budget: int, at: Position, marker: WriteMarker | None) -> Shown:
        prose = found.before + b"\n" + found.after

        def as_in_text(gap: Gap) -> Gap:
            if found.is_spaced and "JSON" not in gap.remark:
                gap = replace(gap, remark=", as compact JSON" + gap.remark)
            return replace(gap, asides=gap.asides + b"\n" + prose)

        def marker_in_text(gap: Gap) -> bytes:
            assert marker is not None
            return marker(as_in_text(gap))

        budget -= len(found.before) + len(found.after)
        data, gap = self._collection(found.value, budget, at._replace(siblings=()), marker_in_text if marker else None)
        return Shown(found.before + data + found.after, as_in_text(gap) if gap else None)

    def _collection(self, value: Collection, budget: int, at: Position, marker: WriteMarker | None) -> Shown:
        digest = self._digest_of(value, at)
        budget -= len(value.brackets)
        odd_nodes = b""
        if digest and digest.tree and not at.is_in_tree and len(value) > budget:
            odd_nodes = marks.tree_mark(digest.tree, path=at.path, amount=value.original_size - budget, budget=budget)
            budget -= len(quote(odd_nodes)) + 1 if odd_nodes else 0
            at = at._replace(is_in_tree=True)

        costs = marks.json_costs(digest, has_marker=marker is not None)
        selection = select(value, digest, budget=budget, head_ratio=self._settings.head_ratio, costs=costs)
        main_item = _main_item(value, selection) if at.is_main else None
        items = self._items(value, selection, at, main_item)
        gaps = [item.gap for item in items.cut if item.gap]
        rare = {
            row.position: self._item(value, row.written, row.position, selection.rare_budget, _aside(at)).data
            for row in selection.rare
        }

        own = None
        if selection.missing:
            own = _gap_in_list(value, selection, digest, at, is_main=at.is_main and main_item is None)
            gaps.append(own)
        main = max(gaps, key=lambda gap: (gap.is_main, gap.amount), default=None)
        if main is None:
            return Shown(value.brackets[:1] + b",".join(items.written) + value.brackets[1:])
        if at.is_main and main_item is None and own is None and main.total:
            main = _gap_in_trimmed_rows(value, at, amount=main.amount)

        words = []
        if own is not None and main is own and (marker is not None or own.is_main):
            main = replace(own, digest=selection.digest)
        if own is not None and (marker is None or main.path != own.path):
            words.append(marks.list_mark(own, "" if main.path == own.path and main.digest else selection.digest))
        main = replace(main, has_others=main.has_others or len(gaps) > 1, asides=_asides(value, items, main, own))
        if marker is not None:
            shown = sum(map(len, [*items.written, *rare.values()])) + len(items.written)
            words.insert(0, marker(replace(main, amount=max(value.original_size - shown, main.amount))))
        notes = [b" ".join(words), self._index(selection, items, digest), odd_nodes]
        return Shown(_joined(value, selection, items.written, rare, notes, has_marker=marker is not None), main)

    def _digest_of(self, value: Collection, at: Position) -> Digest | None:
        digest = value.digest if self._settings.notable_lines else None
        if digest and at.siblings and digest.has_cells_in_arrays:
            names = cell_names(at.siblings, width=len(digest.column_names))
            return digest.with_columns(names) if names else digest
        return digest

    def _index(self, selection: ItemChoice[Sketch], items: "_WrittenItems", digest: Digest | None) -> bytes:
        """An item that was trimmed and still shows its name needs no entry."""
        if digest is None or not selection.index:
            return b""
        positions = [*range(len(selection.first)), *range(selection.missing.stop, selection.count)]
        written = dict(zip(positions, items.written, strict=True))
        index = [
            entry
            for entry in selection.index
            if json.dumps(entry.name, ensure_ascii=False).encode(errors="replace")
            not in written.get(entry.position, b"")
        ]
        return marks.index_mark(index, digest) if index else b""

    def _items(
        self, value: Collection, selection: ItemChoice[Sketch], at: Position, main_item: int | None
    ) -> "_WrittenItems":
        """Also shows part of the next item, where whole ones leave much of the budget unused."""
        items = selection.first + selection.last
        budget = selection.budget - max(len(items) - 1, 0)
        # Only the items that need a cut cost a call each: the rest may be tens of thousands.
        largest_whole = level(map(len, items), budget)
        written = [item if isinstance(item, bytes) and len(item) <= largest_whole else b"" for item in items]
        large = [place for place, item in enumerate(written) if not item]
        inside = at._replace(siblings=_siblings_with_names(value) if large else ())

        def render(number: int, budget: int) -> Shown:
            place = large[number]
            index = place if place < len(selection.first) else place + len(selection.missing)
            return self._item(value, items[place], index, budget, inside if place == main_item else _aside(inside))

        sizes = [min(len(items[place]), weight(items[place])) for place in large]
        cut = divide(sizes, budget - sum(map(len, written)), render=render, cost=lambda shown: shown.cost)
        unused = budget - sum(map(len, written)) - sum(shown.cost for shown in cut) - 1
        for place, shown in zip(large, cut, strict=True):
            written[place] = shown.data

        following = len(selection.first)
        has_next = len(selection.missing) > 1 and following < len(value.head) and not selection.rare
        if has_next and unused > max(selection.budget // 6, LEAST_ITEM):
            written.insert(following, self._item(value, value.head[following], following, unused, _aside(at)).data)
            selection.first = value.head[: following + 1]
        return _WrittenItems(written, cut)

    def _item(self, value: Collection, item: Sketch, index: int, budget: int, at: Position) -> Shown:
        """`at` is where the list is."""
        if not value.is_object:
            return self.value(item, budget, at._replace(path=child_path(at.path, index), depth=at.depth + 1))
        member = as_member(item)
        key, key_gap = self.value(member.key, max(budget // 2, LEAST_ROOM), Position(is_main=False))
        inside = at._replace(path=child_path(at.path, unquote(key).decode()), depth=at.depth + 1)
        data, gap = self.value(member.value, budget - len(key) - 1, _aside(inside) if key_gap else inside)
        if key_gap:
            gap = Gap(amount=key_gap.amount + (gap.amount if gap else 0), returned="part of a long key", path=at.path)
        return Shown(key + b":" + data, gap)


class _WrittenItems(NamedTuple):
    written: list[bytes]
    """The first and the last items."""
    cut: list[Shown]
    """Those of them that were too large to be copied."""


def _aside(at: Position) -> Position:
    return at._replace(is_main=False)


def _main_item(value: Collection, selection: ItemChoice[Sketch]) -> int | None:
    """The place among the shown items of the one that the marker is to describe. None if that is the list itself."""
    items = selection.first + selection.last
    if not items:
        return None
    sizes = list(map(len, items))
    place = sizes.index(max(sizes))
    largest = as_member(items[place]).value if value.is_object else items[place]
    is_array = isinstance(largest, Collection) and not largest.is_object
    holds_it = is_wrapper(
        is_object=value.is_object,
        count=value.count,
        size=value.original_size,
        largest=original_size(largest),
        largest_is_array=is_array or (isinstance(largest, bytes) and largest.startswith(b"[")),
    )
    is_text = isinstance(largest, Text) or (isinstance(largest, bytes) and largest.startswith(b'"'))
    return place if holds_it or (is_text and not selection.missing) else None


def _siblings_with_names(value: Collection) -> tuple[bytes, ...]:
    if not value.is_object or value.count > FEW_ITEMS:
        return ()
    members = (as_member(item) for item in value.held if isinstance(item, bytes))
    return tuple(
        member.value
        for member in members
        if isinstance(member.key, bytes)
        and isinstance(member.value, bytes)
        and may_name_cells(member.key[1:-1].decode())
    )


def _gap_in_list(
    value: Collection, selection: ItemChoice[Sketch], digest: Digest | None, at: Position, *, is_main: bool
) -> Gap:
    items = selection.first + selection.last
    shown = original_sizes(items) + len(items) + 1 + sum(len(row.written) for row in selection.rare)
    return Gap(
        amount=max(value.original_size - shown, len(selection.missing)),
        returned=selection.returned("keys" if value.is_object else "items"),
        remark=selection.remark(digest),
        way="sql" if digest else "range",
        path=at.path,
        missing=selection.missing,
        total=value.count,
        is_main=is_main,
    )


def _gap_in_trimmed_rows(value: Collection, at: Position, *, amount: int) -> Gap:
    """The marker counts the rows that a query finds, and not a list inside one of them."""
    return Gap(
        amount=amount,
        returned=f"all {value.count:,} {'keys' if value.is_object else 'items'}",
        remark=", trimmed",
        way="sql",
        path=at.path,
        total=value.count,
        is_main=True,
    )


def _asides(value: Collection, items: _WrittenItems, main: Gap, own: Gap | None) -> bytes:
    """Where a cursor may be: in the small members around the main gap, or in the last item of a list."""
    if own is not None and main.path == own.path:
        beside = [item for item in items.written[-1:] if b'cursor":' in item[:SHORT_ASIDE].lower()]
    elif value.is_object and own is None:
        beside = items.written
    else:
        beside = []
    return b"\n".join([main.asides, *(b"{%s}" % item for item in beside if len(item) <= SHORT_ASIDE)])


def _joined(
    value: Collection,
    selection: ItemChoice[Sketch],
    written: list[bytes],
    rare: dict[int, bytes],
    notes: list[bytes],
    *,
    has_marker: bool,
) -> bytes:
    """Our notes go in the gap. In an array, each rare row is followed by a mark for the items up to the next."""
    notes = list(filter(None, notes))
    before, after = written[: len(selection.first)], written[len(selection.first) :]
    if value.is_object:
        ours = [_KEY_PREFIX + quote(b" ".join(notes))] if notes else []
        if has_marker:
            # It comes first, where it outlasts a client's own cut. One from another mcpcap upstream gives way to it.
            members = [*before, *rare.values(), *after]
            items = [*ours, *(member for member in members if not member.startswith(_KEY_PREFIX))]
        else:
            items = [*before, *ours, *rare.values(), *after]
    else:
        items = [*before, *map(quote, notes)]
        for position, following in pairwise([*rare, selection.missing.stop]):
            items.append(rare[position])
            if following > position + 1:
                items.append(quote(items_mark(range(position + 1, following))))
        items += after
    return value.brackets[:1] + b",".join(items) + value.brackets[1:]
