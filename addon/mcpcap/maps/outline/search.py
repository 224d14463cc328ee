"""The output of a search, `path:line:text`: the number of hits in each file."""

from mcpcap.maps.outline.outliner import Outliner, RawEntry, clip_path
from mcpcap.maps.outline.paths import SeenPaths
from mcpcap.maps.windows import TextWindow
from mcpcap.reading.text.kinds import SEARCHED_PATH, shows_context
from mcpcap.reading.text.opening import Opening

# The hits in one file that follow each other.
_RUN = rb"(%s):\d++:.*+(?:\n^\1:\d++:.*+)*+" % SEARCHED_PATH
# A line of context, `path-line-text`, may have `:12:` in its text.
_NOT_CONTEXT = rb"""(?!(?:[A-Za-z]:)?+[^:\n]{0,300}?(?:\.\w++-\d++-|-\d++-[^:\n]{0,200}[\s(\[="']))"""


class SearchOutliner(Outliner):
    noun = "files"
    sums_up = True

    def __init__(self, opening: Opening) -> None:
        super().__init__(opening, rb"\n^" + (_NOT_CONTEXT + _RUN if shows_context(opening) else _RUN))
        self._hits = 0
        self._seen = SeenPaths()
        # The file whose hits are being counted.
        self._path = b""
        self._first_line = 0
        self._hits_in_file = 0

    def entries(self, window: TextWindow) -> list[RawEntry]:
        entries = []
        for line, run in self.numbered(window):
            if run[1] != self._path:
                entries += self.last_entries()
                self._path, self._first_line = run[1], line
            self._hits_in_file += window.text.count(b"\n", run.start(), min(run.end(), window.end))
        return entries

    def last_entries(self) -> list[RawEntry]:
        hits, self._hits_in_file = self._hits_in_file, 0
        if not hits:
            return []
        self._hits += hits
        self.total += 1
        if self._seen.may_repeat(self._path):
            self.noun = "runs of hits"
        count = b"1 hit" if hits == 1 else b"%d hits" % hits
        return [(0, self._first_line, b"%s (%s)" % (clip_path(self._path), count))]

    def summary(self, named: int) -> str:
        return f"{super().summary(named)}, with {self._hits:,} hits in all"
