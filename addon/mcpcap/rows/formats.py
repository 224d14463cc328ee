"""How each format writes its rows, and a reader that takes any of them from a stream."""

import csv
import io
import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import chain, takewhile
from typing import NamedTuple

from mcpcap.common.limits import count_newlines
from mcpcap.jsonscan.pieces import whole_items
from mcpcap.jsonscan.skeleton import Place, Unreadable, advance, locate
from mcpcap.rows.batch import CellBatch, JsonBatch, RowBatch

# Rows are parsed about this many bytes at a time, which bounds the memory that their objects take.
BATCH_BYTES = 64 * 1024
# The last comma of a batch is looked for in this much of its end first.
_USUAL_ROW = 1024
_JOINT = re.compile(rb"[\]}],\s{0,99}+[\[{]")
# NaN and Infinity, which some encoders write, compare with nothing, so they are taken for text.
_DECODER = json.JSONDecoder(parse_constant=str)


class Extent(NamedTuple):
    size: int
    rows: int


class RowFormat(ABC):
    line_end = b"\n"
    """What the last row may lack."""

    @abstractmethod
    def extent(self, data: bytes) -> Extent:
        """Of the whole rows that `data` starts with. Their insides may be unchecked."""

    @abstractmethod
    def parse(self, written: bytes, rows: int) -> RowBatch:
        """Raises ValueError if an extent's bytes turn out not to be so many rows."""

    def split(self, written: bytes) -> list[bytes]:
        """An extent's rows, as they were written."""
        return [line + b"\n" for line in written.split(b"\n")[:-1]]


class JsonItems(RowFormat):
    """The items of an array or the members of an object, from just after its opening bracket."""

    line_end = b""

    def __init__(self, brackets: bytes) -> None:
        self._brackets = brackets
        self._joint = b""
        """The bytes around the last comma between two items, which the next such comma is likely to have too."""
        self._parsed: tuple[bytes, list[object]] = b"", []

    def extent(self, data: bytes) -> Extent:
        extent = self._guessed_extent(data) or self._scanned_extent(data)
        if self._brackets == b"[]" and (joint := _JOINT.match(data, max(extent.size - 2, 0))):
            self._joint = joint[0]
        return extent

    def _guessed_extent(self, data: bytes) -> Extent | None:
        """If all before a comma parses as items, it is one of the array's own. This saves up to 10 ms a megabyte."""
        if not self._joint or (at := data.rfind(self._joint)) < 0:
            return None
        try:
            self._parsed = data[: at + 2], _DECODER.decode((b"[" + data[: at + 1] + b"]").decode(errors="replace"))
        except (ValueError, RecursionError):
            return None
        return Extent(at + 2, len(self._parsed[1]))

    def _scanned_extent(self, data: bytes) -> Extent:
        split = max(len(data) - _USUAL_ROW, 0)
        try:
            place = advance(Place(), data[:split])
            end = place if place.closed else advance(place, data[split:])
        except Unreadable:
            return Extent(0, 0)
        if place.closed or not (end.closed or end.commas > place.commas):
            split, place = 0, Place()
        if end.closed:
            size = split + locate(place, data[split:], math.inf) - 1
            return Extent(size, end.commas + 1) if data[:size].strip() else Extent(0, 0)
        return Extent(split + locate(place, data[split:], end.commas) if end.commas else 0, end.commas)

    def parse(self, written: bytes, rows: int) -> RowBatch:
        if written == self._parsed[0]:
            return JsonBatch(self._parsed[1])
        values = _loads(self._brackets[:1] + written.removesuffix(b",") + self._brackets[1:], rows)
        return JsonBatch(list(values.values()), list(values)) if isinstance(values, dict) else JsonBatch(values)

    def split(self, written: bytes) -> list[bytes]:
        return whole_items(written + b",", 0, len(written) + 1)


class JsonLines(RowFormat):
    _ROWS = re.compile(rb"(?:[\r\n]*+[\[{][^\n]*+(?:(?<=[\]}])|(?<=[\]}][\r ]))\n)*+")
    _ROW = re.compile(rb"[\r\n]*+[^\n]*+\n")

    def extent(self, data: bytes) -> Extent:
        size = data.rfind(b"\n") + 1
        lines = count_newlines(data)
        if (
            size
            and data.startswith(b"{")
            and data.endswith(b"}\n", 0, size)
            and data.count(b"}\n{", 0, size) == lines - 1
        ):
            return Extent(size, lines)
        written = self._ROWS.match(data)[0]  # type: ignore[index]
        return Extent(len(written), len(self.split(written)))

    def parse(self, written: bytes, rows: int) -> RowBatch:
        lines = written[:-1].replace(b"\n", b",") if count_newlines(written) == rows else b",".join(self.split(written))
        values = _loads(b"[" + lines + b"]", rows)
        assert isinstance(values, list)
        return JsonBatch(values)

    def split(self, written: bytes) -> list[bytes]:
        return self._ROW.findall(written)


def _loads(data: bytes, rows: int) -> list[object] | dict[str, object]:
    try:
        values: list[object] | dict[str, object] = _DECODER.decode(data.decode(errors="replace"))
    except RecursionError:
        raise ValueError("a row is nested too deeply") from None
    if len(values) != rows:
        raise ValueError("a key comes twice, or a line holds more than one value")
    return values


class _Cells(RowFormat):
    """Lines with the same number of delimiters as their header."""

    def __init__(self, header: bytes, delimiter: bytes) -> None:
        """Raises ValueError if the header is no row."""
        self._delimiter = delimiter
        self._flesh = bytes(range(256)).translate(None, delimiter + b"\n")
        names = self._cells(header)
        self._width = len(names)
        self._bones = re.compile(b"(?:%s\n)*+" % re.escape(delimiter * (self._width - 1)))
        self.header: dict[str, int] = {}
        for index, name in self._named(names):
            name = name.strip() or f"c{index + 1}"
            self.header[f"{name}_{index + 1}" if name in self.header else name] = index

    def _named(self, names: list[str]) -> list[tuple[int, str]]:
        return list(enumerate(names))

    def _cells(self, written: bytes) -> list[str]:
        lines = written[:-1].removesuffix(b"\r").replace(b"\r\n", b"\n")
        return lines.replace(b"\n", self._delimiter).decode(errors="replace").split(self._delimiter.decode())

    def extent(self, data: bytes) -> Extent:
        bones = data.translate(None, self._flesh)
        matched = self._bones.match(bones).end()  # type: ignore[union-attr]
        rows = matched // self._width
        if bones.find(b"\n", matched) < 0:
            return Extent(data.rfind(b"\n") + 1, rows)
        return Extent(len(data) - len(data.split(b"\n", rows)[-1]), rows)

    def parse(self, written: bytes, rows: int) -> RowBatch:
        cells = self._cells(written)
        if len(cells) != rows * self._width:
            raise ValueError("a row has another number of cells than the header")
        return CellBatch(self.header, self._width, cells)


class Delimited(_Cells):
    """CSV and its kin. A quoted cell may hold delimiters and line breaks, and blank lines are passed over.

    The rows end at the header of another table: the same one again, or in a table that `has_numbers`, a line of only
    names after a blank one.
    """

    _BLANK_LINE = re.compile(rb"\n[\r\n]")

    def __init__(self, header: bytes, delimiter: bytes, has_numbers: bool) -> None:
        self._header_line = header
        names = rb'\r?\n[\r\n]*+(?: *+"?[A-Za-z_][\w .-]*+"?(?:%s|\r?\n\Z))++\Z' % re.escape(delimiter)
        self._other_header = re.compile(names) if has_numbers else None
        self._is_spaced = delimiter + b" " in header
        super().__init__(header, delimiter)
        cell = rb'%s(?:(?:"[^"]*+")++|(?!"))[^%s\n]*+' % (b" *+" * self._is_spaced, delimiter)
        self._row = re.compile(rb"([\r\n]*+(?:%s%s){%d}%s\n)|.+" % (cell, delimiter, self._width - 1, cell), re.S)

    def _cells(self, written: bytes) -> list[str]:
        if not self._is_spaced and self._is_plain(written):
            return super()._cells(written)
        lines = io.StringIO(written.decode(errors="replace"), newline="\n")
        try:
            return list(
                chain.from_iterable(
                    csv.reader(lines, delimiter=self._delimiter.decode(), skipinitialspace=self._is_spaced)
                )
            )
        except csv.Error as error:
            raise ValueError(str(error)) from None

    def extent(self, data: bytes) -> Extent:
        is_simple = b'"' not in data and self._header_line not in data
        if is_simple and not data.startswith((b"\r", b"\n"), (plain := super().extent(data)).size):
            return plain
        rows = self._rows(data)
        if self._header_line in data or self._BLANK_LINE.search(b"\n" + data):
            rows = list(takewhile(self._is_no_header, rows))
        return Extent(sum(map(len, rows)), len(rows))

    def split(self, written: bytes) -> list[bytes]:
        return super().split(written) if self._is_plain(written) else self._rows(written)

    def _rows(self, data: bytes) -> list[bytes]:
        return list(filter(None, self._row.findall(data)))

    def _is_no_header(self, row: bytes) -> bool:
        return row.lstrip(b"\r\n") != self._header_line and not (self._other_header and self._other_header.match(row))

    def _is_plain(self, written: bytes) -> bool:
        return not (b'"' in written or written[:1] in b"\r\n" or self._BLANK_LINE.search(written))


class MarkdownTable(_Cells):
    def __init__(self, header: bytes) -> None:
        super().__init__(header, b"|")

    def _named(self, names: list[str]) -> list[tuple[int, str]]:
        """The bars at the two ends of a line have no cell beyond them."""
        return [(index, name) for index, name in enumerate(names) if name or 0 < index < len(names) - 1]

    def _cells(self, written: bytes) -> list[str]:
        if rb"\|" not in written:
            return list(map(str.strip, super()._cells(written)))
        return [cell.strip().replace("\1", "|") for cell in super()._cells(written.replace(rb"\|", b"\1"))]

    def extent(self, data: bytes) -> Extent:
        return super().extent(data.replace(rb"\|", b"  "))


class RowStretch(NamedTuple):
    """Whole rows, as they were written."""

    written: bytes
    rows: int


class RowReader:
    """Takes a stream from its first row on, and gives it back in stretches for as long as it is rows."""

    def __init__(self, row_format: RowFormat, longest_row: int) -> None:
        self.rest = b""
        """What follows the last row so far. After the rows of JSON, it starts with the closing bracket."""
        self.stopped = False
        """More than the longest row has come that is no row. Nothing further is kept."""
        self._format = row_format
        self._longest_row = longest_row
        self._size = BATCH_BYTES

    def feed(self, data: bytes) -> Iterator[RowStretch]:
        if not self.stopped:
            self.rest += data
            yield from self._stretches(last=False)

    def end(self) -> Iterator[RowStretch]:
        if self.rest and not self.rest.endswith(self._format.line_end):
            self.rest += self._format.line_end
        yield from self._stretches(last=True)

    def _stretches(self, last: bool) -> Iterator[RowStretch]:
        at = 0
        while not self.stopped and len(self.rest) - at >= (1 if last else self._size):
            data = self.rest[at : at + self._size]
            size, rows = self._format.extent(data)
            if rows:
                at, self._size = at + size, BATCH_BYTES
                yield RowStretch(data[:size], rows)
            elif len(data) < self._size:
                break
            else:
                self.stopped, self._size = self._size > self._longest_row, 2 * self._size
        self.rest = self.rest[at:]
