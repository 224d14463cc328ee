"""Spares the parser the bulk of a long call: 15 MB of rows would cost a second and 200 MB, for nothing.

Of a long array or object among the arguments, we only need to know whether it holds a marker.
"""

from mcpcap.jsonscan.items import Items, skip_value
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.jsonscan.source import Source, at_once

# A request or an argument of more bytes than this counts as long.
LONG = 64 * 1024
# The keys that lead to a call's arguments. None stands for any key.
_ARGUMENTS = (b"params", b"arguments", None)
# White space as it is written inside a JSON string.
_WHITE_SPACE = (b" ", rb"\n", rb"\r", rb"\t")


def without_bulk(body: bytes) -> bytes:
    """The message with `[]` in place of each long array or object among its arguments that can't hold a marker.

    A batch stays as it is, because it may have to be written again for the server.
    """
    if len(body) <= LONG:
        return body
    source = Source(body)
    spans: list[tuple[int, int]] = []
    try:
        at_once(source.start())
        at_once(_find_long(source, _ARGUMENTS, spans))
    except Unreadable:
        return body
    kept = []
    position = 0
    for start, end in spans:
        if not _may_hold_marker(body[start:end]):
            kept.append(body[position:start])
            position = end
    kept.append(body[position:])
    return b"[]".join(kept)


async def _find_long(source: Source, path: tuple[bytes | None, ...], spans: list[tuple[int, int]]) -> None:
    """Reads a value, and adds to `spans` where each long array or object at `path` in it starts and ends."""
    first = await source.peek()
    start = source.offset
    if path and first == b"{":
        members = Items(source)
        while await members.next():
            key = await members.key()
            if path[0] is None or path[0] == key:
                await _find_long(source, path[1:], spans)
            else:
                await skip_value(source)
    else:
        await skip_value(source)
        if not path and first in (b"[", b"{") and source.offset - start > LONG:
            spans.append((start, source.offset))


def _may_hold_marker(written: bytes) -> bool:
    """Every marker has the word `mcpcap`, though an editor may have folded a line in the middle of it."""
    for space in _WHITE_SPACE:
        written = written.replace(space, b"")
    return b"mcpcap" in written
