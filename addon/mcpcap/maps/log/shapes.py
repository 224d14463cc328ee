"""Counts the lines of a log by their shapes. A shape is what lines share when numbers, ids and names are ignored.

It is found in two steps, each done to many lines at once. The first only deletes digits and the letters a to f, which
is fast enough for every line. The second drops paths, dotted names and quoted words, from one line of each group.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from mcpcap.maps.windows import TextWindow

_VARIABLE = b"0123456789abcdefABCDEF -.\r"

# A name or an id is dropped from its first digit or punctuation mark to its end.
_IN_NAMES = b"0123456789/\\_."
_MARKED = bytes.maketrans(_IN_NAMES + b'"`', b"\0" * len(_IN_NAMES) + b"''")
_REST_OF_NAME = re.compile(rb"\0[\0\w@+~%-]*+")
# Only what is quoted within a sentence. After `key:` or `key=`, the quotes may hold the message itself.
_QUOTED = re.compile(rb"'(?<=\w ')[^'\n]{0,80}+'")

# The numbers that change what a line means. Each pattern starts with a literal, for speed, and leaves out the first
# letter of its word, which may be a capital.
_TELLING = [
    re.compile(rb'xit[a-z_ "]{0,16}+[:=]? ?-?(?P<status>\d{1,3})\b'),
    re.compile(rb'ail(?:(?<=(\d\d| \d) [fF]ail)|[a-z]{0,4}+"?[:=] ?"?(\d))'),
    re.compile(rb'rror(?:(?<=(\d\d| \d) [eE]rror)|s?"?[:=] ?"?(\d))'),
    re.compile(rb'tatus\w{0,5}+"?[:= ] ?"?(?P<http>[1-5]\d\d)\b'),
    re.compile(rb'TTP/[\d.]++"? (?P<http>[1-5]\d\d)\b'),
    re.compile(rb"T /\S*+ (?P<http>[1-5]\d\d)\b"),  # after GET, POST or PUT
]
# Comes before each such number in a shape. No line has it, since it is dropped like a name.
TELLING_MARK = b"\0"

# A shape is told from this many bytes of a line.
WIDTH = 240
# So many are kept of an example. That is 160 characters in any script.
KEPT_BYTES = 640

# Beyond these limits, counting would cost much and show little. A service's events are worth more of it.
_MOST_SHAPES = 500
_MOST_SHAPES_OF_EVENTS = 2000
_SAMPLES = 4
_SAMPLE_BYTES = 1536


def shapes_of(lines: list[bytes], telling: Sequence[re.Pattern[bytes]] = _TELLING) -> list[bytes]:
    shapes = _without_names(lines)
    text = b"\n".join(lines)
    for pattern in telling:
        _add_telling_numbers(pattern, text, shapes)
    return shapes


def _without_names(lines: list[bytes]) -> list[bytes]:
    if not lines:
        return []
    text = b"\n".join([line[:WIDTH] for line in lines])
    if not text.isascii():
        text = text.replace("\N{LEFT SINGLE QUOTATION MARK}".encode(), b"'")
        text = text.replace("\N{RIGHT SINGLE QUOTATION MARK}".encode(), b"'")
    text = _REST_OF_NAME.sub(b"", _QUOTED.sub(b"", text.translate(_MARKED)))
    return text.translate(None, _VARIABLE).split(b"\n")


def _add_telling_numbers(pattern: re.Pattern[bytes], text: bytes, keys: list[bytes]) -> None:
    """Adds each to the key of its line, unless it says that all is well. All counts but 0 are alike."""
    index = done = 0
    told = -1
    for match in pattern.finditer(text):
        number = match[match.lastindex or 0].strip()
        if number == b"0" or (match.lastgroup == "http" and number.startswith(b"2")):
            continue
        index += text.count(b"\n", done, match.start())
        done = match.start()
        if index != told:  # One for a line, so that its key stays short.
            told = index
            keys[index] += TELLING_MARK + (number if match.lastgroup else b"1")


class AlikeLines:
    """The lines of a text, grouped by the first step. Each list has an item for each group's first line."""

    def __init__(self, text: bytes) -> None:
        keys = text.removesuffix(b"\n").translate(None, _VARIABLE).split(b"\n")
        self._group(text, keys)
        # Only where one line of a group has a telling number do all the lines need a second look.
        first_lines = b"\n".join(self.lines)
        self._telling = [pattern for pattern in _TELLING if pattern.search(first_lines)]
        if self._telling:
            for pattern in self._telling:
                _add_telling_numbers(pattern, text, keys)
            self._group(text, keys)

    def shapes(self) -> list[bytes]:
        return shapes_of(self.lines, self._telling)

    def _group(self, text: bytes, keys: list[bytes]) -> None:
        counts = Counter(keys)
        self.copies = list(counts.values())
        self.indices = []
        index = 0
        for key in counts:
            index = keys.index(key, index)
            self.indices.append(index)
        # Most of a repetitive text comes after the last new line, and need not be split.
        all_lines = text.split(b"\n", index + 1)
        starts = list(accumulate(map(len, all_lines), initial=0))
        self.lines = [all_lines[index] for index in self.indices]
        self.offsets = [starts[index] + index for index in self.indices]


class Example(NamedTuple):
    """One line of a shape."""

    line: int
    offset: int
    text: bytes
    goes_on: bool
    """Whether the line is longer than `text`."""


@dataclass(slots=True, eq=False)
class Shape:
    key: bytes
    count: int
    examples: list[Example]
    """The first, and for a failure some more that differ from it."""
    last: int = 0
    """The offset of its last line that was looked at."""
    strength: float = 0.0


class Shapes:
    def __init__(self, *, has_events: bool) -> None:
        self.by_key: dict[bytes, Shape] = {}
        self.is_complete = True
        """Off once some lines were not counted. The counts are then only lower bounds."""
        self.is_varied = False
        """On once the text has proved not to be made of like lines. Nothing is counted after that."""
        self._has_events = has_events

    def read(self, window: TextWindow) -> AlikeLines | None:
        """Returns the window's lines in groups, if it was worth grouping them."""
        text = window.text[window.start + 1 : window.end + 1]
        if self.is_varied or not (self._has_events or _has_like_lines(text)):
            self.is_complete = False
            return None

        alike = AlikeLines(text)
        [first_line] = window.lines_at([window.start])
        start = window.offset + window.start + 1
        most = _MOST_SHAPES_OF_EVENTS if self._has_events else _MOST_SHAPES
        for group, key in enumerate(alike.shapes()):
            if key in self.by_key:
                self.by_key[key].count += alike.copies[group]
            elif len(self.by_key) < most:
                line = alike.lines[group]
                example = Example(
                    line=first_line + alike.indices[group],
                    offset=start + alike.offsets[group],
                    text=line[:KEPT_BYTES],
                    goes_on=len(line) > KEPT_BYTES,
                )
                self.by_key[key] = Shape(key, alike.copies[group], [example], last=example.offset)
            else:
                self.give_up()
                break
        return alike

    def give_up(self) -> None:
        self.is_complete = False
        self.is_varied = True

    def trim(self, room: int) -> None:
        """Keeps the commonest, and a good many more than could be shown."""
        most = room // 8
        if len(self.by_key) > most:
            kept = sorted(self.by_key.values(), key=lambda shape: -shape.count)[:most]
            self.by_key = {shape.key: shape for shape in kept}


def _has_like_lines(text: bytes) -> bool:
    """Judged by a few samples. Lines that only the second step finds alike cost more, so more of them are asked for."""
    step = len(text) // _SAMPLES + 1
    samples = [text[at : at + _SAMPLE_BYTES].split(b"\n")[1:-1] for at in range(step // 2, len(text), step)]
    lines = [line for sample in samples for line in sample if len(line) > 1]
    groups = {line.translate(None, _VARIABLE) for line in lines}
    return len(lines) > 2 * len(groups) or len(lines) > 5 * len(set(_without_names(lines)))
