"""The parts of a result that count against its cap. Each has a sketch and an original."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from mcpcap.cut.markers import MarkerWriter
from mcpcap.cut.originals import Drafts, Original
from mcpcap.cut.render.renderer import Renderer
from mcpcap.cut.render.shown import Position
from mcpcap.cut.sketch.json_scanner import read_value, text_scanner
from mcpcap.cut.sketch.scan import Scan
from mcpcap.cut.sketch.values import Sketch, Text
from mcpcap.jsonscan.compact import compact
from mcpcap.jsonscan.pieces import quote, valid
from mcpcap.jsonscan.source import Source

# The root of a value is taken apart even under a smaller budget, since it must hold the marker.
_LEAST_ROOT_ROOM = 1024


class Rendered(NamedTuple):
    json: bytes
    texts: Sequence[bytes]
    """What a model is shown of it."""
    exempt: int = 0
    """Bytes of media and pages, which are outside the budget."""
    is_compacted: bool = False
    """It is text that lost nothing but white space."""

    @property
    def cost(self) -> int:
        return sum(map(len, self.texts))


class Part(ABC):
    size: int
    """Of the original."""
    shown: int
    """What it would take of the budget if nothing were cut. It is exact unless the part is over the cap."""
    media = 0

    @abstractmethod
    async def read(self, source: Source) -> None: ...

    @property
    @abstractmethod
    def is_over_cap(self) -> bool:
        """Whether what has been read of it so far makes it certain that the result must be cut."""

    @abstractmethod
    def __len__(self) -> int:
        """What it can use of the budget."""

    @abstractmethod
    def texts(self) -> list[bytes]:
        """What a model would be shown, as far as that is held whole."""

    @abstractmethod
    def render(self, budget: int, markers: MarkerWriter) -> Rendered: ...


class TextPart(Part):
    """A string that a model is shown unescaped."""

    def __init__(self, room: int, scan: Scan, drafts: Drafts, *, in_memory: float = 0) -> None:
        """Its original stays in memory while it fits the room, or `in_memory` bytes if that is more."""
        self.original = Original(drafts, "text", in_memory=max(room, in_memory))
        self._scanner = text_scanner(room, scan)
        self._text: bytes | Text = b""

    async def read(self, source: Source) -> None:
        await source.string(self.feed, exact=True)
        self.close()

    def feed(self, piece: bytes) -> None:
        """The original keeps lone surrogates, so that names that differ only in them stay apart."""
        self.original.write(piece)
        self._scanner.feed(valid(piece))

    def close(self) -> None:
        self.original.end()
        whole = self._scanner.whole()
        self._text = self._scanner.sketch() if whole is None else whole
        self.size = self.shown = self._scanner.size

    @property
    def is_over_cap(self) -> bool:
        return self._scanner.outgrew_room

    def __len__(self) -> int:
        return len(self._text)

    def texts(self) -> list[bytes]:
        return [self._text] if isinstance(self._text, bytes) else []

    def render(self, budget: int, markers: MarkerWriter) -> Rendered:
        held = self._text
        if isinstance(held, bytes) and len(held) <= budget:
            return Rendered(quote(held), texts=[held])
        renderer = Renderer(markers.settings)
        text = renderer.sketch_of_text(held, budget) if isinstance(held, bytes) else held
        shown = markers.fit(
            lambda size, marker: renderer.text(text, size, Position(), marker),
            size=len(text),
            original=self.original,
            budget=budget,
        )
        return Rendered(quote(shown.data), texts=[shown.data], is_compacted=shown.gap is None)


class JsonPart(Part):
    """A value that a model is shown as compact JSON."""

    def __init__(self, room: int, scan: Scan, drafts: Drafts) -> None:
        """No other part may have the same `scan`, which says whether this one is over the cap."""
        self.original = Original(drafts, "json", in_memory=2 * room)
        self._room = room
        self._scan = scan
        self._sketch: Sketch = b""

    async def read(self, source: Source) -> None:
        with source.tap(self.original.write):
            self._sketch = await read_value(source, self._room, self._scan)
        self.original.end()
        self.size = self.original.size
        if self._whole is None:
            self.shown = max(self.size, len(self))
        else:
            self.shown = len(self._whole)

    @property
    def is_over_cap(self) -> bool:
        return self._scan.is_over_cap

    def __len__(self) -> int:
        return len(self._sketch)

    @cached_property
    def _whole(self) -> bytes | None:
        """All of it, if it fits its room. The sketch may not be that, since it always has notes in place of base64."""
        if isinstance(self._sketch, bytes):
            return self._sketch
        written = self.original.whole()
        if written is None or len(self) > self._room:
            return None
        return compact([written], b"[]")[0]

    def texts(self) -> list[bytes]:
        return [] if self._whole is None else [self._whole]

    def render(self, budget: int, markers: MarkerWriter) -> Rendered:
        if self._whole is not None and len(self._whole) <= budget:
            return Rendered(self._whole, texts=[self._whole])
        renderer = Renderer(markers.settings)
        sketch = self._sketch
        if isinstance(sketch, bytes):
            sketch = renderer.sketch_of_value(sketch, max(budget, _LEAST_ROOT_ROOM))
        shown = markers.fit(
            lambda size, marker: renderer.value(sketch, size, Position(), marker),
            size=len(sketch),
            original=self.original,
            budget=budget,
        )
        return Rendered(shown.data, texts=[shown.data])
