"""The items of a JSON array, or the members of an object."""

import json
import math
import re
from typing import Any

from mcpcap.jsonscan.pieces import whole_items
from mcpcap.jsonscan.skeleton import Place, Unreadable, advance, locate
from mcpcap.reading.notations.notation import NO_ROWS, Notation, RowStretch
from mcpcap.reading.rows.batch import RowBatch, ValueBatch
from mcpcap.reading.withdrawn import Withdrawn

# NaN and Infinity, which some encoders write, compare with nothing, so they are taken for text.
DECODER = json.JSONDecoder(parse_constant=str)
# The last comma of a stretch is looked for in this much of its end first.
_USUAL_ROW = 1024
_PAGE = re.compile(rb"\s*+\[\s*+\{")


def parse_json(text: str) -> Any:
    try:
        return DECODER.decode(text)
    except ValueError:
        raise Withdrawn("a row is not well formed") from None
    except RecursionError:
        raise Withdrawn("a row is nested too deeply") from None


class JsonItems(Notation):
    """It reads from just after the opening bracket.

    The Python SDK sends a list as one text block for each item. The rows of such blocks are the JSON in their texts.
    """

    label = "JSON"
    has_lines = False

    def __init__(self, brackets: bytes) -> None:
        self.has_blocks: bool | None = None
        """Whether its rows are in text blocks. The first stretch decides."""
        self._brackets = brackets
        self._is_closed = False
        self._block_fields: set[str] = set()

    def take(self, data: bytes, is_last: bool) -> RowStretch:
        if self._is_closed:
            return NO_ROWS
        near_end = max(len(data) - _USUAL_ROW, 0)
        try:
            before = advance(Place(), data[:near_end])
            after = before if before.closed else advance(before, data[near_end:])
        except Unreadable as cause:
            raise Withdrawn(str(cause)) from None
        if before.closed or not (after.closed or after.commas > before.commas):
            near_end, before = 0, Place()
        if after.closed:
            self._is_closed = True
            written = data[: near_end + locate(before, data[near_end:], math.inf) - 1]
            return RowStretch(written, after.commas + 1) if written.strip() else NO_ROWS
        if not after.commas:
            return NO_ROWS
        return RowStretch(data[: near_end + locate(before, data[near_end:], after.commas)], after.commas)

    def split(self, written: bytes) -> list[bytes]:
        return whole_items(written + b",", 0, len(written) + 1)

    def parse(self, stretch: RowStretch) -> RowBatch:
        whole = self._brackets[:1] + stretch.written.removesuffix(b",") + self._brackets[1:]
        values = parse_json(whole.decode(errors="replace"))
        if len(values) != stretch.rows:
            raise Withdrawn("a key comes twice")
        if isinstance(values, dict):
            return ValueBatch(list(values.values()), keys=list(values))
        if self.has_blocks is None:
            self.has_blocks = 2 * sum(map(_holds_row, values[:16])) > len(values[:16])
        if not self.has_blocks:
            return ValueBatch(values)
        rows = parse_json("[" + ",".join(block["text"] for block in values if _holds_row(block)) + "]")
        self._block_fields = self._block_fields or set(rows[len(rows) // 2] if rows else ())
        # A block before or after the rows may be a title, or hold a cursor.
        if len(rows) != len(values) or any(self._block_fields.isdisjoint(row) for row in (rows[0], rows[-1])):
            raise Withdrawn("only some of its blocks hold a row. Give the range of those as path, such as /1-99")
        return ValueBatch(rows)

    def skim(self, stretch: RowStretch) -> RowBatch | None:
        """The pages of a list are not its rows, so nothing is said of them."""
        return None if _PAGE.match(stretch.written) else self.parse(stretch)

    def may_go_on(self, data: bytes) -> bool:
        return not self._is_closed

    def holds_row(self, text: bytes) -> bool:
        return False

    def breaks_off(self, rest: bytes) -> bool:
        return not self._is_closed


def _holds_row(block: Any) -> bool:
    if type(block) is not dict or block.get("type") != "text" or type(block.get("text")) is not str:
        return False
    text: str = block["text"].strip()
    return text.startswith("{") and text.endswith("}")
