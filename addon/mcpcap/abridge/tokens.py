"""Small pieces of JSON as bytes: split, checked, made compact, quoted."""

import json
import re
from json.encoder import encode_basestring

_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
# Items nested deeper than this don't match, and are read level by level instead.
_ITEM_DEPTH = 16


def _nested(depth: int) -> str:
    inner = f"|{_nested(depth - 1)}" if depth > 1 else ""
    return rf'[\[{{](?:[^"\[\]{{}}]++|{_STRING}{inner})*+[\]}}]'


# The last branch swallows whatever follows the last whole item, so that no later match starts in the middle of one.
_ITEMS = re.compile(rf'((?:[^"\[\]{{}},]++|{_STRING}|{_nested(_ITEM_DEPTH)})++)(?:,|(?=[\]}}]))|.+'.encode(), re.S)
_STRINGS = re.compile(f"({_STRING})")
_KEY = re.compile(_STRING.encode())
_SURROGATES = re.compile("[\ud800-\udfff]")
_NO_SPACE = str.maketrans("", "", " \t\r\n")


def utf8(text: str) -> bytes:
    """Lone surrogates, which hang or fail the Python client, become U+FFFD."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _SURROGATES.sub("\ufffd", text).encode()


def quote(text: bytes) -> bytes:
    return encode_basestring(text.decode()).encode()


def unquote(string: bytes) -> bytes:
    return utf8(json.loads(string))


def whole_items(data: bytes, start: int, end: int) -> list[bytes]:
    """The items or members, as written, that follow one another from `start` and are complete before `end`."""
    items: list[bytes] = _ITEMS.findall(data, start, end)
    return items if not items or items[-1] else items[:-1]


def compact(items: list[bytes], brackets: bytes) -> list[bytes]:
    """The items without white space or needless escapes, numbers as written. Raises ValueError if they aren't JSON."""
    # Valid JSON holds no raw control characters, so after the check they can serve as separators.
    json.loads((brackets[:1] + b",".join(items) + brackets[1:]).decode(errors="replace"))
    text = b"\0".join(items).decode(errors="replace")
    parts = _STRINGS.split(text)
    parts[::2] = "\1".join(parts[::2]).translate(_NO_SPACE).split("\1")
    if "\\u" in text or "\\/" in text:
        parts[1::2] = map(encode_basestring, json.loads(f"[{','.join(parts[1::2])}]"))
    return utf8("".join(parts)).split(b"\0")


def split_member(member: bytes) -> tuple[bytes, bytes]:
    """The key and the value of a compact `"key":value`."""
    key = _KEY.match(member)[0]  # type: ignore[index]
    return key, member[len(key) + 1 :]
