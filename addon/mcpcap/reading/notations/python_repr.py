"""Python's `repr` of a list of dicts or tuples, as the SQLite and Postgres servers send it.

It is rewritten to JSON, which parses seven times as fast as `ast.literal_eval` and in a twentieth of the memory.
"""

import datetime
import json
import re
from functools import lru_cache
from itertools import chain

from mcpcap.reading.notations.json_items import parse_json
from mcpcap.reading.notations.notation import MAX_PROSE, FoundRows, Notation, RowStretch
from mcpcap.reading.rows.batch import RowBatch, ValueBatch
from mcpcap.reading.withdrawn import Withdrawn

_STRING = r"""'[^'\\\n]*+(?:\\.[^'\\\n]*+)*+'|"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+\""""
_DEEPEST = 12


def _nested(depth: int) -> str:
    """What stands between two brackets, with others inside it up to `depth` deep."""
    inner = rf"|[\[{{(]{_nested(depth - 1)}[\]}})]" if depth else ""
    return rf"""(?:[^'"\[\]{{}}()]++|{_STRING}{inner})*+"""


_LIST_START = re.compile(rb"""\[(?=\s*+(?:\{'[^'\n]*+': |\((?:[-\d'"]|None|True|False|[A-Za-z.]++\()))""")
# The last branch swallows whatever follows the last whole row, so that no later match starts inside one.
_ROWS = re.compile(rf"(\s*+[{{(]{_nested(_DEEPEST)}[}})](?:,[ \r]?+\n?+|(?=\s*+\])))|.+".encode(), re.DOTALL)

_STRINGS = re.compile(f"({_STRING})")
# What JSON has no like of: `Decimal('9.50')`, `b'\x00'`, `<memory at 0x7f>` or `inf`.
_OBJECT = rf"b(?:{_STRING})|[A-Za-z_][\w.]*+\({_nested(3)}\)|<[^<>]*+>|-?inf|nan"
_PLAIN = rf"""(?:[^'"A-Za-z_<-]++|{_STRING}|None|True|False|-(?!i)|(?<=\d)e)*+"""
_PLAIN_THEN_OBJECT = re.compile(f"({_PLAIN})({_OBJECT}|.|\\Z)", re.DOTALL)
_NUMBER_AS_KEY = re.compile(r"(?<=[{ ])(-?[\d.]++):")
_SET = re.compile(r"\{([^:{}]++)\}")
_WORDS = {"None": "null", "True": "true", "False": "false", "(": "[", ")": "]", ",]": "]"}

_WRAPPED_STRING = re.compile(rf"([\w.]+)\(({_STRING})\)")
_SHORT_DECIMAL = re.compile(r"(?=.{1,16}\Z)-?(?:0|[1-9]\d*)(?:\.\d+)?")
_MOMENT = re.compile(r"datetime\.(date|time|datetime)\((\d++(?:, \d++)*+)(?:, tzinfo=(.*))?\)")
_UTC = re.compile(r"datetime\.(?:timezone\.utc|UTC)|zoneinfo\.ZoneInfo\(key='(?:Etc/)?(?:UTC|GMT)'\)")
_OFFSET = re.compile(r"datetime\.timezone\(datetime\.timedelta\((?:days=(-1), )?seconds=(\d+)\)\)")
_ZONE = re.compile(r"zoneinfo\.ZoneInfo\(key='([\w/+-]+)'\)")


def find(opening: bytes, start: int) -> FoundRows | None:
    line_end = opening.find(b"\n", start)
    found = _LIST_START.search(opening, start, MAX_PROSE + 64)
    if found is None or 0 <= line_end < found.start():
        return None
    return FoundRows(PythonRepr(), found.end())


class PythonRepr(Notation):
    label = "Python's rows"

    def take(self, data: bytes, is_last: bool) -> RowStretch:
        rows = self.split(data, is_whole=False)
        return RowStretch(b"".join(rows), len(rows))

    def split(self, written: bytes, is_whole: bool = True) -> list[bytes]:
        return list(filter(None, _ROWS.findall(written + b"]" if is_whole else written)))

    def parse(self, stretch: RowStretch) -> RowBatch:
        text = stretch.written.decode(errors="replace").rstrip().removesuffix(",")
        return ValueBatch(parse_json(f"[{_as_json(text)}]"))

    def may_go_on(self, data: bytes) -> bool:
        return data.lstrip().startswith((b"{", b"("))

    def holds_row(self, text: bytes) -> bool:
        return b"{'" in text or _LIST_START.search(text) is not None

    def breaks_off(self, rest: bytes) -> bool:
        return not rest.lstrip().startswith(b"]") and not re.search(rb"[})], [{(].*\]\s*\Z", rest, re.DOTALL)


def _as_json(text: str) -> str:
    """Objects and strings are set aside, and what is left between them differs from JSON only in a few words."""
    if "\0" in text or "\1" in text:
        raise Withdrawn("a row is not well formed")
    plain, objects = zip(*_PLAIN_THEN_OBJECT.findall(text), strict=True)
    pieces = _STRINGS.split("\1".join(plain))
    between = _SET.sub(r"[\1]", _NUMBER_AS_KEY.sub(r'"\1":', "\0".join(pieces[::2])))
    for word, in_json in _WORDS.items():
        between = between.replace(word, in_json)
    pieces[::2] = between.split("\0")
    pieces[1::2] = _strings_as_json(pieces[1::2])
    return "".join(chain.from_iterable(zip("".join(pieces).split("\1"), map(_object_as_json, objects), strict=True)))


def _strings_as_json(strings: list[str]) -> list[str]:
    joined = "\0".join(strings)
    if strings and "\\" not in joined and '"' not in joined:
        return joined.replace("'", '"').split("\0")
    return [json.dumps(_unquoted(string)) for string in strings]


def _unquoted(string: str) -> str:
    try:
        return string[1:-1].encode("latin-1", "backslashreplace").decode("unicode_escape")
    except UnicodeDecodeError:
        raise Withdrawn("a row is not well formed") from None


@lru_cache(maxsize=1024)
def _object_as_json(written: str) -> str:
    """A decimal is a number, a date or time is ISO 8601, and what we don't know is its `repr` as text."""
    if len(written) <= 1:
        return written and "?"  # The end of the text, or a character that no value starts with.
    if wrapped := _WRAPPED_STRING.fullmatch(written):
        text = _unquoted(wrapped[2])
        return text if wrapped[1] == "Decimal" and _SHORT_DECIMAL.fullmatch(text) else json.dumps(text)
    moment = _MOMENT.fullmatch(written)
    return json.dumps((moment and _iso_8601(*moment.groups())) or written)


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
        return f"{text}{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
    named = _ZONE.fullmatch(zone)
    return f"{text} {named[1]}" if named else None
