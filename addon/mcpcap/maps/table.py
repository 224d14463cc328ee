"""Rows that are lines: JSON Lines, CSV and its kin, and Markdown tables. They are cut between rows."""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import accumulate

from mcpcap.common.marker import counted
from mcpcap.maps.ends import TAIL_LABEL, Excerpt
from mcpcap.maps.finder import Finder, map_room
from mcpcap.maps.log.finder import LogFinder
from mcpcap.maps.outline.outliner import WIDTH, RawEntry, written
from mcpcap.rows.digest import LONGEST_ROW, Digest, RareRow, Tally
from mcpcap.rows.formats import JsonLines, RowReader, RowStretch
from mcpcap.rows.layout import MAX_PROSE, FoundTable, find_table

# JSON Lines with such a key are a log too.
_LOGGED = re.compile(rb'"(?:@?[Mm]essage|msg|log|Output|level|severity)" *:')
_LABEL_BYTES = len(TAIL_LABEL % 1234567890)
# A table of up to this many rows shows how each starts, if fewer than `_FEW_ROWS` would fit whole.
_SHORT_TABLE = 100
_FEW_ROWS = 8


def table_finder(opening: bytes, room: int) -> Finder | None:
    table = find_table(opening)
    if table is None:
        return None
    is_log = isinstance(table.format, JsonLines) and _LOGGED.search(opening, table.start, table.start + MAX_PROSE)
    return TableFinder(table, room, LogFinder(room) if is_log else None)


class TableFinder(Finder):
    def __init__(self, table: FoundTable, room: int, log: LogFinder | None) -> None:
        super().__init__(room)
        self._table = table
        self._log = log
        self._reader = RowReader(table.format, LONGEST_ROW)
        self._tally: Tally | None = Tally(table.format)
        self._digest: Digest | None = None
        self._count = 0
        self._end = table.start
        """Of the last row."""
        self._first: list[bytes] = []
        self._last: deque[bytes] = deque()
        self._starts: list[RawEntry] = []
        """Of each row of a short table. Their lines count from the first row's."""
        self._line_ends = 0

    def feed(self, block: bytes) -> None:
        self._take(self._reader.feed(block[max(self._table.start - self.ends.size, 0) :]))
        super().feed(block)
        if self._log:
            self._log.feed(block)

    def close(self) -> None:
        self._take(self._reader.end())
        if self._tally and self._ends_in_prose():
            self._digest = self._tally.digest(self.ends.keep)
        self._tally, self._reader.rest = None, b""
        if self._log:
            self._log.close()

    def _ends_in_prose(self) -> bool:
        """Were there rows among what follows, the count would be wrong."""
        rest = self._reader.rest
        if self._reader.stopped or len(rest) > MAX_PROSE:
            return False
        return not any(self._table.format.extent(line).rows for line in rest.splitlines(keepends=True))

    def trim(self, room: int) -> None:
        super().trim(room)
        if self._log:
            self._log.trim(room)

    def _take(self, stretches: Iterable[RowStretch]) -> None:
        assert self._tally is not None
        for stretch in stretches:
            self._tally.add(stretch)
            if self._end < self.ends.keep:
                self._first.append(stretch.written)
            self._count += stretch.rows
            if self._count <= _SHORT_TABLE:
                self._keep_starts(stretch)
            self._end += len(stretch.written)
            self._last.append(stretch.written)
            while sum(map(len, self._last)) - len(self._last[0]) > self.ends.keep:
                self._last.popleft()

    def _keep_starts(self, stretch: RowStretch) -> None:
        for row in self._table.format.split(stretch.written):
            self._line_ends += row.count(b"\n")
            bare = row.lstrip(b"\r\n")
            self._starts.append((0, self._line_ends - bare.count(b"\n"), bare[: WIDTH + 2].partition(b"\n")[0]))

    def cut(self, budget: int, head_ratio: float) -> Excerpt:
        digest = self._digest.words(self._count, budget) if self._digest else ""
        left = budget - len(digest.encode())
        if self._log and ((log := self._log.cut(left, head_ratio)).middle or not self._digest):
            return replace(log, digest=digest and f"{self._count:,} rows. {digest}")
        rows = self._digest and self._between_rows(self._digest, left, head_ratio)
        is_few = self._count <= _SHORT_TABLE and _FEW_ROWS * self._end > self._count * left
        if self._digest and is_few and not (rows and rows.middle):
            rows = self._with_starts(left, head_ratio) or rows
        return replace(rows, digest=digest) if rows else super().cut(budget, head_ratio)

    @cached_property
    def _sizes(self) -> tuple[list[int], list[int]]:
        """Of the head with each number of rows, and likewise of the tail."""
        first, last = (self._table.format.split(b"".join(end)) for end in (self._first, self._last))
        after = self.ends.size - self._end
        return [*accumulate(map(len, first), initial=self._table.start)], [
            *accumulate(map(len, last[::-1]), initial=after)
        ]

    def _between_rows(self, digest: Digest, budget: int, head_ratio: float) -> Excerpt | None:
        """None if the header, the prose or single rows are so long that few rows would be shown."""
        heads, tails = self._sizes
        last = max(bisect_right(tails, budget * (1 - head_ratio)) - 1, 0)
        room = min(map_room(budget, head_ratio), budget - tails[last] - heads[0])
        surely_first = bisect_right(heads, budget - tails[last] - room) - 1
        rare, spent = list[RareRow](), _LABEL_BYTES * bool(digest.rare)
        for row in digest.rare:
            if surely_first <= row.position < self._count - last and spent + len(row.written) + _LABEL_BYTES <= room:
                rare.append(row)
                spent += len(row.written) + _LABEL_BYTES
        first = min(bisect_right(heads, budget - tails[last] - spent) - 1, self._count - last - 1)
        if first < 1 or heads[first] + tails[last] + spent < budget // 2:
            return None

        rare = sorted(row for row in rare if row.position >= first)
        middle = b"".join(b"[line %d]\n%s" % (self._first_line + row.line, row.written) for row in rare)
        excerpt = self._around(middle, first, last)
        return replace(
            excerpt,
            shown=excerpt.shown + sum(len(row.written) for row in rare),
            mapped=counted(first + len(rare) + last, self._count, "rows"),
            remark=digest.rare_words(excerpt.missing_rows, len(rare), self._count),
        )

    def _with_starts(self, budget: int, head_ratio: float) -> Excerpt | None:
        """None if they don't fit in the room for a map."""
        starts = [(level, self._first_line + line, text) for level, line, text in self._starts]
        spent = len(written(starts)) + _LABEL_BYTES
        heads, tails = self._sizes
        if spent > map_room(budget, head_ratio) or heads[0] + tails[0] + spent > budget:
            return None
        last = max(bisect_right(tails, min(budget * (1 - head_ratio), budget - spent - heads[0])) - 1, 0)
        first = bisect_right(heads, budget - spent - tails[last]) - 1
        excerpt = self._around(written(starts[first : self._count - last]), first, last)
        return replace(excerpt, mapped=counted(first + last, self._count, "rows"), remark=", and how the others start")

    @property
    def _first_line(self) -> int:
        return self.ends.head.count(b"\n", 0, self._table.start) + 1

    def _around(self, middle: bytes, first: int, last: int) -> Excerpt:
        """With so many whole rows before and after `middle`."""
        heads, tails = self._sizes
        head, tail = self.ends.head[: heads[first]], self.ends.tail
        tail = tail[len(tail) - max(tails[last], 0) :]
        missing = self.ends.missing(head, tail)
        assert missing is not None
        middle += TAIL_LABEL % (missing[1] + 1) if middle and tail else b""
        between = range(first, self._count - last)
        return Excerpt(head, middle, tail, len(head) + len(tail), kind="rows", missing=missing, missing_rows=between)
