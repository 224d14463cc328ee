"""What a notation must do."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from mcpcap.reading.rows.batch import RowBatch

# A text's reading is chosen by this much of its start, or by all of a shorter text.
OPENING = 32 * 1024
# The most that may stand before the rows or the JSON of a text, and in a cut again after them.
MAX_PROSE = 4096
# What the empty rows are made of that a spreadsheet may write by the thousand after its table.
EMPTY_ROWS = b",;\t\r\n"
# As many as may lie between two rows: a footer, a blank line, and a header in a box.
FEW_LINES = 10


class RowStretch(NamedTuple):
    """Whole rows, as they were written."""

    written: bytes
    rows: int
    batch: RowBatch | None = None
    """Where finding the rows took parsing them."""
    is_plain: bool = False
    """Whether finding them showed nothing special in or between them, which parsing needn't check again."""


NO_ROWS = RowStretch(b"", 0)


class Notation(ABC):
    """One instance reads one list. What lies between two rows, such as a header that comes again, is part of a row."""

    label: ClassVar[str]
    """What an error calls it."""
    has_cells: ClassVar[bool] = False
    """Whether it is a table of text cells, whose last row may hold totals."""
    has_lines: ClassVar[bool] = True
    """Whether the lines on which rows start are worth knowing."""
    has_outline: ClassVar[bool] = False
    """Whether a text of only a few such rows is better shown by its outline."""
    step_bytes: ClassVar[bytes] = b""
    """Each of these in a row costs a step in Python or an object, and so far more time than other bytes do."""
    is_log = False
    """Whether the rows are a program's reports, in which failures must be looked for."""
    has_empty_rows = False
    """Whether it has passed over lines with nothing but delimiters."""

    @abstractmethod
    def take(self, data: bytes, is_last: bool) -> RowStretch:
        """The whole rows that `data` starts with. It is called on the text in order, from the first row on.

        With `is_last`, no more will follow `data`. The insides of the rows may be unchecked.
        """

    @abstractmethod
    def split(self, written: bytes) -> list[bytes]:
        """The rows of a stretch, as they were written."""

    @abstractmethod
    def parse(self, stretch: RowStretch) -> RowBatch:
        """Raises Withdrawn if the bytes turn out not to be so many rows."""

    def skim(self, stretch: RowStretch) -> RowBatch | None:
        """For a digest, where parsing is too slow for a cut. What it doesn't read is `...`, or None for all of it."""
        return self.parse(stretch)

    def may_go_on(self, data: bytes) -> bool:
        """Whether bytes from which `take` got no row could be the start of a long one."""
        return data.count(b"\n") < FEW_LINES

    @abstractmethod
    def holds_row(self, text: bytes) -> bool:
        """Whether some lines that follow the rows hold what might be another of them."""

    def breaks_off(self, rest: bytes) -> bool:
        """Whether what follows the last whole row starts with a part of one."""
        return False

    def check_end(self, rest: bytes, count: int) -> None:  # noqa: B027
        """Raises Withdrawn if what follows `count` rows, such as a footer, shows that they were misread."""


class FoundRows(NamedTuple):
    notation: Notation
    start: int
    """The offset of the first row, which is after any header."""
