"""The part of an original that a JSON Pointer names. It may end in a range, and lead into strings that are JSON."""

import re
from functools import lru_cache
from typing import NamedTuple

from mcpcap.common.printable import printable
from mcpcap.jsonscan.pieces import child_path, quote
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.reader.arguments import Refusal
from mcpcap.reader.original.detect import json_in, root_container, root_string
from mcpcap.reader.original.sieve import Sieve
from mcpcap.reader.original.strings import StringView
from mcpcap.reader.original.values import WINDOW, ContainerView, LargeItem, ValueView, read_key
from mcpcap.reader.original.views import Slice, View
from mcpcap.reader.original.walk import Lookahead, walk

# Models write "/" for the root, so a root key that is empty has no path of its own.
ROOT = "/"
_KEYS_LISTED = 12

_INDEX = re.compile(r"[0-9]{1,15}")
_RANGE = re.compile(r"(?P<first>[0-9]{1,15})-(?P<last>[0-9]{0,15})")
_ESCAPE_IN_KEY = re.compile(rb'\s*"[^"\\]*\\')
# A segment as jq, JSONPath or a `$ref` would write it.
_OTHER_SYNTAX = re.compile(r"^[$#]$|[.\[]")


class Selection(NamedTuple):
    view: View
    path: str = ""
    """Of the value, or of the container that a range is from."""
    first: int = 0
    """The index at which a range starts."""

    def json_value(self) -> ContainerView | None:
        """The array or object that this is. A string of several lines is a text, even if that text is JSON."""
        view = self.view
        if isinstance(view, ContainerView):
            return view
        try:
            container = root_container(view)
            if container is None or not isinstance(view, StringView):
                return container
            is_one_line = b"\n" not in view.read(0, WINDOW)
            return container if is_one_line and container.size() == view.size() else None
        except Unreadable:
            return None


@lru_cache(maxsize=16)
def select(original: View, pointer: str) -> Selection:
    """Raises Refusal if there is no such part, and Unreadable if the JSON on the way to it is broken."""
    value: ValueView | None = root_container(original) or root_string(original) or json_in(original)
    if value is None:
        raise Refusal("This original is not one JSON document, so it has no paths. Use sql, pattern, line or offset.")
    path = ""
    remaining = _segments(pointer)
    while remaining:
        segment = remaining.pop(0)
        container = _as_container(value, path)
        value = _member(container, segment) if container.brackets == b"{}" else _element(container, segment)
        if value is not None:
            path = child_path(path, segment)
        elif bounds := _RANGE.fullmatch(segment):
            if remaining:
                raise Refusal(f"A range must be the last part of a path. Put one index in place of {segment}.")
            last = int(bounds["last"]) if bounds["last"] else None
            return _range(container, path, first=int(bounds["first"]), last=last)
        else:
            advice = "Write a path as /rows/7/name. " if _OTHER_SYNTAX.search(segment) else ""
            raise Refusal(f'{_name(path)} has no "{printable(segment[:80])}". {advice}{_contents(container)}')
    return Selection(value, path)


def _segments(pointer: str) -> list[str]:
    if pointer == ROOT:
        return []
    return [segment.replace("~1", "/").replace("~0", "~") for segment in pointer.removeprefix("/").split("/")]


def _as_container(value: ValueView, path: str) -> ContainerView:
    container = json_in(value) if isinstance(value, StringView) else value
    if not isinstance(container, ContainerView):
        raise Refusal(f"{_name(path)} is not an array or an object, so the path must end there.")
    return container


def _element(array: ContainerView, segment: str) -> ValueView | None:
    if not _INDEX.fullmatch(segment):
        return None
    start = array.start_of(int(segment))
    return None if start is None else array.item(int(segment), start).value


def _member(members: ContainerView, key: str) -> ValueView | None:
    """An object may have a million members, so a key is decoded only if its bytes may be those of `key`."""
    sieve = Sieve(re.compile(re.escape(key)))
    quoted = quote(key.encode())
    for part in walk(members, 0, Lookahead(sieve, members.parent)):
        if isinstance(part, LargeItem):
            if part.key == key:
                return part.value
        elif sieve.passes(b",".join(part.items)):
            for (index, start), member in zip(part.each(), part.items, strict=True):
                may_be_it = quoted in member or _ESCAPE_IN_KEY.match(member)
                if may_be_it and read_key(member)[0] == key:
                    return members.item(index, start).value
    return None


def _range(container: ContainerView, path: str, *, first: int, last: int | None) -> Selection:
    """The items from `first` to `last`, between brackets of their own."""
    if last is not None and last < first:
        raise Refusal(f"The range {first}-{last} runs backwards. Write it as {last}-{first}.")
    start = container.start_of(first)
    if start is None:
        raise Refusal(f"{_name(path)} has no item {first}. {_contents(container)}")
    next_start = None if last is None else container.start_of(last + 1)
    # The byte before that is a comma, as the container's last byte is a bracket.
    end = (next_start or container.end()) - 1
    items = Slice(container.parent, start, end, prefix=container.brackets[:1], suffix=container.brackets[1:])
    return Selection(items, path, first)


def _name(path: str) -> str:
    return printable(path) or "The root"


def _contents(container: ContainerView) -> str:
    """What a path could have named in it."""
    if container.start_of(0) is None:
        return "It is empty."
    if container.brackets == b"[]":
        count = container.count()
        return f"It has {count} items: give an index or a range within 0-{count - 1}."
    starts = [start for index in range(_KEYS_LISTED + 1) if (start := container.start_of(index))]
    keys = [read_key(container.parent.read(start, WINDOW))[0] for start in starts[:_KEYS_LISTED]]
    listed = ", ".join(printable(child_path("", key[:40]).removeprefix("/")) for key in keys)
    if len(starts) > _KEYS_LISTED:
        return f"Its keys are: {listed}, and more; find one with pattern."
    return f"Its keys are: {listed}"
