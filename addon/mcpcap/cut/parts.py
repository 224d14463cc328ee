"""The parts of a result that count against its cap, each a sketch and its original."""

import codecs
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

from mcpcap.common.marker import COMPLETE, Advice, Gap, marker, pointing_mark
from mcpcap.cut.budget import squeeze
from mcpcap.cut.originals import Drafts, Original
from mcpcap.cut.render import Lead, Renderer, Shown, Spot
from mcpcap.cut.scan import Scan
from mcpcap.cut.scanner import TextScanner, read_value
from mcpcap.cut.sketch import Sketch, Text
from mcpcap.jsonscan.compact import compact
from mcpcap.jsonscan.pieces import quote, valid
from mcpcap.jsonscan.source import Source
from mcpcap.rules.settings import Settings

# A wordy gap, to tell beforehand about how long a marker will be.
_TYPICAL = Gap(
    1023,
    "first 999.9 KB + 9,999 of 99,999 definitions + last 99.9 KB",
    "line",
    "/a/path/to/it",
    lines=range(10_000, 100_000),
    may_continue=True,
)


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


@dataclass(slots=True)
class Voice:
    """Words the marks of one rendering of one copy of the data: the full marker once, and short marks after that."""

    settings: Settings
    advice: Advice
    stored: Container[Original] | None
    """The originals that can be offered. None while they all may be."""
    may_continue: bool
    """Something else in the result speaks of a cursor."""
    named: list[Original] = field(default_factory=list)

    def lead(self, original: Original, share: int) -> Lead:
        """Add the original to `named` once its words are used."""
        reference = original.reference() if self.stored is None or original in self.stored else None
        if self.named:
            return lambda gap: pointing_mark(gap, reference, self.advice)
        doubt = self.may_continue
        return lambda gap: marker(replace(gap, may_continue=gap.may_continue or doubt), reference, self.advice, share)

    def fit(self, render: Callable[[int, Lead], Shown], want: int, original: Original, share: int) -> Shown:
        lead = self.lead(original, share)
        ask = share - (len(COMPLETE) if want + len(COMPLETE) < share else len(quote(lead(_TYPICAL))))
        shown = squeeze(lambda ask: render(ask, lead), ask, lambda shown: len(shown) / max(share, 1))
        self.named += [original] * bool(shown.gap)
        return shown


class Part(ABC):
    size: int
    """Of the original."""
    shown: int
    """What it would take of the budget if nothing were cut. Exact, unless its scan is over the cap."""
    media = 0

    @abstractmethod
    def __len__(self) -> int:
        """What it can use of the budget."""

    @abstractmethod
    def texts(self) -> list[bytes]:
        """What a model would be shown, as far as that is held whole."""

    @abstractmethod
    def render(self, share: int, voice: Voice) -> Rendered: ...


class TextPart(Part):
    """A string that a model is shown unescaped."""

    def __init__(self, room: int, scan: Scan, drafts: Drafts, patience: float = 0) -> None:
        self.original = Original(drafts, "text", max(room, patience))
        self._scanner = TextScanner(room, scan)
        self._text: bytes | Text = b""

    def __len__(self) -> int:
        return len(self._text)

    def feed(self, piece: bytes) -> None:
        """The original keeps lone surrogates, so that names that differ only in them stay apart."""
        self.original.write(piece)
        self._scanner.feed(valid(piece))

    def close(self) -> None:
        self.original.end()
        whole = self._scanner.whole()
        self._text = self._scanner.sketch() if whole is None else whole
        self.size = self.shown = self._scanner.size

    async def read(self, source: Source) -> Self:
        await source.string(self.feed, exact=True)
        self.close()
        return self

    def texts(self) -> list[bytes]:
        return [self._text] if isinstance(self._text, bytes) else []

    def render(self, share: int, voice: Voice) -> Rendered:
        renderer, held = Renderer(voice.settings), self._text
        if isinstance(held, bytes) and len(held) <= share:
            return Rendered(quote(held), [held])
        text = renderer.opened_text(held, share) if isinstance(held, bytes) else held
        data, gap = voice.fit(lambda ask, lead: renderer.text(text, ask, Spot(), lead), len(text), self.original, share)
        return Rendered(quote(data), [data], is_compacted=gap is None)


class JsonPart(Part):
    """A value that a model is shown as compact JSON."""

    def __init__(self, room: int, scan: Scan, drafts: Drafts) -> None:
        self.original = Original(drafts, "json", 2 * room)
        self._room = room
        self._scan = scan
        self._sketch: Sketch = b""

    def __len__(self) -> int:
        return len(self._sketch)

    async def read(self, source: Source) -> Self:
        with source.tap(self.original.write):
            self._sketch = await read_value(source, self._room, self._scan)
        self.original.end()
        self.size = self.original.size
        self.shown = max(self.size, len(self)) if self._whole is None else len(self._whole)
        return self

    @cached_property
    def _whole(self) -> bytes | None:
        """The sketch has notes in place of base64 even if all of the value fits."""
        if isinstance(self._sketch, bytes):
            return self._sketch
        written = self.original.whole() if len(self) <= self._room else None
        return written and compact([written], b"[]")[0]

    def texts(self) -> list[bytes]:
        return [] if self._whole is None else [self._whole]

    def render(self, share: int, voice: Voice) -> Rendered:
        if self._whole is not None and len(self._whole) <= share:
            return Rendered(self._whole, [self._whole])
        renderer, sketch = Renderer(voice.settings), self._sketch
        sketch = renderer.opened(sketch, max(share, 1024)) if isinstance(sketch, bytes) else sketch
        shown = voice.fit(
            lambda ask, lead: renderer.value(sketch, ask, Spot(), lead), len(sketch), self.original, share
        )
        return Rendered(shown.data, [shown.data])


def as_string(text: Iterable[bytes]) -> Iterable[bytes]:
    """An original that is text, as a JSON string again, with its lone surrogates as escapes."""
    yield b'"'
    for piece in codecs.iterdecode(text, "utf-8", "surrogatepass"):
        yield json.dumps(piece, ensure_ascii=False)[1:-1].encode(errors="backslashreplace")
    yield b'"'
