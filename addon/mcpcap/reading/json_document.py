"""A text that is one JSON document: where the JSON is, which part of it is the main one, and what names its cells."""

import codecs
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from mcpcap.reading.notations.notation import MAX_PROSE, OPENING
from mcpcap.reading.withdrawn import Withdrawn

# An array or object with more items than this is a list of rows, whatever they are.
FEW_ITEMS = 32
# An object with this many members that are all much the same size is a map of rows, and no wrapper.
_SMALLEST_MAP = 8
_MOST_TRIES = 12

_CHECKER = json.JSONDecoder(parse_int=len, strict=False)
_BARE = re.compile(rb"(?:%s)?\s*+([\[{])" % codecs.BOM_UTF8)
_OPENING_BRACKET = re.compile(rb'(\{\s*+"|\[\s*+(?:[\[{"]|-?[\d.]++\s*+,))')
_RECORDS = re.compile(rb'\[\s*+\{\s*+"')
_FIRST_KEY = re.compile(rb'[\[{\s]*+(?:"[^"]*+")?')
_LONGEST_TOKEN = len("\\ud83d\\ude00")
_NAMES_KEY = re.compile(r"col(?:umn)?s?(?:_?(?:names|headers))?|fields|headers?|meta|schema|names", re.IGNORECASE)


class FoundJson(NamedTuple):
    start: int
    """Of its opening bracket."""


def find_json(opening: bytes) -> FoundJson | None:
    """The array or object that seems to be most of the text: bare, or inside a little prose, a fence or tags."""
    opening = opening[:OPENING]
    # In Latin-1 a character is a byte, and it changes nothing outside the strings.
    text = opening.decode("latin-1")
    bracket = _BARE.match(opening) or _OPENING_BRACKET.search(opening, 0, MAX_PROSE)
    passed: set[bytes] = set()
    for _ in range(_MOST_TRIES):
        if bracket is None:
            break
        start = bracket.start(1)
        if _likeness(opening, start) in passed:
            break  # One like it came before, so they are rows or pages.
        end, is_whole = value_end(text, start)
        if is_whole:
            follows_other = bool(passed) and opening[:start].rstrip().endswith((b"]", b"}"))
            if not follows_other and _is_most_of(opening, start, end):
                return FoundJson(start)
            passed.add(_likeness(opening, start))
        elif end == len(opening) and _may_run_on(opening, start):
            return FoundJson(start)
        bracket = _OPENING_BRACKET.search(opening, max(end, start + 1), MAX_PROSE)
    return None


def _is_most_of(opening: bytes, start: int, end: int) -> bool:
    """Whether a whole value has only a little prose around it."""
    if 2 * (end - start) <= len(opening) or len(opening) - end > MAX_PROSE:
        return False
    try:
        check_after_json(opening[start : start + 1], opening[end:])
    except Withdrawn:
        return False
    return True


def _may_run_on(opening: bytes, start: int) -> bool:
    """For a value that isn't whole. If the opening is all of the text, only bare JSON is taken to be cut short."""
    if len(opening) == OPENING:
        return True
    return not opening[:start].strip() and _OPENING_BRACKET.match(opening, start) is not None


def value_end(text: str, start: int) -> tuple[int, bool]:
    """How far the text is JSON from `start`, and whether a value ends there. The text may end inside any token."""
    try:
        return _CHECKER.raw_decode(text, start)[1], True
    except json.JSONDecodeError as error:
        runs_on = error.pos > len(text) - _LONGEST_TOKEN or error.msg.startswith("Unterminated string")
        return len(text) if runs_on else error.pos, False
    except RecursionError:
        return len(text), False


def _likeness(opening: bytes, start: int) -> bytes:
    """Its first brackets and key."""
    found = _FIRST_KEY.match(opening, start)
    return b"".join(found[0].split()) if found else b""


def check_after_json(bracket: bytes, after: bytes) -> None:
    """Raises Withdrawn if some text after a value that opened with `bracket` holds more of its like."""
    following = after.lstrip()
    if (following.startswith(bracket) and _OPENING_BRACKET.match(following)) or _RECORDS.search(after):
        raise Withdrawn("more JSON follows its first value")


def is_wrapper(*, is_object: bool, count: int, size: int, largest: int, largest_is_array: bool) -> bool:
    """Whether an array or object mainly serves to hold its largest item, so that the rows are to be looked for there.

    The cut's marker describes the list that this leads to, and the reader's table `rows` is that list.
    """
    holds_most = 2 * largest > size
    if count > FEW_ITEMS:
        return is_object and holds_most
    return holds_most or (is_object and (largest_is_array or count < _SMALLEST_MAP))


def may_name_cells(key: str) -> bool:
    return _NAMES_KEY.fullmatch(key) is not None


def cell_names(siblings: Iterable[bytes], width: int) -> list[str] | None:
    """For rows that are arrays of `width` cells: their names, from the values beside them whose keys may name cells.

    It is None unless exactly one list of names fits.
    """
    found = set()
    for written in siblings:
        with suppress(ValueError, RecursionError):
            value = json.loads(written)
            names = tuple(map(_name_of, value)) if isinstance(value, list) else ()
            if len(names) == width and all(names):
                found.add(names)
    return list(found.pop()) if len(found) == 1 else None


def _name_of(column: Any) -> str:
    if isinstance(column, dict):
        column = next((column[key] for key in ("name", "Name", "column_name", "text") if key in column), "")
    return column if isinstance(column, str) else ""
