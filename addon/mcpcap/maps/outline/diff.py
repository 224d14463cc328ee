"""The files of a diff, each with the lines that it gains and loses."""

import re
from dataclasses import dataclass

from mcpcap.maps.outline.opening import Opening
from mcpcap.maps.outline.outliner import Outliner, RawEntry, TextWindow, clip_path

# Every line that is no part of a hunk.
_OUTSIDE_HUNKS = rb"""\n^(?:
    [^-+\ @\\\r\n] (?: (?<=d)iff\ (?P<command>-.{1,1000}) | (?P<commit>(?<=c)ommit|(?<=F)rom)\ [0-9a-f]{7,}\b.{0,80}
                     | .*+(?:\n^(?!diff\ |commit\ |From\ )[^-+\ @\\\n].*+)*+ )
  | --(?: -\ (?P<old>.{1,1000})(?=\n^\+\+\+\ (?P<new>.{1,1000}+)\n^(?:@@\ |@@@|Binary\ |\r?\n^---\ |\Z))
        | \ \r?(?=\n^\d++\.\d) )  # the signature of a mailed patch
)"""
_FIRST_FILE = re.compile(rb"\n(?:diff --git |--- .*\n\+\+\+ )")
_IN_DIFF = re.compile(rb"\n(?:[-+ ]|@@|diff |index |new |deleted |rename |similarity |Binary |commit |Author:|Date:)")


def is_diff(opening: Opening) -> bool:
    return opening.share(_IN_DIFF) > 0.7 and _FIRST_FILE.search(opening.text) is not None


@dataclass(slots=True)
class _Change:
    line: int
    path: bytes
    has_hunks: bool = False
    is_countable: bool = True
    added: int = -1  # The `+++` line is counted with them.
    removed: int = 0

    def entry(self) -> RawEntry:
        counts = b" (+%d -%d)" % (self.added, self.removed) if self.has_hunks and self.is_countable else b""
        return 1, self.line, clip_path(self.path) + counts


class DiffOutliner(Outliner):
    kind = "diff"
    noun = "files"
    counted = range(1, 2)
    sums_up = True

    def __init__(self, opening: Opening) -> None:
        super().__init__(opening, _OUTSIDE_HUNKS)
        self._signs = [self.compile(rb"\n^" + sign) for sign in (rb"\+", b"-")] if opening.numbering else []
        self._change: _Change | None = None
        self._in_hunks = False
        self._commits = 0

    def entries(self, window: TextWindow) -> list[RawEntry]:
        entries = []
        done = window.start
        outside = self.find(window)
        for line, found in zip(self.numbers(window, outside), outside, strict=True):
            self._count(window.text, done, found.start())
            done, self._in_hunks = found.start() + 1, False
            if found["commit"]:
                entries += [*self.last_entries(), (0, line, found[0][1:])]
                self._commits += 1
                self.noun = "files" if self._commits == 1 else "changes to files"
            elif command := found["command"]:
                entries += self.last_entries()
                # A merge has a column of signs for each parent.
                is_merge = command.startswith((b"--cc", b"--combined"))
                self._change = _Change(line, _path_in(command), is_countable=not is_merge)
            elif found["new"]:
                if self._change is None or self._change.has_hunks:
                    entries += self.last_entries()
                    self._change = _Change(line, b"")
                self._change.path = _path(found["old" if found["new"].startswith(b"/dev/null") else "new"])
                self._in_hunks = self._change.has_hunks = True
        self._count(window.text, done, window.end)
        return entries

    def last_entries(self) -> list[RawEntry]:
        change, self._change = self._change, None
        self.total += change is not None
        return [change.entry()] if change else []

    def may_be_log(self, window: TextWindow, entries: list[RawEntry]) -> bool:
        return not self._in_hunks

    def _count(self, text: bytes, start: int, end: int) -> None:
        """The lines whose preceding line end is in this range."""
        if not (change := self._change):
            return
        if not self._in_hunks:
            # Something has broken into its hunks, so which lines belong to them is not known.
            change.is_countable &= not change.has_hunks or text.find(b"\n@@ -", start, end + 4) < 0
        elif self._signs:
            added, removed = (
                sum(at.start() < end for at in sign.finditer(text, start, end + 32)) for sign in self._signs
            )
            change.added += added
            change.removed += removed
        else:
            change.added += text.count(b"\n+", start, end + 1)
            change.removed += text.count(b"\n-", start, end + 1)


def _path(header: bytes) -> bytes:
    path = header.partition(b"\t")[0].rstrip(b"\r").strip(b'"')
    return path[2:] if path.startswith((b"a/", b"b/")) else path


def _path_in(command: bytes) -> bytes:
    _, found, path = command.replace(b' "b/', b" b/").rpartition(b" b/")
    return (path if found else command.rpartition(b" ")[2]).rstrip(b'"\r')
