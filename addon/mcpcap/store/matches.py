"""Finds the lines of a text that match a pattern, however long they are."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

from mcpcap.store.lines import LineIndex
from mcpcap.store.request import Refusal
from mcpcap.store.sieve import Sieve
from mcpcap.store.views import BLOCK, View, character_start

# Up to here a line or a row is shown whole. Of a longer one, each match is shown with MARGIN characters around it.
SHOWN_WHOLE = 2000
MARGIN = 200
# Everyday patterns such as `a.*b` are quadratic, so long lines are searched in windows. A match no longer than their
# overlap is always found.
WINDOW = 16 * 1024
OVERLAP = 4 * 1024
ELLIPSIS = "…"

# It changes nothing about which lines match, and makes the search quadratic.
_LEADING_WILDCARD = re.compile(r"\A(\(\?[aimsu]+\))?\^?\.\*\??+(?![+{\s])")


class Pattern:
    def __init__(self, source: str) -> None:
        try:
            re.compile(source)
        except (re.error, OverflowError, RecursionError, ValueError) as error:
            raise Refusal(
                f"The pattern is not a valid regular expression: {str(error)[:200]}. "
                "To match one of ( ) [ ] { } . * + ? | itself, put a backslash before it."
            ) from None
        self.regex = re.compile(_LEADING_WILDCARD.sub(r"\1", source), re.MULTILINE)

    @cached_property
    def text_sieve(self) -> Sieve:
        return Sieve(self.regex)

    @cached_property
    def json_sieve(self) -> Sieve:
        return Sieve(self.regex, escaped=True)


@dataclass(frozen=True, slots=True)
class Line:
    """Where a match is in a text."""

    view: View
    number: int
    offset: int
    """Of what is shown."""
    whole: bool


@dataclass(frozen=True, slots=True)
class Hit:
    path: str
    text: str
    column: int
    """Of the match in `text`."""
    line: Line | None = None
    """None for a row."""


class Finding(NamedTuple):
    """A hit, or with none, a sign of progress."""

    offset: int
    hit: Hit | None = None
    outward: tuple[Callable[[int], int], ...] = ()
    """Steps from an offset in a decoded string to one in what is being searched. They are slow, and seldom needed."""

    def within(self, step: Callable[[int], int]) -> "Finding":
        return self._replace(outward=(*self.outward, step))

    def resume_at(self) -> int:
        """The offset from which the search can be taken up, with this hit and nothing later missed."""
        return reduce(lambda offset, step: step(offset), self.outward, self.offset)


def matching_lines(view: View, index: LineIndex, pattern: Pattern, offset: int, path: str = "") -> Iterator[Finding]:
    """From the line that holds `offset`; in a long line, from `offset` itself."""
    while True:
        # What precedes `offset` on its line lets `^`, `\b` and look-behinds see the truth.
        base = max(offset - SHOWN_WHOLE - 4, 0)
        data = view.read(base, BLOCK)
        skipped = data.rfind(b"\n", 0, offset - base) + 1
        stop = len(data) if len(data) < BLOCK else _stop(data)
        if pattern.text_sieve.passes(data):
            first = 0
            for at, hit in _in_block(data[skipped:], offset - base - skipped, stop - skipped, pattern.regex):
                if hit is None:
                    yield Finding(base + skipped + at)
                    continue
                first = first or index.number_at(base + skipped)
                row, start, text, column, whole = hit
                line = Line(view, first + row, base + skipped + start, whole)
                yield Finding(base + skipped + at, Hit(path, text, column, line))
        if len(data) < BLOCK:
            return
        offset = base + stop
        yield Finding(offset)


def around(text: str, match: re.Match[str]) -> tuple[int, int]:
    """The stretch of a long text that is shown for a match."""
    return max(match.start() - MARGIN, 0), min(min(match.end(), match.start() + MARGIN) + MARGIN, len(text))


def clip(text: str, start: int, end: int) -> str:
    return ELLIPSIS * (start > 0) + text[start:end] + ELLIPSIS * (end < len(text))


def _stop(data: bytes) -> int:
    """Where the next block takes over: at the last line's start, or if that line is long, an overlap before the end."""
    return data.rfind(b"\n", -WINDOW, -1) + 1 or character_start(data, len(data) - OVERLAP)


type _Shown = tuple[int, int, str, int, bool]
"""Lines before it in the block, its offset there, its text, the match's column, and whether it is the whole line."""


def _in_block(data: bytes, start: int, stop: int, regex: re.Pattern[str]) -> Iterator[tuple[int, _Shown | None]]:
    if start >= stop:
        return
    lines = data.split(b"\n")
    texts = _decode(data).replace("\r\n", "\n").split("\n")
    search = regex.search
    rows = [row for row, line in enumerate(lines) if len(line) > SHOWN_WHOLE or search(texts[row])]
    at = counted = 0
    for row in rows:
        at += sum(map(len, lines[counted:row])) + row - counted
        counted = row
        if at >= stop:
            return
        text = texts[row]
        if len(lines[row]) <= SHOWN_WHOLE:
            match = search(text)
            yield at, (row, at, text, match.start() if match else 0, True)
            continue
        first, last = (
            len(_decode(lines[row][: character_start(lines[row], max(limit - at, 0))])) for limit in (start, stop)
        )
        for column, match in _in_long_line(text, first, last + (at + len(lines[row]) < stop), regex):
            resume = at + _size(text[:column])
            if match is None:
                yield resume, None
            else:
                left, right = around(text, match)
                yield resume, (row, resume - _size(text[left:column]), clip(text, left, right), column - left, False)


def _in_long_line(
    text: str, start: int, stop: int, regex: re.Pattern[str]
) -> Iterator[tuple[int, re.Match[str] | None]]:
    """Matches that start from `start` and before `stop`, less those already in view around an earlier one."""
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


def _size(text: str) -> int:
    return len(text.encode(errors="surrogateescape"))
