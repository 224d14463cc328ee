"""The kinds of sketch. A value that is held whole is just its compact bytes.

`len` of any sketch is what showing all of it would cost.
"""

from dataclasses import dataclass
from typing import TypeGuard

from mcpcap.common.marker import SHORTEST_CUT
from mcpcap.cut.sketch.first_last import FirstLast
from mcpcap.cut.sketch.table import TableSketch
from mcpcap.jsonscan.pieces import split_member, whole_items
from mcpcap.maps.text import TextMap
from mcpcap.reading.rows.digest import Digest

type Sketch = bytes | Text | Collection | Member | Omitted

# An item of a short list is worth showing in this much, and one of its large fields in this much.
LEAST_ITEM = 400
_LEAST_FIELD = 160


@dataclass(slots=True)
class Omitted:
    size: int

    def __len__(self) -> int:
        return self.size


@dataclass(slots=True)
class Member:
    key: Sketch
    value: Sketch

    def __len__(self) -> int:
        return len(self.key) + 1 + len(self.value)


@dataclass(slots=True, kw_only=True, eq=False)
class Collection(FirstLast[Sketch]):
    """An array, or an object, whose items are its members."""

    brackets: bytes
    size: int = 0
    original_size: int = 0
    """With the base64 that notes stand for."""
    weight: int = 0
    digest: Digest | None = None

    def __len__(self) -> int:
        return self.size

    @property
    def is_object(self) -> bool:
        return self.brackets == b"{}"

    def enclose(self, items: list[bytes]) -> bytes:
        """Written items, between its brackets."""
        return self.brackets[:1] + b",".join(items) + self.brackets[1:]

    def least(self, item: Sketch) -> int:
        """A member needs its key and a mark. A row needs its small fields whole, and something of the others."""
        if self.is_object:
            key_and_mark = len(as_member(item).key) + 1 + SHORTEST_CUT
            return min(len(item), key_and_mark) + 1
        fields: list[Sketch] = []
        if isinstance(item, Collection) and item.is_object:
            fields += item.held
        elif isinstance(item, bytes) and item.startswith(b"{"):
            fields += whole_items(item, 1, len(item))
        for_fields = sum(self._least_of_field(field) + 1 for field in fields)
        return min(len(item), max(LEAST_ITEM, for_fields)) + 1

    def _least_of_field(self, field: Sketch) -> int:
        """Part of a nested object is a poor scrap. Where an index names the other rows, whole ones are worth more."""
        is_object = isinstance(field, bytes) and field.endswith(b"}")
        if is_object and self.digest and self.digest.index:
            return len(field)
        return min(len(field), _LEAST_FIELD)


@dataclass(slots=True, kw_only=True)
class JsonInText:
    before: bytes
    value: Collection
    after: bytes
    is_spaced: bool


@dataclass(slots=True, kw_only=True)
class Text:
    """A string's text, with notes in place of its base64."""

    size: int
    """Of the original."""
    plain_size: int
    """With the notes."""
    base64_savings: list[int]
    """How much shorter each of its first notes is than its run."""
    room: int
    map: TextMap
    structure: JsonInText | TableSketch | None
    """What it has been read as, unless that is only text."""
    escaping: float
    """How many times longer its start is as a JSON string."""
    is_untrusted: bool

    def __len__(self) -> int:
        if isinstance(self.structure, JsonInText):
            return len(self.structure.before) + len(self.structure.value) + len(self.structure.after)
        if self.plain_size != self.size:
            # Text with notes may well fit whole, so this allows for its quotes and escapes.
            return self.plain_size + self.plain_size // 16 + 2
        return self.size


def weight(sketch: Sketch) -> int:
    """About how much memory it holds."""
    match sketch:
        case bytes():
            return len(sketch)
        case Collection():
            return sketch.weight
        case Text():
            return min(sketch.plain_size, 2 * sketch.room)
        case Member():
            return weight(sketch.key) + weight(sketch.value)
    return 0


def original_size(sketch: Sketch) -> int:
    """With the base64 that notes stand for."""
    match sketch:
        case Member():
            return original_size(sketch.key) + 1 + original_size(sketch.value)
        case Collection():
            return sketch.original_size
        case Text():
            return sketch.size + len('""')
    return len(sketch)


def original_sizes(sketches: list[Sketch]) -> int:
    return sum(map(len if all_whole(sketches) else original_size, sketches))


def all_whole(sketches: list[Sketch]) -> TypeGuard[list[bytes]]:
    """Lists may hold tens of thousands of whole items, which then need no Python step each."""
    return set(map(type, sketches)) <= {bytes}


def as_member(item: Sketch) -> Member:
    if isinstance(item, bytes):
        return Member(*split_member(item))
    assert isinstance(item, Member)
    return item
