"""What git prints: the commits, and the files of a diff, each with the lines that it gains and loses."""

import re
from dataclasses import dataclass

from mcpcap.maps.outline.outliner import LOOKAHEAD, Outliner, RawEntry, clip_path
from mcpcap.maps.outline.paths import SeenPaths
from mcpcap.maps.windows import TextWindow
from mcpcap.reading.text.opening import Opening

_COMMIT_LEVEL = 0
_FILE_LEVEL = 1

# Every line that is no part of a hunk. Each branch starts with one character, which `re` tests without a call.
_OUTSIDE_HUNKS = rb"""\n^(?:
    [^-+\ @\\\r\n] (?: (?<=d)iff\ (?P<command>-.{1,1000})
                     | (?:(?<=c)ommit|(?<=F)rom)\ (?P<commit>[0-9a-f]{7,})\b(?=.*+\n^[A-Za-z]++:)
                     | .*+(?:\n^(?!diff\ |commit\ |From\ )[^-+\ @\\\n].*+)*+ )
  | --(?: -\ (?P<old>.{1,1000})(?=\n^\+\+\+\ (?P<new>.{1,1000}+)\n^(?:@@\ |@@@|Binary\ |\r?\n^---\ |\Z))
        | \ \r?(?=\n^\d++\.\d) )  # the signature of a mailed patch
)"""
# What follows a commit's hash: its headers, and its subject in a header or as the first line of its message.
_SUBJECT = rb".*+(?:\n^(?!Subject:)[A-Z][\w-]*+:.*+){0,8}+(?:\n^Subject:\ |\n^\r?\n^\ {4})(.{1,200}+)"
_SHORT_HASH = 10
# `--word-diff` and `--color-words` mark changes within lines, and put no sign before them.
_WORD_DIFF = re.compile(
    rb"\n@@ .*+\n(?:[^-+ \\\r\n]|(?:.*+\n){0,3}?.{0,500}?(?:\[-[^\]\n]{1,200}-\]|\{\+[^}\n]{1,200}\+\}))"
)


@dataclass(slots=True)
class _Change:
    line: int
    path: bytes
    is_countable: bool
    has_hunks: bool = False
    added: int = -1  # The `+++` line is counted with them.
    removed: int = 0

    def entry(self) -> RawEntry:
        text = clip_path(self.path)
        if self.has_hunks and self.is_countable and self.added + self.removed > 0:
            text += b" (+%d -%d)" % (self.added, self.removed)
        return _FILE_LEVEL, self.line, text


class DiffOutliner(Outliner):
    """It counts the files, or in a text of several commits the commits."""

    noun = "files"
    counted_level = _FILE_LEVEL
    sums_up = True

    def __init__(self, opening: Opening) -> None:
        super().__init__(opening, _OUTSIDE_HUNKS)
        self._subject = self.compile(_SUBJECT)
        self._numbered_signs = [self.compile(rb"\n^\+"), self.compile(rb"\n^-")] if opening.numbering else None
        word_hunks = len(_WORD_DIFF.findall(opening.text, 0, 4 * LOOKAHEAD))
        self._has_signs = 2 * word_hunks <= opening.text.count(b"\n@@ ", 0, 4 * LOOKAHEAD)
        self._change: _Change | None = None
        self._in_hunks = False
        self._seen = SeenPaths()
        self._commits = 0
        self._changes = 0

    def entries(self, window: TextWindow) -> list[RawEntry]:
        entries = []
        done = window.start
        for line, found in self.numbered(window):
            self._count_signs(window.text, done, found.start())
            done = found.start() + 1
            self._in_hunks = False
            if found["commit"]:
                entries += self.last_entries()
                entries.append(self._commit(line, found))
            elif found["command"]:
                entries += self.last_entries()
                # A merge has a column of signs for each parent.
                is_merge = found["command"].startswith((b"--cc", b"--combined"))
                self._change = _Change(line, _path_in(found["command"]), is_countable=self._has_signs and not is_merge)
            elif found["new"]:
                if self._change is None or self._change.has_hunks:
                    entries += self.last_entries()
                    self._change = _Change(line, b"", is_countable=self._has_signs)
                is_deleted = found["new"].startswith(b"/dev/null")
                self._change.path = _path(found["old"] if is_deleted else found["new"])
                self._in_hunks = self._change.has_hunks = True
        self._count_signs(window.text, done, window.end)
        return entries

    def last_entries(self) -> list[RawEntry]:
        change, self._change = self._change, None
        if change is None:
            return []
        self._changes += 1
        if self.counted_level == _FILE_LEVEL:
            self.total = self._changes
            if self._seen.may_repeat(change.path):
                self.noun = "changes to files"
        return [change.entry()]

    def summary(self, named: int) -> str:
        if self.counted_level == _COMMIT_LEVEL and self._changes > 1:
            return f"{super().summary(named)}, with {self._changes:,} changes to files in all"
        return super().summary(named)

    def _commit(self, line: int, found: re.Match[bytes]) -> RawEntry:
        self._commits += 1
        if self._commits > 1:
            self.noun = "commits"
            self.counted_level = _COMMIT_LEVEL
            self.total = self._commits
        subject = self._subject.match(found.string, found.end(), found.end() + LOOKAHEAD)
        return _COMMIT_LEVEL, line, b"commit %s %s" % (found["commit"][:_SHORT_HASH], subject[1] if subject else b"")

    def _count_signs(self, text: bytes, start: int, end: int) -> None:
        """In the lines whose preceding line end is in this range."""
        change = self._change
        if change is None:
            return
        if not self._in_hunks:
            # If something has broken into its hunks, it is not known which lines belong to them.
            if change.has_hunks and text.find(b"\n@@ -", start, end + 4) >= 0:
                change.is_countable = False
        elif self._numbered_signs:
            plus, minus = self._numbered_signs
            change.added += sum(sign.start() < end for sign in plus.finditer(text, start, end + 32))
            change.removed += sum(sign.start() < end for sign in minus.finditer(text, start, end + 32))
        else:
            change.added += text.count(b"\n+", start, end + 1)
            change.removed += text.count(b"\n-", start, end + 1)


def _path(header: bytes) -> bytes:
    path = header.partition(b"\t")[0].rstrip(b"\r").strip(b'"')
    return path[2:] if path.startswith((b"a/", b"b/")) else path


def _path_in(command: bytes) -> bytes:
    _, separator, path = command.replace(b' "b/', b" b/").rpartition(b" b/")
    if not separator:
        path = command.rpartition(b" ")[2]
    return path.rstrip(b'"\r')
