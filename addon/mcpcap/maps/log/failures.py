"""Counts the lines that report a failure, by their shapes, and keeps the text around the most telling ones."""

import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, islice
from math import log2
from typing import NamedTuple

from mcpcap.maps import cutpoints
from mcpcap.maps.log import severity, signs
from mcpcap.maps.log.shapes import KEPT_BYTES, WIDTH, AlikeLines, Example, Shape, shapes_of
from mcpcap.maps.windows import CONTEXT, TextWindow

# With this many signs in a window, it is cheaper to group its lines first, and look at one of each group.
_CROWD = 400
# Limits on the work and the memory, whatever the text. Beyond them the counts are only lower bounds.
_MOST_SIGNS_IN_WINDOW = 2000
_MOST_SHAPES = 1000
_JUDGED_AT_FIRST = 400
_JUDGED_PER_WINDOW = 48
_MOST_EXAMPLES = 100
# One example is kept for this many bytes of room, which is several times more than could be shown.
_BYTES_PER_EXAMPLE = 16

# The most places whose surroundings are kept. Only the best can be given a long passage, so the others keep a third.
_MOST_HITS = 128
_WIDE_HITS = 32
_HITS_PER_SHAPE = 16
# What a hit's score loses each time that its shape's lines double, or the shapes that begin as it does.
_PER_COPIES = 0.3
_PER_KIN = 0.08
# Signs that agree in this many bytes have one form ("error:"), or begin alike ("error: lin").
_FORM = 4
_BEGINNING = 8
# What a score loses each time that the distance from the end doubles, between these two distances.
_PER_DISTANCE = 0.3
_NEAR = 16 * 1024
_FAR = 512 * 1024

# Where a sign comes later than this in a long line, the message is taken to start shortly before it.
_LATEST_SIGN = 180
_BEFORE_SIGN = 100
# A line that ends so only announces its message.
_ANNOUNCING = (b":", b": |-", b": |")
# One error is the same in any file.
_FILE_NAME = re.compile(rb" *+[^\s:(]++(?=[:(]\d)")
_ONLY_LETTERS = bytes(byte if bytes([byte]).isalpha() else ord(" ") for byte in range(256))


@dataclass(slots=True, eq=False)
class _SignedShape(Shape):
    beginning: bytes = b""
    """The first bytes from its sign on."""


@dataclass(slots=True)
class LogHit:
    """A notable place. `at` and `start` are offsets in the whole text, and `around` is the text from `start` on."""

    at: int
    line: int
    start: int
    around: bytes
    closes: bool
    shape: _SignedShape | None = None
    score: float = 0.0

    def narrow(self, reach: int) -> None:
        at = self.at - self.start
        first = max(0, at - reach)
        self.start += first
        self.around = self.around[first : at + reach]


class _Sign(NamedTuple):
    at: int
    copies: int
    """How many lines it stands for."""
    start: int
    message: bytes
    key: bytes


class Failures:
    """With `only`, a line can be a failure only if that pattern matches from the line end before it."""

    def __init__(self, room: int, only: re.Pattern[bytes] | None = None) -> None:
        self.by_key: dict[bytes, _SignedShape] = {}
        self.is_complete = True
        self.reporting_lines = 0
        """How many lines have the strength of an error, or more."""
        self._only = only
        self._room = room
        self._hits: list[LogHit] = []
        self._kin: Counter[bytes] = Counter()
        self._may_judge = _JUDGED_AT_FIRST
        self._examples = 0
        self._strongest = 0.0
        self._size = 0

    @property
    def hits(self) -> list[LogHit]:
        """The best first. There are none unless something clearly went wrong."""
        return self._hits if self._strongest >= severity.TROUBLE else []

    @property
    def has_report(self) -> bool:
        return self._strongest > severity.TROUBLE

    @property
    def has_verdict(self) -> bool:
        return self._strongest >= severity.VERDICT

    @property
    def ends_in_verdict(self) -> bool:
        """Whether the text closes as a run that failed does, with a rare verdict such as its exit status."""
        return any(hit.closes and hit.score >= severity.ERROR and self._size - hit.at < _NEAR for hit in self._hits)

    def read(self, window: TextWindow, alike: AlikeLines | None = None) -> None:
        """`alike` is of the window's own piece, if the caller has it."""
        self._size = window.offset + window.end
        found = self._signs(window.text, window.start + 1, window.end + 1, alike)
        self._may_judge = min(self._may_judge + _JUDGED_PER_WINDOW, _JUDGED_AT_FIRST)
        self._judge_new_shapes(found, window.text)
        found = [sign for sign in found if sign.key in self.by_key]
        counted_line = 0
        for sign, line in zip(found, window.lines_at([sign.at for sign in found]), strict=True):
            shape = self.by_key[sign.key]
            if shape.strength >= severity.ERROR and line != counted_line:
                self.reporting_lines += sign.copies
                counted_line = line
            # A warning is listed, but gets no passage.
            may_grow = shape.strength >= severity.MENTION and shape.strength != severity.WARNING
            if may_grow and shape.count < _HITS_PER_SHAPE:
                closes = severity.closes(sign.message)
                self._hits.append(LogHit(window.offset + sign.at, line, window.offset, window.text, closes, shape))
            if shape.strength >= severity.WARNING:
                self._keep_example(shape, window, sign, line)
            shape.count += sign.copies
            shape.last = window.offset + sign.at
        if found:
            self._keep_best_hits()

    def trim(self, room: int) -> None:
        self._room = room
        self._keep_best_hits()
        ranked = sorted(self.by_key.values(), key=lambda shape: (shape.strength, shape.count), reverse=True)
        for shape in ranked[room // _BYTES_PER_EXAMPLE :]:
            shape.examples.clear()

    def search(self) -> str:
        """A pattern for the failures, in the words that this text has for them."""
        reports = [shape for shape in self.by_key.values() if shape.strength >= severity.TROUBLE and shape.examples]
        reports.sort(key=lambda shape: (shape.strength, shape.count), reverse=True)
        words = dict.fromkeys(signs.spelled(shape.examples[0].text) for shape in reports[:12])
        return "|".join(islice(filter(None, words), 3))

    def reporting_lines_in(self, text: bytes) -> int:
        """How many of `reporting_lines` are in this part of the text."""
        copies_by_line = {}
        for sign in self._signs(text, 0, len(text), None):
            shape = self.by_key.get(sign.key)
            if shape and shape.strength >= severity.ERROR:
                copies_by_line[text.rfind(b"\n", 0, sign.at)] = sign.copies
        return sum(copies_by_line.values())

    def _signs(self, text: bytes, start: int, end: int, alike: AlikeLines | None) -> list[_Sign]:
        if self._only:
            matches = islice(self._only.finditer(text, start - 1, end), _CROWD)
            copies_at = {match.end() - 1: 1 for match in matches}
        else:
            copies_at = {start + at: copies for at, copies in self._places(text[start:end], alike).items()}

        # A word and a place in one line are one message.
        spans: dict[int, tuple[int, int]] = {}
        previous = -_BEFORE_SIGN
        for at in copies_at:
            if at - previous >= _BEFORE_SIGN or text.find(b"\n", previous, at) >= 0:
                spans[at] = _message_around(text, at)
                previous = at
        shapes = shapes_of([_without_file(text[first:last]) for first, last in spans.values()])
        return [
            _Sign(at, copies_at[at], start=first, message=text[first:last], key=_key(text, at, shape))
            for (at, (first, last)), shape in zip(spans.items(), shapes, strict=True)
        ]

    def _places(self, text: bytes, alike: AlikeLines | None) -> dict[int, int]:
        """The places of the signs, in order, each with how many lines it stands for."""
        # Lines that are alike have the same signs, so where one of each has none, the others need no search.
        # A count of none would hide a sign that another line has.
        if alike and not signs.find(b"\n".join(alike.lines).replace(b"0", b"1"), most=1):
            return {}
        places = signs.find(text, most=_CROWD)
        if len(places) < _CROWD:
            return dict.fromkeys(places, 1)

        alike = alike or AlikeLines(text)
        distinct = b"\n".join(alike.lines)
        places = signs.find(distinct)
        if len(places) > _MOST_SIGNS_IN_WINDOW:
            self.is_complete = False
            places = _rarest(distinct, places)
        starts = list(accumulate((len(line) + 1 for line in alike.lines), initial=0))
        copies_at = {}
        for at in places:
            group = bisect_right(starts, at) - 1
            copies_at[alike.offsets[group] + at - starts[group]] = alike.copies[group]
        return copies_at

    def _judge_new_shapes(self, found: list[_Sign], text: bytes) -> None:
        """If there are too many, those that are least like the others."""
        new: dict[bytes, tuple[_SignedShape, bytes]] = {}
        for sign in found:
            if sign.key not in self.by_key and sign.key not in new:
                beginning = text[sign.at : sign.at + _BEGINNING].translate(_ONLY_LETTERS)
                new[sign.key] = _SignedShape(sign.key, count=0, examples=[], beginning=beginning), sign.message
                if len(self._kin) < 4 * _MOST_SHAPES:
                    self._kin[beginning] += 1
                    self._kin[beginning[:_FORM]] += 1
        judged = list(new.values())
        if len(judged) > self._may_judge:
            self.is_complete = False
            judged = sorted(judged, key=lambda one: self._commonness(one[0]))[: self._may_judge]
        self._may_judge -= len(judged)

        for shape, message in judged:
            shape.strength = severity.strength(message)
            if self._only:
                shape.strength = max(shape.strength, severity.TROUBLE)
            self.by_key[shape.key] = shape
            self._strongest = max(self._strongest, shape.strength)
        if len(self.by_key) > _MOST_SHAPES:
            self.is_complete = False
            ranked = sorted(self.by_key.values(), key=lambda shape: self._commonness(shape) - shape.strength)
            self.by_key = {shape.key: shape for shape in ranked[: _MOST_SHAPES // 2]}

    def _keep_example(self, shape: Shape, window: TextWindow, sign: _Sign, line: int) -> None:
        """Each shape's first line. Verdicts name what failed, so of them more are kept, while a map could hold them."""
        if shape.examples:
            if shape.strength < severity.ERROR or len(shape.examples) >= _MOST_EXAMPLES:
                return
            if self._examples > min(self._room // _BYTES_PER_EXAMPLE, _MOST_SHAPES):
                return
            self._examples += 1
        text = sign.message
        if sign.start and window.text[sign.start - 1] != ord("\n"):
            start = cutpoints.line_start(window.text, sign.start, sign.start)
            text = "…".encode() + text[start - sign.start :]
        first_line = line - window.text.count(b"\n", sign.start, sign.at)
        end = sign.start + len(sign.message)
        goes_on = window.text[end : end + 1] not in (b"\n", b"")
        shape.examples.append(Example(first_line, window.offset + sign.at, text, goes_on))

    def _commonness(self, shape: _SignedShape) -> float:
        return _PER_KIN * log2(max(1, self._kin[shape.beginning[:_FORM]] * self._kin[shape.beginning]))

    def _keep_best_hits(self) -> None:
        for hit in self._hits:
            assert hit.shape is not None
            distance = min(max(self._size - hit.at, _NEAR), _FAR)
            hit.score = hit.shape.strength - self._commonness(hit.shape)
            hit.score -= _PER_COPIES * log2(hit.shape.count) + _PER_DISTANCE * log2(distance / _NEAR)
        self._hits.sort(key=lambda hit: (hit.score, hit.at), reverse=True)
        del self._hits[min(_MOST_HITS, 8 + self._room // 256) :]
        reach = min(CONTEXT - cutpoints.MARGIN, self._room // 2)
        for rank, hit in enumerate(self._hits):
            hit.narrow((reach if rank < _WIDE_HITS else reach // 3) + cutpoints.MARGIN)


def _rarest(text: bytes, places: list[int]) -> list[int]:
    """A few of these signs, in order: those that begin least like the others."""
    beginnings = [text[at : at + _BEGINNING] for at in places]
    kin = Counter(beginnings) + Counter(beginning[:_FORM] for beginning in beginnings)
    commonness = [kin[beginning] * kin[beginning[:_FORM]] for beginning in beginnings]
    return sorted(at for _, at in sorted(zip(commonness, places, strict=True))[:_JUDGED_PER_WINDOW])


def _message_around(text: bytes, at: int) -> tuple[int, int]:
    """The sign's line, or a part of a long one, with the line above or below it if that is where the message is."""
    start, end = _line_around(text, at)
    if end - start > WIDTH and at - start > _LATEST_SIGN:
        return at - _BEFORE_SIGN, end
    line = text[start:end].strip()
    if line.startswith(b"--> ") and start > 1:
        start, _ = _line_around(text, start - 1)
    elif line.endswith(_ANNOUNCING) and end < len(text):
        _, end = _line_around(text, end + 1)
    return start, end


def _line_around(text: bytes, at: int) -> tuple[int, int]:
    """Of a long line, only as much as could be listed."""
    earliest = max(0, at - WIDTH - 1)
    latest = min(len(text), at + KEPT_BYTES)
    end = text.find(b"\n", at, latest)
    return text.rfind(b"\n", earliest, at) + 1 or earliest, end if end >= 0 else latest


def _without_file(message: bytes) -> bytes:
    file = _FILE_NAME.match(message)
    if file:
        message = message[file.end() :]
    first, _, second = message.partition(b"\n")
    return first if second.lstrip().startswith(b"--> ") else first + b" " + second


def _key(text: bytes, at: int, shape: bytes) -> bytes:
    """Begins with the sign as it is written, for FAILED is rarer than failed. Its whole word keeps exceptions apart."""
    word = text[max(0, at - 32) : at].translate(_ONLY_LETTERS).rpartition(b" ")[2]
    return text[at : at + _FORM].translate(_ONLY_LETTERS) + word + shape
