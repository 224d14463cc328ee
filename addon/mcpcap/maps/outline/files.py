"""Several files in one text: the header of each, any error in a file's place, and the outer definitions that fit."""

from mcpcap.maps.outline import code
from mcpcap.maps.outline.outliner import REST, Outliner, RawEntry, clip_path
from mcpcap.maps.windows import TextWindow
from mcpcap.reading.text.kinds import file_header
from mcpcap.reading.text.opening import Opening

_FILE_LEVEL = 0
_PART_LEVEL = 1
_ENTRY = rb"\n(?: (?=^(?:%(header)s))(?P<header>.{0,600}) | ^(?:\#\#\#?\ \w|%(definition)s)%(rest)s )"


class FilesOutliner(Outliner):
    noun = "files"
    counted_level = _FILE_LEVEL

    def __init__(self, opening: Opening) -> None:
        parts = {b"header": file_header(opening), b"definition": code.OUTERMOST, b"rest": REST}
        super().__init__(opening, _ENTRY % parts)

    def entries(self, window: TextWindow) -> list[RawEntry]:
        entries = []
        for line, found in self.numbered(window):
            if found["header"] is None:
                entries.append((_PART_LEVEL, line, found[0][1:]))
            else:
                self.total += 1
                entries.append((_FILE_LEVEL, line, clip_path(found["header"])))
        return entries

    def shorten(self, lines: bytes) -> bytes:
        return code.without_detail(lines)

    def summary(self, named: int) -> str:
        return f"{super().summary(named)}, with only some of what is in them"
