"""Lays out a search's hits as grep does: a colon marks a match, and a hyphen what lies around or above it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from mcpcap.common.printable import escaped
from mcpcap.reader.original.trim import ELLIPSIS
from mcpcap.reader.original.views import as_text
from mcpcap.reader.search.matches import SHOWN_WHOLE, WINDOW, LinePlace, SearchHit, clip

GAP = "--\n"
# A generous mean for a line of context, to judge how far around a hit to read.
CONTEXT_LINE_BYTES = 512


class ListedLine(NamedTuple):
    path: str
    number: int
    """0 for a row."""
    piece: int | None
    """An offset, if only a piece of the line is shown."""
    is_match: bool
    text: str


class MatchListing:
    def __init__(self, context: int) -> None:
        self._context = context
        self._groups: list[list[ListedLine]] = []
        self._sizes: dict[tuple[str, int, int | None], int] = {}
        self.size = 0
        """No more than the bytes that all the hits take."""

    def add(self, hit: SearchHit) -> None:
        self._groups.append(list(_lines(hit, self._context)))
        for line in self._groups[-1]:
            if line[:3] not in self._sizes and (line.is_match or not line.text.endswith(ELLIPSIS + "\n")):
                self._sizes[line[:3]] = len(line.text)
                self.size += len(line.text)

    def text(self, hits: int) -> str:
        """Of the first so many."""
        shown: dict[object, str] = {}
        last = None
        for line in chain.from_iterable(self._groups[:hits]):
            key = line[:3] if line.number or not line.is_match else len(shown)
            ahead = line.number - last.number if last and last.path == line.path else 2
            if key in shown or (line.number and ahead <= 0 and not line.is_match):
                if line.is_match:  # It is there as the context of an earlier hit.
                    shown[key] = line.text
                continue
            if self._context and line.number and last and ahead > 1:
                shown[len(shown)] = GAP
            shown[key] = line.text
            last = line if line.number else last
        return as_text("".join(shown.values()).encode(errors="surrogateescape"))


def smaller_forms(hit: SearchHit, context: int) -> Iterator[str]:
    """Ever shorter listings of one hit."""

    def alone(hit: SearchHit, context: int) -> str:
        listing = MatchListing(context)
        listing.add(hit)
        return listing.text(1)

    while context:
        context //= 2
        yield alone(hit, context)
    width = len(hit.text)
    while width:
        left = max(min(hit.column - width // 3, len(hit.text) - width), 0)
        yield alone(replace(hit, text=clip(hit.text, left, left + width), above=()), 0)
        width = width * 3 // 4
    yield ELLIPSIS


def _lines(hit: SearchHit, context: int) -> Iterator[ListedLine]:
    for label, row in hit.above:
        yield ListedLine(label, 0, None, False, f"{escaped(label)}- {row}\n")
    line, path = hit.line, hit.path
    if line is None:
        yield ListedLine(path, 0, None, True, f"{escaped(path)}: {hit.text}\n")
        return
    prefix = f"{escaped(path)}:" if path else ""
    before, after = _neighbours(line, context) if context else ([], [])
    for number, text in enumerate(before, line.number - len(before)):
        yield ListedLine(path, number, None, False, f"{prefix}{number}-{text}\n")
    piece, where = (None, "") if line.whole else (line.offset, f"@{line.offset}")
    yield ListedLine(path, line.number, piece, True, f"{prefix}{line.number}{where}:{hit.text}\n")
    for number, text in enumerate(after, line.number + 1):
        yield ListedLine(path, number, None, False, f"{prefix}{number}-{text}\n")


def _neighbours(line: LinePlace, context: int) -> tuple[list[str], list[str]]:
    """The lines before and after. They stop short at a line so long that its other end is out of reach."""
    reach = WINDOW + context * CONTEXT_LINE_BYTES
    start = max(line.offset - reach, 0)
    before = line.view.read(start, line.offset - start).rsplit(b"\n", context + 1)[:-1]
    if start and len(before) <= context:
        before = before[1:]
    data = line.view.read(line.offset, reach)
    after = data.split(b"\n", context + 1)[1:]
    if after and len(after) <= context and not (after[-1] if len(data) < reach else len(after[-1]) > SHOWN_WHOLE):
        after.pop()
    return [*map(_context_text, before[-context:])], [*map(_context_text, after[:context])]


def _context_text(line: bytes) -> str:
    if len(line) > SHOWN_WHOLE:
        return line[:CONTEXT_LINE_BYTES].decode(errors="ignore") + ELLIPSIS
    return line.removesuffix(b"\r").decode(errors="surrogateescape")
