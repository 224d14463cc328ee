"""An object of the protocol, kept as it was written but for the parts that may be cut."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, Protocol

from mcpcap.common.sizes import human
from mcpcap.jsonscan.items import SMALL, Items, skip_value
from mcpcap.jsonscan.pieces import quote, whole_items
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.jsonscan.source import Source

type KeyPath = tuple[bytes, ...]

# As the last key of a field: any other key there whose value is longer than LONG_FIELD. Clients may show those too.
ANY_LONG = b"\xff"
LONG_FIELD = 1024
# Each part needs a mark, and may hold a file open.
_MOST_PARTS = 64

# What a message, or one of its blocks, may hold outside the fields that can be cut. `_meta` is among it.
MAX_OUTSIDE = 2 * 1024**2
# What it may hold besides for a host alone: in the state of a multi-step call, and again in `ui://` pages.
MAX_FOR_HOST = 8 * 1024**2
_FOR_HOST = (b"requestState", b"inputRequests")
# Keeping a member costs more than its bytes.
_MEMBER_COST = 16
_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")


class ReadsItself(Protocol):
    async def read(self, source: Source) -> None: ...


class PartField[P](NamedTuple):
    """A field whose value becomes a part."""

    make: Callable[[], P]
    starts: bytes = b""
    """If it isn't empty, only a value that starts with one of these bytes does."""
    otherwise: Callable[[], P] | None = None
    """For any other value. Without it, that is an ordinary field."""


class Template[P: ReadsItself]:
    def __init__(self) -> None:
        self.parts: dict[KeyPath, P] = {}
        """A part is here from the moment that its value starts to arrive."""
        self.keys: set[KeyPath] = set()
        """All that were met so far."""
        self._size_outside = 0
        self._size_for_host = 0
        self._pieces: list[bytes | KeyPath] = []
        self._values_at: dict[KeyPath, int] = {}
        self._closing_braces_at: dict[KeyPath, int] = {}

    async def read(self, source: Source, fields: Mapping[KeyPath, PartField[P]], path: KeyPath = ()) -> None:
        if await source.peek() != b"{":
            raise source.unexpected("an object")
        items = Items(source)
        self._pieces.append(b"{")
        while await items.next():
            key = await items.key()
            here = (*path, key)
            self._add_key(here, is_first=items.index == 0)
            make_part = await self._maker(source, fields.get(here))
            holds_parts = any(_lies_inside(field, here) for field in fields)
            if make_part is None and holds_parts and await source.peek() == b"{":
                await self.read(source, fields, here)
                continue
            if make_part is None and await _is_long(source, key):
                make_part = await self._maker(source, fields.get((*path, ANY_LONG)))
            if make_part is None:
                self._pieces.append(await self._read_value(source, is_for_host=key in _FOR_HOST))
                self._values_at[here] = len(self._pieces) - 1
            else:
                await self._add_part(here, make_part()).read(source)
        self._closing_braces_at[path] = len(self._pieces)
        self._pieces.append(b"}")

    def _add_key(self, path: KeyPath, *, is_first: bool) -> None:
        key = path[-1]
        if len(key) > SMALL:
            raise Unreadable(f"it has a key of more than {SMALL:,} bytes outside its data")
        if path in self.parts:
            raise Unreadable(f"it has the key {key.decode()} twice")
        self._spend(len(key) + _MEMBER_COST, is_for_host=False)
        self._pieces.append(quote(key) + b":" if is_first else b"," + quote(key) + b":")
        self.keys.add(path)

    async def _maker(self, source: Source, field: PartField[P] | None) -> Callable[[], P] | None:
        if field is None:
            return None
        if field.starts and await source.peek() not in field.starts:
            return field.otherwise
        return field.make

    def _add_part(self, path: KeyPath, part: P) -> P:
        if len(self.parts) >= _MOST_PARTS:
            raise Unreadable(f"it has more than {_MOST_PARTS} long fields")
        self._pieces.append(path)
        self.parts[path] = part
        return part

    async def _read_value(self, source: Source, *, is_for_host: bool) -> bytes:
        pieces: list[bytes] = []

        def take(piece: bytes) -> None:
            self._spend(len(piece), is_for_host=is_for_host)
            pieces.append(piece)

        with source.tap(take):
            await skip_value(source)
        value = b"".join(pieces)
        try:
            json.loads(value.decode(errors="replace"), parse_int=len)
        except ValueError:
            raise source.unexpected("a well-formed value to end") from None
        return value.translate(_ONE_LINE)

    def _spend(self, size: int, *, is_for_host: bool) -> None:
        if is_for_host:
            self._size_for_host += size
        else:
            self._size_outside += size
        if self._size_outside > MAX_OUTSIDE or self._size_for_host > MAX_FOR_HOST:
            limit = human(MAX_FOR_HOST if is_for_host else MAX_OUTSIDE)
            raise Unreadable(f"it holds more than {limit} outside its text, media and structuredContent")

    def value(self, *path: bytes) -> bytes | None:
        """A value that is not a part, as it was written."""
        piece = self._pieces[self._values_at[path]] if path in self._values_at else None
        return piece if isinstance(piece, bytes) else None

    def field(self, path: KeyPath) -> P | str | None:
        """The part at a path, or the string there."""
        value = self.value(*path)
        if value is not None and value.startswith(b'"'):
            return str(json.loads(value.decode(errors="replace")))
        return self.parts.get(path)

    @property
    def size(self) -> int:
        """Without its parts."""
        return sum(len(piece) for piece in self._pieces if isinstance(piece, bytes))

    def __iter__(self) -> Iterator[bytes | P]:
        return (piece if isinstance(piece, bytes) else self.parts[piece] for piece in self._pieces)

    def fill(self, parts: Mapping[KeyPath, bytes], meta: Mapping[KeyPath, bytes] | None = None) -> bytes:
        """`meta` has a member to add to the `_meta` of an object, after what the server put there."""
        pieces = [piece if isinstance(piece, bytes) else parts[piece] for piece in self._pieces]
        for path, member in (meta or {}).items():
            theirs = self.value(*path, b"_meta")
            if theirs is None:
                pieces[self._closing_braces_at[path]] = b',"_meta":{' + member + b"}}"
                continue
            members = [member]
            if theirs.startswith(b"{") and (their_members := theirs[1:-1].strip()):
                members.insert(0, their_members)
            pieces[self._values_at[(*path, b"_meta")]] = b"{" + b",".join(members) + b"}"
        return b"".join(pieces)


def _lies_inside(path: KeyPath, outer: KeyPath) -> bool:
    return len(path) > len(outer) and path[: len(outer)] == outer


async def _is_long(source: Source, key: bytes) -> bool:
    """Whether the value that starts here is long, and of a field that a model may be shown."""
    if key == b"_meta" or key in _FOR_HOST:
        return False
    await source.need(LONG_FIELD)
    return not whole_items(source.buffer, source.at, source.at + LONG_FIELD)
