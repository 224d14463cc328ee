"""The words that say what was left out and how to get it, and the patterns that find them again."""

import json
import re
import shlex
from dataclasses import dataclass
from typing import Literal

from mcpcap.common.printable import escaped
from mcpcap.common.sizes import human

KEY = "_mcpcap"
# Matches every mark and marker, in any dialect that a client's schema validator may have.
PATTERN = "truncated .*mcpcap"
# What stands in for base64 inside a text. A cut must not split one.
NOTE = re.compile(rb"\[\.\.\. [0-9.]+ [KMGT]?B truncated by mcpcap: base64 \.\.\.\]")
# It is no marker: the copy may be written back.
COMPLETE = b"[mcpcap took the white space out of this JSON so that it fits. It is complete.]"
# A JSON value no longer than this stays: its mark would save nothing.
SHORTEST_CUT = len(b'"[... 1023.9 KB truncated by mcpcap ...]"')

_CLOSING = "Partial copy made by mcpcap: do not write it back. ...]"
# A path is the server's text. A longer one would crowd out the data.
_LONGEST_PATH = 160
_LONGEST_QUOTED = 40
_WORD = re.compile(r"(?!(?:true|false|null)\Z)[^\W\d]\w*(?:[-./@]\w+)*")
_SUGGESTED_LINES = 200


def _folded(words: str) -> str:
    """A pattern for the words, with white space anywhere or nowhere."""
    return "".join(rf"{re.escape(letter)}\s*+" for letter in words.replace(" ", ""))


# Every mark and marker opens with an amount and the word "truncated". Then comes our name, or what was returned.
_AMOUNT = rf"[0-9.\s]{{1,99}}+(?:[KMGT]\s*+)?B\s*+|{_folded('items')}[-0-9\s]{{1,99}}+"
_OPENING = re.compile(
    rf"{_folded('[...')}(?:{_AMOUNT}){_folded('truncated')}(?:(?P<named>{_folded('by mcpcap')})|{_folded('(returned')})"
)
# A full marker names us only at its end, which is no further away than this.
_REST_OF_MARKER = re.compile(rf"(?:\S\s*+){{0,4000}}?{_folded('made by mcpcap')}")

type Way = Literal["line", "offset", "pattern", "sql", "range", "whole", "bytes"]


@dataclass(frozen=True, slots=True)
class Gap:
    """One place where something was left out."""

    amount: int
    returned: str
    way: Way = "whole"
    """The call of the reader that suits it."""
    path: str = ""
    missing: range = range(0)
    """Rows, items or bytes, from 0: those that `way` counts in."""
    lines: range = range(0)
    """From 1, if it is in a text of many."""
    total: int = 0
    """Of the list, if it is in one."""
    remark: str = ""
    """Goes on from `returned`."""
    digest: str = ""
    may_continue: bool = False
    """Something that is shown speaks of a cursor."""
    has_others: bool = False
    """There are smaller gaps beside it, which a marker's amount includes."""


@dataclass(frozen=True, slots=True)
class Reference:
    """Where an original is kept."""

    handle: str
    file: str


@dataclass(frozen=True, slots=True)
class Advice:
    """What this caller can do about a cut."""

    reader: str | None
    """The reader's name, unless originals are offered as files."""
    hint: str | None
    can_narrow: bool
    names_file: bool = False
    """Whether the original's file is named beside the reader."""
    ran_command: bool = False
    """Whether the call ran a shell command, whose output head, tail and grep can narrow."""
    for_turn: bool = False
    """Whether the other results of the turn made this one's cap smaller."""


def is_marked(text: str) -> bool:
    opening = _OPENING.search(text)
    while opening is not None:
        if opening["named"]:
            return True
        # An end beyond the next opening is found from there, so no part of the text is read twice for it.
        following = _OPENING.search(text, opening.end())
        if _REST_OF_MARKER.match(text, opening.end(), following.start() if following else len(text)):
            return True
        opening = following
    return False


def quoted(text: str) -> str:
    """A server's name or value, short and in a form that can't pass for our words or end the marker."""
    if len(text) <= _LONGEST_QUOTED and _WORD.fullmatch(text):
        return text
    return _string(text[:_LONGEST_QUOTED] + "…" * (len(text) > _LONGEST_QUOTED))


def _string(text: str) -> str:
    return escaped(json.dumps(text, ensure_ascii=False)).replace("...", "…")


def mark(amount: int, detail: str = "") -> bytes:
    """The short form."""
    return f"[... {human(amount)} truncated by mcpcap{detail and ': '}{detail} ...]".encode()


def items_mark(missing: range) -> bytes:
    """For the gap after a rare row."""
    return f"[... items {missing[0]}-{missing[-1]} truncated by mcpcap ...]".encode()


def base64_note(amount: int) -> bytes:
    return mark(amount, "base64")


def counted(shown: int, total: int, unit: str) -> str:
    return f"{shown:,} of {total:,} {unit}"


def described(gap: Gap, place: str = "") -> str:
    others = "; other values were cut too" * gap.has_others
    return f"returned {gap.returned}{place}{gap.remark}{others}{gap.digest and '. '}{gap.digest}"


def pointing_mark(gap: Gap, original: Reference | None, advice: Advice) -> bytes:
    """The short form for a part with an original of its own, in a copy that has the full marker elsewhere."""
    where = "" if original is None else f"; handle {original.handle}" if advice.reader else f"; file {_file(original)}"
    return mark(gap.amount, described(gap) + where)


def marker(gap: Gap, original: Reference | None, advice: Advice, share: int) -> bytes:
    """The full form, for a part's largest gap. Where the part's share is tiny, only the essentials are said."""
    path = gap.path if len(gap.path.encode()) <= _LONGEST_PATH and "..." not in gap.path else None
    place = "" if not path else f" of {path if re.fullmatch(r'[-\w/.@]+', path) else _string(path)}"
    opening = f"[... {human(gap.amount)} truncated ({described(gap, place)})."
    narrow = advice.hint or _narrowing(gap, advice)
    extras = [_lines(gap), "Other results of this turn left it less room." * advice.for_turn, _cursor(gap)]
    for optional, terse in (([*extras, narrow], False), ([extras[-1], narrow], True), ([], True)):
        retrieve = _retrieval(gap, path, original, advice, also=bool(optional and narrow), terse=terse)
        text = " ".join(filter(None, (opening, *optional, retrieve, _CLOSING))).encode()
        if len(text) <= share * 2 // 3:
            return text
    return text if len(text) <= share else pointing_mark(gap, original, advice)


def _lines(gap: Gap) -> str:
    if not gap.lines:
        return ""
    first, last = gap.lines[0], gap.lines[-1]
    return f"The gap is in line {first}." if first == last else f"The gap is lines {first}-{last}."


def _cursor(gap: Gap) -> str:
    if gap.may_continue and gap.total:
        return f"A cursor continues after all {gap.total:,}, not after those shown."
    return "A cursor or offset continues after the end, and skips the gap." * gap.may_continue


def _narrowing(gap: Gap, advice: Advice) -> str:
    if gap.way == "bytes" or not advice.can_narrow:
        return ""
    if advice.ran_command:
        return "Narrow the command with head/tail/grep, or write to a file and sample it."
    return "Ask for less: a filter, a smaller page or fewer fields." * (gap.way in ("sql", "range"))


def _retrieval(gap: Gap, path: str | None, original: Reference | None, advice: Advice, also: bool, terse: bool) -> str:
    if original is None:
        return ""
    if advice.reader is None:
        return f"The whole original is in the file {_file(original)}"
    arguments = {"handle": original.handle, **({} if path is None else _arguments(gap, path))}
    call = f"{advice.reader} {json.dumps(arguments, ensure_ascii=False, separators=(',', ':'))}"
    if gap.way == "bytes":
        return f"It is kept, should you need its bytes: {call}"
    action = f"{'or ' * also}{ {'pattern': 'search', 'sql': 'query'}.get(gap.way, 'read') }".capitalize()
    if terse:
        return f"{action} the rest: {call}"
    # Some clients list a tool only once the model has searched for it.
    sentence = f"{action} the rest without running it again, with this tool (search for it if it isn't listed): {call}"
    return sentence + f" It is also in the file {_file(original)}" * advice.names_file


def _arguments(gap: Gap, path: str) -> dict[str, str | int]:
    arguments: dict[str, str | int] = {"path": path} if path else {}
    match gap.way:
        case "range":
            arguments["path"] = f"{path}/{gap.missing[0]}-{gap.missing[-1]}"
        case "sql":
            arguments["sql"] = "SELECT * FROM rows LIMIT 20" + f" OFFSET {gap.missing.start}" * bool(gap.missing)
        case "line":
            arguments |= {"line": gap.lines[0], "end_line": gap.lines[:_SUGGESTED_LINES][-1]}
        case "offset":
            arguments["offset"] = gap.missing.start
        case "pattern":
            arguments["pattern"] = "error"
    return arguments


def _file(original: Reference) -> str:
    return shlex.quote(original.file)
