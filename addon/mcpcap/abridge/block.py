"""One content block: text that can be cut, or something that is whole or a note."""

import json
import re
from dataclasses import dataclass
from functools import partial
from typing import Any

from mcpcap.abridge.marker import Gap
from mcpcap.abridge.originals import Original, Originals
from mcpcap.abridge.parts import TextPart, Voice, Written
from mcpcap.abridge.scan import Scan
from mcpcap.abridge.source import Source, at_once
from mcpcap.abridge.template import MAX_FOR_HOST, Allowance, Fields, Read, Template
from mcpcap.abridge.tokens import compact, quote, utf8

_MEDIA_KINDS = (b'"image"', b'"audio"', b'"resource"')
_PAGE = re.compile(rb'"ui:(?:\\?/){2}')
_MIME_TYPE = re.compile(rb'"([\w.+-]{1,30}/[\w.+-]{1,50})"')


@dataclass(slots=True)
class Context:
    """What the blocks of one message share."""

    scan: Scan
    originals: Originals
    allowance: Allowance
    media_left: float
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
    template: Template[TextPart | Original] | None = None
    """Small blocks are read this closely only if they have to change."""

    def __len__(self) -> int:
        return self.want

    @property
    def text(self) -> TextPart | None:
        parts = self.template.parts.values() if self.template is not None and self.whole is None else ()
        return next((part for part in parts if isinstance(part, TextPart)), None)

    def discard(self) -> None:
        for part in self.template.parts.values() if self.template is not None else ():
            (part.original if isinstance(part, TextPart) else part).discard()

    def write(self, share: int, voice: Voice, context: Context) -> Written:
        if self.whole is not None and self.shown <= share and not self.refused:
            return Written(self.whole, self.shown, self.media)
        if self.template is None and self.whole is not None and self.whole.startswith(b"{"):
            closely = at_once(read_block(Source(self.whole), len(self.whole), context))
            self.whole, self.template = closely.whole, closely.template
        if (text := self.text) is not None and self.template is not None and not self.refused:
            written = text.write(share, voice)
            # A well-formed block has one part. Any other is a stray field that no client reads.
            parts = {path: written.json if part is text else b'""' for path, part in self.template.parts.items()}
            return Written(self.template.fill(parts), written.cost)
        return self._note(share, voice, context)

    def _note(self, share: int, voice: Voice, context: Context) -> Written:
        template = self.template or Template(context.allowance)
        original = next((part for part in template.parts.values() if isinstance(part, Original)), None)
        if original is not None and self.refused:
            named = _MIME_TYPE.fullmatch(template.value(b"mimeType") or template.value(b"resource", b"mimeType") or b"")
            returned = f"none of this {named[1].decode() if named else 'media'}: its base64 is too large"
        else:
            returned, original = "none of this block", Original(context.originals, "json", 0)
            original.write(self.whole or b"")
        return text_block(voice.lead(original, share)(original.size, Gap(original.size, "other", returned)))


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


async def read_block(source: Source, room: int, context: Context) -> Block:
    """Keys come in any order, so what kind of block it is may be known only at its end."""
    template: Template[TextPart | Original] = Template(context.allowance)
    page = Original(Originals(None), "json", MAX_FOR_HOST - context.allowance.for_host)
    lost = context.scan.lost

    def is_page() -> bool:
        return _PAGE.match(template.value(b"resource", b"uri") or b"") is not None

    async def text(source: Source) -> TextPart:
        return await TextPart(room, context.scan, context.originals).read(source)

    async def media(source: Source) -> Original:
        original = Original(context.originals, "text", context.media_left)

        def write(piece: bytes) -> None:
            original.write(piece)
            context.scan.lost |= original.overflowed

        await source.string(write)
        return original

    async def or_page(read: Read[TextPart | Original], source: Source) -> TextPart | Original:
        if template.value(b"resource", b"uri") is not None and not is_page():
            return await read(source)
        context.in_doubt = not lost
        with source.tap(page.write):
            return await read(source)

    fields: Fields[TextPart | Original] = {
        (b"text",): (b'"', text),
        (b"data",): (b'"', media),
        (b"resource", b"text"): (b'"', partial(or_page, text)),
        (b"resource", b"blob"): (b'"', partial(or_page, media)),
    }
    await template.read(source, fields)
    context.in_doubt = False
    block = Block(template=template, overhead=len(template))
    if is_page():
        context.scan.lost = lost
        _as_page(block, template, page, context)
    else:
        _as_shown(block, template)
    return block


def _as_page(block: Block, template: Template[TextPart | Original], page: Original, context: Context) -> None:
    """A page costs nothing of the budget. One too large to hold is cut, but only if the rest of the result must be."""
    if (written := page.whole()) is not None and len(template.parts) <= 1:
        context.allowance.spend(len(written), for_host=True)
        block.whole = template.fill(dict.fromkeys(template.parts, written))
        block.discard()
    elif (text := block.text) is not None:
        block.want = len(text)
    else:
        block.refused = True


def _as_shown(block: Block, template: Template[TextPart | Original]) -> None:
    if (text := block.text) is not None:
        block.shown, block.want = text.shown, len(text)
        return
    media = {path: part for path, part in template.parts.items() if isinstance(part, Original)}
    block.media = sum(part.size for part in media.values())
    block.refused = any(part.overflowed for part in media.values())
    if not block.refused:
        block.whole = template.fill({path: quote(part.whole() or b"") for path, part in media.items()})
    if block.whole is not None and not (media and template.value(b"type") in _MEDIA_KINDS):
        # A link, or a kind that we don't know: the model may be shown all of it.
        block.whole = compact([block.whole], b"[]")[0]
        block.shown = block.want = len(block.whole)
        block.media = block.overhead = 0
