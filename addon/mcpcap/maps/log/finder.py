"""Gathers what may be shown of a log as it streams past: its head, its tail and its notable passages.

Bytes wait until more than a room's worth has followed them, and then move on in pieces: into the head while it has
space, and past the search for failures. What still waits at the end is the tail. So as a rule only the ends and the
passages are tidied. Offsets count the text as it was when it moved on.
"""

import re
from dataclasses import replace
from functools import cached_property

from mcpcap.maps import cutpoints, genre
from mcpcap.maps.ends import TAIL_LABEL, Excerpt, TextEnds
from mcpcap.maps.finder import Finder, map_room
from mcpcap.maps.log import passages, severity
from mcpcap.maps.log.hits import HitPool, LogHit
from mcpcap.maps.log.tidy import is_cluttered, tidy

# Large enough that the Python steps for a piece cost little, and small enough to stay in the processor's cache.
_PIECE = 256 * 1024
_LEAST_WAITING = 32 * 1024
# A piece ends with a line, if one ends this near, so that no colour code or redrawn line is tidied in halves.
_PIECE_SLACK = 4096
# One failure's report often needs more than half of a small budget, and matters more than the rest of the head.
_ROOM_FOR_A_FAILURE = 12 * 1024
_LEAST_HEAD = 1024
# A log can read like prose or code, so a plain failure is shown there too, but in this small part of the budget.
_OF_PROSE = 0.1
# When the tail shows a failure, the lines before it compete for room with this score.
_BEFORE_TAIL_SCORE = 3.0


class LogFinder(Finder):
    def __init__(self, room: int) -> None:
        super().__init__(room)
        self._pool = HitPool(room)
        self._waiting = bytearray()
        # More than the room, so that the tail is still long enough once it is tidied.
        self._wait = max(5 * room // 4, _LEAST_WAITING)

    def feed(self, block: bytes) -> None:
        self._waiting += block
        if len(self._waiting) >= self._wait + min(self._wait, _PIECE // 2):
            self._move_on()

    def start_after(self, skipped: TextEnds) -> None:
        super().start_after(skipped)
        self._pool.start_at(skipped.size, (skipped.line_ends or 0) + 1)

    def close(self) -> None:
        self._move_on()
        piece, self._waiting = self._tidy(bytes(self._waiting)), bytearray()
        self.ends.add(piece)
        self._pool.end(piece)
        self.ends.line_ends = self._pool.line - 1

    def trim(self, room: int) -> None:
        super().trim(room)
        self._pool.trim(room)

    def cut(self, budget: int, head_ratio: float) -> Excerpt:
        words = (re.search(rb"(?i)[a-z]*(?:error|fail|fatal|panic)[a-z]*", hit.text) for hit in self._hits)
        search = next((word[0].decode() for word in words if word), "")
        return replace(self._cut(budget, head_ratio), search=search)

    def _cut(self, budget: int, head_ratio: float) -> Excerpt:
        plain = replace(super().cut(budget, head_ratio), kind="log" if self._is_log else "plain")
        room = min(map_room(budget, head_ratio), budget - len(plain.tail))
        if self.ends.size <= budget or not room or not self._hits:
            return plain
        if self._is_prose:
            room = min(room, int(budget * _OF_PROSE))
        elif any(hit.strength > severity.CLEAR for hit in self._hits):
            room = max(room, min(_ROOM_FOR_A_FAILURE, len(plain.head) - _LEAST_HEAD))
        return self._with_passages(plain, budget, room, self.ends.needs_whole_lines(budget, head_ratio))

    def _move_on(self) -> None:
        waiting = self._waiting
        if is_cluttered(waiting, max(0, len(waiting) - self._wait)):
            waiting[:] = self._tidy(bytes(waiting))
        while (spare := len(waiting) - self._wait) > _PIECE_SLACK:
            for_head = self.ends.keep - len(self.ends.head)
            # What goes to the head is tidied, so take little more than it needs. Else avoid leaving a small last piece.
            size = min(spare, 9 * for_head // 8 + 2 * _PIECE_SLACK if for_head > 0 else 3 * _PIECE // 2)
            size = waiting.rfind(b"\n", size - _PIECE_SLACK, size) + 1 or size
            piece = bytes(memoryview(waiting)[:size])
            del waiting[:size]
            piece = self._tidy(piece) if for_head > 0 else piece
            self.ends.add(piece)
            self._pool.read(piece)

    def _tidy(self, piece: bytes) -> bytes:
        tidied = tidy(piece)
        removed = len(piece) - len(tidied)
        # A stray escape in source code is part of the code.
        if not removed or (100 * removed < len(piece) and genre.is_code_or_prose(piece)):
            return piece
        self.ends.tidied = True
        return tidied

    def _with_passages(self, plain: Excerpt, budget: int, room: int, whole_lines: bool) -> Excerpt:
        """Gives up to `room` of the head to passages."""
        ends, tail, hits = self.ends, plain.tail, self._hits
        tail_line = self._pool.line - tail.count(b"\n")
        label_room = len(TAIL_LABEL % tail_line)
        gap_start = len(cutpoints.first(ends.head, max(0, len(plain.head) - room), whole_lines=whole_lines))
        gap = passages.Middle(gap_start, ends.size - len(tail), ends.size, whole_lines)
        if tail and not self._is_prose and any(hit.at >= gap.end and hit.score >= severity.CLEAR for hit in hits):
            end = ends.tail
            hits = [*hits, LogHit(gap.end, tail_line, ends.size - len(end), end, closes=True, score=_BEFORE_TAIL_SCORE)]
        chosen = passages.choose(hits, gap, room - label_room)

        # What the passages leave goes back to the head, which swallows those that it reaches.
        head_room = budget - len(tail) - label_room - passages.cost(chosen)
        while chosen and chosen[0].start <= head_room:
            head_room += passages.cost([chosen.pop(0)])
        if not chosen:
            return plain
        head = cutpoints.first(ends.head, head_room, whole_lines=whole_lines)
        tidied = self.ends.tidied or any(len(passage.text) < passage.end - passage.start for passage in chosen)
        missing = ends.missing(head, tail)
        if chosen[-1].end == gap.end:  # No label may split what is one piece in the log.
            last = chosen.pop()
            tail, tail_line = last.text + tail, last.line
            missing = head.count(b"\n") + 1, last.line - last.starts_line
        middle = b"".join(passage.labelled() for passage in chosen) + (TAIL_LABEL % tail_line if tail else b"")
        shown = len(head) + sum(len(passage.text) for passage in chosen) + len(tail)
        mapped = f"{len(chosen)} notable passage{'s' * (len(chosen) > 1)}" if chosen else ""
        return Excerpt(head, middle, tail, shown, tidied, "log", missing, mapped)

    @cached_property
    def _is_prose(self) -> bool:
        """Or code. Colour shows that a program printed the text."""
        return not self.ends.tidied and genre.is_code_or_prose(self.ends.head, self.ends.tail)

    @cached_property
    def _is_log(self) -> bool:
        """A text without spaces is a list of names, or prose in a script that has none."""
        return not self._is_prose and bool(self._hits or b" " in genre.sample(self.ends.head))

    @cached_property
    def _hits(self) -> list[LogHit]:
        """The signs of failure, if something clearly went wrong."""
        hits = self._pool.hits
        if not any(hit.strength >= severity.CLEAR for hit in hits):
            return []
        return [hit for hit in hits if genre.is_program_failure(hit.text)] if self._is_prose else hits
