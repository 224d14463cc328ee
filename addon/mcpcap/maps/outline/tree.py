"""An indented tree, such as YAML or the snapshot of a page: its outer nodes, headings, dialogs and alerts."""

import re
from collections import Counter

from mcpcap.maps.outline.opening import Opening
from mcpcap.maps.outline.outliner import OPTIONAL, REST, WIDTH, Outliner, RawEntry, TextWindow

_NODE = re.compile(
    rb"""\n *+(?:- |uid=|(?:[^\s:"']++|"[^"\n]*+"|'[^'\n]*+'):(?:\r?$| (?!.*[,;{]\r?$))|#)""", re.MULTILINE
)
_YAML_START = re.compile(rb"(?:\n(?:#.*+|---|)\r?(?=\n))*+\n[a-z][\w.-]*+:\s")
_PARENT = re.compile(rb"\n( *+)(?:[^\n#].*:\r?|uid=.*)\n\1(?: |- )")
# The outer nodes are those of as many levels as it takes to hold this part of the opening's nodes.
_OUTER = 0.05
_JUDGED_BYTES = 32 * 1024
_DIALOG = -1

# A snapshot's wrappers have no name and say nothing, and neither do comments, addresses and bare text.
_TELLING = (
    rb"(?=\S)(?!\#|```|-\ (?:/|text:|(?:generic|listitem|paragraph|row|rowgroup|cell|group)\ \[ref=\w++\]:?\r?$))"
)
_INDENT = re.compile(rb"\n(\ *+)" + _TELLING, re.MULTILINE)
# A dialog, and a heading without a name, come with their first lines, which hold their words.
_ENTRY = rb"""\n^(?:
    (\ {0,%(deepest)d}+)%(telling)s(?!%(role)s(?:alert|dialog|heading))%(rest)s
  | (\ *+)%(role)s(?: (alert|dialog|alertdialog)(?=[\ :\r\n]).*+(?:\n^\2\ .*+){0,8}+
                    | heading\ (?:".*+|.*+(?:\n^\2\ .*+){0,2}+) )
)"""
_PARTS = {b"role": rb"(?:-\ '?|uid=\S++\ )", b"telling": _TELLING, b"rest": REST}


def is_tree(opening: Opening) -> bool:
    # YAML may hold long scripts or descriptions.
    needed = 0.4 if _YAML_START.match(opening.text) else 0.7
    return opening.share(_NODE) > needed and opening.share(_PARENT) > 0.02


class TreeOutliner(Outliner):
    kind = "tree"
    noun = "main nodes"
    counted = range(_DIALOG, OPTIONAL)

    def __init__(self, opening: Opening) -> None:
        indents = Counter(map(len, _INDENT.findall(opening.text, 0, _JUDGED_BYTES)))
        deepest, wanted = 0, _OUTER * indents.total()
        for deepest in sorted(indents):
            if (wanted := wanted - indents[deepest]) < 0:
                break
        super().__init__(opening, _ENTRY % {**_PARTS, b"deepest": deepest})
        self._last_line = 0

    def entries(self, window: TextWindow) -> list[RawEntry]:
        entries, nodes = [], self.find(window)
        for line, found in zip(self.numbers(window, nodes), nodes, strict=True):
            if line <= self._last_line:  # It came with a node of the last window.
                continue
            if found.lastindex == 1:
                entries.append((len(found[1]) + 1, line, found[0][1:]))
            else:
                level, lines = _DIALOG if found[3] else 0, found[0].split(b"\n")[1:]
                entries += [(level, number, text[: 2 * WIDTH]) for number, text in enumerate(lines, line)]
                self._last_line = entries[-1][1]
        self.total += len(entries)
        return entries
