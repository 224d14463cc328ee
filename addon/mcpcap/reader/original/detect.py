"""Tells whether a text is JSON or holds some, and whether that JSON is only the wrapping of one long text."""

from contextlib import suppress
from functools import lru_cache

from mcpcap.jsonscan.pieces import child_path
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.reader.original.strings import StringView
from mcpcap.reader.original.values import ContainerView, root_start, value_at
from mcpcap.reader.original.views import BLOCK, View
from mcpcap.reading.json_document import find_json
from mcpcap.reading.notations.notation import OPENING


def json_in(view: View) -> ContainerView | None:
    """The array or object that a text is, or holds within a little prose, a fence or tags, going by its opening."""
    document = find_json(view.read(0, OPENING))
    value = value_at(view, document.start) if document else None
    return value if isinstance(value, ContainerView) else None


def root_container(view: View) -> ContainerView | None:
    """The same, if nothing stands before it."""
    container = json_in(view)
    return container if container and container.start == root_start(view) else None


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
