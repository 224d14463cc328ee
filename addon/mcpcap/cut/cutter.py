"""Takes one oversized message in pieces, says whether it fits, and gives a small valid one if it doesn't."""

import json
import math
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from mcpcap.common.fitting import largest_that_fits
from mcpcap.common.limits import LARGEST_WIRE_BOUND_CAP, MAX_WIRE, MIN_CAP, Limits
from mcpcap.common.marker import Advice
from mcpcap.cut.budget import divide
from mcpcap.cut.markers import MarkerWriter
from mcpcap.cut.message import ScannedMessage
from mcpcap.cut.originals import Drafts, NewDraft, Original, commit
from mcpcap.cut.parts import Part, Rendered
from mcpcap.cut.render.shown import SHORT_ASIDE
from mcpcap.cut.template import MAX_FOR_HOST, MAX_OUTSIDE, KeyPath
from mcpcap.jsonscan.pieces import unquote
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.jsonscan.source import BlockFeed
from mcpcap.rules.settings import Settings

_META_KEY = "mcpcap/truncated"
# A message far longer than its escapes can explain is padded with white space, and is written anew without it.
_WORST_ESCAPING = 6
_MAX_PADDING = MAX_OUTSIDE + MAX_FOR_HOST
# The most that a client was seen to put between two blocks: Gemini CLI's 42 bytes of tags, and opencode's blank line.
_JOINT = b" " * 42
# The clients' entries in the rules leave enough for the joints of this many blocks.
_UNCHARGED_BLOCKS = 3
# A result that takes this much of its tightest limit is not rendered again to take more.
_FULL_ENOUGH = 0.96
# So many of a part's last texts are looked at for word of a further page.
_LAST_TEXTS = 4

type _Copy = dict[KeyPath, Part]
"""Parts that a model is shown together, and that have one budget."""

type _Offered = Container[Original] | None
"""The originals that markers may name. None while they all may."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Cut:
    message: bytes
    before: int
    after: int
    shown: int
    """The bytes of text that the client shows: no media, and one copy if it shows one."""
    texts: list[bytes]
    """What the model is shown."""
    broken: Limits | None
    """The limits that its text was over, in some unit. None if its text fitted, as when only media were left out."""
    handles: list[str]


@dataclass(slots=True)
class _Rendering:
    parts: dict[KeyPath, Rendered] = field(default_factory=dict)
    named: list[Original] = field(default_factory=list)
    """The originals of all that was cut."""

    @property
    def texts(self) -> list[bytes]:
        return [text for part in self.parts.values() for text in part.texts]

    @property
    def wire_size(self) -> int:
        return sum(len(part.json) - part.exempt for part in self.parts.values())

    def handles(self, offered: _Offered) -> list[str]:
        references = (original.reference() for original in self.named if offered is None or original in offered)
        return [reference.handle for reference in references if reference is not None]


class Cutter:
    """Its methods raise Unreadable if the message can't be cut."""

    def __init__(self, possible: list[Settings], new_draft: NewDraft, *, is_plain: bool = False) -> None:
        """It keeps enough to be cut by any of the `possible` settings. A plain body is only text."""
        self._drafts = Drafts(new_draft if any(map(_stores, possible)) else None)
        self.message = ScannedMessage(possible, self._drafts, is_plain=is_plain)
        self._parts = self.message.template.parts
        self._feed = BlockFeed(self.message.read)
        self._size = 0

    def feed(self, data: bytes) -> None:
        self._size += len(data)
        self._feed.feed(data)

    def end(self) -> None:
        self._feed.end()

    def close(self) -> None:
        self._feed.close()
        self._drafts.discard()

    @property
    def must_be_cut(self) -> bool:
        """Whether it is already certain that the message is a tool's outcome that doesn't fit.

        The sketches then no longer hold all of it, and its bytes as they came need not be held either.
        """
        return self.message.is_over_cap and self.message.is_outcome

    def fits(self, settings: Settings) -> bool:
        """Whether the message, which has ended, may pass as it was written."""
        if self.message.is_over_cap:
            return False
        explained = _WORST_ESCAPING * sum(part.size + len(part) for part in self._parts.values())
        if self._size > explained + _MAX_PADDING:
            return False
        media = sum(part.media for path, part in self._parts.items() if path[-1:] != (b"contents",))
        if media > settings.media_allowance or not self._copies_fit(settings):
            return False
        no_advice = Advice(reader=None, hint=None, can_narrow=False)
        return self._within_json_limit(settings, no_advice, offered=()) == settings

    def shown(self, settings: Settings) -> int:
        """The bytes of text that the client shows of a result that passes whole."""
        return max(map(_shown, self._copies(settings)), default=0)

    def cut(self, settings: Settings, advice: Advice) -> Cut:
        limits = self._limits(settings)
        offered: _Offered = None if _stores(settings) else ()
        settings = self._within_json_limit(settings, advice, offered)
        rendering = self._render(settings, advice, offered)
        if _stores(settings):
            offered = commit(rendering.named)
            if not offered.issuperset(rendering.named):
                rendering = self._render(settings, advice, offered)

        handles = rendering.handles(offered)
        copy_costs = [sum(rendering.parts[path].cost for path in copy) for copy in self._copies(settings)]
        return Cut(
            message=self._written(rendering, handles),
            before=self._original_size,
            after=sum(part.cost + part.exempt for part in rendering.parts.values()),
            shown=max(copy_costs, default=0),
            texts=rendering.texts,
            broken=None if self._copies_fit(settings) else limits,
            handles=handles,
        )

    @property
    def _original_size(self) -> int:
        return sum(part.size for part in self._parts.values())

    def _limits(self, settings: Settings) -> Limits:
        return settings.limits(self.message.is_failure)

    def _copies(self, settings: Settings) -> list[_Copy]:
        if not settings.shows_one_copy:
            return [self._parts] if self._parts else []
        structured = {path: part for path, part in self._parts.items() if _is_structured(path)}
        others = {path: part for path, part in self._parts.items() if not _is_structured(path)}
        return [copy for copy in (others, structured) if copy]

    def _copies_fit(self, settings: Settings) -> bool:
        return all(_fits(copy, self._limits(_for_copy(settings, copy))) for copy in self._copies(settings))

    def _within_json_limit(self, settings: Settings, advice: Advice, offered: _Offered) -> Settings:
        """The settings with the cap lowered until the whole result, as JSON, is within `max_json_chars`."""

        def cut_to(cap: int) -> bytes:
            rendering = self._render(replace(settings, max_tool_result_bytes=cap), advice, offered)
            return self._written(rendering, rendering.handles(offered))

        limits = self._limits(settings)
        cap = limits.size
        if not self.message.is_plain:
            with suppress(Unreadable):
                cap = limits.size_within_json(cut_to)
        return replace(settings, max_tool_result_bytes=cap) if cap < limits.size else settings

    def _written(self, rendering: _Rendering, handles: list[str]) -> bytes:
        filling = {path: part.json for path, part in rendering.parts.items()}
        if self.message.is_plain:
            return unquote(filling[()])
        result = self._result_path()
        if result is None or not rendering.named:
            return self.message.template.fill(filling)
        meta = {_META_KEY: {"original_bytes": self._original_size, "handles": handles}}
        member = json.dumps(meta, separators=(",", ":"))[1:-1].encode()
        return self.message.template.fill(filling, meta={result: member})

    def _result_path(self) -> KeyPath | None:
        """Where the message has the result that is to get our `_meta`. An error has none."""
        for path in self._parts:
            if path[-2:-1] == (b"result",) and path[-1] != b"error":
                return path[:-1]
        return None

    def _render(self, settings: Settings, advice: Advice, offered: _Offered) -> _Rendering:
        copies = self._copies(settings)
        markers = MarkerWriter(settings=settings, advice=advice, stored=offered, asides=self._asides())
        wire = (MAX_WIRE - self.message.template.size) // max(len(copies), 1)
        result = _Rendering()
        for copy in copies:
            rendering = self._fit_copy(copy, markers, wire)
            result.parts |= rendering.parts
            result.named += rendering.named
        return result

    def _fit_copy(self, copy: _Copy, markers: MarkerWriter, wire: int) -> _Rendering:
        """The largest rendering that is within every limit, and if it can be, within `wire` bytes once escaped."""
        settings = _for_copy(markers.settings, copy)
        limits = self._limits(settings)
        if _fits(copy, limits):
            budget = start = limits.size
        else:
            budget, start = settings.cut_size(limits.size), limits.likely_size
        render = partial(_render_copy, copy, markers)

        def load(rendering: _Rendering, wire: float = math.inf) -> float:
            texts, in_force = rendering.texts, limits
            joints = len(texts) - _UNCHARGED_BLOCKS
            if settings.counts_joints and joints > 0:
                # Some clients count what they put between the blocks.
                texts, in_force = [*texts, *[_JOINT] * joints], replace(limits, size=budget)
            return max(in_force.load(texts), rendering.wire_size / wire)

        rendering = largest_that_fits(render, load, start=start, most=budget, enough=_FULL_ENOUGH)
        is_too_long_on_wire = limits.size <= LARGEST_WIRE_BOUND_CAP and rendering.wire_size > wire
        if is_too_long_on_wire and render(MIN_CAP).wire_size < wire:
            on_wire = partial(load, wire=wire)
            rendering = largest_that_fits(render, on_wire, start=budget, most=budget, enough=_FULL_ENOUGH)
        if sum(map(len, rendering.texts)) > limits.size:
            raise Unreadable(f"even its markers don't fit in {limits.size:,} bytes")
        return rendering

    def _asides(self) -> bytes:
        """The message's own small fields and its last short texts, where it may say that a further page follows."""
        pieces = [piece for piece in self.message.template if isinstance(piece, bytes)]
        asides = [b"".join(piece for piece in pieces if len(piece) <= SHORT_ASIDE)]
        for part in self._parts.values():
            last_texts = part.texts()[-_LAST_TEXTS:]
            asides += [text for text in last_texts if len(text) <= SHORT_ASIDE]
        return b"\n".join(asides)


def _render_copy(copy: _Copy, markers: MarkerWriter, budget: int) -> _Rendering:
    """Each part has the full marker, if it is cut."""
    parts = list(copy.values())
    writers = [replace(markers, named=[]) for _ in parts]
    is_cut = _shown(copy) > budget
    rendered = divide(
        [min(part.shown, len(part)) if is_cut else part.shown for part in parts],
        budget,
        render=lambda index, budget: parts[index].render(budget, writers[index]),
        cost=lambda part: part.cost,
    )
    named = [original for writer in writers for original in writer.named]
    return _Rendering(dict(zip(copy, rendered, strict=True)), named)


def _is_structured(path: KeyPath) -> bool:
    return path[-1:] == (b"structuredContent",)


def _for_copy(settings: Settings, copy: _Copy) -> Settings:
    return settings.for_structured if all(map(_is_structured, copy)) else settings


def _shown(copy: _Copy) -> int:
    return sum(part.shown for part in copy.values())


def _fits(copy: _Copy, limits: Limits) -> bool:
    shown = _shown(copy)
    if shown <= limits.surely_within:
        return True
    if shown > limits.size:
        return False
    return limits.load([text for part in copy.values() for text in part.texts()]) <= 1


def _stores(settings: Settings) -> bool:
    return settings.retrieval != "off" and not settings.dry_run
