"""The elements that an XML document repeats, as in JUnit's reports and RSS. Attributes and children are the fields.

The parser is never shown the document's DOCTYPE. So no entity is ever expanded, and one that is used is an error.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from mcpcap.jsonscan.skeleton import MAX_DEPTH
from mcpcap.reading.notations.notation import NO_ROWS, FoundRows, Notation, RowStretch
from mcpcap.reading.rows.batch import RowBatch, ValueBatch
from mcpcap.reading.withdrawn import Withdrawn

_INSTRUCTION = rb"<\?.*?\?>"
_COMMENT = rb"<!--.*?-->"
_DOCTYPE = rb"<!DOCTYPE[^\[>]*+(?:\[.*?\]\s*+)?>"
_BEFORE_ROOT = re.compile(rb"(?:\s++|%s|%s|%s)*+(?=<[A-Za-z_])" % (_INSTRUCTION, _COMMENT, _DOCTYPE), re.DOTALL)
# After a `<`: a comment or a CDATA section, as far as there is any of it.
_NOT_MARKUP = rb"!--.*?(?:-->|\Z)|!\[CDATA\[.*?(?:\]\]>|\Z)"
# No tag holds a `<`, so one that is never closed is given up at the next.
_ATTRIBUTES = rb"""(?=[\s/>])(?:[^<>"']++|"[^<"]*+"|'[^<']*+')*+>"""
_TO_LINE_END = re.compile(rb"(?:[ \t\r]*+\n)?+")
_HTML = re.compile(rb"<(?:html|body|div|section|article|main|p|h\d|table|tr|ul)[\s>]", re.IGNORECASE)
_EARLIER_TAG = re.compile(rb"^\W{0,8}<", re.MULTILINE)
# Counting an element takes time for each of those around it, so the sample ends at one that lies deeper than this.
_DEEPEST_SAMPLED = 32
_KNOWN_ROWS = (("channel", "item"), ("feed", "entry"))
# The name of the field for an element's own text.
_TEXT = "_text"
# An element that holds so many lines of bare text is a file or a page, and is better shown by its outline.
_LINES_OF_A_DOCUMENT = 8


def find(opening: bytes, start: int) -> FoundRows | None:
    root = _BEFORE_ROOT.match(opening, start)
    if root is None or _HTML.match(opening, root.end()):
        return None
    # After other tags, only its declaration shows that a document starts here.
    if _EARLIER_TAG.search(opening, 0, start) and opening.find(b"<?xml ") != start:
        return None
    elements = _ElementCount(opening, root.end())
    path = elements.repeated_path()
    if path is None:
        return None
    first = elements.first_start[path]
    indented = len(opening[:first].rstrip(b" \t"))
    if opening.endswith(b"\n", 0, indented):
        first = indented
    parent = path[-2] if len(path) > 1 else ""
    return FoundRows(XmlElements(name=path[-1].encode(), parent=parent.encode()), first)


class _ElementCount:
    """How often each path of elements occurs in a text's opening, and how many bytes they take."""

    def __init__(self, opening: bytes, start: int) -> None:
        self.first_start: dict[tuple[str, ...], int] = {}
        self._times: Counter[tuple[str, ...]] = Counter()
        self._sizes: Counter[tuple[str, ...]] = Counter()
        self._own_lines: Counter[tuple[str, ...]] = Counter()
        self._open: list[tuple[tuple[str, ...], int]] = []
        self._size = len(opening) - start
        self._parser = expat.ParserCreate("utf-8")
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self._text
        # Elements may follow one another with no root.
        self._offset = start - len(b"<_>")
        with suppress(expat.ExpatError, Withdrawn):
            self._parser.Parse(b"<_>" + opening[start:], False)
        while self._open:
            self._end("")

    def _start(self, name: str, _attributes: dict[str, str]) -> None:
        if len(self._open) > _DEEPEST_SAMPLED:
            raise Withdrawn
        path = (*self._open[-1][0], name) if self._open else ()
        at = self._offset + self._parser.CurrentByteIndex
        self._open.append((path, at))
        self._times[path] += 1
        self.first_start.setdefault(path, at)

    def _end(self, _name: str) -> None:
        path, start = self._open.pop()
        self._sizes[path] += self._offset + self._parser.CurrentByteIndex - start

    def _text(self, text: str) -> None:
        if not text.isspace():
            self._own_lines[self._open[-1][0]] += 1

    def repeated_path(self) -> tuple[str, ...] | None:
        """The outermost that comes again and takes up much of the opening. Some names are always rows."""
        paths = sorted(self._times, key=len)
        if known := [path for path in paths if path[-2:] in _KNOWN_ROWS or path[-1:] == ("testcase",)]:
            return known[0]
        for path in paths:
            if path and self._times[path] > 1 and 3 * self._sizes[path] > self._size:
                return path if self._own_lines[path] < _LINES_OF_A_DOCUMENT * self._times[path] else None
        return None


class XmlElements(Notation):
    label = "XML"
    has_outline = True
    step_bytes = b"<"

    def __init__(self, *, name: bytes, parent: bytes) -> None:
        self.is_log = name == b"testcase"
        self._tags = re.compile(rb"<(?:%s|(/?)%s%s)" % (_NOT_MARKUP, re.escape(name), _ATTRIBUTES), re.DOTALL)
        self._row_start = re.compile(rb"<%s[\s/>]" % re.escape(name))
        self._parent_tags = re.compile(rb"<(/?)%s[\s>]" % re.escape(parent))

    def take(self, data: bytes, is_last: bool) -> RowStretch:
        spans = list(self._rows_in(data))
        if spans and not is_last and not data[spans[-1][1] :].strip():
            spans.pop()  # Its line may not have ended yet.
        if not spans:
            return NO_ROWS
        starts, ends = zip(*spans, strict=True)
        between_rows = b"".join(data[end:start] for end, start in zip((0, *ends), starts, strict=False))
        return RowStretch(data[: ends[-1]], len(spans), is_plain=not between_rows.strip())

    def split(self, written: bytes) -> list[bytes]:
        return [written[start:end] for start, end in pairwise([0, *(end for _, end in self._rows_in(written))])]

    def parse(self, stretch: RowStretch) -> RowBatch:
        builder = TreeBuilder()
        parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler = builder.start
        parser.EndElementHandler = builder.end
        parser.CharacterDataHandler = builder.data
        rows = stretch.written
        if not stretch.is_plain:
            rows = b"".join(rows[start:end] for start, end in self._rows_in(rows))
        try:
            parser.Parse(b"<_>%s</_>" % rows, True)
        except expat.ExpatError as error:
            raise Withdrawn(f"an element is not well formed: {expat.ErrorString(error.code)}") from None
        elements = builder.close()
        if len(elements) != stretch.rows:
            raise Withdrawn("an element is not well formed")
        return ValueBatch([_fields(element, depth=0, is_in_text=False) for element in elements])

    def may_go_on(self, data: bytes) -> bool:
        start = self._row_start.search(data)
        return start is not None and not self._leaves_parent(data, 0, start.start())

    def holds_row(self, text: bytes) -> bool:
        return self._row_start.search(text) is not None

    def breaks_off(self, rest: bytes) -> bool:
        starts = self._row_start.findall(rest)
        return len(starts) == 1 and self._row_start.match(rest.lstrip()) is not None

    def _leaves_parent(self, data: bytes, start: int, end: int) -> bool:
        """Rows may go on under another parent of the same name, as tests do in the next suite."""
        slashes = self._parent_tags.findall(data, start, end)
        return slashes[-1:] == [b"/"]

    def _rows_in(self, data: bytes) -> Iterator[tuple[int, int]]:
        """Where each whole row's element starts, and where it ends with its line."""
        depth = start = end = 0
        for tag in self._tags.finditer(data):
            if tag[1] is None:
                continue
            if not depth:
                start = tag.start()
                if tag[1] or self._leaves_parent(data, end, start):
                    return
            if tag[1]:
                depth -= 1
            elif not tag[0].endswith(b"/>"):
                depth += 1
            if not depth:
                line_end = _TO_LINE_END.match(data, tag.end())
                end = line_end.end() if line_end else tag.end()
                yield start, end


def _fields(element: Element, depth: int, *, is_in_text: bool) -> dict[str, Any]:
    """A name that comes more than once holds a list.

    An element's text includes that of the markup in it, unless an outer element's text already does. So however deep
    the markup is, no text is held more than twice.
    """
    if depth > MAX_DEPTH:
        raise Withdrawn(f"it is nested more than {MAX_DEPTH} levels deep")
    fields: dict[str, Any] = element.attrib
    own_text = element.text or ""
    for child in element:
        own_text += child.tail or ""
    has_text = bool(own_text) and not own_text.isspace()

    for child in element:
        value: object = child.text or ""
        if child.attrib or len(child):
            value = _fields(child, depth + 1, is_in_text=is_in_text or has_text)
        if child.tag not in fields:
            fields[child.tag] = value
        elif type(fields[child.tag]) is list:
            fields[child.tag].append(value)
        else:
            fields[child.tag] = [fields[child.tag], value]
    if has_text:
        fields[_TEXT] = own_text if is_in_text else "".join(element.itertext())
    return fields
