"""How far apart a JSON value's landmarks lie, and which values are remembered with theirs from call to call."""

from mcpcap.common.recent import Recent
from mcpcap.jsonscan.source import FIRST_SPAN
from mcpcap.reader.original.views import BLOCK, View

# A value with this many landmarks is about a megabyte long. A shorter one is quickly scanned again.
_WORTH_REMEMBERING = 8
_MAX_REMEMBERED = 64

_remembered: Recent[tuple[View, int], View] = Recent(_MAX_REMEMBERED)


def span_size(number: int) -> int:
    """The bytes from a landmark to the next. The first spans are short, so that a short value costs little."""
    return min(FIRST_SPAN * 4 ** min(number, 8), BLOCK)


def remember_if_long(value: View, *, parent: View, start: int, landmarks: int) -> None:
    if landmarks >= _WORTH_REMEMBERING:
        _remembered.add((parent, start), value)


def remembered(parent: View, start: int) -> View | None:
    """The value that starts there, if it was lately found to be long."""
    return _remembered.get((parent, start))
