"""Reads a text into its sketch.

A text that outgrows its room is followed under its likeliest reading, as JSON or as rows, while its bytes wait. If the
reading holds, the text's map only counts those bytes. If it is withdrawn, they go to the next reading, or to the map.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Protocol

from mcpcap.common import untrusted
from mcpcap.cut.sketch.base64_runs import Base64Filter
from mcpcap.cut.sketch.scan import Scan
from mcpcap.cut.sketch.table import TableScanner, TableSketch
from mcpcap.cut.sketch.values import JsonInText, Text
from mcpcap.jsonscan.items import SMALL
from mcpcap.jsonscan.pieces import character_start, quote
from mcpcap.maps.finder import LEAST_FOR_MAP
from mcpcap.maps.text import TextMap
from mcpcap.reading.json_document import FoundJson, find_json
from mcpcap.reading.notations.notation import OPENING, FoundRows
from mcpcap.reading.readings import READ_AGAIN, rows_in
from mcpcap.reading.withdrawn import Withdrawn


class Follower(Protocol):
    """Follows a text under one reading. Its methods raise Withdrawn."""

    is_log: bool

    @property
    def accounted(self) -> int:
        """How much of the text has borne the reading out."""

    def feed(self, piece: bytes) -> None: ...

    def end(self) -> JsonInText | TableSketch: ...


type FollowJson = Callable[[FoundJson, int], Follower]
"""Given the JSON and its room. JSON holds strings in turn, so its scanner is handed in."""


class TextScanner:
    """Holds a text whole while it fits its room. A longer one goes to a `_Sketcher`, once its opening has come."""

    def __init__(self, room: int, scan: Scan, follow_json: FollowJson) -> None:
        self.size = 0
        self._room = room
        self._scan = scan
        self._follow_json = follow_json
        self._opening: list[bytes] = []
        self._sketcher: _Sketcher | None = None

    @property
    def outgrew_room(self) -> bool:
        return self.size > self._room

    def feed(self, piece: bytes) -> None:
        self.size += len(piece)
        if self._sketcher is not None:
            self._sketcher.feed(piece)
            return
        self._opening.append(piece)
        if self.outgrew_room and self.size >= OPENING:
            self._start()

    def whole(self) -> bytes | None:
        """After the last piece, if it stayed within its room."""
        if self.outgrew_room:
            return None
        return b"".join(self._opening)

    def sketch(self) -> Text:
        """After the last piece."""
        sketcher = self._sketcher or self._start()
        return sketcher.end()

    def _start(self) -> "_Sketcher":
        opening = b"".join(self._opening)
        self._opening = []
        room = self._room
        if self.outgrew_room:
            room = min(room, self._scan.cut_size)

        json_follower = None
        prose = opening
        if self._scan.json_levels and (document := find_json(opening)):
            json_follower = self._follow_json(document, room)
            prose = opening[: document.start]
        self._sketcher = _Sketcher(
            opening,
            room=room,
            maps=self._scan.maps and room >= LEAST_FOR_MAP,
            json_follower=json_follower,
            is_untrusted=untrusted.tag_name(prose) is not None,
        )
        self._sketcher.feed(opening)
        return self._sketcher


class _Sketcher:
    """Passes each piece through the filter for base64, to the follower if there is one, and in the end to the map."""

    def __init__(
        self, opening: bytes, *, room: int, maps: bool, json_follower: Follower | None, is_untrusted: bool
    ) -> None:
        self._room = room
        self._map = TextMap(room, search=maps)
        self._base64 = Base64Filter()
        self._escaping = _escaping_of(opening)
        self._is_untrusted = is_untrusted
        self._size = 0
        self._plain_size = 0
        """With notes in place of base64."""

        self._waiting: deque[bytes] = deque()
        """The pieces that the map hasn't been given, since another reading may need them."""
        self._released = 0
        """How much of the text the map has been given."""
        self._row_readings: Iterator[FoundRows] = rows_in(opening[:OPENING]) if maps else iter(())
        self._json_follower = json_follower
        self._follower = json_follower or self._next_follower()

    def feed(self, piece: bytes) -> None:
        self._size += len(piece)
        self._pass_on(piece, self._base64.feed(piece))

    def end(self) -> Text:
        self._pass_on(b"", self._base64.end())
        structure = self._end_reading()
        # JSON is cut as text only where the prose around it leaves it too little of a budget.
        is_bare_json = isinstance(structure, JsonInText) and not structure.before and not structure.after
        self._map.trim(0 if is_bare_json else self._room)
        return Text(
            size=self._size,
            plain_size=self._plain_size,
            base64_savings=self._base64.savings,
            room=self._room,
            map=self._map,
            structure=structure,
            escaping=self._escaping,
            is_untrusted=self._is_untrusted,
        )

    def _end_reading(self) -> JsonInText | TableSketch | None:
        """What the first reading that holds to the end has made of the text."""
        while self._follower is not None:
            try:
                structure = self._follower.end()
            except Withdrawn:
                self._withdraw()
            else:
                self._release(self._follower, end=self._plain_size)
                return structure
        return None

    def _pass_on(self, piece: bytes, with_notes: bytes) -> None:
        self._plain_size += len(with_notes)
        follower = self._follower
        if follower is None:
            self._map.feed(with_notes)
            return

        self._waiting.append(with_notes)
        # JSON gets the text as it came, since its scanner puts notes in each of its strings.
        is_json = follower is self._json_follower
        is_withdrawn = False
        try:
            follower.feed(piece if is_json else with_notes)
        except Withdrawn:
            is_withdrawn = True

        accounted = follower.accounted
        if is_json:
            accounted -= self._size - self._plain_size
        if accounted > READ_AGAIN:
            self._release(follower, end=accounted)
        if is_withdrawn:
            self._withdraw()

    def _release(self, follower: Follower, *, end: int) -> None:
        """Gives the map the text up to `end`, which it needn't search unless the rows are a log."""
        give = self._map.feed if follower.is_log else self._map.skip
        while self._waiting and self._released < end:
            piece = self._waiting.popleft()
            size = character_start(piece, min(end - self._released, len(piece)))
            give(piece[:size])
            self._released += size
            if size < len(piece):
                self._waiting.appendleft(piece[size:])
                return

    def _withdraw(self) -> None:
        """Goes on to the next reading if all of the text is still waiting, and otherwise to the map."""
        self._follower = None
        if not self._released:
            self._follower = self._next_follower()
        if self._follower is None:
            while self._waiting:
                self._map.feed(self._waiting.popleft())

    def _next_follower(self) -> Follower | None:
        """The next reading as rows that the waiting text bears out."""
        for found in self._row_readings:
            table = TableScanner(found, self._room)
            try:
                for piece in self._waiting:
                    table.feed(piece)
            except Withdrawn:
                continue
            return table
        return None


def _escaping_of(opening: bytes) -> float:
    """How many times longer the start of a text is as a JSON string."""
    sample = opening[: character_start(opening, SMALL)]
    return len(quote(sample)) / (len(sample) + len('""'))
