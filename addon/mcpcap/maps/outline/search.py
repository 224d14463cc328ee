"""The output of a search, `path:line:text`: the number of hits in each file."""

import re

from mcpcap.maps.outline.opening import Opening
from mcpcap.maps.outline.outliner import Outliner, RawEntry, TextWindow, clip_path

_PATH = rb"(?:[A-Za-z]:)?+[^:\n]{1,1000}+"
# A time of day has the same colons, and a compiler's or a test's message the same start.
_HIT = re.compile(rb"\n(?=[^\s:]*[A-Za-z])(?![\[{ ])%s(?<![ T\[]\d\d)(?<!\d:\d\d):\d++:" % _PATH)
_NEAR_HIT = re.compile(rb"\n(?:--\r?$|(?:[A-Za-z]:)?+[^\s:]*[A-Za-z][^\s:]*-\d++-)", re.MULTILINE)
_MESSAGE = re.compile(rb":(?<=\d:) (?:fatal error|error|warning|note)[:\[ ]")
# A line of context, `path-line-text`, may have `:12:` in its text.
_NOT_CONTEXT = rb"""(?!(?:[A-Za-z]:)?+[^:\n]{0,300}?(?:\.\w++-\d++-|-\d++-[^:\n]{0,200}[\s(\[="']))"""
# Files are known again if they are among this many first ones.
_REMEMBERED = 4096


def is_search(opening: Opening) -> bool:
    hits = opening.share(_HIT)
    return hits > 0.05 and hits + opening.share(_NEAR_HIT) > 0.85 and not _MESSAGE.search(opening.text)


class SearchOutliner(Outliner):
    kind = "search"
    noun = "files"
    sums_up = True

    def __init__(self, opening: Opening) -> None:
        has_context = opening.share(_NEAR_HIT) > 0.05 and opening.share(_HIT) < 0.95
        super().__init__(opening, rb"\n^%s(%s):\d++:.*+(?:\n^\1:\d++:.*+)*+" % (_NOT_CONTEXT * has_context, _PATH))
        self._hits = 0
        self._path, self._line, self._hits_here = b"", 0, 0
        self._seen: set[int] = set()

    def entries(self, window: TextWindow) -> list[RawEntry]:
        entries, runs = [], self.find(window)
        for line, run in zip(self.numbers(window, runs), runs, strict=True):
            if run[1] != self._path:
                entries += self.last_entries()
                self._path, self._line = run[1], line
            self._hits_here += window.text.count(b"\n", run.start(), min(run.end(), window.end))
        return entries

    def last_entries(self) -> list[RawEntry]:
        hits, self._hits_here = self._hits_here, 0
        if not hits:
            return []
        self._hits += hits
        self.total += 1
        if hash(self._path) in self._seen:
            self.noun = "runs of hits"
        elif len(self._seen) < _REMEMBERED:
            self._seen.add(hash(self._path))
        return [(0, self._line, b"%s (%d hit%s)" % (clip_path(self._path), hits, b"s" * (hits > 1)))]

    def may_be_log(self, window: TextWindow, entries: list[RawEntry]) -> bool:
        return _MESSAGE.search(window.text) is not None or not _HIT.search(window.text, window.end - 4096)

    def summary(self, named: int) -> str:
        return f"{super().summary(named)}, with {self._hits:,} hits in all"
