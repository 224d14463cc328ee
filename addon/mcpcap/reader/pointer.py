"""The part of an original that a JSON Pointer names. It may end in a range, and lead into strings that are JSON."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from mcpcap.common.printable import printable
from mcpcap.jsonscan.pieces import child_path, quote
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.reader.arguments import Refusal
from mcpcap.reader.search.sieve import Lookahead, Sieve
from mcpcap.reader.values import (
    WINDOW,
    ContainerView,
    LargeItem,
    StringView,
    ValueView,
    json_in,
    read_key,
    root_container,
    root_start,
    value_at,
)
from mcpcap.reader.views import BLOCK, Slice, View

# Models write "/" for the root, so a root key that is empty has no path of its own.
ROOT = "/"
KEYS_LISTED = 12

_RANGE = re.compile(r"([0-9]{1,15})-([0-9]{0,15})")
_ESCAPE_IN_KEY = re.compile(rb'\s*"[^"\\]*\\')
# As in jq, JSONPath, or a `$ref`.
_OTHER_SYNTAX = re.compile(r"^[$#]$|[.\[]")
_INDEX = re.compile(r"[0-9]{1,15}")


class Selection(NamedTuple):
    view: View
    path: str = ""
    """Of the value, or of the container that a range is from."""
    first: int = 0
    """The index at which a range starts."""

    def json_value(self) -> ContainerView | None:
        """The array or object that this is. A string of several lines is a text, even if that text is JSON."""
        if isinstance(self.view, ContainerView):
            return self.view
        with suppress(Unreadable):
            container = root_container(self.view)
            if container and isinstance(self.view, StringView):
                is_one_line = b"\n" not in self.view.read(0, WINDOW)
                return container if is_one_line and container.size() == self.view.size() else None
            return container
        return None


def root_string(original: View) -> StringView | None:
    """For an original that is known to be JSON."""
    start = root_start(original)
    value = value_at(original, start) if original.read(start, 1) == b'"' else None
    return value if isinstance(value, StringView) else None


@lru_cache(maxsize=16)
def long_string(original: View) -> str:
    """The path of the string of several lines that takes up most of an original that is JSON, if there is one."""
    path = ""
    with suppress(Unreadable):
        container = root_container(original)
        while container and (item := container.middle_item()):
            value = item.value
            if (value.end() - value.start) * 2 <= container.parent.size():
                break
            path = child_path(path, item.position if item.key is None else item.key)
            if isinstance(value, StringView) and b"\n" in value.read(0, BLOCK):
                return path
            container = value if isinstance(value, ContainerView) else root_container(value)
    return ""


@lru_cache(maxsize=16)
def select(original: View, pointer: str) -> Selection:
    """Raises Refusal if there is no such part, and Unreadable if the JSON on the way to it is broken."""
    value: ValueView | None = root_container(original) or root_string(original) or json_in(original)
    if value is None:
        raise Refusal("This original is not one JSON document, so it has no paths. Use sql, pattern, line or offset.")
    segments = [] if pointer == ROOT else pointer.removeprefix("/").split("/")
    path = ""
    for number, written in enumerate(segments, 1):
        segment = written.replace("~1", "/").replace("~0", "~")
        container = _container(value, path)
        child = _member(container, segment) if container.brackets == b"{}" else _element(container, segment)
        if child is None:
            bounds = _RANGE.fullmatch(segment)
            if bounds and number == len(segments):
                return _range(container, path, int(bounds[1]), int(bounds[2]) if bounds[2] else None)
            if bounds:
                raise Refusal(f"A range must be the last part of a path. Put one index in place of {segment}.")
            syntax = "Write a path as /rows/7/name. " if _OTHER_SYNTAX.search(segment) else ""
            raise Refusal(f'{_name(path)} has no "{printable(segment[:80])}". {syntax}{_contents(container)}')
        value, path = child, child_path(path, segment)
    return Selection(value, path)


def _container(value: ValueView, path: str) -> ContainerView:
    container = json_in(value) if isinstance(value, StringView) else value
    if not isinstance(container, ContainerView):
        raise Refusal(f"{_name(path)} is not an array or an object, so the path must end there.")
    return container


def _element(array: ContainerView, segment: str) -> ValueView | None:
    start = array.start_of(int(segment)) if _INDEX.fullmatch(segment) else None
    return None if start is None else array.item(int(segment), start).value


def _member(members: ContainerView, key: str) -> ValueView | None:
    sieve = Sieve(re.compile(re.escape(key)))
    quoted = quote(key.encode())
    for part in members.walk(0, Lookahead(sieve, members.parent)):
        if isinstance(part, LargeItem):
            if part.key == key:
                return part.value
        elif sieve.passes(written := b",".join(part.items)) and (quoted in written or b"\\" in written):
            for (index, start), member in zip(part.each(), part.items, strict=True):
                if (quoted in member or _ESCAPE_IN_KEY.match(member)) and read_key(member)[0] == key:
                    return members.item(index, start).value
    return None


def _range(container: ContainerView, path: str, first: int, last: int | None) -> Selection:
    if last is not None and last < first:
        raise Refusal(f"The range {first}-{last} runs backwards. Write it as {last}-{first}.")
    start = container.start_of(first)
    if start is None:
        raise Refusal(f"{_name(path)} has no item {first}. {_contents(container)}")
    after = None if last is None else container.start_of(last + 1)
    end = (after or container.end()) - 1
    return Selection(Slice(container.parent, start, end, container.brackets[:1], container.brackets[1:]), path, first)


def _name(path: str) -> str:
    return printable(path) or "The root"


def _contents(container: ContainerView) -> str:
    if container.start_of(0) is None:
        return "It is empty."
    if container.brackets == b"[]":
        count = container.count()
        return f"It has {count} items: give an index or a range within 0-{count - 1}."
    starts = map(container.start_of, range(KEYS_LISTED + 1))
    keys = [read_key(container.parent.read(start, WINDOW))[0] for start in starts if start]
    listed = ", ".join(printable(child_path("", key[:40])[1:]) for key in keys[:KEYS_LISTED])
    return f"Its keys are: {listed}" + (", and more; find one with pattern." if len(keys) > KEYS_LISTED else "")
