"""The words that say what was left out and how to get it, and the patterns that find them again."""

import json
import re
import shlex
from dataclasses import dataclass
from functools import partial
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
_LONGEST_VALUE = 40
LONGEST_NAME = 160
_WORD = re.compile(r"(?!(?:true|false|null)\Z)[^\W\d]\w*(?:[-./@]\w+|\[\d\])*")
_PLAIN_PATH = re.compile(r"[-\w/.@]+")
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


@dataclass(frozen=True, slots=True, kw_only=True)
class Gap:
    """One place where something was left out."""

    amount: int
    returned: str
    remark: str = ""
    """Goes on from `returned`."""
    digest: str = ""
    way: Way = "whole"
    """The call of the reader that suits it."""
    search: str = ""
    """For the way `pattern`: one that is known to match."""
    path: str = ""
    missing: range = range(0)
    """Rows, items or bytes, from 0: those that `way` counts in."""
    lines: range = range(0)
    """From 1, if it is in a text of many."""
    total: int = 0
    """Of the list, if it is in one."""
    asides: bytes = b""
    """What is shown beside it that may speak of a further page."""
    is_main: bool = False
    """It is in the main list or text of its part, which is what the marker describes."""
    has_others: bool = False
    """There are other gaps beside it, which a marker's amount includes."""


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
    has_further_page: bool = False
    """Whether the result itself says so, as with a cursor."""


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


def quoted_value(text: str) -> str:
    """A server's text, short and in a form that can't pass for our words or end the marker."""
    return _quoted(text, _LONGEST_VALUE)


def quoted_name(text: str) -> str:
    """Likewise for the name of a field or an item, which is of little use unless it is whole."""
    return _quoted(text, LONGEST_NAME)


def _quoted(text: str, longest: int) -> str:
    if len(text) > longest:
        return _string(text[:longest] + "…")
    return text if _WORD.fullmatch(text) else _string(text)


def _string(text: str) -> str:
    return escaped(json.dumps(text, ensure_ascii=False)).replace("...", "…")


def mark(amount: int, detail: str = "") -> bytes:
    """The short form."""
    return _mark(human(amount), detail)


def items_mark(missing: range, detail: str = "") -> bytes:
    """For the gap after a rare row, and for an index."""
    return _mark(f"items {missing[0]}-{missing[-1]}", detail)


def _mark(what: str, detail: str) -> bytes:
    if detail:
        return f"[... {what} truncated by mcpcap: {detail} ...]".encode()
    return f"[... {what} truncated by mcpcap ...]".encode()


def base64_note(amount: int) -> bytes:
    return mark(amount, "base64")


def counted(shown: int, total: int, unit: str) -> str:
    return f"{shown:,} of {total:,} {unit}"


def pointing_mark(gap: Gap, original: Reference | None, advice: Advice) -> bytes:
    """The short form for a part with an original of its own, in a copy that has the full marker elsewhere."""
    detail = _described(gap, path="")
    if original is not None:
        detail += f"; handle {original.handle}" if advice.reader else f"; file {_file(original)}"
    return mark(gap.amount, detail)


def marker(gap: Gap, original: Reference | None, advice: Advice, budget: int) -> bytes:
    """The full form, for a part's main gap. Where the part's budget is tiny, only the essentials are said."""
    is_path_usable = len(gap.path.encode()) <= _LONGEST_PATH and "..." not in gap.path
    path = gap.path if is_path_usable else None
    opening = f"[... {human(gap.amount)} truncated ({_described(gap, path or '')})."
    turn = "Other results of this turn left it less room." if advice.for_turn else ""
    cursor = _cursor(gap) if advice.has_further_page else ""
    narrowing = advice.hint or _narrowing(gap, advice)
    retrieval = partial(_retrieval, gap, path, original, advice)

    fullest_first = (
        [_lines(gap), turn, cursor, narrowing, retrieval(is_alternative=bool(narrowing), is_terse=False)],
        [cursor, narrowing, retrieval(is_alternative=bool(narrowing), is_terse=True)],
        [retrieval(is_alternative=False, is_terse=True)],
    )
    for sentences in fullest_first:
        text = " ".join(filter(None, (opening, *sentences, _CLOSING))).encode()
        if len(text) <= budget * 2 // 3:
            return text
    return text if len(text) <= budget else pointing_mark(gap, original, advice)


def _described(gap: Gap, path: str) -> str:
    words = f"returned {gap.returned}"
    if path:
        words += f" of {path if _PLAIN_PATH.fullmatch(path) else _string(path)}"
    words += gap.remark
    if gap.has_others:
        words += "; other values were cut too"
    return f"{words}. {gap.digest}" if gap.digest else words


def _lines(gap: Gap) -> str:
    if not gap.lines:
        return ""
    first, last = gap.lines[0], gap.lines[-1]
    return f"The gap is in line {first}." if first == last else f"The gap is lines {first}-{last}."


def _cursor(gap: Gap) -> str:
    if gap.total:
        return f"A cursor continues after all {gap.total:,}, not after those shown."
    return "A cursor or offset continues after the end, and skips the gap."


def _narrowing(gap: Gap, advice: Advice) -> str:
    if gap.way == "bytes" or not advice.can_narrow:
        return ""
    if advice.ran_command:
        return "Narrow the command with head/tail/grep, or write to a file and sample it."
    if gap.way in ("sql", "range"):
        return "Ask for less: a filter, a smaller page or fewer fields."
    return ""


def _retrieval(
    gap: Gap, path: str | None, original: Reference | None, advice: Advice, *, is_alternative: bool, is_terse: bool
) -> str:
    if original is None:
        return ""
    if advice.reader is None:
        return f"The whole original is in the file {_file(original)}"
    arguments = {"handle": original.handle, **({} if path is None else _arguments(gap, path))}
    call = f"{advice.reader} {json.dumps(arguments, ensure_ascii=False, separators=(',', ':'))}"
    if gap.way == "bytes":
        return f"It is kept, should you need its bytes: {call}"
    verb = {"pattern": "search", "sql": "query"}.get(gap.way, "read")
    action = f"Or {verb}" if is_alternative else verb.capitalize()
    if is_terse:
        return f"{action} the rest: {call}"
    # Some clients list a tool only once the model has searched for it.
    sentence = f"{action} the rest without running it again, with this tool (search for it if it isn't listed): {call}"
    return f"{sentence} It is also in the file {_file(original)}" if advice.names_file else sentence


def _arguments(gap: Gap, path: str) -> dict[str, str | int]:
    arguments: dict[str, str | int] = {"path": path} if path else {}
    match gap.way:
        case "range":
            arguments["path"] = f"{path}/{gap.missing[0]}-{gap.missing[-1]}"
        case "sql":
            skipped = f" OFFSET {gap.missing.start}" if gap.missing else ""
            arguments["sql"] = f"SELECT * FROM rows LIMIT 20{skipped}"
        case "line":
            arguments |= {"line": gap.lines[0], "end_line": gap.lines[:_SUGGESTED_LINES][-1]}
        case "offset":
            arguments["offset"] = gap.missing.start
        case "pattern":
            arguments["pattern"] = gap.search
    return arguments


def _file(original: Reference) -> str:
    return shlex.quote(original.file)
