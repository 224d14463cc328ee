"""A YAML list of mappings, or a stream of documents."""

import re
from itertools import pairwise

from mcpcap.reading.notations import yaml_values
from mcpcap.reading.notations.notation import NO_ROWS, FoundRows, Notation, RowStretch
from mcpcap.reading.rows.batch import RowBatch, ValueBatch
from mcpcap.reading.withdrawn import Withdrawn

_KEY = rb"""(?:[\w$@][\w./$@-]*+|"[^"\n]*+"|'[^'\n]*+'):(?: |\r?\n)"""
_FIRST_ITEM = re.compile(rb"( *+)- ++(?:&\w++\s++)?%s" % _KEY)
_ANY_ITEM = re.compile(rb"^ *+- ", re.MULTILINE)
_FIRST_DOCUMENT = re.compile(rb"(?:---[ \r]*+\n|#.*+\n|\r?\n)*+%s" % _KEY)
_TOP_KEY = re.compile(rb"^%s" % _KEY, re.MULTILINE)
_DOCUMENT_START = re.compile(rb"\n(?=---(?:[ \r]*+\n| #))")
# A line in the margin that belongs to no document, such as a fence or a sentence.
_AFTER_DOCUMENTS = re.compile(rb"\n(?![\s#]|- |---|\.\.\.|%s|\Z)" % _KEY)


def find_list(opening: bytes, start: int) -> FoundRows | None:
    item = _FIRST_ITEM.match(opening, start)
    if item is None or _FIRST_ITEM.search(opening, 0, start) or _ANY_ITEM.search(opening, 0, start):
        return None
    return FoundRows(YamlList(indent=len(item[1])), start)


def find_documents(opening: bytes, start: int) -> FoundRows | None:
    if not _FIRST_DOCUMENT.match(opening, start) or _TOP_KEY.search(opening, 0, start):
        return None
    is_manifest = opening.startswith(b"apiVersion:", start) and b"\nitems:" not in opening
    is_likely = is_manifest or opening.startswith(b"---", start) or _DOCUMENT_START.search(opening, start)
    return FoundRows(YamlDocuments(), start) if is_likely else None


class _YamlRows(Notation):
    label = "YAML"
    has_outline = True
    step_bytes = b"\n"

    def __init__(self, *, next_row: re.Pattern[bytes], after_rows: re.Pattern[bytes]) -> None:
        """Each pattern matches the line end before such a line."""
        self._next_row = next_row
        self._after_rows = after_rows
        self._parser = yaml_values.YamlParser()
        self._has_ended = False
        self._has_other_text = False
        """It has seen a line after the rows that belongs to none."""
        self._breaks_off = False

    def take(self, data: bytes, is_last: bool) -> RowStretch:
        if self._has_ended:
            return NO_ROWS
        data = data[: data.rfind(b"\n") + 1]
        after = self._after_rows.search(data)
        end = after.end() if after else len(data)
        rows = self.split(data[:end])
        self._has_other_text = after is not None
        self._has_ended = self._has_other_text or is_last
        if not self._has_ended:
            rows = rows[:-1]  # It may go on.
        elif rows and not self.holds_row(data[end:]) and yaml_values.is_malformed(rows[-1]):
            self._breaks_off = True
            rows = rows[:-1]
        return RowStretch(b"".join(rows), len(rows))

    def split(self, written: bytes) -> list[bytes]:
        starts = [0, *(found.end() for found in self._next_row.finditer(written)), len(written)]
        return [written[start:end] for start, end in pairwise(starts) if end > start]

    def skim(self, stretch: RowStretch) -> RowBatch | None:
        if b"<<: " in stretch.written:
            return None  # A row takes fields from another.
        rows = [yaml_values.skim(row.decode(errors="replace")) for row in self.split(stretch.written)]
        return ValueBatch(rows) if all(rows) else None

    def may_go_on(self, data: bytes) -> bool:
        return not self._has_other_text

    def holds_row(self, text: bytes) -> bool:
        return self._next_row.search(b"\n" + text) is not None

    def breaks_off(self, rest: bytes) -> bool:
        return self._breaks_off

    def check_end(self, rest: bytes, count: int) -> None:
        if count < 2:
            raise Withdrawn("it is one document, and no list")

    def _batch(self, values: list[object], stretch: RowStretch) -> RowBatch:
        if len(values) != stretch.rows:
            raise Withdrawn("its items are not where its lines say")
        return ValueBatch(values)


class YamlList(_YamlRows):
    def __init__(self, indent: int) -> None:
        item = rb" {%d}-(?: |\r?\n)" % indent
        inside_item = rb" {%d} " % indent
        comment_or_blank = rb" *+[#\r\n]"
        super().__init__(
            next_row=re.compile(rb"\n(?=%s)" % item),
            after_rows=re.compile(rb"\n(?!%s|%s|%s|\Z)" % (inside_item, item, comment_or_blank)),
        )

    def parse(self, stretch: RowStretch) -> RowBatch:
        lists = self._parser.documents(stretch.written, cells_at_depth=2)
        is_one_list = len(lists) == 1 and isinstance(lists[0], list)
        return self._batch(lists[0] if is_one_list else [], stretch)


class YamlDocuments(_YamlRows):
    def __init__(self) -> None:
        super().__init__(next_row=_DOCUMENT_START, after_rows=_AFTER_DOCUMENTS)

    def split(self, written: bytes) -> list[bytes]:
        """A document that holds only comments, as Helm leaves them, is part of the next."""
        ends = [0]
        for start, end in pairwise([0, *(found.end() for found in _DOCUMENT_START.finditer(written)), len(written)]):
            if _TOP_KEY.search(written, start, end):
                ends.append(end)
        return [written[start:end] for start, end in pairwise(ends)]

    def parse(self, stretch: RowStretch) -> RowBatch:
        documents = self._parser.documents(stretch.written, cells_at_depth=1)
        return self._batch([document for document in documents if document is not None], stretch)

    def holds_row(self, text: bytes) -> bool:
        return _TOP_KEY.search(text) is not None and super().holds_row(text)
