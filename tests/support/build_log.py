"""A build log of any size, with three lines to look for."""

import functools

FIRST_LINE = "build 7731 started"
# It has the shape of all the other lines, so only the reader can find it.
MIDDLE_LINE = "00000000 compiled src/widgets/module.c -> build/artifact/zebra-4711.o in 12 ms"
LAST_LINE = "build 7731 finished"


@functools.lru_cache(maxsize=8)
def build_log(size):
    """Returns ASCII text within two lines of `size` bytes."""
    line = "{:08} compiled src/widgets/module.c -> build/widgets/module.o in 12 ms".format
    lines = [line(number) for number in range(size // (len(line(0)) + 1) - 1)]
    lines.insert(len(lines) // 2, MIDDLE_LINE)
    return "\n".join([FIRST_LINE, *lines, LAST_LINE])
