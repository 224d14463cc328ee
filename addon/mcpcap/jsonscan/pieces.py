"""Small pieces of JSON as bytes: split into items, quoted and unquoted."""

import json
import re
from json.encoder import encode_basestring

# Most strings end at the first quote, and the first branch finds that twice as fast.
_STRING = r'"(?:[^"]*+(?<!\\)"|[^"\\]*+(?:\\.[^"\\]*+)*+")'
_NO_QUOTE_OR_BRACKET = r'[^"\[\]{}]*+'
_NO_QUOTE_BRACKET_OR_COMMA = r'[^"\[\]{},]*+'
# A regular expression can't recurse. Items nested deeper than this don't match, and are read level by level instead.
_ITEM_DEPTH = 16


def _balanced(between: str, depth: int) -> str:
    """A pattern for strings, and for containers up to `depth` deep, with `between` before and after each."""
    choices = _STRING + between
    if depth > 0:
        inside = _balanced(_NO_QUOTE_OR_BRACKET, depth - 1)
        choices += r"|[\[{]" + inside + r"[\]}]" + between
    return f"{between}(?:{choices})*+"


_ITEM = rf"(?![,\]}}])({_balanced(_NO_QUOTE_BRACKET_OR_COMMA, _ITEM_DEPTH)})"
_ITEM_END = r"(?:,|(?=[\]}]))"
# The last branch swallows whatever follows the last whole item, so that no later match starts in the middle of one.
_ITEMS = re.compile(f"{_ITEM}{_ITEM_END}|.+".encode(), re.DOTALL)
_KEY = re.compile(_STRING.encode())
_SPACE_BETWEEN_TOKENS = re.compile(rf'(?:[^"\s]++|{_STRING})*+\s++\S'.encode())
_SURROGATES = re.compile(rb"\xed[\xa0-\xbf].", re.DOTALL)
# The backslash comes first, so that those of the other escapes aren't escaped again.
_USUAL_ESCAPES = {b"\\": rb"\\", b'"': rb"\"", b"\n": rb"\n", b"\r": rb"\r", b"\t": rb"\t"}
_ALL_BUT_RARE_CONTROLS = bytes(range(0x20, 0x100)) + b"\n\r\t"
_LONG_TEXT = 1024


def valid(text: bytes) -> bytes:
    """Lone surrogates, which hang or fail the Python client, become U+FFFD. The length stays the same."""
    return _SURROGATES.sub("\ufffd".encode(), text) if b"\xed" in text else text


def utf8(text: str) -> bytes:
    return valid(text.encode(errors="surrogatepass"))


def quote(text: bytes) -> bytes:
    """As a JSON string. Most long texts need only the usual escapes, which `replace` makes three times as fast."""
    if len(text) < _LONG_TEXT or text.translate(None, _ALL_BUT_RARE_CONTROLS):
        return encode_basestring(text.decode()).encode()
    for plain, escaped in _USUAL_ESCAPES.items():
        text = text.replace(plain, escaped)
    return b'"%s"' % text


def unquote(string: bytes) -> bytes:
    return utf8(json.loads(string))


def whole_items(data: bytes, start: int, end: int) -> list[bytes]:
    """The items or members, as written, that follow one another from `start` and are complete before `end`."""
    items: list[bytes] = _ITEMS.findall(data, start, end)
    if items and not items[-1]:
        items.pop()  # It stands for what was swallowed.
    return items


def is_spaced(start: bytes) -> bool:
    """Whether the start of some JSON has white space between its tokens."""
    return _SPACE_BETWEEN_TOKENS.match(start) is not None


def split_member(member: bytes) -> tuple[bytes, bytes]:
    """The key and the value of a compact `"key":value`."""
    key = _KEY.match(member)
    assert key is not None
    return key[0], member[key.end() + len(b":") :]


def child_path(path: str, segment: str | int) -> str:
    """A JSON Pointer, one step further."""
    escaped = str(segment).replace("~", "~0").replace("/", "~1")
    return f"{path}/{escaped}"


def character_start(data: bytes, position: int) -> int:
    """Step back to the first byte of the UTF-8 character that `position` is in."""
    for start in range(position, max(position - 4, -1), -1):
        is_continuation_byte = start < len(data) and 0x80 <= data[start] < 0xC0
        if not is_continuation_byte:
            return start
    return position
