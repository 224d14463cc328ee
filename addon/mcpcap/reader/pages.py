"""A page of an original or of a part of it, and how to go on."""

from collections.abc import Callable

from mcpcap.jsonscan.compact import compact_stretch
from mcpcap.jsonscan.pieces import character_start
from mcpcap.jsonscan.unescape import whole_escapes
from mcpcap.reader.arguments import ReaderCall, Refusal
from mcpcap.reader.budget import ReplyBudget, Texts
from mcpcap.reader.original.values import ContainerView
from mcpcap.reader.original.views import View, as_text

# JSON is seldom more than this many times as long as its compact form.
MOST_SLACK = 4
LONGEST_CHARACTER = len(rb"\ud83d\ude00")


def check_offset(view: View, offset: int) -> None:
    if offset and not view.read(offset, 1):
        raise Refusal(f"Offset {offset} is past the end: there are {view.size()} bytes, from offset 0.")


def page(view: View, offset: int, call: ReaderCall, budget: ReplyBudget) -> Texts:
    """The bytes as they are."""
    return _page(view, offset, call, budget, budget.size, lambda data: data, as_text)


def page_of_lines(view: View, offset: int, call: ReaderCall, budget: ReplyBudget) -> Texts:
    return _page(view, offset, call, budget, budget.size, lambda data: data[: data.rfind(b"\n") + 1] or data, as_text)


def compact_page(value: ContainerView, offset: int, call: ReaderCall, budget: ReplyBudget) -> Texts:
    """Offsets still count the bytes as they were written."""
    place = value.place_at(value.start + offset)
    offset, in_string = offset - place.escaped, place.in_string
    reach = budget.size * MOST_SLACK
    return _page(
        value,
        offset,
        call,
        budget,
        reach,
        whole_escapes,
        lambda data: as_text(compact_stretch(data, in_string=in_string)),
    )


def _page(
    view: View,
    offset: int,
    call: ReaderCall,
    budget: ReplyBudget,
    reach: int,
    trim: Callable[[bytes], bytes],
    show: Callable[[bytes], str],
) -> Texts:
    """Whole characters from the one at `offset`: at least one, so that paging always ends."""
    check_offset(view, offset)
    base = max(offset - 3, 0)
    start = base + character_start(view.read(base, 4), offset - base)
    data = view.read(start, reach + 2 * LONGEST_CHARACTER)

    def stretch(size: int) -> bytes:
        return data if size >= len(data) else trim(data[: character_start(data, size)])

    least = next((size for size in range(1, len(data)) if stretch(size)), len(data))

    def build(size: int) -> Texts:
        shown = stretch(max(size, least))
        if len(shown) == len(data):
            return budget.texts(show(shown))
        end = start + len(shown)
        return budget.texts(show(shown), f"More follows: this is bytes {start} to {end}.", call.continued(end))

    return build(budget.most(min(len(data), reach), build))
