"""Finds the lines of a text that match a pattern, however long they are."""

import re
from collections.abc import Iterator
from functools import cached_property

from mcpcap.jsonscan.pieces import character_start
from mcpcap.reader.original.views import BLOCK
from mcpcap.reader.search.hits import SHOWN_WHOLE, LinePlace, SearchedText, SearchHit, SearchStep, around, clip
from mcpcap.reader.search.pattern import Pattern

# Everyday patterns such as `a.*b` are quadratic, so long lines are searched in windows. A match no longer than their
# overlap is always found.
WINDOW = 16 * 1024
OVERLAP = 4 * 1024
# A block starts this far before its offset. So a short line is seen from its start, and a long one is seen to be long.
_LOOK_BEHIND = SHOWN_WHOLE + 4


def matching_lines(text: SearchedText, pattern: Pattern, offset: int) -> Iterator[SearchStep]:
    """From the line that holds `offset`, or in a long line from `offset` itself."""
    while True:
        base = max(offset - _LOOK_BEHIND, 0)
        data = text.view.read(base, BLOCK)
        is_last = len(data) < BLOCK
        stop = base + (len(data) if is_last else _handover(data))
        if offset < stop and pattern.sieve.passes(data):
            line_start = data.rfind(b"\n", 0, offset - base) + 1
            yield from _SearchedBlock(text, pattern, base + line_start, data[line_start:]).steps(offset, stop)
        if is_last:
            return
        offset = stop
        yield SearchStep(offset)


def _handover(data: bytes) -> int:
    """Where the next block takes over: at the last line's start, or if that line is long, an overlap before the end."""
    last_newline = data.rfind(b"\n", -WINDOW, -1)
    if last_newline >= 0:
        return last_newline + 1
    return character_start(data, len(data) - OVERLAP)


class _SearchedBlock:
    """The bytes of a text from `base`. Its first and last lines may be pieces of longer ones."""

    def __init__(self, text: SearchedText, pattern: Pattern, base: int, data: bytes) -> None:
        self._text = text
        self._pattern = pattern
        self._base = base
        self._data = data

    def steps(self, start: int, stop: int) -> Iterator[SearchStep]:
        """For the matches between these offsets of the text."""
        written_lines = self._data.split(b"\n")
        lines = _decode(self._data).replace("\r\n", "\n").split("\n")
        # Without colour codes, the loop over all lines needs no Python call.
        search = self._pattern.search if b"\x1b" in self._data else self._pattern.regex.search
        candidates = [row for row, line in enumerate(written_lines) if len(line) > SHOWN_WHOLE or search(lines[row])]

        offset, last_row = self._base, 0
        for row in candidates:
            offset += sum(map(len, written_lines[last_row:row])) + (row - last_row)
            last_row = row
            if offset >= stop:
                return
            written, line = written_lines[row], lines[row]
            if len(written) > SHOWN_WHOLE:
                first_column, stop_column = _column(written, start - offset), _column(written, stop - offset)
                if offset + len(written) < stop:
                    stop_column += 1  # An empty match at the line's end counts too.
                yield from self._in_long_line(row, offset, line, first_column, stop_column)
            elif match := search(line):
                place = LinePlace(self._text, self._first_number + row, offset, is_whole=True)
                matched_as = self._pattern.matched_as([line])
                yield SearchStep(offset, SearchHit(self._text.path, line, match.start(), matched_as, place))

    def _in_long_line(self, row: int, offset: int, line: str, column: int, stop_column: int) -> Iterator[SearchStep]:
        """A hit for each match that isn't already in view around an earlier one, and a step after each window."""
        in_view_until = -1
        while column < stop_column:
            window_end = column + WINDOW
            next_column = stop_column if window_end >= len(line) else min(window_end - OVERLAP, stop_column)
            for match in self._pattern.regex.finditer(line, column, window_end):
                if match.start() >= next_column:
                    break
                if match.end() > in_view_until:
                    yield self._piece(row, offset, match)
                    in_view_until = max(around(line, match)[1], match.end())
            column = next_column
            if column < stop_column:
                yield SearchStep(offset + _size(line[:column]))

    def _piece(self, row: int, line_offset: int, match: re.Match[str]) -> SearchStep:
        line, column = match.string, match.start()
        left, right = around(line, match)
        match_offset = line_offset + _size(line[:column])
        shown_offset = match_offset - _size(line[left:column])
        hit = SearchHit(
            path=self._text.path,
            text=clip(line, left, right),
            column=column - left,
            matched_as=self._pattern.matched_as([line[column : max(right, match.end())]]),
            line=LinePlace(self._text, self._first_number + row, shown_offset, is_whole=False),
        )
        return SearchStep(match_offset, hit)

    @cached_property
    def _first_number(self) -> int:
        """Lines are counted only for a block that has a hit."""
        return self._text.lines.number_at(self._base)


def _decode(data: bytes) -> str:
    """Loses no byte, so that offsets can be worked out from the text."""
    return data.decode(errors="surrogateescape")


def _column(line: bytes, offset: int) -> int:
    return len(_decode(line[: character_start(line, max(offset, 0))]))


def _size(text: str) -> int:
    return len(text.encode(errors="surrogateescape"))
