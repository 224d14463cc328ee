"""One oversized message in, in pieces; a small valid one out.

It is scanned into sketches, these are rendered within the limits, and then the originals that the markers name are
committed to the store.
"""

import codecs
import json
import math
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from mcpcap.common.limits import LARGEST_WIRE_BOUND_CAP, MAX_WIRE, MIN_CAP, Limits
from mcpcap.common.marker import Advice
from mcpcap.cut.block import BlockContext
from mcpcap.cut.budget import fill, level, share_out
from mcpcap.cut.content import Content, media_allowance
from mcpcap.cut.originals import Drafts, NewDraft, Original, commit
from mcpcap.cut.parts import JsonPart, Part, Rendered, TextPart, Voice
from mcpcap.cut.render import SHORT_ASIDE, speaks_of_cursor
from mcpcap.cut.scan import Scan
from mcpcap.cut.template import ANY_LONG, MAX_FOR_HOST, MAX_OUTSIDE, Fields, KeyPath, Template
from mcpcap.jsonscan.pieces import unquote
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.jsonscan.source import BlockFeed, Source
from mcpcap.rules.settings import Settings

# A tool's outcome answers the call itself, or lies inside the state of a task.
_HOLDERS: tuple[KeyPath, ...] = ((), (b"result",), (b"params",))
# By these a message shows that it is one. `toolResult` is from servers that predate the specification.
_SIGNS = ((b"error",), *((b"result", key) for key in (b"content", b"structuredContent", b"toolResult")))
_META_KEY = "mcpcap/truncated"
# A message far longer than its escapes can explain is padded with white space, and is written anew without it.
_WORST_ESCAPING = 6
_MAX_PADDING = MAX_OUTSIDE + MAX_FOR_HOST
# The most that a client was seen to put between two blocks: Gemini CLI's 42 bytes of tags, and opencode's blank line.
_JOINT = b" " * 42
# The clients' entries in the rules leave room for the joints of this many.
_UNCHARGED_BLOCKS = 3


@dataclass(frozen=True, slots=True)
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


type _Copy = dict[KeyPath, Part]
"""Parts that a model is shown together, and that share a budget."""


@dataclass(slots=True)
class _Rendering:
    parts: dict[KeyPath, Rendered]
    named: list[Original]
    """The originals of all that was cut."""

    @property
    def texts(self) -> list[bytes]:
        return [text for part in self.parts.values() for text in part.texts]

    @property
    def wire_size(self) -> int:
        return sum(len(part.json) - part.exempt for part in self.parts.values())


class Abridger:
    """Methods raise Unreadable if the message can't be cut."""

    def __init__(self, possible: list[Settings], new_draft: NewDraft, plain: bool = False) -> None:
        """It keeps enough to be cut by any of the `possible` settings. A `plain` body is only text."""
        self._possible = possible
        self._plain = plain
        self._size = 0
        self._scans: list[Scan] = []
        self._drafts = Drafts(new_draft if any(map(_stores, possible)) else None)
        self._signs = {(*holder, *sign) for holder in _HOLDERS for sign in _SIGNS}
        if any(settings.cut_resources for settings in possible):
            self._signs.add((b"result", b"contents"))
        self.template: Template[Part] = Template()
        self._feed = BlockFeed(self._read_plain if plain else self._read_message)

    def feed(self, data: bytes) -> None:
        self._size += len(data)
        self._feed.feed(data)

    def end(self) -> None:
        self._feed.end()

    def close(self) -> None:
        self._feed.close()
        self._drafts.discard()

    @property
    def has_parts(self) -> bool:
        """Whether it has the shape of a tool's outcome, as far as it has been read."""
        return self._plain or not self.template.keys.isdisjoint(self._signs)

    @property
    def is_over(self) -> bool:
        """Whether it is already certain that the message is a tool's outcome that doesn't fit."""
        return any(scan.is_over for scan in self._scans) and self.has_parts

    async def _read_message(self, source: Source) -> None:
        as_text, as_json = partial(self._read_part, TextPart), partial(self._read_part, JsonPart)
        outcome: Fields[Part] = {
            (b"result",): (b'"[', as_json),
            (b"result", b"content"): (b"", partial(self._read_blocks, False)),
            (b"result", b"contents"): (b"[", partial(self._read_blocks, True)),
            (b"result", b"structuredContent"): (b"", partial(as_json, is_structured=True)),
            (b"result", ANY_LONG): (b"", as_json),
            (b"error",): (b'"', as_text),
            (b"error", b"message"): (b'"', as_text),
            (b"error", b"data"): (b"", as_json),
            (b"error", ANY_LONG): (b"", as_json),
        }
        await source.start()
        await self.template.read(source, {(*at, *path): field for at in _HOLDERS for path, field in outcome.items()})
        await source.finish()

    def _begin_part(self, is_structured: bool = False) -> tuple[int, Scan]:
        """Its room and its scan."""
        scan = Scan.under([settings.for_structured if is_structured else settings for settings in self._possible])
        scan.earlier = self._scans[-1].earlier if self._scans else None
        self._scans.append(scan)
        if any(settings.shows_one_copy for settings in self._possible):
            return scan.cap, scan
        return level([*map(len, self.template.parts.values()), scan.cap], scan.cap), scan

    async def _read_blocks(self, are_resources: bool, source: Source) -> Part:
        if await source.peek() != b"[":
            return await self._read_part(JsonPart, source)
        room, scan = self._begin_part()
        media = math.inf if are_resources else max(map(media_allowance, self._possible))
        return await Content(room, BlockContext(scan, self._drafts, media, are_resources)).read(source)

    async def _read_part(self, kind: type[TextPart | JsonPart], source: Source, is_structured: bool = False) -> Part:
        return await kind(*self._begin_part(is_structured), self._drafts).read(source)

    async def _read_plain(self, source: Source) -> None:
        part = TextPart(*self._begin_part(), self._drafts)
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        while data := await source.take():
            part.feed(decoder.decode(data).encode())
        part.feed(decoder.decode(b"", final=True).encode())
        part.close()
        self.template.parts[()] = part

    def _limits(self, settings: Settings) -> Limits:
        failed = self._plain or any(
            ((*holder, b"error") in self.template.keys and self.template.value(*holder, b"error") != b"null")
            or self.template.value(*holder, b"result", b"isError") == b"true"
            for holder in _HOLDERS
        )
        return settings.limits(failed)

    def _copies(self, settings: Settings) -> list[_Copy]:
        copies: dict[bool, _Copy] = {}
        for path, part in self.template.parts.items():
            copies.setdefault(settings.shows_one_copy and path[-1:] == (b"structuredContent",), {})[path] = part
        return list(copies.values())

    def shown(self, settings: Settings) -> int:
        """The bytes of text that the client shows of a result that passes whole."""
        return max(map(_shown, self._copies(settings)), default=0)

    def fits(self, settings: Settings) -> bool:
        """Whether the message, which has ended, may pass as it was written."""
        parts = self.template.parts
        if any(scan.is_over for scan in self._scans):
            return False
        if self._size > _WORST_ESCAPING * sum(part.size + len(part) for part in parts.values()) + _MAX_PADDING:
            return False
        media = sum(part.media for path, part in parts.items() if path[-1:] != (b"contents",))
        if media > media_allowance(settings) or not self._copies_are_within(settings):
            return False
        return self._within_json_limit(settings, Advice(reader=None, hint=None, can_narrow=False), ()) == settings

    def _copies_are_within(self, settings: Settings) -> bool:
        return all(_within(copy, self._limits(_for_copy(settings, copy))) for copy in self._copies(settings))

    def _within_json_limit(self, settings: Settings, advice: Advice, stored: Container[Original] | None) -> Settings:
        """The settings with the cap lowered until the whole result, as JSON, is within `max_json_chars`."""

        def message(cap: int) -> bytes:
            rendering = self._render(replace(settings, max_tool_result_bytes=cap), advice, stored)
            return self._message(rendering, _handles(rendering, rendering.named if stored is None else stored))

        limits = self._limits(settings)
        with suppress(Unreadable):
            if not self._plain and (cap := limits.size_within_json(message)) < limits.size:
                return replace(settings, max_tool_result_bytes=cap)
        return settings

    def cut(self, settings: Settings, advice: Advice) -> Cut:
        limits = self._limits(settings)
        settings = self._within_json_limit(settings, advice, None if _stores(settings) else ())
        rendering = self._render(settings, advice, None if _stores(settings) else ())
        stored = commit(rendering.named) if _stores(settings) else set()
        if _stores(settings) and not stored.issuperset(rendering.named):
            rendering = self._render(settings, advice, stored)

        before = sum(part.size for part in self.template.parts.values())
        handles = _handles(rendering, stored)
        after = sum(part.cost + part.exempt for part in rendering.parts.values())
        shown = max(sum(rendering.parts[path].cost for path in copy) for copy in self._copies(settings) or [{}])
        broken = None if self._copies_are_within(settings) else limits
        return Cut(self._message(rendering, handles), before, after, shown, rendering.texts, broken, handles)

    def _message(self, rendering: _Rendering, handles: list[str]) -> bytes:
        parts = self.template.parts
        before = sum(part.size for part in parts.values())
        meta = json.dumps({_META_KEY: {"original_bytes": before, "handles": handles}}, separators=(",", ":"))
        results = [path[:-1] for path in parts if path[-2:-1] == (b"result",) and path[-1] != b"error"]
        added = {results[0]: meta[1:-1].encode()} if results and rendering.named else {}
        jsons = {path: part.json for path, part in rendering.parts.items()}
        return unquote(jsons[()]) if self._plain else self.template.fill(jsons, added)

    def _render(self, settings: Settings, advice: Advice, stored: Container[Original] | None) -> _Rendering:
        copies = self._copies(settings)
        asides = [text for part in self.template.parts.values() for text in part.texts()[-4:]]
        asides += [piece for piece in self.template if isinstance(piece, bytes)]
        may_continue = speaks_of_cursor(b"".join(text for text in asides if len(text) <= SHORT_ASIDE))

        def render(copy: _Copy, budget: int) -> _Rendering:
            parts = list(copy.values())
            voices = [Voice(settings, advice, stored, may_continue) for _ in parts]
            rendered = share_out(
                [min(part.shown, len(part)) if _shown(copy) > budget else part.shown for part in parts],
                budget,
                lambda at, share: parts[at].render(share, voices[at]),
                lambda part: part.cost,
            )
            return _Rendering(
                dict(zip(copy, rendered, strict=True)), [each for voice in voices for each in voice.named]
            )

        result = _Rendering({}, [])
        wire = (MAX_WIRE - self.template.size) // max(len(copies), 1)
        for copy in copies:
            write = partial(render, copy)
            own = _for_copy(settings, copy)
            limits = self._limits(own)
            is_within = _within(copy, limits)
            budget = limits.size if is_within else own.cut_size(limits.size)
            load = partial(_load, limits, budget, settings)
            rendering = fill(write, budget if is_within else limits.likely_size, budget, load)
            if limits.size <= LARGEST_WIRE_BOUND_CAP and rendering.wire_size > wire > write(MIN_CAP).wire_size:
                rendering = fill(write, budget, budget, partial(load, wire=wire))
            if sum(map(len, rendering.texts)) > limits.size:
                raise Unreadable(f"even its markers don't fit in {limits.size:,} bytes")
            result.parts |= rendering.parts
            result.named += rendering.named
        return result


def _load(limits: Limits, budget: int, settings: Settings, rendering: _Rendering, wire: float = math.inf) -> float:
    """Over 1 if it doesn't fit. Some clients count what they put between its blocks."""
    texts = rendering.texts
    if settings.counts_joints and (joints := len(texts) - _UNCHARGED_BLOCKS) > 0:
        texts, limits = [*texts, *[_JOINT] * joints], replace(limits, size=budget)
    return max(limits.load(texts), rendering.wire_size / wire)


def _handles(rendering: _Rendering, stored: Container[Original]) -> list[str]:
    return [reference.handle for each in rendering.named if each in stored and (reference := each.reference())]


def _for_copy(settings: Settings, copy: _Copy) -> Settings:
    is_structured = all(path[-1:] == (b"structuredContent",) for path in copy)
    return settings.for_structured if is_structured else settings


def _shown(copy: _Copy) -> int:
    return sum(part.shown for part in copy.values())


def _within(copy: _Copy, limits: Limits) -> bool:
    shown = _shown(copy)
    if not limits.surely_within < shown <= limits.size:
        return shown <= limits.size
    return limits.load([text for part in copy.values() for text in part.texts()]) <= 1


def _stores(settings: Settings) -> bool:
    return settings.retrieval != "off" and not settings.dry_run
