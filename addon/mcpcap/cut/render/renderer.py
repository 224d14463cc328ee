"""Writes any sketch within a budget. Texts are written here, and arrays and objects in `collection.py`."""

from dataclasses import replace

from mcpcap.common.fitting import largest_that_fits
from mcpcap.common.marker import SHORTEST_CUT, Gap, mark
from mcpcap.cut.render import marks
from mcpcap.cut.render.collection import CollectionWriter
from mcpcap.cut.render.shown import Position, Shown, WriteMarker
from mcpcap.cut.render.table import cut_as_table
from mcpcap.cut.render.text import TextCut, cut_as_text
from mcpcap.cut.sketch.json_scanner import LEAST_ROOM, sketch_text, sketch_value
from mcpcap.cut.sketch.scan import Scan
from mcpcap.cut.sketch.table import TableSketch
from mcpcap.cut.sketch.values import Collection, JsonInText, Sketch, Text, original_size
from mcpcap.jsonscan.pieces import quote
from mcpcap.rules.settings import Settings

# A container that lies deeper than this gets only a mark if its budget is less than this. Taking it apart would show
# little but marks, at a high cost.
_SHALLOW = 2
_LEAST_FOR_NESTED = 300
# A mark in a text tells what is in view only if that takes at most an eighth of the text's budget.
_LEAST_FOR_LONG_MARK = 8 * marks.GAP_COST
# A string's escapes are estimated from its start, so the first try aims a little below the budget.
_FIRST_AIM = 0.99
# A nested string that takes this much of its budget is not written again to take more.
_FULL_ENOUGH = 0.9


class Renderer:
    """Where a method is given a `marker`, the value is the root of its part, and holds the full marker."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def sketch_of_value(self, whole: bytes, budget: int, depth: int = 0) -> Sketch:
        """A value that was held whole is taken apart only if its budget turns out too small, in a scan of its own."""
        return sketch_value(whole, budget, self._new_scan(), depth)

    def sketch_of_text(self, whole: bytes, budget: int) -> Text:
        return sketch_text(whole, budget, self._new_scan())

    def _new_scan(self) -> Scan:
        return Scan.under([self._settings], is_over_cap=True)

    def value(self, sketch: Sketch, budget: int, at: Position, marker: WriteMarker | None = None) -> Shown:
        """Writes a value as JSON."""
        if isinstance(sketch, bytes):
            if len(sketch) <= max(budget, SHORTEST_CUT):
                return Shown(sketch)
            sketch = self._taken_apart(sketch, budget, at.depth)

        is_worth_showing = marker is not None or budget >= min(LEAST_ROOM, len(sketch))
        if is_worth_showing and isinstance(sketch, Collection):
            return CollectionWriter(sketch, at, self._settings, self.value).write(budget, marker)
        if is_worth_showing and isinstance(sketch, Text):
            return self._string(sketch, budget, at, marker)

        gap = Gap(amount=original_size(sketch), returned="a mark in place", path=at.path)
        words = marker(gap) if marker else mark(gap.amount)
        return Shown(quote(words), gap)

    def _taken_apart(self, whole: bytes, budget: int, depth: int) -> Sketch:
        is_nested_container = depth > _SHALLOW and not whole.startswith(b'"')
        if is_nested_container and budget < _LEAST_FOR_NESTED:
            budget = 0
        return self.sketch_of_value(whole, budget, depth)

    def _string(self, text: Text, budget: int, at: Position, marker: WriteMarker | None) -> Shown:
        """Writes a text as a JSON string, whose escapes count against the budget."""

        def render(size: int) -> Shown:
            data, gap = self.text(text, size, at, marker)
            return Shown(quote(data), gap)

        def load(shown: Shown) -> float:
            return shown.cost / max(budget, 1)

        size = budget
        if len(text) > budget:
            size = int(budget * _FIRST_AIM / text.escaping)
        if marker is not None:
            return render(size)  # The root is fitted by the caller, together with its marker.
        return largest_that_fits(render, load, start=size, most=size, enough=_FULL_ENOUGH)

    def text(self, text: Text, budget: int, at: Position, marker: WriteMarker | None = None) -> Shown:
        """Writes a text with no escapes."""
        if not text.is_untrusted:
            return self._text(text, budget, at, marker)

        # A model is told to obey nothing between the tags of an untrusted text, so the marker goes before them.
        data, gap = self._text(text, budget, at.not_main(), marker=None)
        if gap is None:
            return Shown(data)
        gap = _without_servers_words(gap, at)
        if marker is not None:
            data = marker(gap) + b"\n" + data
        return Shown(data, gap)

    def _text(self, text: Text, budget: int, at: Position, marker: WriteMarker | None) -> Shown:
        found = text.structure
        if isinstance(found, JsonInText):
            prose_size = len(found.before) + len(found.after)
            if prose_size <= max(budget, 0) / 2:
                return self._json_in_text(found, budget - prose_size, at, marker)
        if marker is None:
            return self._text_with_mark(text, budget, at)

        cut = self._cut(text, budget, at)
        if not cut.gap.amount and cut.lacks_only_base64:
            return Shown(cut.head)
        return Shown(cut.joined(marker(cut.gap)), cut.gap)

    def _text_with_mark(self, text: Text, budget: int, at: Position) -> Shown:
        """For a text that doesn't hold the marker. Unlike the marker, its mark comes out of its budget."""
        has_long_mark = budget > _LEAST_FOR_LONG_MARK
        if text.plain_size > budget:
            budget -= marks.GAP_COST if has_long_mark else SHORTEST_CUT
        cut = self._cut(text, budget, at)
        gap = cut.gap
        if cut.lacks_only_base64:
            # The notes that stand for the base64 say all there is to say.
            return Shown(cut.head, gap if gap.amount else None)

        details = []
        if has_long_mark and cut.in_view:
            details.append(f"showing {cut.in_view}")
        if not at.is_main:
            # Only the main gap's digest travels up to the marker.
            if has_long_mark and gap.digest:
                details.append(gap.digest)
            gap = replace(gap, digest="")
        words = mark(gap.amount, ". ".join(details))
        return Shown(cut.joined(words), gap)

    def _cut(self, text: Text, budget: int, at: Position) -> TextCut:
        """Cuts a text between rows if it has any, and otherwise by its map."""
        budget = max(0, min(budget, text.room))
        head_ratio = self._settings.head_ratio
        maps = self._settings.notable_lines

        cut = None
        if maps and isinstance(text.structure, TableSketch) and text.plain_size > budget:
            cut = cut_as_table(text, text.structure, budget=budget, head_ratio=head_ratio)
        if cut is None:
            cut = cut_as_text(text, text.map.cut(budget, head_ratio, maps))
        return cut._replace(gap=replace(cut.gap, path=at.path, is_main=at.is_main))

    def _json_in_text(self, found: JsonInText, budget: int, at: Position, marker: WriteMarker | None) -> Shown:
        """The prose around the JSON stays whole. `budget` is what it leaves."""

        def marker_in_text(gap: Gap) -> bytes:
            assert marker is not None
            return marker(_gap_in_text(gap, found))

        writer = CollectionWriter(found.value, at._replace(siblings=()), self._settings, self.value)
        data, gap = writer.write(budget, marker_in_text if marker else None)
        if gap is not None:
            gap = _gap_in_text(gap, found)
        return Shown(found.before + data + found.after, gap)


def _gap_in_text(gap: Gap, found: JsonInText) -> Gap:
    """Adds to a gap in JSON what only the text around it knows: that it had spaces, and the prose beside it."""
    if found.is_spaced and "JSON" not in gap.remark:
        gap = replace(gap, remark=", as compact JSON" + gap.remark)
    return replace(gap, asides=b"\n".join([gap.asides, found.before, found.after]))


def _without_servers_words(gap: Gap, at: Position) -> Gap:
    """The gap of the untrusted text at `at`, as a marker outside its tags may describe it."""
    gap = replace(gap, is_main=at.is_main, search="")
    if gap.way == "pattern":
        gap = replace(gap, way="whole")
    if gap.path != at.path:
        # A path into the text has the server's keys, and positions mean nothing without it.
        gap = replace(gap, path=at.path, missing=range(0), lines=range(0))
        if gap.way != "sql":
            gap = replace(gap, way="whole")
    return gap
