"""The headings of Markdown, reStructuredText and HTML."""

import re
from itertools import takewhile

from mcpcap.maps.outline.outliner import WIDTH, Outliner, RawEntry
from mcpcap.maps.windows import TextWindow
from mcpcap.reading.text.opening import Opening

# A heading, or a rule of one character: a fence, or the line under a title.
_MARKED = rb"""\n^(\ {0,3}+)(?=[-\#=`~\^*"+'.:_])(?:
    \1\#(\#{0,5}+)[\ \t]++(?=\S) | (```++|~~~++|([-=~\^*"+\#'.:_])\4++(?=\ *+\r?$))
)(.{0,200}+)"""
# The line above a title is empty, an overline, a label, or the end of an indented block.
_TITLE = rb"""\n^(?:([-=\^*"+\#'~`.:_])\1\1++|\.\.\ _.*|\ \ \ .*|)[\ \t\r]*+\n(^(\ ?[^\s].*+))\Z"""
_NO_TITLE = re.compile(rb"#+ |```|[-*>] |[-=~*_]+$")
_LONGEST_TITLE = 1024
# A longer row of tildes underlines a title.
_FENCE = re.compile(rb"\n( {0,3}+)(```++|~~~(?!~))(.*)")
_LONGEST_FENCE = 10
FENCE_BYTES = 2 * _LONGEST_FENCE + 3

_HTML_HEADING = rb"<[hH]([1-6])\b[^<>]{0,500}+>((?:[^<]{1,500}+|<(?!/?[hH][1-6])){0,60}+)"
_TAG = re.compile(rb"<[^<>]*+>")


class Fences:
    """Follows Markdown's code fences."""

    def __init__(self) -> None:
        self.open = b""
        """The rule that opened the fence that the text is now in."""

    def take(self, indent: bytes, rule: bytes, rest: bytes) -> None:
        if self.open:
            if rule.startswith(self.open) and not rest.strip():
                self.open = b""
        # An indented bare rule mostly closes a fence that a list item's own line opened.
        elif rule[:1] in b"`~" and b"`" not in rest and (not indent or rest.strip()):
            self.open = rule


def fences_around(head: bytes, tail: bytes) -> tuple[bytes, bytes]:
    """The lines that close a fence that the head leaves open, and open one that the tail starts in."""
    return _closing(head), _reopening(tail)


def _closing(head: bytes) -> bytes:
    fences = Fences()
    for indent, rule, rest in _FENCE.findall(b"\n" + head):
        fences.take(indent, rule, rest)
    if not 0 < len(fences.open) <= _LONGEST_FENCE:
        return b""
    return fences.open + b"\n" if head.endswith(b"\n") else b"\n" + fences.open + b"\n"


def _reopening(tail: bytes) -> bytes:
    """A tail that starts in a fence has an odd number of bare rules before the first one that names a language."""
    rules = _FENCE.findall(b"\n" + tail)
    bare = [rule for _, rule, _ in takewhile(lambda found: not found[2].strip(), rules)]
    if len(bare) % 2 == 1 and len(bare[0]) <= _LONGEST_FENCE:
        return bytes(bare[0]) + b"\n"
    return b""


class MarkupOutliner(Outliner):
    noun = "headings"

    def __init__(self, opening: Opening) -> None:
        super().__init__(opening, _MARKED)
        self._title = self.compile(_TITLE)
        self._fences = Fences()
        # In reStructuredText, the order in which the ways to underline first come gives their levels.
        self._levels: dict[bytes, int] = {}

    def entries(self, window: TextWindow) -> list[RawEntry]:
        # Each heading's level, the place of its marks, how many lines above them it is, and its text.
        headings: list[tuple[int, int, int, bytes]] = []
        fences = self._fences
        for found in self.find(window):
            indent, hashes, rule, _, rest = found.groups()
            if hashes is not None:
                if not fences.open:
                    headings.append((len(hashes) + 1, found.start(), 0, found[0][1:]))
                continue
            may_underline = not (rule == b"```" or fences.open or indent or rest.strip())
            if may_underline and (title := self._title_above(window.text, found.start(), rule)):
                level, text = title
                headings.append((level, found.start(), 1, text))
            else:
                fences.take(indent, rule, rest)
        self.total += len(headings)
        lines = window.lines_at([place for _, place, _, _ in headings])
        return [(level, line - above, text) for line, (level, _, above, text) in zip(lines, headings, strict=True)]

    def _title_above(self, text: bytes, end: int, rule: bytes) -> tuple[int, bytes] | None:
        """The level and the text of the title that ends at `end`, if the rule below it underlines one."""
        start = text.rfind(b"\n", max(0, end - _LONGEST_TITLE), end)
        if start < 0:
            return None
        before = text.rfind(b"\n", max(0, start - _LONGEST_TITLE), start)
        title = self._title.match(text[before:end] if start else b"\n" + text[:end])
        if title is None:
            return None
        overline, line, words = title[1] or b"", title[2], title[3].strip()
        is_front_matter = overline == b"-" and before == 0 and rule == b"---"
        is_markdown = rule[:1] in b"=-" and len(rule) > 2
        is_long_enough = len(rule) >= len(words.decode(errors="ignore"))
        if is_front_matter or not (is_markdown or is_long_enough) or _NO_TITLE.match(words):
            return None
        return self._levels.setdefault(rule[:1] + overline, len(self._levels) + 1), line


class HtmlOutliner(Outliner):
    """A page may be all one line, so an entry is the heading's element, without attributes or inner tags."""

    noun = "headings"

    def __init__(self, opening: Opening) -> None:
        super().__init__(opening, _HTML_HEADING)

    def entries(self, window: TextWindow) -> list[RawEntry]:
        entries = []
        for line, found in self.numbered(window):
            words = b" ".join(_TAG.sub(b"", found[2]).split())[: 2 * WIDTH]
            entries.append((int(found[1]), line, b"<h%s>%s" % (found[1], words)))
        self.total += len(entries)
        return entries
