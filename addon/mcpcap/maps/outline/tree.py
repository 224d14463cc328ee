"""Documents that are trees: the outer nodes of YAML, XML or a page's snapshot, and the tables of TOML.

An item of a list looks like all the others, so its entry has the field that names it.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from mcpcap.maps.outline.outliner import LOOKAHEAD, REST, WIDTH, Outliner, RawEntry
from mcpcap.maps.windows import TextWindow
from mcpcap.reading.text.kinds import TOML_TABLE
from mcpcap.reading.text.opening import Opening

# The outer nodes are those of as many levels as it takes to hold this part of the opening's nodes.
_OUTER = 0.05
_JUDGED_BYTES = 32 * 1024
# The keys that name an item, the best first.
_NAME_KEYS = [b"name", b"title", b"label", b"testName", b"artifactId", b"id", b"key", b"path"]
_NAME_KEY = rb"(?:%s)" % b"|".join(_NAME_KEYS)


def _deepest_outer(depths: Iterable[int]) -> int:
    counts = Counter(depths)
    held = 0
    for depth in sorted(counts):
        held += counts[depth]
        if held > _OUTER * counts.total():
            return depth
    return 0


_DIALOG_LEVEL = -1
_HEADING_LEVEL = 0
# A snapshot's wrappers have no name and say nothing, and neither do comments, addresses and bare text.
_TELLING = (
    rb"(?=\S)(?!\#|```|-\ (?:/|text:|(?:generic|listitem|paragraph|row|rowgroup|cell|group)\ \[ref=\w++\]:?\r?$))"
)
_INDENT = re.compile(rb"\n(\ *+)" + _TELLING, re.MULTILINE)
# A dialog, and a heading without a name, come with their first lines, which hold their words.
_NODE = rb"""\n^(?:
    (?P<outer>\ {0,%(deepest)d}+)%(telling)s(?!%(role)s(?:alert|dialog|heading))%(rest)s
  | (?P<indent>\ *+)%(role)s(?: (?P<dialog>alert|dialog|alertdialog)(?=[\ :\r\n]).*+(?:\n^(?P=indent)\ .*+){0,8}+
                              | heading\ (?:".*+|.*+(?:\n^(?P=indent)\ .*+){0,2}+) )
)"""
_ROLE = rb"(?:-\ '?|uid=\S++\ )"
# A document of a stream, or an item of a list, whose first line doesn't name it.
_UNNAMED_ITEM = re.compile(rb"\n(?:---\s*+\Z|( *+)- (?!%s:)[\w-]++:(?: |\s*+\Z))" % _NAME_KEY)
_NEXT_DOCUMENT = re.compile(rb"\n---")
_YAML_NAME = re.compile(rb"\n( *+)((%s): ++[^\s|>].{0,100})" % _NAME_KEY)


class TreeOutliner(Outliner):
    noun = "main nodes"

    def __init__(self, opening: Opening) -> None:
        deepest = _deepest_outer(map(len, _INDENT.findall(opening.text, 0, _JUDGED_BYTES)))
        parts = {b"deepest": deepest, b"telling": _TELLING, b"role": _ROLE, b"rest": REST}
        super().__init__(opening, _NODE % parts)
        self._last_line = 0

    def entries(self, window: TextWindow) -> list[RawEntry]:
        entries = []
        for line, found in self.numbered(window):
            if line <= self._last_line:  # It came with a node of the last window.
                continue
            if found["outer"] is not None:
                entries.append((len(found["outer"]) + 1, line, _named_yaml_node(found)))
                continue
            level = _DIALOG_LEVEL if found["dialog"] else _HEADING_LEVEL
            for number, text in enumerate(found[0][1:].split(b"\n"), line):
                entries.append((level, number, text[: 2 * WIDTH]))
                self._last_line = number
        self.total += len(entries)
        return entries


@lru_cache
def _line_indented_at_most(spaces: int) -> re.Pattern[bytes]:
    return re.compile(rb"\n {0,%d}+\S" % spaces)


def _named_yaml_node(found: re.Match[bytes]) -> bytes:
    item = _UNNAMED_ITEM.match(found[0])
    if item is None:
        return found[0][1:]
    indent = item[1]
    next_item = _NEXT_DOCUMENT if indent is None else _line_indented_at_most(len(indent))
    reach = found.end() + LOOKAHEAD
    end = next_item.search(found.string, found.end(), reach)
    names = _YAML_NAME.findall(found.string, found.end(), end.start() if end else reach)
    if not names:
        return found[0][1:]
    _, field, _ = min(names, key=lambda name: (len(name[0]), _NAME_KEYS.index(name[2])))
    start = b"---" if indent is None else indent + b"-"
    return b"%s %s %s" % (start, "…".encode(), field)


_NEXT_TABLE = re.compile(rb"\n\[")
_TOML_NAME = re.compile(rb"\n[ \t]*+((%s) *+=.{1,100})" % _NAME_KEY)
_TOML_FIELD = re.compile(rb"\n[ \t]*+([\w-]++ *+=.{1,100})")


class TomlOutliner(Outliner):
    noun = "tables"

    def __init__(self, opening: Opening) -> None:
        super().__init__(opening, rb"\n^[\ \t]*+(%s)" % TOML_TABLE)

    def entries(self, window: TextWindow) -> list[RawEntry]:
        entries = []
        for line, found in self.numbered(window):
            header = found[1]
            level = header.count(b".")
            if header.startswith(b"[["):
                header += _toml_name(window.text[found.end() : found.end() + LOOKAHEAD])
            entries.append((level, line, header))
        self.total += len(entries)
        return entries

    def shorten(self, lines: bytes) -> bytes:
        return re.sub(rb"\]\] %s *+= *+" % _NAME_KEY, b"]] ", lines)


def _toml_name(after_header: bytes) -> bytes:
    """The field that names the item, or else its first."""
    fields = _NEXT_TABLE.split(after_header, maxsplit=1)[0]
    if names := _TOML_NAME.findall(fields):
        field, _ = min(names, key=lambda name: _NAME_KEYS.index(name[1]))
        return b" %s" % field
    first = _TOML_FIELD.search(fields)
    return b" " + first[1] if first else b""


# Comments and character data are matched so that the tags in them are not.
_TAG = rb"""<(?: !--(?s:.*?)(?:-->|\Z) | !\[CDATA\[(?s:.*?)(?:\]\]>|\Z) | (?P<closing>/)
               | (?P<tag>[A-Za-z_][\w:.-]*+)(?P<attributes>(?:[^<>"']++|"[^<"]*+"|'[^<']*+')*+)> )"""
_XML_ATTRIBUTE = re.compile(rb"""[\s:]((%s)=(?:"[^"]{1,100}|'[^']{1,100}))""" % _NAME_KEY, re.IGNORECASE)
# Among the children that come first and hold only text.
_XML_CHILDREN = re.compile(rb"(?:\s*+<[\w:.-]++[^<>]*+(?:(?<=/)>|>[^<]*+</[^<>]*+>))*+")
_XML_CHILD = re.compile(rb"(<(%s)>[^<]{1,100})" % _NAME_KEY, re.IGNORECASE)
_LOWER_NAME_KEYS = [key.lower() for key in _NAME_KEYS]


class XmlOutliner(Outliner):
    """A document may be all one line, so depth is told from the tags, and an entry is a tag with its name."""

    noun = "main elements"

    def __init__(self, opening: Opening) -> None:
        super().__init__(opening, _TAG)
        self._depth = 0
        self._done = 0
        """The offset at which the last match ended."""
        first_tags = self._pattern.finditer(opening.text, 0, _JUDGED_BYTES)
        self._deepest = max(1, _deepest_outer(depth for depth, _ in self._opening_tags(first_tags)))
        self._depth = 0

    def entries(self, window: TextWindow) -> list[RawEntry]:
        tags = [tag for tag in self.find(window) if window.offset + tag.start() >= self._done]
        if tags:
            self._done = window.offset + tags[-1].end()
        outer = [(depth, tag) for depth, tag in self._opening_tags(tags) if depth <= self._deepest]
        self.total += len(outer)
        lines = window.lines_at([tag.start() for _, tag in outer])
        return [(depth, line, b" " * depth + _named_tag(tag)) for line, (depth, tag) in zip(lines, outer, strict=True)]

    def _opening_tags(self, tags: Iterable[re.Match[bytes]]) -> list[tuple[int, re.Match[bytes]]]:
        """Each with its depth."""
        found = []
        for tag in tags:
            if tag["closing"]:
                self._depth = max(0, self._depth - 1)
            elif tag["tag"]:
                found.append((self._depth, tag))
                if not tag["attributes"].endswith(b"/"):
                    self._depth += 1
        return found


def _named_tag(tag: re.Match[bytes]) -> bytes:
    def best(names: list[tuple[bytes, bytes]]) -> bytes:
        field, _ = min(names, key=lambda name: _LOWER_NAME_KEYS.index(name[1].lower()))
        return b" ".join(field.split())

    if attributes := _XML_ATTRIBUTE.findall(tag["attributes"]):
        name = best(attributes)
        quote = name.partition(b"=")[2][:1]
        return b"<%s %s%s>" % (tag["tag"], name, quote)
    if not tag["attributes"].endswith(b"/"):
        children = _XML_CHILDREN.match(tag.string, tag.end(), tag.end() + LOOKAHEAD)
        if children and (names := _XML_CHILD.findall(children[0])):
            return b"<%s> %s" % (tag["tag"], best(names))
    return b" ".join(tag[0][: 2 * WIDTH].split())
