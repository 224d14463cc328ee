"""JSON values back to back: rows, as JSON Lines and `jq '.[]'` give them, or the pages of one list."""

import io
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from mcpcap.common.limits import count_newlines
from mcpcap.reading.json_document import value_end
from mcpcap.reading.notations.json_items import DECODER, parse_json
from mcpcap.reading.notations.notation import MAX_PROSE, NO_ROWS, FoundRows, Notation, RowStretch
from mcpcap.reading.rows.batch import RowBatch, ValueBatch
from mcpcap.reading.withdrawn import Withdrawn

_ROW_START = re.compile(rb'\{\s*+"|\[\s*+[-\d"\[{]')
_LATER_ROW = re.compile(rb'^\W{0,8}(?:\{\s*+"|\[\s*+[\[{"])|\[\s*+\{\s*+"', re.MULTILINE)
_TWO_ON_A_LINE = re.compile(rb"\}[ \t\r]*+\{")
_SPACE = re.compile(r"[ \t\r\n]*+")
_TO_LINE_END = re.compile(r"(?:[ \t\r]*+\n)?+")
_TO_NEXT_ITEM = re.compile(r"\s*+,[ \t\r]*+\n?+")
# Rows with such a key are a log too.
_LOG_KEY = re.compile(rb'"(?:@?[Mm]essage|msg|log|Output|level|severity)" *:')
# An object is a page, and not a row that holds a list, if it has a key like these or nothing but the list.
_PAGING_KEY = re.compile(r"cursor|next|page|offset|has_?more|continu|total_?(?:count|results)|^ok$", re.IGNORECASE)
# With one of these, it is a row all the same.
_NAMING_KEYS = ("id", "name", "title", "url")
# A page of fewer rows says too little about which fields they all have.
_TELLING_PAGE = 8


def find(opening: bytes, start: int) -> FoundRows | None:
    if not _ROW_START.match(opening, start):
        return None
    notation = JsonValues()
    notation.is_log = _LOG_KEY.search(opening, start, start + MAX_PROSE) is not None
    return FoundRows(notation, start)


class PageCheck:
    """Pages of one table are counted together, and two different tables never are."""

    def __init__(self) -> None:
        self._fields_in_all: set[str] = set()
        self._fields_in_any: set[str] = set()

    def add(self, page: list[dict[str, Any]]) -> None:
        """Raises Withdrawn if its rows have other fields than those before."""
        if not page:
            return
        in_any = set[str]().union(*page)
        in_all = in_any.intersection(*page)
        is_first = not self._fields_in_any
        lacks_fields = not self._fields_in_all <= in_any
        has_new_fields = not in_all <= self._fields_in_any
        if len(page) < _TELLING_PAGE:
            differs = lacks_fields and has_new_fields
        else:
            differs = lacks_fields or has_new_fields
        if differs and not is_first:
            raise Withdrawn("its lists have different fields, so they are not the pages of one table")
        self._fields_in_all = in_all if is_first else self._fields_in_all & in_all
        self._fields_in_any |= in_any


class JsonValues(Notation):
    label = "JSON values back to back"
    step_bytes = b"[{"

    def __init__(self) -> None:
        self._values = 0
        self._bracket = ""
        self._has_pages = False
        self._rows_key: str | None = None
        """Under which a page that is an object has its rows."""
        self._pages = PageCheck()

    def take(self, data: bytes, is_last: bool) -> RowStretch:
        if self._values and not self._has_pages:
            lines = _object_lines(data)
            if lines.rows:
                self._values += lines.rows
                return lines
        text = data.decode(errors="surrogateescape")
        rows: list[Any] = []
        size = 0
        for value, _, end in self._each_value(text):
            if not self._values:
                self._learn_from(value)
            page = self._rows_in(value)
            if page is None or (end == len(text) and not is_last):
                break
            if self._has_pages:
                self._pages.add(page)
            rows += page
            self._values += 1
            if page:
                size = end
        if not rows:
            return NO_ROWS
        return RowStretch(text[:size].encode(errors="surrogateescape"), len(rows), ValueBatch(rows))

    def split(self, written: bytes) -> list[bytes]:
        if not self._has_pages and _object_lines(written).written == written:
            return io.BytesIO(written).readlines()
        text = written.decode(errors="surrogateescape")
        ends = [0]
        for value, start, end in self._each_value(text):
            if self._has_pages:
                ends += self._ends_in_page(text, start, rows=len(self._rows_in(value) or ()))
            if self._rows_in(value):
                ends.append(end)
        return [text[start:end].encode(errors="surrogateescape") for start, end in pairwise(ends)]

    def parse(self, stretch: RowStretch) -> RowBatch:
        if stretch.batch:
            return stretch.batch
        items = stretch.written[:-1].replace(b"\n", b",").decode(errors="replace")
        values = parse_json(f"[{items}]")
        if len(values) != stretch.rows:
            raise Withdrawn("a line holds more than one value")
        return ValueBatch(values)

    def may_go_on(self, data: bytes) -> bool:
        text = data.decode("latin-1")
        start = _skip(_SPACE, text, 0)
        return text.startswith(self._bracket or ("[", "{"), start) and value_end(text, start)[0] == len(text)

    def holds_row(self, text: bytes) -> bool:
        """An empty last page holds none."""
        text_after = text.decode(errors="replace")
        for value, _, end in self._each_value(text_after):
            if self._rows_in(value) == [] and not text_after[end:].strip():
                return False
        return _LATER_ROW.search(text) is not None

    def breaks_off(self, rest: bytes) -> bool:
        """A page that breaks off is not one row, and so withdraws the reading."""
        rest = rest.strip()
        if self._has_pages or not rest.startswith(self._bracket.encode()) or _LATER_ROW.search(rest, 1):
            return False
        return _ROW_START.match(rest) is not None or len(rest) == 1

    def check_end(self, rest: bytes, count: int) -> None:
        if self._values < 2:
            raise Withdrawn("it is not valid JSON, or too much text follows the JSON")

    def _each_value(self, text: str) -> Iterator[tuple[Any, int, int]]:
        """Each whole array or object at the start of the text, its start, and its end with that of its line."""
        end = 0
        while True:
            start = _skip(_SPACE, text, end)
            if not text.startswith(self._bracket or ("[", "{"), start):
                return
            try:
                value, end = DECODER.raw_decode(text, start)
            except (ValueError, RecursionError):
                return
            end = _skip(_TO_LINE_END, text, end)
            yield value, start, end

    def _learn_from(self, first: Any) -> None:
        if isinstance(first, list):
            self._bracket = "["
            self._has_pages = are_records(first)
            return
        self._bracket = "{"
        lists = [key for key, value in first.items() if are_records(value)]
        is_like_page = len(first) == 1 or any(map(_PAGING_KEY.search, first))
        has_own_name = any(key.lower() in _NAMING_KEYS for key in first)
        if len(lists) == 1 and is_like_page and not has_own_name:
            self._has_pages = True
            self._rows_key = lists[0]

    def _rows_in(self, value: Any) -> list[Any] | None:
        """None if it is no page, where the others are."""
        if not self._has_pages:
            return [value]
        rows = value if self._rows_key is None else value.get(self._rows_key)
        return rows if rows == [] or are_records(rows) else None

    def _ends_in_page(self, text: str, start: int, rows: int) -> Iterator[int]:
        """Of each row of the page at `start` but the last, which also takes the rest of its page."""
        at = start + 1
        while self._rows_key is not None:
            key, at = DECODER.raw_decode(text, _skip(_SPACE, text, at))
            at = _skip(_SPACE, text, text.index(":", at) + 1)
            if key == self._rows_key:
                at += 1
                break
            at = _skip(_TO_NEXT_ITEM, text, DECODER.raw_decode(text, at)[1])
        for _ in range(rows - 1):
            at = _skip(_TO_NEXT_ITEM, text, DECODER.raw_decode(text, _skip(_SPACE, text, at))[1])
            yield at


def _object_lines(data: bytes) -> RowStretch:
    """The whole lines of `data`, if each is an object. This counts JSON Lines without parsing them."""
    size = data.rfind(b"\n") + 1
    lines = count_newlines(data)
    has_outer_braces = data.startswith(b"{") and data.endswith(b"}\n", 0, size)
    if has_outer_braces and data.count(b"}\n{", 0, size) == lines - 1 and not _TWO_ON_A_LINE.search(data):
        return RowStretch(data[:size], lines)
    return NO_ROWS


def are_records(value: Any) -> bool:
    return type(value) is list and set(map(type, value)) == {dict}


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at
