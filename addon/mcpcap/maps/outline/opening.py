"""The start of a text, made ready for telling its kind."""

import re
from codecs import BOM_UTF8
from itertools import pairwise

from mcpcap.common.colour import without_colour
from mcpcap.maps import genre

# The kind is told from this much of a text, whatever the cap.
OPENING = 64 * 1024
# How `cat -n` and the tools that read files number their lines.
_NUMBERED = re.compile(rb"\n *L?(\d{1,9})(\t|\xe2\x86\x92| ?[:|] ?|\xe2\x94\x82 ?| )")


class Opening:
    """`text` has a line end before its first line, and no colour or line numbers."""

    def __init__(self, start: bytes) -> None:
        self.is_coloured = 200 * start.count(b"\x1b") > len(start) if b"\x1b" in start else False
        self.text = b"\n" + (without_colour(start) if self.is_coloured else start).removeprefix(BOM_UTF8)
        self.sample = genre.sample(self.text)
        self.numbering = self._numbering()
        """A pattern for the number that starts each line, if they have one."""
        if self.numbering:
            self.text = re.sub(rb"\n" + self.numbering, b"\n", self.text)
            self.sample = genre.sample(self.text)
        self._lines = genre.count_filled_lines(self.sample)

    def share(self, line_start: re.Pattern[bytes]) -> float:
        """About what part of the lines that aren't empty start so."""
        return len(line_start.findall(self.sample)) / self._lines

    def _numbering(self) -> bytes:
        found = _NUMBERED.findall(self.sample)
        in_step = sum(int(after) == int(before) + 1 for (before, _), (after, _) in pairwise(found))
        if in_step < 0.6 * self.sample.count(b"\n") or not found:
            return b""
        separators = [separator for _, separator in found]
        separator = max(set(separators), key=lambda one: (separators.count(one), one))
        # An empty line may have lost the space after its number.
        return rb"(?:[ ]*+L?\d++%s%s)?+" % (re.escape(separator), b"?" * separator.endswith(b" "))
