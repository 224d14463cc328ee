"""One content block: text that can be cut, or something that is whole or a note."""

import json
import re
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from mcpcap.abridge.items import skip_value
from mcpcap.abridge.marker import Gap
from mcpcap.abridge.originals import Original, Originals
from mcpcap.abridge.parts import TextPart, Voice, Written
from mcpcap.abridge.scan import Scan
from mcpcap.abridge.source import Source, at_once
from mcpcap.abridge.template import MAX_FOR_HOST, MAX_OUTSIDE, Fields, Read, Template
from mcpcap.abridge.tokens import compact, quote, utf8

_MEDIA_KINDS = (b'"image"', b'"audio"', b'"resource"')
_PAGE = re.compile(rb'"ui:(?:\\?/){2}')
_MIME_TYPE = re.compile(rb'"([\w.+-]{1,30}/[\w.+-]{1,50})"')
# The fields of a link that may be very long, as a `data:` URI is.
_LINK_FIELDS = (b"uri", b"name", b"title", b"description")

type _Field = TextPart | Original | bytes
"""Text; media; or a link's field as it was written."""


@dataclass(slots=True)
class Context:
    """What the blocks of one message share."""

    scan: Scan
    originals: Originals
    media_left: float
    pages_left: int = MAX_FOR_HOST
    in_doubt: bool = False
    """The text being read may yet turn out to be a `ui://` page, so what the scan loses of it proves nothing."""


@dataclass(slots=True, eq=False)
class Block:
    whole: bytes | None = None
    """Its JSON, if that is held."""
    shown: int = 0
    media: int = 0
    overhead: int = 0
    """Bytes that no model is shown, such as keys and annotations."""
    want: int = 0
    refused: bool = False
    """It is media beyond the allowance."""
    template: Template[_Field] | None = None
    """A block that is held whole is read this closely again only if it has to change."""
    original: Original | None = None
    """What a note in its place would point to: its media, or else its JSON."""

    def __len__(self) -> int:
        return self.want

    @property
    def text(self) -> TextPart | None:
        parts = self.template.parts.values() if self.template is not None and self.whole is None else ()
        return next((part for part in parts if isinstance(part, TextPart)), None)

    def discard(self) -> None:
        if self.original is not None:
            self.original.discard()
        if (text := self.text) is not None:
            text.original.discard()

    def write(self, share: int, voice: Voice, context: Context) -> Written:
        if self.whole is not None and self.shown <= share and not self.refused:
            return Written(self.whole, self.shown, self.media)
        if self.template is None and self.whole is not None and self.whole.startswith(b"{"):
            closely = at_once(read_block(Source(self.whole), len(self.whole), context, closely=True))
            self.whole, self.template, self.original = closely.whole, closely.template, closely.original
        if (text := self.text) is not None and self.template is not None and not self.refused:
            written = text.write(share, voice)
            return Written(_fill(self.template, text, written.json), written.cost)
        return self._note(share, voice, context)

    def _note(self, share: int, voice: Voice, context: Context) -> Written:
        if self.original is None:
            self.original = Original(context.originals, "json", 0)
            self.original.write(self.whole or b"")
        gap = Gap(self.original.size, "other", "none of this block")
        if self.media and self.template is not None:
            value = self.template.value
            named = _MIME_TYPE.fullmatch(value(b"mimeType") or value(b"resource", b"mimeType") or b"")
            kind = named[1].decode() if named else "media"
            gap = Gap(self.original.size, "base64", f"none of this {kind}, which is too large to show")
        return text_block(voice.lead(self.original, share)(gap.amount, gap))


def _fill(template: Template[_Field], payload: _Field | None, written: bytes) -> bytes:
    """A well-formed block has one text or one medium. Any other is a stray field that no client reads."""
    return template.fill(
        {
            path: written if part is payload else part if isinstance(part, bytes) else b'""'
            for path, part in template.parts.items()
        }
    )


def text_block(text: bytes) -> Written:
    return Written(b'{"type":"text","text":' + quote(text) + b"}", len(text))


def small_blocks(run: list[bytes]) -> list[Block]:
    return list(map(_small_block, run, json.loads(b"[" + b",".join(run) + b"]")))


def _small_block(whole: bytes, fields: Any) -> Block:
    match fields:
        case {"type": "resource", "resource": {"uri": str(uri)}} if uri.startswith("ui://"):
            shown, media = 0, 0
        case {"type": "text", "text": str(text)} | {"type": "resource", "resource": {"text": str(text)}}:
            shown, media = len(utf8(text)), 0
        case {"type": "image" | "audio", "data": str(data)} | {"type": "resource", "resource": {"blob": str(data)}}:
            shown, media = 0, len(data)
        case _:
            shown, media = len(whole), 0
    return Block(whole, shown, media, len(whole) - shown - media, shown)


async def read_block(source: Source, room: int, context: Context, closely: bool = False) -> Block:
    """Keys come in any order, so what kind of block it is may be known only at its end."""
    template: Template[_Field] = Template()
    as_written = Original(context.originals, "json", MAX_OUTSIDE)
    copying = ExitStack()
    page = Original(Originals(None), "json", context.pages_left)
    lost = context.scan.lost

    def is_page() -> bool:
        return _PAGE.match(template.value(b"resource", b"uri") or b"") is not None

    async def text(source: Source) -> TextPart:
        copying.close()
        return await TextPart(room, context.scan, context.originals).read(source)

    async def media(source: Source) -> Original:
        copying.close()
        original = Original(context.originals, "text", context.media_left)

        def write(piece: bytes) -> None:
            original.write(piece)
            context.scan.lost |= original.overflowed

        await source.string(write)
        original.end()
        return original

    async def or_page(read: Read[_Field], source: Source) -> _Field:
        if template.value(b"resource", b"uri") is not None and not is_page():
            return await read(source)
        context.in_doubt = not lost
        with source.tap(page.write):
            return await read(source)

    async def link_field(source: Source) -> bytes:
        value = Original(Originals(None), "json", MAX_OUTSIDE)
        with source.tap(value.write):
            await skip_value(source)
        return value.whole() or b'""'

    fields: Fields[_Field] = {
        (b"text",): (b'"', text),
        (b"data",): (b'"', media),
        (b"resource", b"text"): (b'"', partial(or_page, text)),
        (b"resource", b"blob"): (b'"', partial(or_page, media)),
        **{(key,): (b'"', link_field) for key in _LINK_FIELDS},
    }
    with copying:
        copying.enter_context(source.tap(as_written.write))
        await template.read(source, fields)
    context.in_doubt = False

    block = Block(template=template, overhead=len(template))
    block.original = medium = next((part for part in template.parts.values() if isinstance(part, Original)), None)
    if is_page():
        context.scan.lost = lost
    if is_page() and (written := page.whole()) is not None:
        context.pages_left -= len(written)
        whole = _fill(template, medium if block.text is None else block.text, written)
        block.discard()
        block.whole = whole
    elif (part := block.text) is not None:
        # A page too large to hold is cut, but only if the rest of the result must be.
        block.shown, block.want = 0 if is_page() else part.shown, len(part)
    elif medium is not None:
        block.media, block.refused = medium.size, medium.overflowed
        block.whole = None if block.refused else _fill(template, medium, quote(medium.whole() or b""))
        if template.value(b"type") not in _MEDIA_KINDS:
            block.shown = block.want = len(template) + medium.size
        if block.whole is not None and not closely:
            block.template = block.original = None  # They would hold it a second time.
    else:
        # A link, or a kind that we don't know: the model may be shown all of it.
        block.original, block.overhead, block.refused = as_written, 0, as_written.overflowed
        block.whole = None if block.refused else compact([as_written.whole() or b""], b"[]")[0]
        block.shown = block.want = as_written.size if block.whole is None else len(block.whole)
    return block
