"""The head, the middle and the tail of a text that is cut, and the gap that lies between them."""

from dataclasses import replace
from typing import NamedTuple

from mcpcap.common.marker import NOTE, Gap
from mcpcap.common.sizes import human
from mcpcap.cut.sketch.values import Text
from mcpcap.maps.ends import Excerpt

# Where the head shows this much of its last line, reading on by line would show all that again.
_LONG_LINE = 1024
# A text's last lines may say how to get its next page.
_CLOSING_BYTES = 400


class TextCut(NamedTuple):
    head: bytes
    middle: bytes
    tail: bytes
    gap: Gap
    in_view: str = ""
    """What the middle holds, for a short mark."""

    @property
    def lacks_only_base64(self) -> bool:
        """Whether the head is the whole text, with notes in place of any base64."""
        return self.gap.way == "bytes"

    def joined(self, words: bytes) -> bytes:
        """With a mark or the marker after the head, on a line of its own if the text has lines."""
        if not self.middle and b"\n" not in self.head and b"\n" not in self.tail:
            return self.head + words + self.tail
        if self.head and not self.head.endswith(b"\n"):
            words = b"\n" + words
        if self.middle or self.tail:
            words += b"\n"
        return self.head + words + self.middle + self.tail


def left_out(text: Text, *, shown: int, pieces: bytes) -> int:
    """The bytes of the original that are missing from `pieces`, of which `shown` are the text's own and its notes."""
    notes = NOTE.findall(pieces) if text.plain_size != text.size else []
    return text.size - shown + sum(map(len, notes))


def closing_lines(tail: bytes) -> bytes:
    return b"\n".join(tail[-_CLOSING_BYTES:].rstrip().split(b"\n")[-2:])


def cut_as_text(text: Text, excerpt: Excerpt) -> TextCut:
    head, middle, tail = excerpt.head, excerpt.middle, excerpt.tail
    amount = left_out(text, shown=excerpt.shown, pieces=head + middle + tail)
    if excerpt.shown >= text.plain_size:
        return TextCut(head, b"", b"", Gap(amount=amount, returned="all but the base64", way="bytes"))

    returned = [f"first {human(len(head))}"]
    if excerpt.mapped:
        returned.append(excerpt.mapped)
    if tail:
        returned.append(f"last {human(len(tail))}")
    remark = excerpt.remark
    if excerpt.tidied:
        remark += ", without colour codes and progress redraws"
    first_line, last_line = excerpt.missing or (0, 0)
    gap = Gap(
        amount=amount,
        returned=" + ".join(returned),
        remark=remark,
        lines=range(first_line, last_line + 1) if last_line > first_line else range(0),
        search=excerpt.search,
        asides=closing_lines(tail),
    )
    in_view = excerpt.mapped + excerpt.remark if excerpt.mapped else ""
    return TextCut(head, middle, tail, _with_way_on(gap, text, excerpt), in_view)


def _with_way_on(gap: Gap, text: Text, excerpt: Excerpt) -> Gap:
    """Picks the call of the reader that the marker suggests."""
    head = excerpt.head
    if excerpt.tidied and not excerpt.missing:
        return replace(gap, returned="all", way="pattern" if gap.search else "whole")
    ends_in_long_line = len(head) >= _LONG_LINE and b"\n" not in head[-_LONG_LINE:]
    if gap.lines and (excerpt.tidied or not ends_in_long_line):
        return replace(gap, way="pattern" if gap.search else "line")
    start = len(head) + sum(text.base64_savings[: len(NOTE.findall(head))])
    return replace(gap, way="offset", missing=range(start, text.size))
