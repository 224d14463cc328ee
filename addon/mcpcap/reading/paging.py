"""Whether a result says that it has a further page."""

import re

# Keys and their values, however many strings deep they are.
_KEY = rb'"(?:%s)\\*+"\s*+:\s*+'
_FLAGS = rb"has_?(?:more|next)\w*+|more(?:_?(?:results|records|available))?|is_?truncated"
_CURSORS = rb"(?:@odata\.)?next\w*+|(?:end_?|after_?)?cursor|(?:page|continuation|scroll)_?(?:token|id)|continuation"
_NOTHING = rb'null|false|0\s*+[,}]|\\*+"\\*+"|\{\}|\[\]'
_SAYS_LAST = re.compile(_KEY % _FLAGS + rb"false|" + _KEY % rb"is_?last(?:_?page)?" + rb"true")
_SAYS_MORE = re.compile(_KEY % _FLAGS + rb"true|" + _KEY % _CURSORS + rb"(?!%s)" % _NOTHING)

# A sentence such as "Call again with a start_index of 45000".
_ONWARDS = re.compile(rb"(?<![a-z])(?:next|more|again|continu)")
_POSITION = re.compile(rb"(?:cursor|page|token|offset|start_index)\w{0,32}+(?:\W{0,2}[:=]\W{0,3}\w| (?:of )?\d)")
_DENIAL = re.compile(rb"\b(?:no|null|none|false|last|end)\b|[{;(]")


def has_further_page(asides: bytes) -> bool:
    """`asides` is what stands beside the data: small fields, short blocks and closing lines."""
    asides = asides.lower()
    if _SAYS_LAST.search(asides):
        return False
    if _SAYS_MORE.search(asides):
        return True
    return any(map(_tells_how_to_go_on, asides.split(b"\n")))


def _tells_how_to_go_on(line: bytes) -> bool:
    return bool(_POSITION.search(line) and _ONWARDS.search(line) and not _DENIAL.search(line))
