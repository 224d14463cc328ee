"""Small pieces of JSON as bytes: split, checked, made compact, quoted."""

import json
import re
from json.encoder import encode_basestring

# Most strings end at the first quote, and the first branch finds that twice as fast.
_STRING = r'"(?:[^"]*+(?<!\\)"|[^"\\]*+(?:\\.[^"\\]*+)*+")'
# Items nested deeper than this don't match, and are read level by level instead.
_ITEM_DEPTH = 16


def _tokens(depth: int, other: str) -> str:
    """Strings, and containers up to `depth` deep, with runs of `other` between them."""
    container = rf"|[\[{{]{_tokens(depth - 1, r'[^"\[\]{}]')}[\]}}]{other}*+" if depth else ""
    return f"{other}*+(?:{_STRING}{other}*+{container})*+"


# The last branch swallows whatever follows the last whole item, so that no later match starts in the middle of one.
_ITEMS = re.compile(rf"(?![,\]}}])({_tokens(_ITEM_DEPTH, r'[^"\[\]{},]')})(?:,|(?=[\]}}]))|.+".encode(), re.S)
_KEY = re.compile(_STRING.encode())
_SPACED = re.compile(rf'(?:[^"\s]++|{_STRING})*+\s++\S'.encode())
_SURROGATES = re.compile(rb"\xed[\xa0-\xbf].", re.S)
_USUAL_ESCAPES = {b"\\": rb"\\", b'"': rb"\"", b"\n": rb"\n", b"\r": rb"\r", b"\t": rb"\t"}
_NOT_RARE_CONTROLS = bytes(range(0x20, 0x100)) + b"\n\r\t"


def valid(text: bytes) -> bytes:
    """Lone surrogates, which hang or fail the Python client, become U+FFFD. The length stays the same."""
    return _SURROGATES.sub("\ufffd".encode(), text) if b"\xed" in text else text


def utf8(text: str) -> bytes:
    return valid(text.encode(errors="surrogatepass"))


def quote(text: bytes) -> bytes:
    """As a JSON string. Most long texts need only the usual escapes, which `replace` makes three times as fast."""
    if len(text) < 1024 or text.translate(None, _NOT_RARE_CONTROLS):
        return encode_basestring(text.decode()).encode()
    for plain, escaped in _USUAL_ESCAPES.items():
        text = text.replace(plain, escaped)
    return b'"%s"' % text


def unquote(string: bytes) -> bytes:
    return utf8(json.loads(string))


def whole_items(data: bytes, start: int, end: int) -> list[bytes]:
    """The items or members, as written, that follow one another from `start` and are complete before `end`."""
    items: list[bytes] = _ITEMS.findall(data, start, end)
    return items if not items or items[-1] else items[:-1]


def is_spaced(start: bytes) -> bool:
    """Whether the start of some JSON has white space between its tokens."""
    return _SPACED.match(start) is not None


def split_member(member: bytes) -> tuple[bytes, bytes]:
    """The key and the value of a compact `"key":value`."""
    key = _KEY.match(member)[0]  # type: ignore[index]
    return key, member[len(key) + 1 :]


def child_path(path: str, segment: str | int) -> str:
    """A JSON Pointer, one step further."""
    return f"{path}/{str(segment).replace('~', '~0').replace('/', '~1')}"


def character_start(data: bytes, position: int) -> int:
    """Step back to the first byte of the UTF-8 character that `position` is in."""
    for start in range(position, max(position - 4, -1), -1):
        if start >= len(data) or data[start] & 0xC0 != 0x80:
            return start
    return position
