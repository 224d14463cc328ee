"""Keeps the most telling lines of a log, with what surrounds them, while it streams past."""

from collections import Counter
from dataclasses import dataclass
from math import log2
from operator import attrgetter

from mcpcap.common.colour import without_colour
from mcpcap.maps import cutpoints
from mcpcap.maps.log import severity, signs

# The most lines that are kept, and the most that is kept on either side of one.
_POOL = 64
_REACH = 12 * 1024
# Only the best few can ever be given that much, so the others keep a third.
_WIDE = 16
# Judging a line costs as much as searching 3 KB, so only this many are judged in each piece: the rarest. Copies of a
# line are no longer judged once there have been half that many.
_JUDGED = 32
_JUDGED_AT_END = 96
# What a line's score loses each time that its copies double, or the other wordings of its form or of its family.
_PER_COPIES = 0.3
_PER_KIN = 0.08
_FAMILY = signs.FORM + signs.FAMILY
# Counts start afresh beyond this many shapes of line.
_SHAPES = 8192
# Scores fall as copies come in, so the pool is ranked again after this many pieces, even if it has not grown.
_RERANK_EVERY = 8
# How much of a line is judged, on each side of its sign.
_LINE = 160
# Longer than any sign, so that one is found even where a piece ends inside it.
_OVERLAP = 32


@dataclass(slots=True)
class LogHit:
    """A notable place. `at` and `start` are offsets in the whole text, and `window` is the text from `start` on."""

    at: int
    line: int
    start: int
    window: bytes
    strength: float = 0.0
    shape: bytes = b""
    closes: bool = False
    score: float = 0.0

    @property
    def text(self) -> bytes:
        """The hit's own line."""
        return line_at(self.window, self.at - self.start)

    def narrow(self, reach: int) -> None:
        at = self.at - self.start
        first = max(0, at - reach)
        self.start, self.window = self.start + first, self.window[first : at + reach]


class HitPool:
    """Reads a text piece by piece. After `end`, `hits` are its signs of failure."""

    def __init__(self, room: int) -> None:
        self.hits: list[LogHit] = []
        self.line = 1  # The number of the line that holds offset `_done`.
        self._resize(room)
        self._done = 0
        # The text around `_done`. The search lags by a window, so that each hit has what follows it.
        self._behind = self._ahead = b""
        self._shapes: dict[bytes, int] = {}
        self._kin: Counter[bytes] = Counter()
        self._floor = -float("inf")  # The score that a line must beat to enter the pool.
        self._pieces = 0

    def start_at(self, offset: int, line: int) -> None:
        self._done, self.line = offset, line

    def _resize(self, room: int) -> None:
        self._reach = min(_REACH, room // 2) + cutpoints.MARGIN
        self._pool = min(_POOL, 4 + room // 1024)

    def read(self, piece: bytes) -> None:
        text = b"".join((self._behind, self._ahead, piece))
        end = len(text) - self._reach
        # A line that is too long to wait for is searched in parts, and `_count` looks a little past each.
        end = text.rfind(b"\n", max(0, end - self._reach), max(0, end)) + 1 or end
        self._advance(text, max(end, len(self._behind)), _JUDGED)
        self._pieces += 1
        if len(self.hits) > 2 * self._pool or self._pieces % _RERANK_EVERY == 0:
            self._keep_best()

    def end(self, piece: bytes) -> None:
        """Takes the last piece. All of its hits stay, because those near the end are worth more than their score."""
        self._keep_best()
        self._floor = -float("inf")
        text = b"".join((self._behind, self._ahead, piece))
        self._advance(text, len(text), _JUDGED_AT_END)
        self._behind = b""
        self._rank()
        self._shapes.clear()
        self._kin.clear()

    def trim(self, room: int) -> None:
        self._resize(room)
        del self.hits[3 * self._pool :]
        for hit in self.hits:
            hit.narrow(self._reach)

    def _advance(self, text: bytes, end: int, judged: int) -> None:
        """Searches `text`, which starts with `_behind`, up to `end`. Lines are counted once, from hit to hit."""
        done = len(self._behind)
        base = self._done - done
        for hit in sorted(self._search(text, done, end, base, judged), key=attrgetter("at")):
            self.line += text.count(b"\n", done, hit.at - base)
            hit.line, done = self.line, hit.at - base
        self.line += text.count(b"\n", done, end)
        self._done = base + end
        self._behind, self._ahead = text[max(0, end - self._reach) : end], text[end:]

    def _count(self, text: bytes, start: int, end: int, most_copies: int) -> list[tuple[int, bytes]]:
        """Counts the signs in a range, and returns the place and shape of those that have not come too often."""
        shift = max(0, start - _OVERLAP)
        shapes, kin = self._shapes, self._kin
        found = []
        for place, shape, copies in zip(*signs.find(memoryview(text)[shift : end + _OVERLAP]), strict=True):
            if start <= (at := place + shift) < end:
                # The form is taken from the real text, because capitals say much: FAILED is rarer than failed.
                shape = text[at : at + signs.FORM] + shape
                before = shapes.get(shape, 0)
                shapes[shape] = before + copies
                if not before:
                    kin[shape[: signs.FORM]] += 1
                    kin[shape[:_FAMILY]] += 1
                if before < most_copies:
                    found.append((at, shape))
        return found

    def _search(self, text: bytes, start: int, end: int, base: int, judged: int) -> list[LogHit]:
        found = self._count(text, start, end, judged // 2)
        commonness = {shape: self._commonness(shape) for _, shape in found}
        hits: list[LogHit] = []
        for at, shape in sorted(found, key=lambda sign: (commonness[sign[1]], -sign[0]))[:judged]:
            needed = max(0.0, self._floor + commonness[shape])
            if needed >= severity.STRONGEST:
                break
            line = line_at(text, at)
            if (strength := severity.strength(line, needed)) > needed:
                first = max(0, at - self._reach)
                window = text[first : at + self._reach]
                hits.append(LogHit(base + at, 0, base + first, window, strength, shape, severity.closes(line)))
        self.hits += hits
        return hits

    def _commonness(self, shape: bytes) -> float:
        kin = self._kin[shape[: signs.FORM]] * self._kin[shape[:_FAMILY]]
        return _PER_COPIES * log2(self._shapes[shape]) + _PER_KIN * log2(kin)

    def _rank(self) -> None:
        for hit in self.hits:
            hit.score = hit.strength - self._commonness(hit.shape)
        self.hits.sort(key=attrgetter("score"), reverse=True)

    def _keep_best(self) -> None:
        self._rank()
        del self.hits[self._pool :]
        for hit in self.hits[_WIDE:]:
            hit.narrow(self._reach // 3 + cutpoints.MARGIN)
        if len(self.hits) == self._pool:
            self._floor = self.hits[-1].score
        if len(self._shapes) > _SHAPES:
            self._shapes = {hit.shape: self._shapes[hit.shape] for hit in self.hits}
            kinds = {shape[:size] for shape in self._shapes for size in (signs.FORM, _FAMILY)}
            self._kin = Counter({kind: self._kin[kind] for kind in kinds})


def line_at(text: bytes, at: int) -> bytes:
    start = text.rfind(b"\n", max(0, at - _LINE), at) + 1 or max(0, at - _LINE)
    return without_colour(text[start : at + _LINE].partition(b"\n")[0])
