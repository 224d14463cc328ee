"""Python's `repr` of a list of dicts or tuples, as the SQLite and Postgres servers send it.

It is rewritten to JSON, which parses seven times as fast as `ast.literal_eval` and in a twentieth of the memory.
"""

import datetime
import json
import re
from itertools import chain
from json.encoder import encode_basestring_ascii

from mcpcap.reading.notations.json_items import parse_json
from mcpcap.reading.notations.notation import MAX_PROSE, FoundRows, Notation, RowStretch
from mcpcap.reading.rows.batch import RowBatch, ValueBatch
from mcpcap.reading.withdrawn import Withdrawn

_IN_SINGLE_QUOTES = r"'[^'\\\n]*+(?:\\.[^'\\\n]*+)*+'"
_IN_DOUBLE_QUOTES = r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
_STRING = f"{_IN_SINGLE_QUOTES}|{_IN_DOUBLE_QUOTES}"
_DEEPEST = 12


def _nested(depth: int) -> str:
    """What stands between two brackets, with others inside it up to `depth` deep."""
    inner = rf"|[\[{{(]{_nested(depth - 1)}[\]}})]" if depth else ""
    return rf"""(?:[^'"\[\]{{}}()]++|{_STRING}{inner})*+"""


_DICT_START = rb"\{'[^'\n]*+': "
_TUPLE_START = rb"""\((?:[-\d'"]|None|True|False|[A-Za-z.]++\()"""
_LIST_START = re.compile(rb"\[(?=\s*+(?:%s|%s))" % (_DICT_START, _TUPLE_START))
_LONGEST_LIST_START = 64
_ROW = rf"\s*+[{{(]{_nested(_DEEPEST)}[}})]"
_AFTER_ROW = r"(?:,[ \r]?+\n?+|(?=\s*+\]))"
# The last branch swallows whatever follows the last whole row, so that no later match starts inside one.
_ROWS = re.compile(f"({_ROW}{_AFTER_ROW})|.+".encode(), re.DOTALL)
_BETWEEN_ROWS = re.compile(rb"[})], [{(]")

_STRINGS = re.compile(f"({_STRING})")
# What JSON has no like of: `b'\x00'`, `Decimal('9.50')`, `<memory at 0x7f>` or `inf`.
_OBJECT = rf"b(?:{_STRING})|[A-Za-z_][\w.]*+\({_nested(3)}\)|<[^<>]*+>|-?inf|nan"
# All else: punctuation, numbers, strings and constants.
_PLAIN = rf"""(?:[^'"A-Za-z_<-]++|{_STRING}|None|True|False|-(?!i)|(?<=\d)e)*+"""
# The last group is whatever is left after a character that no value starts with.
_PLAIN_THEN_OBJECT = re.compile(f"({_PLAIN})(?:({_OBJECT})|(.*))", re.DOTALL)
_NUMBER_AS_KEY = re.compile(r"(?<=[{ ])(-?[\d.]++):")
_COLON_AFTER_NUMBER = re.compile(r":(?<=[\d.]:)")
_SET = re.compile(r"\{([^:{}]++)\}")
_WORDS = {"None": "null", "True": "true", "False": "false", "(": "[", ")": "]", ",]": "]"}

# The decoder would warn of any other escape.
_ESCAPES_OF_REPR = re.compile(r"""(?:[^\\]++|\\[\\'"abfnrtvxuU0-3])*+""")
_WRAPPED_STRING = re.compile(rf"([\w.]+)\(({_STRING})\)")
_SHORT_DECIMAL = re.compile(r"(?=.{1,16}\Z)-?(?:0|[1-9]\d*)(?:\.\d+)?")
_MOMENT = re.compile(r"datetime\.(date|time|datetime)\((\d++(?:, \d++)*+)(?:, tzinfo=(.*))?\)")
_UTC = re.compile(r"datetime\.(?:timezone\.utc|UTC)|zoneinfo\.ZoneInfo\(key='(?:Etc/)?(?:UTC|GMT)'\)")
_OFFSET = re.compile(r"datetime\.timezone\(datetime\.timedelta\((?:days=(-1), )?seconds=(\d{1,5})\)\)")
_ZONE = re.compile(r"zoneinfo\.ZoneInfo\(key='([\w/+-]+)'\)")


def find(opening: bytes, start: int) -> FoundRows | None:
    line_end = opening.find(b"\n", start)
    if line_end < 0:
        line_end = len(opening)
    if opening.find(b"[", start, line_end) < 0:
        return None
    found = _LIST_START.search(opening, start, MAX_PROSE + _LONGEST_LIST_START)
    if found is None or found.start() > line_end:
        return None
    return FoundRows(PythonRepr(), found.end())


class PythonRepr(Notation):
    label = "Python's rows"
    step_bytes = b"[{('"

    def take(self, data: bytes, is_last: bool) -> RowStretch:
        rows = _rows_in(data)
        return RowStretch(b"".join(rows), len(rows))

    def split(self, written: bytes) -> list[bytes]:
        return _rows_in(written + b"]")

    def parse(self, stretch: RowStretch) -> RowBatch:
        text = stretch.written.decode(errors="replace").rstrip().removesuffix(",")
        values = parse_json(f"[{_as_json(text)}]")
        if len(values) != stretch.rows:
            raise Withdrawn("a row is not well formed")
        return ValueBatch(values)

    def may_go_on(self, data: bytes) -> bool:
        return not data.lstrip().startswith(b"]")

    def holds_row(self, text: bytes) -> bool:
        return b"{'" in text or _BETWEEN_ROWS.search(text) is not None or _LIST_START.search(text) is not None

    def breaks_off(self, rest: bytes) -> bool:
        is_closed = rest.lstrip().startswith(b"]")
        is_closed_after_more_rows = rest.rstrip().endswith(b"]") and _BETWEEN_ROWS.search(rest) is not None
        return not is_closed and not is_closed_after_more_rows


def _rows_in(data: bytes) -> list[bytes]:
    return list(filter(None, _ROWS.findall(data)))


def _as_json(text: str) -> str:
    """Objects are set aside, and then strings. No `repr` holds the control characters that keep their places."""
    plain, objects, malformed = zip(*_PLAIN_THEN_OBJECT.findall(text), strict=True)
    if any(malformed) or "\0" in text or "\1" in text:
        raise Withdrawn("a row is not well formed")
    in_json = {written: _object_as_json(written) for written in set(objects)}
    pieces = zip(_plain_as_json("\1".join(plain)).split("\1"), map(in_json.__getitem__, objects), strict=True)
    return "".join(chain.from_iterable(pieces))


def _plain_as_json(text: str) -> str:
    """What is left between the strings differs from JSON only in a few words."""
    if "\\" not in text and '"' not in text:
        # Every string is then in single quotes, so a plain split finds them.
        pieces = text.split("'")
        pieces[::2] = _between_strings_as_json(pieces[::2])
        return '"'.join(pieces)
    pieces = _STRINGS.split(text)
    pieces[::2] = _between_strings_as_json(pieces[::2])
    pieces[1::2] = [encode_basestring_ascii(_unquoted(string)) for string in pieces[1::2]]
    return "".join(pieces)


def _between_strings_as_json(pieces: list[str]) -> list[str]:
    between = "\0".join(pieces)
    if _COLON_AFTER_NUMBER.search(between):
        between = _NUMBER_AS_KEY.sub(r'"\1":', between)
    between = _SET.sub(r"[\1]", between)
    for word, in_json in _WORDS.items():
        between = between.replace(word, in_json)
    return between.split("\0")


def _unquoted(string: str) -> str:
    if "\\" not in string:
        return string[1:-1]
    if not _ESCAPES_OF_REPR.fullmatch(string):
        raise Withdrawn("a row is not well formed")
    try:
        return string[1:-1].encode("latin-1", "backslashreplace").decode("unicode_escape")
    except UnicodeDecodeError:
        raise Withdrawn("a row is not well formed") from None


def _object_as_json(written: str) -> str:
    """A decimal is a number, a date or time is ISO 8601, and what we don't know is its `repr` as text."""
    if not written:
        return ""  # The end of the text.
    if wrapped := _WRAPPED_STRING.fullmatch(written):
        text = _unquoted(wrapped[2])
        return text if wrapped[1] == "Decimal" and _SHORT_DECIMAL.fullmatch(text) else json.dumps(text)
    moment = _MOMENT.fullmatch(written)
    iso_8601 = _iso_8601(*moment.groups()) if moment else None
    return json.dumps(iso_8601 or written)


def _iso_8601(kind: str, numbers: str, zone: str | None) -> str | None:
    """With a space between the date and the time, as SQL writes it."""
    try:
        text = str(getattr(datetime, kind)(*map(int, numbers.split(","))))
    except (ValueError, TypeError, OverflowError):
        return None
    if zone is None:
        return text
    if _UTC.fullmatch(zone):
        return text + "+00:00"
    if offset := _OFFSET.fullmatch(zone):
        minutes = int(offset[1] or 0) * 24 * 60 + int(offset[2]) // 60
        sign = "-" if minutes < 0 else "+"
        return f"{text}{sign}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
    named = _ZONE.fullmatch(zone)
    return f"{text} {named[1]}" if named else None
