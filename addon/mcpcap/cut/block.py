"""One content block, or one resource of a reply to `resources/read`."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property, partial
from typing import Any

from mcpcap.common.marker import Gap, quoted
from mcpcap.cut.budget import share_out
from mcpcap.cut.originals import Drafts, Original
from mcpcap.cut.parts import JsonPart, Rendered, TextPart, Voice, as_string
from mcpcap.cut.scan import Scan
from mcpcap.cut.template import ANY_LONG, LONG_FIELD, MAX_FOR_HOST, Fields, KeyPath, Template
from mcpcap.jsonscan.compact import compact
from mcpcap.jsonscan.pieces import quote, utf8, valid
from mcpcap.jsonscan.source import Source, at_once

type BlockField = TextPart | JsonPart | Original
"""Text; a long field that we don't know; or a medium."""


class BlockKind(Enum):
    KNOWN = auto()
    """Its text and long fields can be cut, and its medium is whole or the block a note."""
    PAGE = auto()
    """A `ui://` page, which is for the host and not the model."""
    OTHER = auto()
    """A link, or one that we don't know. The model may be shown all of it, so it is whole or a note."""


@dataclass(slots=True)
class BlockContext:
    """What the blocks of one list share."""

    scan: Scan
    drafts: Drafts
    media_left: float
    are_resources: bool
    """They are bare resources, with no block around each."""
    pages_left: int = MAX_FOR_HOST

    @property
    def resource(self) -> KeyPath:
        return () if self.are_resources else (b"resource",)

    def classify(self, kind: Any, uri: Any, has_medium: bool) -> BlockKind:
        if self.are_resources or kind == "resource":
            return BlockKind.PAGE if isinstance(uri, str) and uri.startswith("ui://") else BlockKind.KNOWN
        return BlockKind.KNOWN if kind in ("image", "audio") or (kind == "text" and not has_medium) else BlockKind.OTHER

    def note(self, text: bytes) -> Rendered:
        start = b'"uri":"mcpcap:note","mimeType":"text/plain"' if self.are_resources else b'"type":"text"'
        return Rendered(b'{%s,"text":%s}' % (start, quote(text)), [text])


@dataclass(eq=False)
class Block:
    context: BlockContext
    kind: BlockKind
    size: int
    """As compact JSON, with its text unescaped."""
    shown: int = 0
    media: int = 0
    want: int = 0
    texts: list[bytes] = field(default_factory=list)
    whole: bytes | None = None
    """Its compact JSON, if it is small or can't be cut."""
    written: bytes | None = None
    """A small block as the server wrote it. It is read into a template only if it has to change."""
    template: Template[BlockField] | None = None

    def __len__(self) -> int:
        return self.want

    @property
    def overhead(self) -> int:
        """Bytes that no model is shown, such as keys and annotations."""
        return 0 if self.kind is BlockKind.PAGE else max(self.size - self.shown - self.media, 0)

    def pieces(self) -> Iterator[bytes]:
        """Its JSON with nothing cut. Raises OSError if the original of one of its fields has failed."""
        if self.template is None:
            yield self.written or b""
            return
        for piece in self.template:
            if isinstance(piece, bytes):
                yield piece
            else:
                text = _original(piece).read()
                yield from text if isinstance(piece, JsonPart) else as_string(text)

    def discard(self) -> None:
        for part in self.template.parts.values() if self.template is not None else ():
            _original(part).discard()

    def render(self, share: int, voice: Voice, refused: bool) -> Rendered:
        """`refused` says that its medium is beyond the allowance."""
        if self.whole is not None and self.shown <= share and not refused:
            return Rendered(self.whole, self.texts, self.size if self.kind is BlockKind.PAGE else self.media)
        if self.kind is BlockKind.OTHER:
            return self._note(self._as_json, Gap(self.size, "none of this block"), share, voice)
        template = self._close_reading
        media = {path: part for path, part in template.parts.items() if isinstance(part, Original)}
        if refused or any(medium.overflowed for medium in media.values()):
            named = _parsed(template, b"mimeType") or _parsed(template, b"resource", b"mimeType")
            kind = quoted(named) if isinstance(named, str) else "media"
            gap = Gap(self.size, f"none of this {kind}, which is too large to show", "bytes")
            original = next(iter(media.values())) if len(template.parts) == 1 else self._as_json
            return self._note(original, gap, share, voice)
        parts = {path: part for path, part in template.parts.items() if not isinstance(part, Original)}
        paths, wants = list(parts), list(map(len, parts.values()))
        cut = share_out(wants, share, lambda at, share: parts[paths[at]].render(share, voice), lambda each: each.cost)
        filling = {path: each.json for path, each in zip(paths, cut, strict=True)}
        filling |= {path: quote(valid(medium.whole() or b"")) for path, medium in media.items()}
        texts = [text for each in cut for text in each.texts]
        return Rendered(template.fill(filling), texts, self.media, any(each.is_compacted for each in cut))

    def _note(self, original: Original, gap: Gap, share: int, voice: Voice) -> Rendered:
        note = self.context.note(voice.lead(original, share)(gap))
        voice.named.append(original)
        return note

    @cached_property
    def _as_json(self) -> Original:
        return Original(self.context.drafts, "json", 0, self.pieces())

    @cached_property
    def _close_reading(self) -> Template[BlockField]:
        template = self.template if self.written is None else _read_small(self.written, self.context).template
        assert template is not None
        return template


def small_block(written: bytes, whole: bytes, fields: Any, context: BlockContext) -> Block:
    """The quick way to what `read_block` gives, for a block that has been parsed."""
    outer = fields if isinstance(fields, dict) else {}
    inner = outer if context.are_resources else outer.get("resource")
    inner = inner if isinstance(inner, dict) else {}
    texts = [utf8(text) for text in (inner is outer or outer.get("text"), inner.get("text")) if isinstance(text, str)]
    media = [
        len(utf8(data)) for data in (inner is outer or outer.get("data"), inner.get("blob")) if isinstance(data, str)
    ]
    kind = context.classify(outer.get("type"), inner.get("uri"), bool(media)) if outer else BlockKind.OTHER
    block = Block(context, kind, len(whole), whole=whole, written=written)
    if kind is BlockKind.KNOWN and len(whole) - sum(map(len, texts)) - sum(media) > LONG_FIELD:
        return _read_small(written, context)
    if kind is not BlockKind.PAGE:
        block.texts, block.media = (texts, sum(media)) if kind is BlockKind.KNOWN else ([whole], 0)
        block.shown = block.want = sum(map(len, block.texts))
    return block


def _read_small(written: bytes, context: BlockContext) -> Block:
    apart = replace(context, scan=replace(context.scan), media_left=math.inf)
    return at_once(read_block(Source(written), len(written), apart))


async def read_block(source: Source, room: int, context: BlockContext) -> Block:
    """Keys come in any order, so the block's kind may be known only at its end."""
    template: Template[BlockField] = Template()
    resource, drafts = context.resource, context.drafts
    # What is let go of a block that may yet turn out to be a page proves nothing, so it has a scan of its own.
    in_doubt = replace(context.scan)

    def scan_and_patience(in_resource: bool) -> tuple[Scan, int]:
        uri = _parsed(template, *resource, b"uri") or "ui://"
        may_be_page = in_resource and context.classify("resource", uri, False) is BlockKind.PAGE
        return (in_doubt, context.pages_left) if may_be_page else (context.scan, 0)

    async def text(in_resource: bool, source: Source) -> BlockField:
        scan, patience = scan_and_patience(in_resource)
        return await TextPart(room, scan, drafts, patience).read(source)

    async def medium(in_resource: bool, source: Source) -> BlockField:
        scan, patience = scan_and_patience(in_resource)
        original = Original(drafts, "text", max(context.media_left, patience))

        def write(piece: bytes) -> None:
            original.write(piece)
            if original.overflowed:
                scan.let_go()

        await source.string(write, exact=True)
        return original

    async def other(source: Source) -> BlockField:
        return await JsonPart(room, in_doubt, drafts).read(source)

    fields: Fields[BlockField] = {
        **({} if context.are_resources else {(b"data",): (b'"', partial(medium, False))}),
        (b"text",): (b'"', partial(text, False)),
        (ANY_LONG,): (b"", other),
        (*resource, b"text"): (b'"', partial(text, True)),
        (*resource, b"blob"): (b'"', partial(medium, True)),
        (*resource, ANY_LONG): (b"", other),
    }
    await template.read(source, fields)
    block = _measured(template, room, context)
    if in_doubt.is_over and block.kind is not BlockKind.PAGE:
        context.scan.let_go()
    return block


def _measured(template: Template[BlockField], room: int, context: BlockContext) -> Block:
    media = [part for part in template.parts.values() if isinstance(part, Original)]
    parts = [part for part in template.parts.values() if not isinstance(part, Original)]
    kind = context.classify(_parsed(template, b"type"), _parsed(template, *context.resource, b"uri"), bool(media))
    originals = list(map(_original, template.parts.values()))
    block = Block(context, kind, template.size + sum(original.size for original in originals), template=template)
    if kind is not BlockKind.KNOWN and not any(original.overflowed for original in originals):
        block.whole = compact([b"".join(block.pieces())], b"[]")[0]
        block.size = len(block.whole)
    if kind is BlockKind.PAGE:
        # A page too large to hold is cut, but only if the rest of the result must be.
        block.want = 0 if block.whole else sum(map(len, parts))
        context.pages_left -= len(block.whole or b"")
        return block
    for part in template.parts.values():
        _original(part).end(context.media_left if isinstance(part, Original) else 2 * room)
    if kind is BlockKind.OTHER:
        block.shown = block.want = block.size
        block.texts = [block.whole] if block.whole else []
    else:
        block.shown, block.want = sum(part.shown for part in parts), sum(map(len, parts))
        block.texts = [text for part in parts for text in part.texts()]
        block.media = sum(medium.size for medium in media)
    return block


def _original(part: BlockField) -> Original:
    return part if isinstance(part, Original) else part.original


def _parsed(template: Template[BlockField], *path: bytes) -> Any:
    value = template.value(*path)
    return json.loads(value.decode(errors="replace")) if value and value.startswith(b'"') else None
