"""Scans one message from a server into its template and its parts."""

import codecs
import math
from functools import partial

from mcpcap.cut.block import BlockContext
from mcpcap.cut.budget import level
from mcpcap.cut.content import Content
from mcpcap.cut.originals import Drafts
from mcpcap.cut.parts import JsonPart, Part, TextPart
from mcpcap.cut.sketch.scan import Scan
from mcpcap.cut.template import ANY_LONG, KeyPath, PartField, Template
from mcpcap.jsonscan.source import Source
from mcpcap.rules.settings import Settings

# Where a tool's outcome travels: it answers the call itself, or lies inside the state of a task.
_HOLDERS: tuple[KeyPath, ...] = ((), (b"result",), (b"params",))
# Keys that mark a message as a tool's outcome. `toolResult` is from servers that predate the specification.
_OUTCOME_KEYS: tuple[KeyPath, ...] = (
    (b"error",),
    (b"result", b"content"),
    (b"result", b"structuredContent"),
    (b"result", b"toolResult"),
)


class ScannedMessage:
    def __init__(self, possible: list[Settings], drafts: Drafts, *, is_plain: bool) -> None:
        """It keeps enough to be cut by any of the `possible` settings. A plain body is only text."""
        self.template: Template[Part] = Template()
        self.is_plain = is_plain
        self._possible = possible
        self._drafts = drafts
        self._outcome_keys = {(*holder, *key) for holder in _HOLDERS for key in _OUTCOME_KEYS}
        if any(settings.cut_resources for settings in possible):
            self._outcome_keys.add((b"result", b"contents"))

    @property
    def is_outcome(self) -> bool:
        """Whether it has the shape of a tool's outcome, as far as it has been read."""
        return self.is_plain or not self.template.keys.isdisjoint(self._outcome_keys)

    @property
    def is_over_cap(self) -> bool:
        return any(part.is_over_cap for part in self.template.parts.values())

    @property
    def is_failure(self) -> bool:
        template = self.template
        for holder in _HOLDERS:
            has_error = (*holder, b"error") in template.keys and template.value(*holder, b"error") != b"null"
            if has_error or template.value(*holder, b"result", b"isError") == b"true":
                return True
        return self.is_plain

    async def read(self, source: Source) -> None:
        if self.is_plain:
            await self._read_plain(source)
            return
        outcome: dict[KeyPath, PartField[Part]] = {
            (b"result",): PartField(make=self._json_part, starts=b'"['),
            (b"result", b"content"): PartField(make=self._content, starts=b"[", otherwise=self._json_part),
            (b"result", b"contents"): PartField(make=partial(self._content, are_resources=True), starts=b"["),
            (b"result", b"structuredContent"): PartField(make=partial(self._json_part, is_structured=True)),
            (b"result", ANY_LONG): PartField(make=self._json_part),
            (b"error",): PartField(make=self._text_part, starts=b'"'),
            (b"error", b"message"): PartField(make=self._text_part, starts=b'"'),
            (b"error", b"data"): PartField(make=self._json_part),
            (b"error", ANY_LONG): PartField(make=self._json_part),
        }
        fields = {(*holder, *path): field for holder in _HOLDERS for path, field in outcome.items()}
        await source.start()
        await self.template.read(source, fields)
        await source.finish()

    async def _read_plain(self, source: Source) -> None:
        part = self.template.parts[()] = self._text_part()
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        while data := await source.take():
            part.feed(decoder.decode(data).encode())
        part.feed(decoder.decode(b"", final=True).encode())
        part.close()

    def _text_part(self) -> TextPart:
        scan = Scan.under(self._possible, is_over_cap=False)
        return TextPart(self._room(scan), scan, self._drafts)

    def _json_part(self, *, is_structured: bool = False) -> JsonPart:
        possible = [settings.for_structured for settings in self._possible] if is_structured else self._possible
        scan = Scan.under(possible, is_over_cap=False)
        return JsonPart(self._room(scan), scan, self._drafts)

    def _content(self, *, are_resources: bool = False) -> Content:
        scan = Scan.under(self._possible, is_over_cap=False)
        media = math.inf if are_resources else max(settings.media_allowance for settings in self._possible)
        context = BlockContext(scan=scan, drafts=self._drafts, media_left=media, are_resources=are_resources)
        return Content(self._room(scan), context)

    def _room(self, scan: Scan) -> int:
        """Of the next part: what those before it leave, unless the client may show it alone."""
        if any(settings.shows_one_copy for settings in self._possible):
            return scan.cap
        return level([*map(len, self.template.parts.values()), scan.cap], scan.cap)
