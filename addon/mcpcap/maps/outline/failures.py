"""A text that opens as code or prose can go on as a log. Its worst failures then join the outline."""

from heapq import nlargest

from mcpcap.common.colour import without_colour
from mcpcap.maps import genre
from mcpcap.maps.log import severity, signs
from mcpcap.maps.log.hits import line_at
from mcpcap.maps.outline.outliner import OPTIONAL, URGENT, WIDTH, RawEntry, TextWindow

_KEPT = 3
_JUDGED = 48
# The lines that are shown around one, if there is room.
_BEFORE, _AFTER = 4, 24
# So many of them, from its own on, come before the outline.
_SURELY = 4
_REACH = 4096


class Failures:
    def __init__(self) -> None:
        self._worst: list[tuple[float, int, list[RawEntry]]] = []

    def search(self, window: TextWindow) -> None:
        text, start, end, first_line = window
        found = signs.find(text)
        places = list(dict(zip(found.shapes, found.places, strict=True)).values())[-_JUDGED:]
        lines = [(line_at(text, at), text.rfind(b"\n", 0, at)) for at in places]
        failures = [
            (severity.strength(line), at) for line, at in lines if start <= at < end and genre.is_program_failure(line)
        ]
        for strength, at in nlargest(_KEPT, failures):
            if strength >= severity.CLEAR:
                line = first_line + text.count(b"\n", start, at)
                before = text[max(0, at - _REACH) : at].split(b"\n")[1:][-_BEFORE:]
                after = text[at + 1 : at + _REACH].split(b"\n")
                around = enumerate(before + after[: max(1, min(_AFTER, len(after) - 1))], line - len(before))
                entries = [
                    (URGENT if 0 <= n - line < _SURELY else OPTIONAL, n, without_colour(one)[: 2 * WIDTH])
                    for n, one in around
                ]
                self._worst = nlargest(_KEPT, [*self._worst, (strength, line, entries)])

    def entries(self) -> list[RawEntry]:
        """One for each line, at its lowest level."""
        by_level = sorted((entry for _, _, entries in self._worst for entry in entries), reverse=True)
        return list({entry[1]: entry for entry in by_level}.values())
