"""Finds the file, definition or heading that a line lies under, from the text's outline.

A file or a heading reaches to the next of its level. A definition, or a node of a tree, reaches only as far as the
lines after it are indented more deeply, so a statement that follows a function isn't said to lie in it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from mcpcap.common.printable import map_line
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.maps.text import OutlineEntry, outline_entries
from mcpcap.reader.original.trim import ELLIPSIS
from mcpcap.reader.original.views import View, blocks
from mcpcap.reader.search.hits import Heading
from mcpcap.reading.text.kinds import TextKind

# An outline has to be read from the text's start, which is far slower than a search. A longer text gets no headings.
LONGEST_TEXT = 8 * 1024**2
_WIDTH = 160

# As `cat -n` and the tools that read files put it before each line.
_LINE_NUMBER = re.compile(r" *\d+(?:\t|→|[:|] ?)".encode())
# These lines of code end no definition, however little they are indented: the rest of a signature, an opening brace, a
# comment or a directive, and a label.
_GOES_ON = re.compile(rb"[)\]{#]|/[/*]|where\b|(?!else|try|except|finally)\w+:\s*$")


@dataclass(slots=True)
class _OpenEntry:
    entry: OutlineEntry
    indent: int | None
    """None unless its reach goes by indentation."""
    checked_until: int
    """The last line that is known not to end it."""

    def rank(self) -> tuple[int, int]:
        """It can lie only under an entry with a lower one."""
        return (0, self.entry.level) if self.indent is None else (1, self.indent)


class Headings:
    """Reads the outline only as far as it is asked to, so lines must be asked about in their order."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._entries = _entries_of(view)
        self._next = next(self._entries, None)
        self._open: list[_OpenEntry] = []
        self._is_numbered = False

    def above(self, number: int) -> tuple[Heading, ...]:
        """Outermost first. If that line is an entry itself, it comes last."""
        while self._next is not None and self._next.line <= number:
            self._enter(self._next)
            self._next = next(self._entries, None)
        return tuple(_heading(each.entry) for each in self._open if self._reaches(each, number))

    def _enter(self, entry: OutlineEntry) -> None:
        if entry.kind in (TextKind.SEARCH, TextKind.XML):
            return  # Each line of grep's output names its file, and an element may end anywhere in a line.
        is_definition_in_files = entry.kind is TextKind.FILES and entry.level > 0 and not entry.text.startswith(b"#")
        indent = None
        if entry.kind in (TextKind.CODE, TextKind.TREE) or is_definition_in_files:
            self._is_numbered = _LINE_NUMBER.match(entry.text) is not None
            indent, _ = self._split_indent(entry.text)
        new = _OpenEntry(entry, indent, checked_until=entry.line)
        while self._open and self._open[-1].rank() >= new.rank():
            self._open.pop()
        self._open.append(new)

    def _reaches(self, opened: _OpenEntry, number: int) -> bool:
        if opened.indent is None or number == opened.entry.line:
            return True
        while opened.checked_until < number:
            indent, words = self._split_indent(self._lines[opened.checked_until])
            goes_on = words.startswith(b"#") if opened.entry.kind is TextKind.TREE else _GOES_ON.match(words)
            if words and indent <= opened.indent and not goes_on:
                return False
            opened.checked_until += 1
        # A comment that is indented no more than the entry may well belong to the next one.
        return self._split_indent(self._lines[number - 1])[0] > opened.indent

    def _split_indent(self, line: bytes) -> tuple[int, bytes]:
        if self._is_numbered and (number := _LINE_NUMBER.match(line)):
            line = line[number.end() :]
        words = line.lstrip()
        return len(line[: len(line) - len(words)].expandtabs()), words

    @cached_property
    def _lines(self) -> list[bytes]:
        return self._view.read(0, LONGEST_TEXT).split(b"\n")


def _entries_of(view: View) -> Iterator[OutlineEntry]:
    try:
        is_too_long = view.read(LONGEST_TEXT, 1) != b""
    except Unreadable:  # It is a string that breaks off.
        return
    if not is_too_long:
        yield from outline_entries(blocks(view))


def _heading(entry: OutlineEntry) -> Heading:
    text = map_line(entry.text).decode().rstrip()
    return Heading(entry.line, text if len(text) <= _WIDTH else text[:_WIDTH] + ELLIPSIS)
