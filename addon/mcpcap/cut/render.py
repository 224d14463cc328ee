"""The second stage: write a sketch out within a budget, with a mark in every gap. It changes no sketch."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from mcpcap.common.marker import KEY, NOTE, SHORTEST_CUT, Gap, Way, counted, items_mark, mark
from mcpcap.common.sizes import human
from mcpcap.cut.budget import level, share_out, squeeze
from mcpcap.cut.scan import Scan
from mcpcap.cut.scanner import LEAST_ROOM, sketch_of, text_sketch_of
from mcpcap.cut.sketch import LEAST_ITEM, Collection, Sketch, Text, as_member, original_size, weight
from mcpcap.jsonscan.pieces import child_path, quote, unquote
from mcpcap.maps.ends import Excerpt
from mcpcap.maps.finder import map_room
from mcpcap.rules.settings import Settings

type Lead = Callable[[Gap], bytes]
"""Words the mark at the root of a part. Its own length comes on top of the budget."""

# For a mark that has numbers to give.
_GAP_ROOM = 130
_ITEMS_MARK = len(quote(items_mark(range(10**6, 10**7)))) + 2
_KEY_PREFIX = f'"{KEY}":'.encode()
_CURSOR_KEY = re.compile(rb'(?:cursor|next|token|offset|more|page|continu)[\w-]*+\\?":')
_CURSOR_WORDS = re.compile(rb"cursor|next[\W_]?page|token|offset|start_index|(?<![a-z])more|hasmore")
# A cursor is looked for in values up to this size.
SHORT_ASIDE = 2048
# Where the head shows this much of its last line, reading on by line would show all that again.
_LONG_LINE = 1024


class Spot(NamedTuple):
    """Where a value is in its part."""

    path: str = ""
    depth: int = 0
    is_main: bool = True
    """The part's largest gap is expected in it. That gap's digest goes in the marker, and others in their own marks."""


class Shown(NamedTuple):
    data: bytes
    gap: Gap | None = None
    """The largest. With none, nothing was lost but white space."""

    def __len__(self) -> int:
        return len(self.data)


class ItemChoice(NamedTuple):
    """Which items of an array or object are shown."""

    first: list[Sketch]
    last: list[Sketch]
    missing: range
    """The positions between the two."""
    rare: dict[int, bytes]
    """The rows among those that are shown all the same."""
    amount: int
    """The bytes of the others."""
    digest: str
    budget: int
    """What is left for `first` and `last`."""

    @property
    def leaves_out_most(self) -> bool:
        """Whether no gap inside an item can be larger than the gap between the items."""
        return bool(self.missing) and self.amount >= max(map(len, self.first + self.last), default=0)


def speaks_of_cursor(text: bytes) -> bool:
    text = text.lower()
    return bool(_CURSOR_WORDS.search(text) or _CURSOR_KEY.search(text))


class Renderer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def opened(self, whole: bytes, room: int, depth: int = 0) -> Sketch:
        """A value that was held whole is taken apart only if its share turns out too small, in a scan of its own."""
        return sketch_of(whole, room, Scan.under([self._settings], is_over=True), depth)

    def opened_text(self, whole: bytes, room: int) -> Text:
        return text_sketch_of(whole, room, Scan.under([self._settings], is_over=True))

    def value(self, sketch: Sketch, budget: int, spot: Spot, lead: Lead | None = None) -> Shown:
        if isinstance(sketch, bytes):
            if len(sketch) <= max(budget, SHORTEST_CUT):
                return Shown(sketch)
            sketch = self.opened(sketch, budget, spot.depth)
        has_room = lead or budget >= min(LEAST_ROOM, len(sketch))
        if has_room and isinstance(sketch, Collection):
            return self._collection(sketch, budget, spot, lead)
        if has_room and isinstance(sketch, Text):
            return self._string(sketch, budget, spot, lead)
        gap = Gap(original_size([sketch]), "a mark in place", path=spot.path)
        return Shown(quote(lead(gap) if lead else mark(gap.amount)), gap)

    def _string(self, text: Text, budget: int, spot: Spot, lead: Lead | None) -> Shown:
        """The cut text as a JSON string, whose escapes count."""

        def render(ask: int) -> Shown:
            data, gap = self.text(text, ask, spot, lead)
            return Shown(quote(data), gap)

        ask = budget if len(text) <= budget else int(budget * 0.99 / text.escaping)
        if lead:
            return render(ask)
        return squeeze(render, ask, lambda shown: (len(shown) + _deferred(shown.gap)) / max(budget, 1))

    def text(self, text: Text, budget: int, spot: Spot, lead: Lead | None = None) -> Shown:
        """The cut text, unescaped."""
        if not text.is_untrusted:
            return self._text(text, budget, spot, lead)
        # All that came from the server stays between the tags, and a model is told to obey nothing there.
        data, gap = self._text(text, budget, spot._replace(is_main=False), None)
        if gap and gap.path != spot.path:
            # The path has the server's keys, and positions mean nothing without it.
            way: Way = "sql" if gap.way == "sql" else "whole"
            gap = replace(gap, path=spot.path, way=way, missing=range(0), lines=range(0))
        return Shown(lead(gap) + b"\n" + data if lead and gap else data, gap)

    def _text(self, text: Text, budget: int, spot: Spot, lead: Lead | None) -> Shown:
        json = text.json
        prose = b"" if json is None else json.before + json.after
        if json is None or 2 * len(prose) > max(budget, 0):
            return self._excerpt(text, budget, spot, lead)

        def worded(gap: Gap) -> Gap:
            remark = ", as compact JSON" + gap.remark if json.is_spaced and "JSON" not in gap.remark else gap.remark
            return replace(gap, remark=remark, may_continue=gap.may_continue or speaks_of_cursor(prose))

        data, gap = self._collection(json.value, budget - len(prose), spot, lead and (lambda gap: lead(worded(gap))))
        return Shown(json.before + data + json.after, gap and worded(gap))

    def _excerpt(self, text: Text, budget: int, spot: Spot, lead: Lead | None) -> Shown:
        is_wordy = not lead and budget > 8 * _GAP_ROOM
        room = budget if lead or text.plain_size <= budget else budget - (_GAP_ROOM if is_wordy else SHORTEST_CUT)
        settings = self._settings
        excerpt = text.plain.cut(max(0, min(room, text.room)), settings.head_ratio, settings.notable_lines)
        head, middle, tail = excerpt.head, excerpt.middle, excerpt.tail
        notes = NOTE.findall(head + middle + tail) if text.plain_size != text.size else ()
        amount = text.size - excerpt.shown + sum(map(len, notes))
        if excerpt.shown < text.plain_size:
            gap = _gap_in_text(text, excerpt, amount, spot.path)
        else:
            gap = Gap(amount, "all but the base64", "bytes", spot.path)
            if not (amount and lead):
                return Shown(head, gap if amount else None)
        if lead:
            words = lead(gap)
        else:
            details = [excerpt.mapped and f"showing {excerpt.mapped}{excerpt.remark}", gap.digest * (not spot.is_main)]
            details *= is_wordy
            words, gap = mark(amount, ". ".join(filter(None, details))), replace(gap, digest=gap.digest * spot.is_main)
        if not (middle or b"\n" in head or b"\n" in tail):
            return Shown(head + words + tail, gap)
        lines = (head, b"\n" * (head[-1:] not in b"\n"), words, b"\n" * bool(middle or tail), middle, tail)
        return Shown(b"".join(lines), gap)

    def _collection(self, value: Collection, budget: int, spot: Spot, lead: Lead | None) -> Shown:
        choice = self._choose(value, budget - len(value.brackets), spot, has_lead=lead is not None)
        is_main = spot.is_main and choice.leaves_out_most
        written, gaps = self._items(value, choice, spot._replace(is_main=spot.is_main and not is_main))
        before, after = written[: len(choice.first)], written[len(choice.first) :]

        unused = choice.budget - sum(map(len, written)) - len(written) - sum(map(_deferred, gaps))
        if _has_room_for_part_of_next(value, choice, unused):
            extra = value.head[len(before)]
            before.append(self._item(value, extra, len(before), unused - 1, spot._replace(is_main=False)).data)
            choice = choice._replace(missing=choice.missing[1:], amount=choice.amount - original_size([extra]))

        marks, own = [], None
        if choice.missing:
            digest_in_marker = is_main or (lead is not None and not any(gap.digest for gap in gaps))
            own = self._gap_in_list(value, choice, spot.path, may_continue=_has_cursor_key((before + after)[-1:]))
            if digest_in_marker:
                own = replace(own, digest=choice.digest)
            marks = [_list_mark(own, "" if digest_in_marker else choice.digest)]
            gaps = [own] if own.digest or is_main else [*gaps, own]

        main = max(gaps, key=_importance, default=None)
        if lead and main is own:
            marks = []  # The marker says it all.
        if main and len(gaps) > 1:
            main = replace(main, has_others=True)
        if main and value.is_object and not choice.missing and not main.may_continue:
            main = replace(main, may_continue=_has_cursor_key(written))
        if lead and main:
            size = sum(map(len, (*before, *after, *choice.rare.values()))) + len(before) + len(after)
            marks.insert(0, lead(replace(main, amount=max(value.original - size, main.amount))))
        return Shown(_joined(value, choice, before, marks, after, marker_first=bool(lead and main)), main)

    def _choose(self, value: Collection, budget: int, spot: Spot, has_lead: bool) -> ItemChoice:
        """If some items must go, the mark, the digest and the rare rows get their room first."""
        ratio, digest = self._settings.head_ratio, ""
        first, last = value.choose(budget, ratio)
        rare: dict[int, bytes] = {}
        if len(first) + len(last) < value.count:
            budget -= 0 if has_lead else _GAP_ROOM
            if value.digest and self._settings.notable_lines:
                digest = value.digest.words(value.count, budget)
                budget -= len(quote(digest.encode()))
                rare = self._rare_rows(value, range(len(first) // 3, value.count - len(last)), budget, spot)
            # Rare rows take their room from the head.
            left = budget - _room_for(rare)
            first, last = value.choose(left, 1 - (1 - ratio) * budget / left if rare else ratio)
            rare = {at: rare[at] for at in sorted(rare) if len(first) <= at < value.count - len(last)}
            budget -= _room_for(rare)
        items, missing = first + last, range(len(first), value.count - len(last))
        amount = value.original - original_size(items) - len(items) - 1 - sum(map(len, rare.values()))
        return ItemChoice(first, last, missing, rare, amount, digest, budget)

    def _gap_in_list(self, value: Collection, choice: ItemChoice, path: str, may_continue: bool) -> Gap:
        missing, rare = choice.missing, len(choice.rare)
        digest = value.digest if self._settings.notable_lines else None
        return Gap(
            max(choice.amount, len(missing)),
            counted(value.count - len(missing) + rare, value.count, "keys" if value.is_object else "items"),
            "sql" if digest else "range",
            path,
            missing,
            total=value.count,
            remark=digest.rare_words(missing, rare, value.count) if digest else "",
            may_continue=may_continue,
        )

    def _rare_rows(self, value: Collection, wanted: range, budget: int, spot: Spot) -> dict[int, bytes]:
        """As many as fit in the room for a map, the rarest first, and trimmed if that shows them all."""
        assert value.digest is not None
        rows = [row for row in value.digest.rare if row.position in wanted]
        room = map_room(budget, self._settings.head_ratio)
        share = max(level((len(row.written) for row in rows), room - _ITEMS_MARK * len(rows)), LEAST_ITEM)
        rare = {}
        for row in rows:
            data = self._item(value, row.written, row.position, share, spot._replace(is_main=False)).data
            if (room := room - len(data) - _ITEMS_MARK) < 0:
                break
            rare[row.position] = data
        return rare

    def _items(self, value: Collection, choice: ItemChoice, spot: Spot) -> tuple[list[bytes], list[Gap]]:
        items, missing = choice.first + choice.last, choice.missing
        # Only the items that need a cut cost a call each: the rest may be tens of thousands.
        budget = choice.budget - max(len(items) - 1, 0)
        share = level(map(len, items), budget)
        written = [item if isinstance(item, bytes) and len(item) <= share else b"" for item in items]
        large = [at for at, item in enumerate(written) if not item]
        largest = max(large, key=lambda at: len(items[at]), default=None)

        def render(number: int, share: int) -> Shown:
            at = large[number]
            index = at + len(missing) * (at >= missing.start)
            return self._item(value, items[at], index, share, spot._replace(is_main=spot.is_main and at == largest))

        wants = [min(len(items[at]), weight(items[at])) for at in large]
        cut = share_out(wants, budget - sum(map(len, written)), render, lambda each: len(each) + _deferred(each.gap))
        for at, shown in zip(large, cut, strict=True):
            written[at] = shown.data
        return written, [shown.gap for shown in cut if shown.gap]

    def _item(self, value: Collection, item: Sketch, index: int, budget: int, spot: Spot) -> Shown:
        if not value.is_object:
            return self.value(item, budget, Spot(child_path(spot.path, index), spot.depth + 1, spot.is_main))
        member = as_member(item)
        key, key_gap = self.value(member.key, max(budget // 2, LEAST_ROOM), Spot(is_main=False))
        inside = Spot(child_path(spot.path, unquote(key).decode()), spot.depth + 1, spot.is_main and not key_gap)
        data, gap = self.value(member.value, budget - len(key) - 1, inside)
        if key_gap:
            gap = Gap(key_gap.amount + (gap.amount if gap else 0), "part of a long key", path=spot.path)
        return Shown(key + b":" + data, gap)


def _room_for(rare: dict[int, bytes]) -> int:
    return sum(len(row) + _ITEMS_MARK for row in rare.values())


def _has_room_for_part_of_next(value: Collection, choice: ItemChoice, unused: int) -> bool:
    """Whole items may leave much of the budget unused."""
    has_next = len(choice.missing) > 1 and len(choice.first) < len(value.head)
    return has_next and not choice.rare and unused > max(choice.budget // 6, LEAST_ITEM)


def _list_mark(gap: Gap, digest: str) -> bytes:
    return mark(gap.amount, f"{gap.returned} shown{gap.remark}{digest and '. '}{digest}")


def _importance(gap: Gap) -> tuple[bool, int]:
    """A gap whose digest waits for the marker must be the one that the marker describes."""
    return bool(gap.digest), gap.amount


def _deferred(gap: Gap | None) -> int:
    """What a gap will add to the marker."""
    return len(gap.digest.encode()) if gap else 0


def _has_cursor_key(items: list[bytes]) -> bool:
    ends = (item if len(item) <= SHORT_ASIDE else item[:LEAST_ROOM] + item[-LEAST_ITEM:] for item in items)
    return _CURSOR_KEY.search(b"".join(ends).lower()) is not None


def _gap_in_text(text: Text, excerpt: Excerpt, amount: int, path: str) -> Gap:
    head, tail = excerpt.head, excerpt.tail
    first, last = excerpt.missing or (0, -1)
    lines = range(first, last + 1)
    ends = (f"first {human(len(head))}", excerpt.mapped, tail and f"last {human(len(tail))}")
    gap = Gap(
        amount,
        " + ".join(end for end in ends if end),
        "pattern" if excerpt.kind == "log" else "line",
        path,
        lines=lines if len(lines) > 1 else range(0),
        remark=excerpt.remark + ", without colour codes and progress redraws" * excerpt.tidied,
        digest=excerpt.digest,
        may_continue=speaks_of_cursor(b"".join(tail[-LEAST_ITEM:].rstrip().split(b"\n")[-2:])),
    )
    if rows := excerpt.missing_rows:
        return replace(gap, returned=excerpt.mapped, way="sql", missing=rows, lines=lines)
    if excerpt.tidied and not excerpt.missing:
        return replace(gap, returned="all", way="pattern")
    if gap.lines and (excerpt.tidied or b"\n" in head[-_LONG_LINE:] or len(head) < _LONG_LINE):
        return gap
    start = len(head) + sum(text.base64_savings[: len(NOTE.findall(head))])
    return replace(gap, way="offset", missing=range(start, text.size))


def _joined(
    value: Collection,
    choice: ItemChoice,
    before: list[bytes],
    marks: list[bytes],
    after: list[bytes],
    marker_first: bool,
) -> bytes:
    """The marks go in the gap. In an array, each rare row is followed by a mark for the items up to the next."""
    middle = [_KEY_PREFIX * value.is_object + quote(b" ".join(marks))] if marks else []
    for at, following in pairwise([*choice.rare, choice.missing.stop]):
        middle.append(choice.rare[at])
        if not value.is_object and following > at + 1:
            middle.append(quote(items_mark(range(at + 1, following))))
    items = before + middle + after
    if marker_first and value.is_object:
        # First, where it outlasts a client's own cut. A marker from another mcpcap upstream gives way to it.
        items = [middle[0], *(member for member in items if not member.startswith(_KEY_PREFIX))]
    return value.brackets[:1] + b",".join(items) + value.brackets[1:]
