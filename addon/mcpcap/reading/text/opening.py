"""The start of a text, made ready for telling its kind."""

import re
from codecs import BOM_UTF8
from collections import Counter
from itertools import pairwise

from mcpcap.common.colour import without_colour

# The kind is told from this much of a text, whatever the cap.
OPENING = 64 * 1024

_SAMPLES = 3
_SAMPLE_BYTES = 1536
# With more escape characters than one in this many bytes, a program coloured the text. Source code may hold a few.
_BYTES_PER_ESCAPE = 200
# How `cat -n` and the tools that read files number their lines.
_NUMBERED = re.compile(rb"\n *L?(\d{1,9})(\t|\xe2\x86\x92| ?[:|] ?|\xe2\x94\x82 ?| )")


class Opening:
    def __init__(self, start: bytes) -> None:
        start = start[:OPENING]
        self.is_coloured = b"\x1b" in start and _BYTES_PER_ESCAPE * start.count(b"\x1b") > len(start)
        self.text = b"\n" + without_colour(start).removeprefix(BOM_UTF8)
        """With a line end before its first line, and without colour or line numbers."""
        self.numbering = _numbering(_sample(self.text))
        """A pattern for the number that starts each line, if they have one."""
        if self.numbering:
            self.text = re.sub(rb"\n" + self.numbering, b"\n", self.text)
        self.sample = _sample(self.text)
        """A few stretches from all over `text`, each after a line end."""
        self.sampled_lines = [line for line in self.sample.splitlines() if line]

    def part_matching(self, line_start: re.Pattern[bytes]) -> float:
        """About what part of the lines that aren't empty start so. The pattern begins with a line end."""
        return len(line_start.findall(self.sample)) / max(1, len(self.sampled_lines))


def _sample(text: bytes) -> bytes:
    step = max(len(text) // _SAMPLES + 1, _SAMPLE_BYTES)
    stretches = []
    for at in range(0, len(text), step):
        start = text.find(b"\n", at, at + _SAMPLE_BYTES) + 1 or at
        stretches.append(b"\n" + text[start : start + _SAMPLE_BYTES])
    return b"".join(stretches)


def _numbering(sample: bytes) -> bytes:
    found = _NUMBERED.findall(sample)
    in_step = sum(int(after) == int(before) + 1 for (before, _), (after, _) in pairwise(found))
    if not found or in_step < 0.6 * sample.count(b"\n"):
        return b""
    [(separator, _)] = Counter(separator for _, separator in found).most_common(1)
    pattern = re.escape(separator)
    if separator.endswith(b" "):
        pattern += b"?"  # An empty line may have lost the space after its number.
    return rb"(?:[ ]*+L?\d++%s)?+" % pattern
