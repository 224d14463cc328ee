"""Follows a list as it streams past, and ends with what a cut or an outline says of it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from mcpcap.jsonscan.compact import compact
from mcpcap.reading.notations.json_items import JsonItems
from mcpcap.reading.notations.notation import MAX_PROSE, Notation, RowStretch
from mcpcap.reading.rows.digest import Digest
from mcpcap.reading.rows.splitter import RowSplitter
from mcpcap.reading.rows.tally import LONGEST_ROW, Tally
from mcpcap.reading.withdrawn import Withdrawn

# A JSON list needs more items than this for a digest.
FEWEST_ROWS = 8
# A text needs this many rows to be cut as rows. YAML and XML need more, or they are shown by their outline.
_FEWEST_IN_TEXT = 2
_FEWEST_BESIDE_OUTLINE = 4
# One row is read at once, and with more steps than this it would hold up other traffic.
_MOST_STEPS_IN_ROW = 24_000
# A tree is recognised by so many of its first pieces, up to this size.
_TREE_PIECES = 4
_TREE_SAMPLE = 16 * 1024
_KEY_OF_LIST = re.compile(rb'"(\w++)":\s*+\[\s*+\{')


@dataclass(frozen=True, slots=True, kw_only=True)
class TableSummary:
    count: int
    digest: Digest | None
    last_stretches: list[RowStretch]
    after: bytes
    """The text after the last row, which may start with a line of totals."""
    breaks_off: bool
    added_line_end: bool
    """The last row ends with a line end that the text lacks."""


class TableSurvey:
    """For rows that are a text of their own. Its methods raise Withdrawn if the text is not to be mapped as rows."""

    def __init__(self, notation: Notation, room: int) -> None:
        self._notation = notation
        self._splitter = RowSplitter(notation, longest_row=LONGEST_ROW, most_steps=_MOST_STEPS_IN_ROW)
        self._tally = Tally(notation, room)

    @property
    def size(self) -> int:
        """Of the rows so far."""
        return self._splitter.size

    def feed(self, data: bytes) -> list[RowStretch]:
        stretches = self._counted(self._splitter.feed(data))
        if self._splitter.is_stopped:
            raise Withdrawn("much other text follows the rows")
        return stretches

    def end(self) -> TableSummary:
        splitter = self._splitter
        stretches = self._counted(splitter.end())
        if splitter.is_stopped or len(splitter.rest) > MAX_PROSE:
            raise Withdrawn("much other text follows the rows")
        fewest = _FEWEST_BESIDE_OUTLINE if self._notation.has_outline else _FEWEST_IN_TEXT
        if splitter.count < fewest:
            raise Withdrawn("it has only a few rows")
        # With so little text after the rows, the only remark that can be made of it is that they break off.
        breaks_off = bool(splitter.account_for_rest())

        count = splitter.count
        after = splitter.rest
        if last_row := splitter.last_row:
            if self._tally.is_totals(last_row, rows_before=count - 1):
                count -= 1
                after = last_row.written + after
            else:
                stretches += self._counted([last_row])
        return TableSummary(
            count=count,
            digest=self._tally.digest(count),
            last_stretches=stretches,
            after=after[:-1] if splitter.added_line_end else after,
            breaks_off=breaks_off,
            added_line_end=splitter.added_line_end and not after,
        )

    def _counted(self, stretches: Iterable[RowStretch]) -> list[RowStretch]:
        """Adds them to the tally, and gives them back without their parsed rows, which take much memory."""
        counted = []
        for stretch in stretches:
            self._tally.add(stretch)
            counted.append(RowStretch(stretch.written, stretch.rows))
        return counted


class JsonListSurvey:
    """For an array or a map inside JSON, from just after its opening bracket. The JSON's own scanner counts the items.

    Most containers deserve no digest, and that shows only after some of their items. So until `start` it only holds
    their bytes.
    """

    def __init__(self, brackets: bytes, room: int, *, only_blocks: bool = False) -> None:
        """With `only_blocks` it gives up unless the items are text blocks that each hold a row."""
        self._brackets = brackets
        self._only_blocks = only_blocks
        self._notation = JsonItems(brackets)
        self._splitter = RowSplitter(self._notation, longest_row=LONGEST_ROW)
        self._tally = Tally(self._notation, room)
        self._held: list[bytes] = []
        self._held_size = 0
        self._is_started = False
        self.is_done = False
        """Whether it takes no more items."""

    @property
    def work(self) -> int:
        """In bytes, as a tally counts it."""
        return self._tally.work

    @property
    def has_blocks(self) -> bool:
        """Whether the items are text blocks that each hold a row."""
        return bool(self._notation.has_blocks)

    def feed(self, data: bytes) -> None:
        if self.is_done:
            return
        if self._is_started:
            self._count(self._splitter.feed(data))
            return
        self._held.append(data)
        self._held_size += len(data)
        if self._held_size > LONGEST_ROW:
            self._start_if_tree()
            self._held = []
            if not self._is_started:
                self.is_done = True

    def start(self) -> None:
        self._is_started = True
        held, self._held = self._held, []
        for data in held:
            self.feed(data)

    def digest(self, total: int) -> Digest | None:
        """After the closing bracket. Its rare rows are compact."""
        self._start_if_tree()
        if self._is_started and not self.is_done:
            self._count(self._splitter.end())
        digest = self._tally.digest(total)
        if digest is None or not digest.rare:
            return digest
        rows = compact([row.written for row in digest.rare], self._brackets)
        rare = [row._replace(written=written) for row, written in zip(digest.rare, rows, strict=True)]
        return replace(digest, rare=tuple(rare))

    def _start_if_tree(self) -> None:
        """A tree may have only a few items at its top. Its sign is a key that holds a list again and again."""
        if not self._held or self._brackets != b"[]":
            return
        sample = b"".join(self._held[:_TREE_PIECES])[:_TREE_SAMPLE]
        keys = _KEY_OF_LIST.findall(sample)
        if len(keys) > 2 * len(set(keys)):
            self.start()

    def _count(self, stretches: Iterable[RowStretch]) -> None:
        if not self._add_to_tally(stretches):
            self.is_done = True
            self._splitter.rest = b""

    def _add_to_tally(self, stretches: Iterable[RowStretch]) -> bool:
        """False once no more is to be counted. Where the items stop parsing, the digest is true of those before."""
        try:
            for stretch in stretches:
                self._tally.add(stretch)
                if self._tally.is_full:
                    return False
                if self._only_blocks and not self.has_blocks:
                    return False
        except Withdrawn:
            return False
        return not self._splitter.is_stopped
