"""Tells whether a text is JSON or holds some, and whether that JSON is only the wrapping of one long text."""

import math
import re
from contextlib import suppress
from functools import lru_cache

from mcpcap.jsonscan.pieces import child_path
from mcpcap.jsonscan.skeleton import Place, Unreadable, advance, locate
from mcpcap.reader.original.strings import StringView
from mcpcap.reader.original.values import SPACE, WINDOW, ContainerView, root_start, value_at
from mcpcap.reader.original.views import BLOCK, View
from mcpcap.rows.layout import SAMPLE, find_json, find_table

_OPENING = re.compile(rb'\[\s*(?:[-\d"\[\]{]|true|false|null|NaN|Infinity|$)|\{\s*(?:["}]|$)')


def root_container(view: View) -> ContainerView | None:
    """The array or object that a text is, going by its start. JSON Lines and `[12] logs` are not one."""
    start = root_start(view)
    data = view.read(start, WINDOW)
    if not _OPENING.match(data):
        return None
    if advance(Place(), data[1:]).closed and data[1 + locate(Place(), data[1:], math.inf) :].strip(SPACE):
        return None
    value = value_at(view, start)
    return value if isinstance(value, ContainerView) else None


def json_in(view: View) -> ContainerView | None:
    """The array or object that a text is, or holds within a little prose, a fence or tags."""
    if container := root_container(view):
        return container
    sample = view.read(0, SAMPLE)
    start = find_json(sample)
    value = None if start is None or start == root_start(view) or find_table(sample) else value_at(view, start)
    return value if isinstance(value, ContainerView) else None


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
