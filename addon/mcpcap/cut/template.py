"""An object of the protocol, kept as it was written but for the parts that may be cut."""

import json
from collections.abc import Awaitable, Callable, Iterator, Mapping

from mcpcap.common.sizes import human
from mcpcap.jsonscan.items import SMALL, Items, skip_value
from mcpcap.jsonscan.pieces import quote, whole_items
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.jsonscan.source import Source

type KeyPath = tuple[bytes, ...]
type ReadPart[P] = Callable[[Source], Awaitable[P]]
type Fields[P] = Mapping[KeyPath, tuple[bytes, ReadPart[P]]]
"""For each part, the bytes of which its value must start with one, if any, and what reads it."""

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


class Template[P]:
    def __init__(self) -> None:
        self.parts: dict[KeyPath, P] = {}
        self.keys: set[KeyPath] = set()
        """All that were met so far, also those whose value is still arriving."""
        self._outside = self._for_host = 0
        self._pieces: list[bytes | KeyPath] = []
        self._values: dict[KeyPath, int] = {}
        self._ends: dict[KeyPath, int] = {}

    async def read(self, source: Source, fields: Fields[P], path: KeyPath = ()) -> None:
        if await source.peek() != b"{":
            raise source.unexpected("an object")
        items = Items(source)
        self._pieces.append(b"{")
        while await items.next():
            key = await items.key()
            here, first = (*path, key), await source.peek()
            if len(key) > SMALL:
                raise Unreadable(f"it has a key of more than {SMALL:,} bytes outside its data")
            self._spend(len(key) + _MEMBER_COST)
            self._pieces.append(b"," * (items.index > 0) + quote(key) + b":")
            self.keys.add(here)
            if here in self.parts:
                raise Unreadable(f"it has the key {key.decode()} twice")
            starts, read = fields.get(here, (b"", None))
            read = read if not starts or first in starts else None
            if not read and first == b"{" and any(field[: len(here)] == here != field for field in fields):
                await self.read(source, fields, here)
            elif read := read or await self._if_long(source, key, fields.get((*path, ANY_LONG))):
                if len(self.parts) >= _MOST_PARTS:
                    raise Unreadable(f"it has more than {_MOST_PARTS} long fields")
                self._pieces.append(here)
                self.parts[here] = await read(source)
            else:
                self._pieces.append(await self._verbatim(source, key in _FOR_HOST))
                self._values[here] = len(self._pieces) - 1
        self._ends[path] = len(self._pieces)
        self._pieces.append(b"}")

    async def _if_long(self, source: Source, key: bytes, field: tuple[bytes, ReadPart[P]] | None) -> ReadPart[P] | None:
        if field is None or key == b"_meta" or key in _FOR_HOST:
            return None
        await source.need(LONG_FIELD)
        return None if whole_items(source.buffer, source.at, source.at + LONG_FIELD) else field[1]

    async def _verbatim(self, source: Source, for_host: bool) -> bytes:
        pieces: list[bytes] = []

        def take(piece: bytes) -> None:
            self._spend(len(piece), for_host)
            pieces.append(piece)

        with source.tap(take):
            await skip_value(source)
        value = b"".join(pieces)
        try:
            json.loads(value.decode(errors="replace"), parse_int=len)
        except ValueError:
            raise source.unexpected("a well-formed value to end") from None
        return value.translate(_ONE_LINE)

    def _spend(self, size: int, for_host: bool = False) -> None:
        self._for_host += size * for_host
        self._outside += size * (not for_host)
        if self._outside > MAX_OUTSIDE or self._for_host > MAX_FOR_HOST:
            limit = human(MAX_FOR_HOST if for_host else MAX_OUTSIDE)
            raise Unreadable(f"it holds more than {limit} outside its text, media and structuredContent")

    def value(self, *path: bytes) -> bytes | None:
        """A value that is not a part, as it was written."""
        piece = self._pieces[self._values[path]] if path in self._values else None
        return piece if isinstance(piece, bytes) else None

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
            if (theirs := self.value(*path, b"_meta")) is None:
                pieces[self._ends[path]] = b',"_meta":{' + member + b"}}"
            else:
                inside = theirs[1:-1].strip() if theirs.startswith(b"{") else b""
                pieces[self._values[(*path, b"_meta")]] = b"{" + inside + b"," * bool(inside) + member + b"}"
        return b"".join(pieces)
