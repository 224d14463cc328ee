"""Holds the opening of a text until its kind can be told, and then hands all of it to that kind's finder."""

from mcpcap.maps.ends import Excerpt
from mcpcap.maps.finder import Finder
from mcpcap.maps.log.finder import LogFinder
from mcpcap.maps.outline.finder import OutlineFinder
from mcpcap.maps.outline.kinds import outliner_for
from mcpcap.maps.outline.opening import OPENING, Opening
from mcpcap.maps.table import table_finder

# After this much JSON a text will be of no other kind, even if it breaks off.
_LONGEST_JSON = 256 * 1024


def finder_for(opening: bytes, room: int) -> Finder:
    """`opening` may end anywhere, even inside a character. The finder is then fed the text from its start."""
    if table := table_finder(opening, room):
        return table
    if outliner := outliner_for(start := Opening(opening)):
        return OutlineFinder(room, outliner, start.is_coloured)
    return LogFinder(room)


class TextSketch:
    """Takes a text block by block, in memory proportional to `room`, the largest budget it can be asked for."""

    def __init__(self, room: int, notable: bool) -> None:
        self._room = room
        self._notable = notable
        self._fed = 0
        self._held: list[bytes] = []
        self._finder: Finder | None = None
        self._is_json = self._closed = False
        self._last_cut: tuple[tuple[int, float, bool], Excerpt] | None = None

    def feed(self, block: bytes, search: bool = True) -> None:
        """Adds whole UTF-8 characters. `search` is off while the text may yet turn out to be JSON."""
        self._fed += len(block)
        if self._finder:
            self._pass_on(block, self._finder)
            return
        self._held.append(block)
        if self._fed > max(self._room, OPENING if search else _LONGEST_JSON):
            self._is_json = not search
            self._start()

    def trim(self, room: int) -> None:
        """Lets go of what a budget of `room` can't show. Nothing is fed after this."""
        self._room = min(self._room, room)
        if self._fed > self._room:
            self._close().trim(self._room)
            self._held = []

    def cut(self, budget: int, head_ratio: float, notable: bool = True) -> Excerpt:
        if self._fed <= budget:
            return Excerpt(b"".join(self._held), b"", b"", self._fed)
        asked = budget, head_ratio, notable
        if self._last_cut is None or self._last_cut[0] != asked:
            finder = self._close()
            self._last_cut = asked, (finder if notable else finder.ends).cut(budget, head_ratio)
        return self._last_cut[1]

    def _start(self) -> Finder:
        text = b"".join(self._held)
        self._held = [text] if self._fed <= self._room else []
        searched = self._notable and self._room and not self._is_json
        self._finder = finder_for(text[:OPENING], self._room) if searched else Finder(self._room)
        self._pass_on(text, self._finder)
        return self._finder

    def _pass_on(self, block: bytes, finder: Finder) -> None:
        if self._is_json:  # Counting its lines is not worth the time.
            finder.ends.add(block)
        else:
            finder.feed(block)

    def _close(self) -> Finder:
        finder = self._finder or self._start()
        if not self._closed:
            self._closed = True
            finder.close()
            finder.trim(self._room)
        return finder
