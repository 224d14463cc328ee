"""The headings of Markdown, reStructuredText and HTML."""

import re

from mcpcap.maps.outline.opening import Opening
from mcpcap.maps.outline.outliner import WIDTH, Outliner, RawEntry, TextWindow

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

_HTML = re.compile(rb"(?:.*\n){0,6}?\s*(?><\?xml.*?>\s*|<!--.*?-->\s*)*+<(?:!doctype html|html|head|body)\b", re.I)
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
    closing = _left_open(head)
    closing = b"\n" * (not head.endswith(b"\n")) + closing + b"\n" if closing else b""
    # Read by itself, such a tail has a bare fence first, and leaves one open or has a language on a closing one.
    rules = _FENCE.findall(b"\n" + tail)
    bare = next((at for at, (_, _, rest) in enumerate(rules) if rest.strip()), len(rules))
    reopening = rules[0][1] + b"\n" if bare % 2 and len(rules[0][1]) <= _LONGEST_FENCE else b""
    return closing, reopening


def _left_open(text: bytes) -> bytes:
    fences = Fences()
    for indent, rule, rest in _FENCE.findall(b"\n" + text):
        fences.take(indent, rule, rest)
    return fences.open if len(fences.open) <= _LONGEST_FENCE else b""


class MarkupOutliner(Outliner):
    kind = "prose"
    noun = "headings"

    def __init__(self, opening: Opening) -> None:
        super().__init__(opening, _MARKED)
        self._title = self.compile(_TITLE)
        self._fences = Fences()
        # In reStructuredText, the order in which the ways to underline first come gives their levels.
        self._levels: dict[bytes, int] = {}

    def entries(self, window: TextWindow) -> list[RawEntry]:
        headings: list[tuple[int, re.Match[bytes], bytes]] = []
        fences = self._fences
        for found in self.find(window):
            indent, hashes, rule, _, rest = found.groups()
            if hashes is not None:
                if not fences.open:
                    headings.append((len(hashes) + 1, found, found[0][1:]))
            elif not (fences.open or indent or rule == b"```" or rest.strip()) and (title := self._above(found, rule)):
                headings.append(title)
            else:
                fences.take(indent, rule, rest)
        self.total += len(headings)
        lines = zip(self.numbers(window, [found for _, found, _ in headings]), headings, strict=True)
        return [(level, line - (found[2] is None), text) for line, (level, found, text) in lines]

    def _above(self, found: re.Match[bytes], rule: bytes) -> tuple[int, re.Match[bytes], bytes] | None:
        """The title that a rule underlines, if it does."""
        text, end = found.string, found.start()
        start = text.rfind(b"\n", max(0, end - _LONGEST_TITLE), end)
        if start < 0:
            return None
        before = text.rfind(b"\n", max(0, start - _LONGEST_TITLE), start)
        title = self._title.match(text[before:end] if start else b"\n" + text[:end])
        if not title or (title[1] == b"-" and not before and rule == b"---"):  # The latter is front matter.
            return None
        words = title[3].strip()
        is_markdown = rule[:1] in b"=-" and len(rule) > 2
        if not (is_markdown or len(rule) >= len(words.decode(errors="ignore"))) or _NO_TITLE.match(words):
            return None
        return self._levels.setdefault(rule[:1] + (title[1] or b""), len(self._levels) + 1), found, title[2]


def is_html(opening: Opening) -> bool:
    return _HTML.match(opening.text, 0, 2048) is not None


class HtmlOutliner(Outliner):
    """A page may be all one line, so an entry is the heading's element, without attributes or inner tags."""

    kind = "prose"
    noun = "headings"

    def __init__(self, opening: Opening) -> None:
        super().__init__(opening, rb"<[hH]([1-6])\b[^<>]{0,500}+>((?:[^<]{1,500}+|<(?!/?[hH][1-6])){0,60}+)")

    def entries(self, window: TextWindow) -> list[RawEntry]:
        entries, headings = [], self.find(window)
        # A match is inside its line, and not at the line end before it.
        for next_line, found in zip(self.numbers(window, headings), headings, strict=True):
            words = b" ".join(_TAG.sub(b"", found[2]).split())[: 2 * WIDTH]
            entries.append((int(found[1]), next_line - 1, b"<h%s>%s" % (found[1], words)))
        self.total += len(entries)
        return entries

    def may_be_log(self, window: TextWindow, entries: list[RawEntry]) -> bool:
        return b"</" not in window.text[-1024:] and super().may_be_log(window, entries)
