"""A page of an original or of a part of it, and how to go on."""

from collections.abc import Callable
from typing import NamedTuple

from mcpcap.jsonscan.compact import compact_stretch
from mcpcap.jsonscan.pieces import character_start
from mcpcap.jsonscan.unescape import whole_escapes
from mcpcap.reader.arguments import ReaderCall, Refusal
from mcpcap.reader.budget import ReplyBudget, Texts
from mcpcap.reader.original.values import ContainerView
from mcpcap.reader.original.views import View, as_text

# JSON is seldom more than this many times as long as its compact form.
_MOST_SLACK = 4
_LONGEST_CHARACTER = len(rb"\ud83d\ude00")


class _PageStyle(NamedTuple):
    reach: int
    """The most bytes of the view that a page may take."""
    shorten: Callable[[bytes], bytes] = bytes
    """Cuts a stretch back to where a page may end."""
    show: Callable[[bytes], str] = as_text


def check_offset(view: View, offset: int) -> None:
    if offset and not view.read(offset, 1):
        raise Refusal(f"Offset {offset} is past the end: there are {view.size()} bytes, from offset 0.")


def page(view: View, offset: int, call: ReaderCall, budget: ReplyBudget) -> Texts:
    """The bytes as they are."""
    return _page(view, offset, call, budget, _PageStyle(reach=budget.size))


def page_of_lines(view: View, offset: int, call: ReaderCall, budget: ReplyBudget) -> Texts:
    """It ends with a whole line, unless not even one fits."""

    def to_last_line_end(data: bytes) -> bytes:
        return data[: data.rindex(b"\n") + 1] if b"\n" in data else data

    return _page(view, offset, call, budget, _PageStyle(reach=budget.size, shorten=to_last_line_end))


def compact_page(value: ContainerView, offset: int, call: ReaderCall, budget: ReplyBudget) -> Texts:
    """Offsets still count the bytes as they were written."""
    place = value.place_at(value.start + offset)
    if place.escaped:
        offset -= 1  # The page starts with the escape's backslash.
    style = _PageStyle(
        reach=budget.size * _MOST_SLACK,
        shorten=whole_escapes,
        show=lambda data: as_text(compact_stretch(data, in_string=place.in_string)),
    )
    return _page(value, offset, call, budget, style)


def _page(view: View, offset: int, call: ReaderCall, budget: ReplyBudget, style: _PageStyle) -> Texts:
    """Whole characters from the one at `offset`: at least one, so that paging always ends."""
    check_offset(view, offset)
    start = _start_of_character(view, offset)
    # More is read than can be shown. So a page that shows all of `data` is the last one.
    data = view.read(start, style.reach + 2 * _LONGEST_CHARACTER)

    def stretch(size: int) -> bytes:
        if size >= len(data):
            return data
        return style.shorten(data[: character_start(data, size)])

    least_size = next((size for size in range(1, len(data)) if stretch(size)), len(data))

    def reply(size: int) -> Texts:
        taken = stretch(max(size, least_size))
        if len(taken) == len(data):
            return budget.texts(style.show(taken))
        end = start + len(taken)
        return budget.texts(style.show(taken), f"More follows: this is bytes {start} to {end}.", call.continued(end))

    return reply(budget.most(min(len(data), style.reach), reply))


def _start_of_character(view: View, offset: int) -> int:
    base = max(offset - 3, 0)
    return base + character_start(view.read(base, 4), offset - base)
