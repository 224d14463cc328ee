"""One content block, or one resource of a reply to `resources/read`.

A block is judged by its fields, in `Block.__init__`. A small one has them parsed. A large one is read into a template,
whose long fields stream to parts of their own, and so is a small one that turns out to need a cut.
"""

import codecs
import json
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property, partial
from typing import Any

from mcpcap.common.marker import Gap, quoted_value
from mcpcap.cut.budget import divide
from mcpcap.cut.markers import MarkerWriter
from mcpcap.cut.originals import Drafts, Original
from mcpcap.cut.parts import JsonPart, Rendered, TextPart
from mcpcap.cut.sketch.scan import Scan
from mcpcap.cut.template import ANY_LONG, LONG_FIELD, MAX_FOR_HOST, KeyPath, PartField, Template
from mcpcap.jsonscan.compact import compact
from mcpcap.jsonscan.pieces import quote, utf8, valid
from mcpcap.jsonscan.source import Source, at_once


class BlockKind(Enum):
    KNOWN = auto()
    """Its text and long fields can be cut, and its medium is whole or the block a note."""
    PAGE = auto()
    """A `ui://` page, which is for the host and not the model."""
    OTHER = auto()
    """A link, or one that we don't know. The model may be shown all of it, so it is whole or a note."""


@dataclass(slots=True, kw_only=True)
class BlockContext:
    """What the blocks of one list have in common."""

    scan: Scan
    drafts: Drafts
    media_left: float
    are_resources: bool
    """They are bare resources, with no block around each."""
    pages_left: int = MAX_FOR_HOST

    @property
    def resource(self) -> KeyPath:
        """Where a block has the fields of a resource."""
        return () if self.are_resources else (b"resource",)

    @property
    def text_paths(self) -> tuple[KeyPath, ...]:
        return ((b"text",),) if self.are_resources else ((b"text",), (b"resource", b"text"))

    @property
    def media_paths(self) -> tuple[KeyPath, ...]:
        return ((b"blob",),) if self.are_resources else ((b"data",), (b"resource", b"blob"))

    def note(self, text: bytes) -> Rendered:
        """A block that holds our own words."""
        start = b'"uri":"mcpcap:note","mimeType":"text/plain"' if self.are_resources else b'"type":"text"'
        return Rendered(b'{%s,"text":%s}' % (start, quote(text)), texts=[text])


class Medium:
    """The base64 of an image, a sound or a blob. It is never sliced."""

    def __init__(self, drafts: Drafts, allowance: float) -> None:
        self.original = Original(drafts, "text", in_memory=allowance)

    async def read(self, source: Source) -> None:
        await source.string(self.original.write, exact=True)

    @property
    def is_over_cap(self) -> bool:
        return self.original.overflowed


type LongField = TextPart | JsonPart | Medium
type GetField = Callable[[KeyPath], Any]
"""A field of a block: its parsed value, its part if it streamed to one, or None."""


class Block:
    def __init__(self, context: BlockContext, get: GetField, size: int) -> None:
        self.size = size
        """As compact JSON, with its text unescaped."""
        self.whole: bytes | None = None
        """Its compact JSON, if it is small or can't be cut."""
        self._context = context
        self._written: bytes | None = None
        self._template: Template[LongField] | None = None

        texts = [text for text in map(get, context.text_paths) if isinstance(text, str)]
        media = [data for data in map(get, context.media_paths) if isinstance(data, (str, Medium))]
        self.kind = _kind_of(get, context, has_medium=bool(media))

        self.texts: list[bytes] = []
        """What a model would be shown, as far as that is held whole."""
        self.media = 0
        if self.kind is BlockKind.KNOWN:
            self.texts = list(map(utf8, texts))
            self.media = sum(len(utf8(data)) if isinstance(data, str) else data.original.size for data in media)
        self.shown = sum(map(len, self.texts))
        """What it would take of the budget if nothing were cut."""
        self.usable = self.shown
        """What it can use of the budget."""

    @classmethod
    def small(cls, written: bytes, whole: bytes, fields: Any, context: BlockContext) -> "Block":
        """A block that has been parsed. Thousands may come, so it isn't read into a template unless it must change."""
        block = cls(context, partial(_dig, fields), size=len(whole))
        if block.kind is BlockKind.KNOWN and len(whole) - block.shown - block.media > LONG_FIELD:
            return _read_again(written, context)
        block._written = written
        block._hold_whole(whole)
        return block

    @classmethod
    def large(cls, template: Template[LongField], room: int, context: BlockContext) -> "Block":
        originals = [field.original for field in template.parts.values()]
        block = cls(context, template.field, size=template.size + sum(original.size for original in originals))
        block._template = template
        parts = [field for field in template.parts.values() if not isinstance(field, Medium)]
        if block.kind is not BlockKind.KNOWN and not any(original.overflowed for original in originals):
            block._hold_whole(compact([b"".join(block.pieces())], b"[]")[0])

        if block.kind is BlockKind.PAGE:
            # A page too large to hold is cut, but only if the rest of the result must be.
            block.usable = 0 if block.whole else sum(map(len, parts))
            context.pages_left -= len(block.whole or b"")
            return block
        for field in template.parts.values():
            field.original.end(in_memory=context.media_left if isinstance(field, Medium) else 2 * room)
        if block.kind is BlockKind.OTHER:
            block.shown = block.usable = block.size
        else:
            block.shown = sum(part.shown for part in parts)
            block.usable = sum(map(len, parts))
            block.texts = [text for part in parts for text in part.texts()]
        return block

    def _hold_whole(self, whole: bytes) -> None:
        self.whole, self.size = whole, len(whole)
        if self.kind is BlockKind.OTHER:
            self.texts = [whole]
            self.shown = self.usable = len(whole)

    @property
    def overhead(self) -> int:
        """Bytes that no model is shown, such as keys and annotations."""
        return 0 if self.kind is BlockKind.PAGE else max(self.size - self.shown - self.media, 0)

    @property
    def is_over_cap(self) -> bool:
        fields = self._template.parts.values() if self._template else ()
        return self.kind is not BlockKind.PAGE and any(field.is_over_cap for field in fields)

    def pieces(self) -> Iterator[bytes]:
        """Its JSON with nothing cut. Raises OSError if the original of one of its fields has failed."""
        for piece in self._template or [self._written or b""]:
            if isinstance(piece, bytes):
                yield piece
            elif isinstance(piece, JsonPart):
                yield from piece.original.read()
            else:
                yield from _as_string(piece.original.read())

    def discard(self) -> None:
        for field in self._template.parts.values() if self._template else ():
            field.original.discard()

    def render(self, budget: int, markers: MarkerWriter, *, is_refused: bool) -> Rendered:
        """`is_refused` says that its medium is beyond the allowance."""
        if self.whole is not None and self.shown <= budget and not is_refused:
            return Rendered(self.whole, self.texts, exempt=self.size if self.kind is BlockKind.PAGE else self.media)
        if self.kind is BlockKind.OTHER:
            return self._note(self._as_json, Gap(amount=self.size, returned="none of this block"), budget, markers)

        template = self._as_template
        media = {path: field.original for path, field in template.parts.items() if isinstance(field, Medium)}
        if is_refused or any(original.overflowed for original in media.values()):
            mime_type = template.field((b"mimeType",)) or template.field((b"resource", b"mimeType"))
            kind = quoted_value(mime_type) if isinstance(mime_type, str) else "media"
            gap = Gap(amount=self.size, returned=f"none of this {kind}, which is too large to show", way="bytes")
            original = next(iter(media.values())) if len(template.parts) == 1 else self._as_json
            return self._note(original, gap, budget, markers)

        parts = {path: field for path, field in template.parts.items() if not isinstance(field, Medium)}
        in_order = list(parts.values())
        rendered = divide(
            list(map(len, in_order)),
            budget,
            render=lambda index, budget: in_order[index].render(budget, markers),
            cost=lambda part: part.cost,
        )
        filling = {path: part.json for path, part in zip(parts, rendered, strict=True)}
        filling |= {path: quote(valid(original.whole() or b"")) for path, original in media.items()}
        return Rendered(
            template.fill(filling),
            texts=[text for part in rendered for text in part.texts],
            exempt=self.media,
            is_compacted=any(part.is_compacted for part in rendered),
        )

    def _note(self, original: Original, gap: Gap, budget: int, markers: MarkerWriter) -> Rendered:
        note = self._context.note(markers.for_original(original, budget)(gap))
        markers.named.append(original)
        return note

    @cached_property
    def _as_json(self) -> Original:
        return Original(self._context.drafts, "json", in_memory=0, start=self.pieces())

    @cached_property
    def _as_template(self) -> Template[LongField]:
        template = self._template or _read_again(self._written or b"", self._context)._template
        assert template is not None
        return template


class BlockReader:
    """Reads one large block. Its keys come in any order, so its kind may be known only at its end."""

    def __init__(self, room: int, context: BlockContext) -> None:
        self._room = room
        self._context = context
        self._template: Template[LongField] = Template()
        self._surely_counted: list[LongField] = []
        """The fields that count against the cap, whatever the rest of the block says."""

    @property
    def is_over_cap(self) -> bool:
        return any(field.is_over_cap for field in self._surely_counted)

    async def read(self, source: Source) -> Block:
        resource = self._context.resource
        other = PartField(make=self._other_field)
        fields: dict[KeyPath, PartField[LongField]] = {
            (b"text",): self._string_field(is_medium=False, is_in_resource=False),
            (ANY_LONG,): other,
        }
        if not self._context.are_resources:
            fields[(b"data",)] = self._string_field(is_medium=True, is_in_resource=False)
        fields[(*resource, b"text")] = self._string_field(is_medium=False, is_in_resource=True)
        fields[(*resource, b"blob")] = self._string_field(is_medium=True, is_in_resource=True)
        fields[(*resource, ANY_LONG)] = other
        await self._template.read(source, fields)
        return Block.large(self._template, self._room, self._context)

    def _string_field(self, *, is_medium: bool, is_in_resource: bool) -> PartField[LongField]:
        def make() -> LongField:
            context = self._context
            uri = self._template.field((*context.resource, b"uri"))
            may_be_page = is_in_resource and (not isinstance(uri, str) or uri.startswith("ui://"))
            for_page = context.pages_left if may_be_page else 0
            field: LongField
            if is_medium:
                field = Medium(context.drafts, allowance=max(context.media_left, for_page))
            else:
                field = TextPart(self._room, context.scan, context.drafts, in_memory=for_page)
            if not may_be_page:
                self._surely_counted.append(field)
            return field

        return PartField(make=make, starts=b'"')

    def _other_field(self) -> LongField:
        return JsonPart(self._room, replace(self._context.scan), self._context.drafts)


def _kind_of(get: GetField, context: BlockContext, *, has_medium: bool) -> BlockKind:
    kind = get((b"type",))
    if context.are_resources or kind == "resource":
        uri = get((*context.resource, b"uri"))
        return BlockKind.PAGE if isinstance(uri, str) and uri.startswith("ui://") else BlockKind.KNOWN
    if kind in ("image", "audio") or (kind == "text" and not has_medium):
        return BlockKind.KNOWN
    return BlockKind.OTHER


def _dig(value: Any, path: KeyPath) -> Any:
    for key in path:
        value = value.get(key.decode()) if isinstance(value, dict) else None
    return value


def _read_again(written: bytes, context: BlockContext) -> Block:
    """A small block, as a large one is read."""
    apart = replace(context, scan=replace(context.scan, is_over_cap=False), media_left=math.inf)
    return at_once(BlockReader(len(written), apart).read(Source(written)))


def _as_string(text: Iterable[bytes]) -> Iterator[bytes]:
    """An original that is text, as a JSON string again, with its lone surrogates as escapes."""
    yield b'"'
    for piece in codecs.iterdecode(text, "utf-8", "surrogatepass"):
        yield json.dumps(piece, ensure_ascii=False)[1:-1].encode(errors="backslashreplace")
    yield b'"'
