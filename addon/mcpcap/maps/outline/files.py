"""Several files in one text: the header of each, any error in a file's place, and the outer definitions that fit."""

import re

from mcpcap.maps.outline import code
from mcpcap.maps.outline.opening import Opening
from mcpcap.maps.outline.outliner import REST, Outliner, RawEntry, TextWindow, clip_path

_ABSOLUTE = rb"(?:[A-Za-z]:[/\\]|[~.]{0,2}/(?![/*\ ])|\\\\)[^:\n]{1,500}+"
_RELATIVE = rb"(?=[^:\n]*(?:/|\\|\.\w++:|file:|[A-Z]{6}:))(?!\.\.\ )[\w.@][^:\n\"'(){}<>]{0,500}+"
# The ways in which tools announce a file, each with how far into the text the first may be. A text keeps to one.
_HEADERS = {
    # The filesystem server. What follows tells a file's name from a key of YAML.
    rb"(?:(?<=\n---\n)|(?<=\n---\r\n)|(?<![\s\S]\n))(?:%s:\r?$|%s:\r?\n(?!\ |-\ )|[^\n]{1,500}?:\ Error\ -\ )"
    % (_ABSOLUTE, _RELATIVE): 0,
    rb"==>\ .+\ <==\r?$": 256,  # head and tail
    rb"(?:-{3,}|={3,})\ (?:File:\ )?(?=\S*[./]\w)\S++\ (?:-{3,}|={3,})\r?$": 256,
    # Tools that pack a repository list its files first.
    rb"(?=[\#F])(?:\#{1,3}\ |(?<====\n)|(?<====\r\n)|(?<![\s\S]\n))(?:File|FILE):\ \S++\r?$": 16 * 1024,
    rb"<file\ (?:path|name)=": 16 * 1024,
}
_FIRST = {header: re.compile(rb"\n" + header, re.VERBOSE | re.MULTILINE) for header in _HEADERS}


def header_of(opening: Opening) -> bytes | None:
    for header, latest in _HEADERS.items():
        if (first := _FIRST[header].search(opening.text, 0, latest + 1024)) and first.start() <= latest:
            return header
    return None


class FilesOutliner(Outliner):
    kind = "files"
    noun = "files"
    counted = range(1)

    def __init__(self, opening: Opening, header: bytes) -> None:
        super().__init__(
            opening, rb"\n(?:(?=^(?:%s))().{0,600}|^(?:\#\#\#?\ \w|%s)%s)" % (header, code.OUTERMOST, REST)
        )

    def entries(self, window: TextWindow) -> list[RawEntry]:
        found = self.find(window)
        self.total += sum(one[1] is not None for one in found)
        lines = zip(self.numbers(window, found), found, strict=True)
        return [(1, line, one[0][1:]) if one[1] is None else (0, line, clip_path(one[0][1:])) for line, one in lines]

    def shorten(self, lines: bytes) -> bytes:
        return code.without_detail(lines)

    def summary(self, named: int) -> str:
        return f"{super().summary(named)}, with only some of what is in them"
