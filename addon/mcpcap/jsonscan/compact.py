"""JSON without white space or needless escapes, with no Python step per token. Numbers stay as they were written.

The two escapes that hide where a string ends are first swapped for control characters, which valid JSON never holds
raw. Splitting at quotes then gives the text outside and inside strings by turns.
"""

import json
import re
from functools import lru_cache
from json.encoder import encode_basestring

from mcpcap.jsonscan.pieces import utf8

_ITEM_END = b"\0"
_HIDDEN_BACKSLASH, _HIDDEN_QUOTE = b"\1", b"\2"
_UNHIDE = bytes.maketrans(_HIDDEN_BACKSLASH + _HIDDEN_QUOTE, b'\\"')
_SPACE = b" \t\r\n"
# Escapes that follow one another are taken together, since two of them may be one character.
_NEEDLESS_ESCAPES = re.compile(rb"\\(?:/|u[0-9a-fA-F]{4}(?:\\u[0-9a-fA-F]{4})*+)")
# A string that opens as an array or an object does, and goes on with a string of its own.
_STRING_OF_JSON = re.compile(rb'(?<!\\)"[\[{](?:\\n|[ \[{])*+\\"(?:[^"\\]++|\\.)*+"')


def compact(items: list[bytes], brackets: bytes) -> list[bytes]:
    """The items of an array, or the members of an object. Raises ValueError if they aren't JSON.

    A client will parse these, so lone surrogates and bytes that aren't UTF-8 become U+FFFD.
    """
    json.loads((brackets[:1] + b",".join(items) + brackets[1:]).decode(errors="replace"))
    text = _ITEM_END.join(items)
    if not text.isascii():
        text = text.decode(errors="replace").encode()
    if b"\\" not in text:
        return _without_space(text).split(_ITEM_END)
    return _rewrite_escapes(_without_space(_hide_quoting(text)), keep_surrogates=False).split(_ITEM_END)


def compact_stretch(stretch: bytes, *, in_string: bool = False) -> bytes:
    """Any stretch of JSON, which isn't checked and may start and end inside a value. It is for a model to read."""
    if _holds_our_controls(stretch):
        return stretch
    return unescaped(_without_space(_hide_quoting(stretch), in_string=in_string).translate(_UNHIDE))


def unescaped(stretch: bytes) -> bytes:
    """With its white space, but without needless escapes, also in strings that are themselves JSON.

    A lone surrogate stays an escape, so that a model can tell which it was.
    """
    if b"\\" not in stretch or _holds_our_controls(stretch):
        return stretch
    if rb"\\u" in stretch:
        stretch = _STRING_OF_JSON.sub(_with_inner_json_unescaped, stretch)
    return _rewrite_escapes(_hide_quoting(stretch), keep_surrogates=True)


def _holds_our_controls(stretch: bytes) -> bool:
    return _HIDDEN_BACKSLASH in stretch or _HIDDEN_QUOTE in stretch


def _hide_quoting(text: bytes) -> bytes:
    return text.replace(b"\\\\", _HIDDEN_BACKSLASH * 2).replace(b'\\"', _HIDDEN_BACKSLASH + _HIDDEN_QUOTE)


def _without_space(hidden: bytes, *, in_string: bool = False) -> bytes:
    pieces = hidden.split(b'"')
    outside_strings = slice(1 if in_string else 0, None, 2)
    spaced = b'"'.join(pieces[outside_strings])
    bare = spaced.translate(None, _SPACE)
    if len(bare) == len(spaced):
        return hidden
    pieces[outside_strings] = bare.split(b'"')
    return b'"'.join(pieces)


def _rewrite_escapes(hidden: bytes, *, keep_surrogates: bool) -> bytes:
    return _NEEDLESS_ESCAPES.sub(lambda found: _rewritten(found[0], keep_surrogates), hidden).translate(_UNHIDE)


@lru_cache(maxsize=256)
def _rewritten(escapes: bytes, keep_surrogates: bool) -> bytes:
    written = encode_basestring(json.loads(b'"' + escapes + b'"'))[1:-1]
    return written.encode(errors="backslashreplace") if keep_surrogates else utf8(written)


def _with_inner_json_unescaped(string: re.Match[bytes]) -> bytes:
    try:
        inner = json.loads(string[0])
        json.loads(inner)
        return encode_basestring(unescaped(inner.encode()).decode()).encode()
    except (ValueError, RecursionError):
        return string[0]
