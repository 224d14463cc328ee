"""Writes one array or object within a budget: its first and last items, and our own words in the gap between them."""

import json
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from mcpcap.common.marker import KEY, Gap, items_mark
from mcpcap.cut.budget import divide, level
from mcpcap.cut.render import marks
from mcpcap.cut.render.selection import ItemChoice, select
from mcpcap.cut.render.shown import SHORT_ASIDE, Position, Shown, WriteMarker
from mcpcap.cut.sketch.json_scanner import LEAST_ROOM
from mcpcap.cut.sketch.values import (
    LEAST_ITEM,
    Collection,
    Sketch,
    Text,
    as_member,
    original_size,
    original_sizes,
    weight,
)
from mcpcap.jsonscan.pieces import child_path, quote, split_member, unquote
from mcpcap.reading.json_document import FEW_ITEMS, is_wrapper, may_name_cells
from mcpcap.reading.rows.digest import Digest
from mcpcap.rules.settings import Settings

type WriteValue = Callable[[Sketch, int, Position], Shown]
"""Writes one item within a budget. It may be a collection again."""

# How the member starts that holds our own words in an object.
_OUR_KEY = f'"{KEY}":'.encode()
# Where whole items leave more than one byte in this many unused, part of the next item is shown too.
_UNUSED_ONE_IN = 6


class _WrittenItems(NamedTuple):
    """The server's items that are shown, as they have been written."""

    ends: list[bytes]
    """The first and the last items."""
    gaps: list[Gap]
    """The gaps inside those."""
    rare: dict[int, bytes]
    """The rare rows, by their positions."""


class CollectionWriter:
    """Each instance writes once."""

    def __init__(self, value: Collection, at: Position, settings: Settings, write_value: WriteValue) -> None:
        self._value = value
        self._at = at
        self._head_ratio = settings.head_ratio
        self._write_value = write_value
        self._digest: Digest | None = None
        if settings.notable_lines and value.digest:
            self._digest = value.digest.with_names_from(at.siblings)

    def write(self, budget: int, marker: WriteMarker | None) -> Shown:
        value = self._value
        has_marker = marker is not None
        budget -= len(value.brackets)
        odd_nodes = self._odd_nodes(budget)
        if odd_nodes:
            budget -= len(quote(odd_nodes)) + len(",")

        costs = marks.json_costs(self._digest, has_marker=has_marker)
        choice = select(value, self._digest, budget=budget, head_ratio=self._head_ratio, costs=costs)
        main_item = _main_item(value, choice) if self._at.is_main else None
        items = self._write_items(choice, main_item)
        if not choice.missing and not items.gaps:
            return Shown(value.enclose(items.ends))

        is_main_list = self._at.is_main and main_item is None
        own = self._own_gap(choice, is_main=is_main_list) if choice.missing else None
        main = self._main_gap(choice, items, own, is_main_list=is_main_list, has_marker=has_marker)
        words = self._words_for_gaps(choice, items, main, own, marker)
        notes = [note for note in (words, self._index(choice, items), odd_nodes) if note]
        if value.is_object:
            members = _members(choice, items, notes, has_marker=has_marker)
            return Shown(value.enclose(members), main)
        return Shown(value.enclose(_elements(choice, items, notes)), main)

    def _odd_nodes(self, budget: int) -> bytes:
        """The mark for the nodes of a tree that differ from the others. Only its outermost list has one."""
        tree = self._digest.tree if self._digest else None
        if tree is None or self._at.is_in_tree or len(self._value) <= budget:
            return b""
        self._at = self._at._replace(is_in_tree=True)
        amount = self._value.original_size - budget
        return marks.tree_mark(tree, path=self._at.path, amount=amount, budget=budget)

    def _write_items(self, choice: ItemChoice[Sketch], main_item: int | None) -> _WrittenItems:
        items = choice.first + choice.last
        commas = max(len(items) - 1, 0)
        budget = choice.budget - commas

        # Small items are copied at once, since they may be tens of thousands. Each large one costs a call.
        largest_whole = level(map(len, items), budget)
        written = [item if isinstance(item, bytes) and len(item) <= largest_whole else b"" for item in items]
        budget -= sum(map(len, written))
        large = [place for place, item in enumerate(written) if not item]
        siblings = _members_that_may_name_cells(self._value) if large else ()

        def render(number: int, budget: int) -> Shown:
            place = large[number]
            is_among_first = place < len(choice.first)
            position = place if is_among_first else place + len(choice.missing)
            at = self._at._replace(siblings=siblings, is_main=place == main_item)
            return self._item(items[place], position, budget, at)

        sizes = [min(len(items[place]), weight(items[place])) for place in large]
        cut = divide(sizes, budget, render=render, cost=lambda shown: shown.cost)
        gaps = []
        for place, shown in zip(large, cut, strict=True):
            written[place] = shown.data
            budget -= shown.cost
            if shown.gap is not None:
                gaps.append(shown.gap)

        self._add_next_item(choice, written, budget=budget - len(","))
        return _WrittenItems(ends=written, gaps=gaps, rare=self._rare_rows(choice))

    def _add_next_item(self, choice: ItemChoice[Sketch], written: list[bytes], *, budget: int) -> None:
        """Adds part of one more item to `choice` and `written`, if the others have left much of the budget."""
        head = self._value.head
        position = len(choice.first)
        if choice.rare or len(choice.missing) <= 1 or position >= len(head):
            return
        if budget <= max(choice.budget // _UNUSED_ONE_IN, LEAST_ITEM):
            return
        shown = self._item(head[position], position, budget, self._at.not_main())
        written.insert(position, shown.data)
        choice.first = head[: position + 1]

    def _rare_rows(self, choice: ItemChoice[Sketch]) -> dict[int, bytes]:
        rows = {}
        for row in choice.rare:
            shown = self._item(row.written, row.position, choice.rare_budget, self._at.not_main())
            rows[row.position] = shown.data
        return rows

    def _item(self, item: Sketch, position: int, budget: int, at: Position) -> Shown:
        """Writes an element or a member. `at` is where the collection is."""
        if not self._value.is_object:
            inside = at._replace(path=child_path(at.path, position), depth=at.depth + 1)
            return self._write_value(item, budget, inside)

        member = as_member(item)
        key, key_gap = self._write_value(member.key, max(budget // 2, LEAST_ROOM), Position(is_main=False))
        inside = at._replace(path=child_path(at.path, unquote(key).decode()), depth=at.depth + 1)
        if key_gap is not None:
            inside = inside.not_main()  # No path leads through a key that is cut.
        data, gap = self._write_value(member.value, budget - len(key) - len(":"), inside)
        if key_gap is not None:
            amount = key_gap.amount + (gap.amount if gap else 0)
            gap = Gap(amount=amount, returned="part of a long key", path=at.path)
        return Shown(key + b":" + data, gap)

    def _own_gap(self, choice: ItemChoice[Sketch], *, is_main: bool) -> Gap:
        """The items that are left out of this collection, as opposed to what is left out inside an item."""
        items = choice.first + choice.last
        punctuation = len(items) + 1
        shown = original_sizes(items) + punctuation + sum(len(row.written) for row in choice.rare)
        return Gap(
            amount=max(self._value.original_size - shown, len(choice.missing)),
            returned=choice.returned(self._unit),
            remark=choice.remark(self._digest),
            way="sql" if self._digest else "range",
            path=self._at.path,
            missing=choice.missing,
            total=self._value.count,
            is_main=is_main,
        )

    def _main_gap(
        self, choice: ItemChoice[Sketch], items: _WrittenItems, own: Gap | None, *, is_main_list: bool, has_marker: bool
    ) -> Gap:
        """The one gap that travels up to the marker."""
        gaps = items.gaps if own is None else [*items.gaps, own]
        main = max(gaps, key=lambda gap: (gap.is_main, gap.amount))
        if main is own and (has_marker or main.is_main):
            main = replace(main, digest=choice.digest)
        elif own is None and is_main_list and main.total:
            main = self._gap_in_trimmed_rows(main.amount)
        has_others = main.has_others or len(gaps) > 1
        return replace(main, has_others=has_others, asides=self._asides(items, main, own))

    def _gap_in_trimmed_rows(self, amount: int) -> Gap:
        """The marker counts the rows that a query finds, and not a list inside one of them."""
        return Gap(
            amount=amount,
            returned=f"all {self._value.count:,} {self._unit}",
            remark=", trimmed",
            way="sql",
            path=self._at.path,
            total=self._value.count,
            is_main=True,
        )

    @property
    def _unit(self) -> str:
        return "keys" if self._value.is_object else "items"

    def _asides(self, items: _WrittenItems, main: Gap, own: Gap | None) -> bytes:
        """Where a cursor may be: in the small members around the main gap, or in the last item of a list."""
        beside = []
        if own is None and self._value.is_object:
            beside = items.ends
        elif own is not None and own.path == main.path:
            beside = [item for item in items.ends[-1:] if b'cursor":' in item[:SHORT_ASIDE].lower()]
        short = [b"{%s}" % item for item in beside if len(item) <= SHORT_ASIDE]
        return b"\n".join([main.asides, *short])

    def _words_for_gaps(
        self, choice: ItemChoice[Sketch], items: _WrittenItems, main: Gap, own: Gap | None, marker: WriteMarker | None
    ) -> bytes:
        """The marker if this is the root, and a mark for the missing items unless the marker here describes them."""
        words = []
        if marker is not None:
            commas = len(items.ends)
            shown = sum(map(len, items.ends)) + sum(map(len, items.rare.values())) + commas
            amount = max(self._value.original_size - shown, main.amount)
            words.append(marker(replace(main, amount=amount)))
        if own is not None:
            is_own_main = own.path == main.path
            if marker is None or not is_own_main:
                is_digest_in_marker = is_own_main and main.digest != ""
                words.append(marks.list_mark(own, digest="" if is_digest_in_marker else choice.digest))
        return b" ".join(words)

    def _index(self, choice: ItemChoice[Sketch], items: _WrittenItems) -> bytes:
        """The mark that names the other items. One that was trimmed and still shows its name needs no entry."""
        if self._digest is None or not choice.index:
            return b""
        written = dict(zip(choice.positions, items.ends, strict=True))
        index = []
        for entry in choice.index:
            name = json.dumps(entry.name, ensure_ascii=False).encode(errors="replace")
            if name not in written.get(entry.position, b""):
                index.append(entry)
        return marks.index_mark(index, self._digest) if index else b""


def _main_item(value: Collection, choice: ItemChoice[Sketch]) -> int | None:
    """The place among the shown items of the one that the marker is to describe. None if that is the list itself."""
    items = choice.first + choice.last
    if not items:
        return None
    sizes = list(map(len, items))
    place = sizes.index(max(sizes))
    largest = items[place]
    if value.is_object:
        largest = as_member(largest).value

    if _is_string(largest) and not choice.missing:
        return place
    wraps_it = is_wrapper(
        is_object=value.is_object,
        count=value.count,
        size=value.original_size,
        largest=original_size(largest),
        largest_is_array=_is_array(largest),
    )
    return place if wraps_it else None


def _is_string(sketch: Sketch) -> bool:
    if isinstance(sketch, bytes):
        return sketch.startswith(b'"')
    return isinstance(sketch, Text)


def _is_array(sketch: Sketch) -> bool:
    if isinstance(sketch, bytes):
        return sketch.startswith(b"[")
    return isinstance(sketch, Collection) and not sketch.is_object


def _members_that_may_name_cells(value: Collection) -> tuple[bytes, ...]:
    """The values of members such as `columns`, for a list beside them whose rows are arrays."""
    if not value.is_object or value.count > FEW_ITEMS:
        return ()
    found = []
    for item in value.held:
        if isinstance(item, bytes):
            key, member_value = split_member(item)
            if may_name_cells(key[1:-1].decode()):
                found.append(member_value)
    return tuple(found)


def _members(choice: ItemChoice[Sketch], items: _WrittenItems, notes: list[bytes], *, has_marker: bool) -> list[bytes]:
    """An object's members in order. All our notes are one more member."""
    first = items.ends[: len(choice.first)]
    last = items.ends[len(choice.first) :]
    ours = [_OUR_KEY + quote(b" ".join(notes))] if notes else []
    if not has_marker:
        return [*first, *ours, *items.rare.values(), *last]

    # The marker comes first, where it outlasts a client's own cut. One from another mcpcap upstream gives way to it.
    theirs = [*first, *items.rare.values(), *last]
    return ours + [member for member in theirs if not member.startswith(_OUR_KEY)]


def _elements(choice: ItemChoice[Sketch], items: _WrittenItems, notes: list[bytes]) -> list[bytes]:
    """An array's elements in order. Each rare row is followed by a mark for the items up to the next."""
    elements = items.ends[: len(choice.first)]
    elements += map(quote, notes)
    for position, following in pairwise([*items.rare, choice.missing.stop]):
        elements.append(items.rare[position])
        if between := range(position + 1, following):
            elements.append(quote(items_mark(between)))
    return elements + items.ends[len(choice.first) :]
