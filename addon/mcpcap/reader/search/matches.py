"""Finds the lines of a text that match a pattern, however long they are."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import NamedTuple

from mcpcap.common.colour import without_colour
from mcpcap.common.printable import printable
from mcpcap.jsonscan.pieces import character_start
from mcpcap.reader.original.lines import LineIndex
from mcpcap.reader.original.sieve import REGEX_TOKEN, Sieve
from mcpcap.reader.original.trim import ELLIPSIS
from mcpcap.reader.original.views import BLOCK, View

# Up to here a line or a row is shown whole. Of a longer one, each match is shown with MARGIN characters around it.
SHOWN_WHOLE = 2000
MARGIN = 200
# Everyday patterns such as `a.*b` are quadratic, so long lines are searched in windows. A match no longer than their
# overlap is always found.
WINDOW = 16 * 1024
OVERLAP = 4 * 1024

# It changes nothing about which lines match, and makes the search quadratic.
_LEADING_WILDCARD = re.compile(r"\A(\(\?[aimsu]+\))?\^?\.\*\??+(?![+{\s])")


class BadPattern(Exception):
    """It is no regular expression."""


class Pattern:
    def __init__(self, source: str) -> None:
        try:
            re.compile(source)
        except (re.error, OverflowError, RecursionError, ValueError) as error:
            raise BadPattern(printable(str(error)[:60])) from None
        self.source = source
        plain = re.compile(_LEADING_WILDCARD.sub(r"\1", source), re.MULTILINE)
        self.sieve = Sieve(plain)
        self.regex = with_escapes(plain)


@dataclass(frozen=True, slots=True)
class LinePlace:
    """Where a match is in a text."""

    view: View
    number: int
    offset: int
    """Of what is shown."""
    whole: bool


@dataclass(frozen=True, slots=True)
class SearchHit:
    path: str
    text: str
    column: int
    """Of the match in `text`."""
    line: LinePlace | None = None
    """None for a row."""
    above: tuple[tuple[str, str], ...] = ()
    """The rows that the match lies within, outermost first: where each is, and its fields, trimmed."""


class SearchStep(NamedTuple):
    """A hit, or with none, a sign of progress."""

    offset: int
    hit: SearchHit | None = None
    outward: tuple[Callable[[int], int], ...] = ()
    """Steps from an offset in a decoded string to one in what is being searched. They are slow, and seldom needed."""

    def within(self, step: Callable[[int], int]) -> "SearchStep":
        return self._replace(outward=(*self.outward, step))

    def resume_at(self) -> int:
        """The offset from which the search can be taken up, with this hit and nothing later missed."""
        return reduce(lambda offset, step: step(offset), self.outward, self.offset)


def matching_lines(view: View, index: LineIndex, pattern: Pattern, offset: int, path: str = "") -> Iterator[SearchStep]:
    """From the line that holds `offset`; in a long line, from `offset` itself."""
    while True:
        # What precedes `offset` on its line lets `^`, `\b` and look-behinds see the truth.
        base = max(offset - SHOWN_WHOLE - 4, 0)
        data = view.read(base, BLOCK)
        stop = base + (len(data) if len(data) < BLOCK else _stop(data))
        if offset < stop and pattern.sieve.passes(data):
            skipped = data.rfind(b"\n", 0, offset - base) + 1
            block = _SearchedBlock(view, index, path, base + skipped, data[skipped:])
            yield from block.search(pattern.regex, offset, stop)
        if len(data) < BLOCK:
            return
        offset = stop
        yield SearchStep(offset)


def search_coloured(regex: re.Pattern[str], text: str) -> re.Match[str] | None:
    """A cut log is shown without its colour codes, so that is the text from which a model takes its pattern."""
    match = regex.search(text)
    if match or "\x1b" not in text:
        return match
    return regex.search(without_colour(text.encode(errors="replace")).decode())


def around(text: str, match: re.Match[str]) -> tuple[int, int]:
    """The stretch of a long text that is shown for a match."""
    return max(match.start() - MARGIN, 0), min(min(match.end(), match.start() + MARGIN) + MARGIN, len(text))


def clip(text: str, start: int, end: int) -> str:
    return ELLIPSIS * (start > 0) + text[start:end] + ELLIPSIS * (end < len(text))


def _stop(data: bytes) -> int:
    """Where the next block takes over: at the last line's start, or if that line is long, an overlap before the end."""
    return data.rfind(b"\n", -WINDOW, -1) + 1 or character_start(data, len(data) - OVERLAP)


@dataclass
class _SearchedBlock:
    """The bytes of a view from `base`. Its first and last lines may be pieces of longer ones."""

    view: View
    index: LineIndex
    path: str
    base: int
    data: bytes

    def search(self, regex: re.Pattern[str], start: int, stop: int) -> Iterator[SearchStep]:
        lines = self.data.split(b"\n")
        texts = _decode(self.data).replace("\r\n", "\n").split("\n")
        search = partial(search_coloured, regex) if b"\x1b" in self.data else regex.search
        candidates = [row for row, line in enumerate(lines) if len(line) > SHOWN_WHOLE or search(texts[row])]
        at, counted = self.base, 0
        for row in candidates:
            at += sum(map(len, lines[counted:row])) + row - counted
            counted = row
            if at >= stop:
                return
            line, text = lines[row], texts[row]
            if len(line) > SHOWN_WHOLE:
                columns = _column(line, start - at), _column(line, stop - at) + (at + len(line) < stop)
                yield from (self._piece(row, at, text, *found) for found in _in_long_line(text, *columns, regex))
            elif match := search(text):
                yield SearchStep(
                    at, SearchHit(self.path, text, match.start(), LinePlace(self.view, self._first + row, at, True))
                )

    @cached_property
    def _first(self) -> int:
        """Lines are counted only for a block that has a hit."""
        return self.index.number_at(self.base)

    def _piece(self, row: int, at: int, text: str, column: int, match: re.Match[str] | None) -> SearchStep:
        offset = at + _size(text[:column])
        if match is None:
            return SearchStep(offset)
        left, right = around(text, match)
        line = LinePlace(self.view, self._first + row, offset - _size(text[left:column]), False)
        return SearchStep(offset, SearchHit(self.path, clip(text, left, right), column - left, line))


def _in_long_line(
    text: str, start: int, stop: int, regex: re.Pattern[str]
) -> Iterator[tuple[int, re.Match[str] | None]]:
    """Matches that start from `start` and before `stop`, less those already in view around an earlier one.

    Each comes with its column. After each window comes the column reached, with no match.
    """
    shown = -1
    while start < stop:
        end = start + WINDOW
        settled = stop if end >= len(text) else min(end - OVERLAP, stop)
        for match in regex.finditer(text, start, end):
            if match.start() >= settled:
                break
            if match.end() > shown:
                yield match.start(), match
                shown = max(around(text, match)[1], match.end())
        start = settled
        if start < stop:
            yield start, None


def _decode(data: bytes) -> str:
    """Loses no byte, so that offsets can be worked out from the text."""
    return data.decode(errors="surrogateescape")


def _column(line: bytes, offset: int) -> int:
    return len(_decode(line[: character_start(line, max(offset, 0))]))


def _size(text: str) -> int:
    return len(text.encode(errors="surrogateescape"))


def with_escapes(pattern: re.Pattern[str]) -> re.Pattern[str]:
    """The pattern, with each character beyond ASCII also matching its escape in JSON, or in JSON within JSON."""

    def either(token: re.Match[str]) -> str:
        if len(token[0]) > 1 or token[0].isascii():
            return token[0]
        cases = {token[0], token[0].swapcase()} if pattern.flags & re.IGNORECASE else {token[0]}
        units = (case.encode("utf-16-be").hex(" ", 2).split() for case in cases)
        return f"(?:{token[0]}|{'|'.join(''.join(rf'\\{{1,8}}u(?i:{unit})' for unit in each) for each in units)})"

    try:
        return re.compile(REGEX_TOKEN.sub(either, pattern.pattern), pattern.flags)
    except re.error:  # A look-behind must have one width.
        return pattern
