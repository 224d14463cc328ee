"""One content block, or one resource of a reply to `resources/read`.

A block is judged by its fields, in `Block.__init__`, and comes to be in one of two ways:

- A small block is parsed (`Block.small`). Thousands may come, and most of them are shown whole or left out.
- A large block is read into a template (`BlockReader`), and its long fields stream to parts of their own.

A small block that turns out to need a cut is read again as a large one.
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

# The scheme of the resources that a host shows to its user as pages.
_PAGE_SCHEME = "ui://"


class BlockKind(Enum):
    KNOWN = auto()
    """Its text and long fields can be cut. If its medium is too large, a note replaces the block."""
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
        if self.are_resources:
            return ((b"text",),)
        return (b"text",), (b"resource", b"text")

    @property
    def media_paths(self) -> tuple[KeyPath, ...]:
        if self.are_resources:
            return ((b"blob",),)
        return (b"data",), (b"resource", b"blob")

    def note(self, text: bytes) -> Rendered:
        """A block that holds our own words."""
        if self.are_resources:
            start = b'"uri":"mcpcap:note","mimeType":"text/plain"'
        else:
            start = b'"type":"text"'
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
        self._written = b""
        """As it came, if it is small."""
        self._template: Template[LongField] | None = None
        """If it is large."""

        texts = [text for text in map(get, context.text_paths) if isinstance(text, str)]
        media = [data for data in map(get, context.media_paths) if isinstance(data, (str, Medium))]
        self.kind = _kind_of(get, context, has_medium=bool(media))

        self.texts: list[bytes] = []
        """What a model would be shown, as far as that is held whole."""
        self.media = 0
        """The bytes of its base64, which count against the allowance for media and not against the cap."""
        if self.kind is BlockKind.KNOWN:
            self.texts = list(map(utf8, texts))
            self.media = sum(map(_size_of_medium, media))
        self.shown = sum(map(len, self.texts))
        """What it would take of the budget if nothing were cut."""
        self.usable = self.shown
        """What it can use of the budget."""

    @classmethod
    def small(cls, written: bytes, whole: bytes, fields: Any, context: BlockContext) -> "Block":
        """A block that has been parsed into `fields`. `whole` is `written` as compact JSON."""
        block = cls(context, partial(_dig, fields), size=len(whole))
        may_have_long_field = len(whole) - block.shown - block.media > LONG_FIELD
        if block.kind is BlockKind.KNOWN and may_have_long_field:
            return _read_again(written, context)
        block._written = written
        block._hold_whole(whole)
        return block

    @classmethod
    def large(cls, template: Template[LongField], room: int, context: BlockContext) -> "Block":
        """A block that has been read into a template."""
        originals = [field.original for field in template.parts.values()]
        size = template.size + sum(original.size for original in originals)
        block = cls(context, template.field, size)
        block._template = template

        is_in_memory = not any(original.overflowed for original in originals)
        if block.kind is not BlockKind.KNOWN and is_in_memory:
            written = b"".join(block.pieces())
            block._hold_whole(compact([written], b"[]")[0])
        block._measure(list(_parts_of(template).values()))

        if block.kind is BlockKind.PAGE:
            context.pages_left -= len(block.whole or b"")
            return block
        for field in template.parts.values():
            if isinstance(field, Medium):
                field.original.end(in_memory=context.media_left)
            else:
                field.original.end(in_memory=2 * room)
        return block

    def _measure(self, parts: list[TextPart | JsonPart]) -> None:
        """Works out what a large block would take of the budget, and what it can use."""
        match self.kind:
            case BlockKind.KNOWN:
                self.shown = sum(part.shown for part in parts)
                self.usable = sum(map(len, parts))
                self.texts = [text for part in parts for text in part.texts()]
            case BlockKind.OTHER:
                self.shown = self.usable = self.size
            case BlockKind.PAGE if self.whole is None:
                # A page too large to hold is cut, but only if the rest of the result must be.
                self.usable = sum(map(len, parts))

    def _hold_whole(self, whole: bytes) -> None:
        self.whole, self.size = whole, len(whole)
        if self.kind is BlockKind.OTHER:
            self.texts = [whole]
            self.shown = self.usable = len(whole)

    @property
    def overhead(self) -> int:
        """Bytes that no model is shown, such as keys and annotations."""
        if self.kind is BlockKind.PAGE:
            return 0
        return max(self.size - self.shown - self.media, 0)

    @property
    def is_over_cap(self) -> bool:
        if self._template is None or self.kind is BlockKind.PAGE:
            return False
        return any(field.is_over_cap for field in self._template.parts.values())

    def pieces(self) -> Iterator[bytes]:
        """Its JSON with nothing cut. Raises OSError if the original of one of its fields has failed."""
        if self._template is None:
            yield self._written
            return
        for piece in self._template:
            if isinstance(piece, bytes):
                yield piece
            elif isinstance(piece, JsonPart):
                yield from piece.original.read()
            else:
                yield from _as_string(piece.original.read())

    def discard(self) -> None:
        if self._template is None:
            return
        for field in self._template.parts.values():
            field.original.discard()

    def render(self, budget: int, markers: MarkerWriter, *, is_refused: bool) -> Rendered:
        """`is_refused` says that its medium is beyond the allowance."""
        if self.whole is not None and self.shown <= budget and not is_refused:
            exempt = self.size if self.kind is BlockKind.PAGE else self.media
            return Rendered(self.whole, self.texts, exempt=exempt)
        if self.kind is BlockKind.OTHER:
            gap = Gap(amount=self.size, returned="none of this block")
            return self._note(self._as_json, gap, budget, markers)
        media = _media_of(self._as_template).values()
        if is_refused or any(original.overflowed for original in media):
            return self._note_for_medium(budget, markers)
        return self._with_parts_cut(budget, markers)

    def _with_parts_cut(self, budget: int, markers: MarkerWriter) -> Rendered:
        template = self._as_template
        parts = _parts_of(template)
        in_order = list(parts.values())
        rendered = divide(
            list(map(len, in_order)),
            budget,
            render=lambda index, budget: in_order[index].render(budget, markers),
            cost=lambda part: part.cost,
        )
        filling = {path: part.json for path, part in zip(parts, rendered, strict=True)}
        for path, original in _media_of(template).items():
            filling[path] = quote(valid(original.whole() or b""))
        return Rendered(
            template.fill(filling),
            texts=[text for part in rendered for text in part.texts],
            exempt=self.media,
            is_compacted=any(part.is_compacted for part in rendered),
        )

    def _note_for_medium(self, budget: int, markers: MarkerWriter) -> Rendered:
        """Its handle names the medium, or all of the block if that has other long fields."""
        template = self._as_template
        mime_type = template.field((b"mimeType",)) or template.field((b"resource", b"mimeType"))
        kind = quoted_value(mime_type) if isinstance(mime_type, str) else "media"
        gap = Gap(amount=self.size, returned=f"none of this {kind}, which is too large to show", way="bytes")
        if len(template.parts) == 1:
            [original] = _media_of(template).values()
        else:
            original = self._as_json
        return self._note(original, gap, budget, markers)

    def _note(self, original: Original, gap: Gap, budget: int, markers: MarkerWriter) -> Rendered:
        write_marker = markers.for_original(original, budget)
        markers.named.append(original)
        return self._context.note(write_marker(gap))

    @cached_property
    def _as_json(self) -> Original:
        return Original(self._context.drafts, "json", in_memory=0, start=self.pieces())

    @cached_property
    def _as_template(self) -> Template[LongField]:
        template = self._template or _read_again(self._written, self._context)._template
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
        make = partial(self._new_string, is_medium=is_medium, is_in_resource=is_in_resource)
        return PartField(make=make, starts=b'"')

    def _new_string(self, *, is_medium: bool, is_in_resource: bool) -> LongField:
        """A string that may belong to a page stays in memory for as long as the page could pass whole."""
        context = self._context
        may_be_page = is_in_resource and self._may_be_page()
        for_page = context.pages_left if may_be_page else 0

        field: LongField
        if is_medium:
            field = Medium(context.drafts, allowance=max(context.media_left, for_page))
        else:
            field = TextPart(self._room, context.scan, context.drafts, in_memory=for_page)
        if not may_be_page:
            self._surely_counted.append(field)
        return field

    def _may_be_page(self) -> bool:
        """Any resource may be, until its `uri` has come."""
        uri = self._template.field((*self._context.resource, b"uri"))
        return not isinstance(uri, str) or uri.startswith(_PAGE_SCHEME)

    def _other_field(self) -> LongField:
        return JsonPart(self._room, replace(self._context.scan), self._context.drafts)


def _kind_of(get: GetField, context: BlockContext, *, has_medium: bool) -> BlockKind:
    kind = get((b"type",))
    if context.are_resources or kind == "resource":
        uri = get((*context.resource, b"uri"))
        if isinstance(uri, str) and uri.startswith(_PAGE_SCHEME):
            return BlockKind.PAGE
        return BlockKind.KNOWN
    if kind in ("image", "audio"):
        return BlockKind.KNOWN
    if kind == "text" and not has_medium:
        return BlockKind.KNOWN
    return BlockKind.OTHER


def _parts_of(template: Template[LongField]) -> dict[KeyPath, TextPart | JsonPart]:
    """The long fields that can be cut."""
    return {path: field for path, field in template.parts.items() if not isinstance(field, Medium)}


def _media_of(template: Template[LongField]) -> dict[KeyPath, Original]:
    return {path: field.original for path, field in template.parts.items() if isinstance(field, Medium)}


def _size_of_medium(medium: str | Medium) -> int:
    if isinstance(medium, str):
        return len(utf8(medium))
    return medium.original.size


def _dig(value: Any, path: KeyPath) -> Any:
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key.decode())
    return value


def _read_again(written: bytes, context: BlockContext) -> Block:
    """Reads a small block as a large one, in a context of its own, since it has been counted in its list already."""
    scan = replace(context.scan, is_over_cap=False)
    apart = replace(context, scan=scan, media_left=math.inf)
    reader = BlockReader(room=len(written), context=apart)
    return at_once(reader.read(Source(written)))


def _as_string(text: Iterable[bytes]) -> Iterator[bytes]:
    """An original that is text, as a JSON string again, with its lone surrogates as escapes."""
    yield b'"'
    for piece in codecs.iterdecode(text, "utf-8", "surrogatepass"):
        yield json.dumps(piece, ensure_ascii=False)[1:-1].encode(errors="backslashreplace")
    yield b'"'
