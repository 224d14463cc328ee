"""Texts fed to a sketch, and the excerpts read back."""

import re

from mcpcap.maps.text import TextMap, whole_outline
from mcpcap.reading.text.kinds import kind_of
from mcpcap.reading.text.opening import Opening

LABEL = re.compile(rb"^\[line (\d+)(?: to the end)?\]\n", re.MULTILINE)
OUTLINE_LINE = re.compile(r"^(\d+): (.*)", re.MULTILINE)


def sketch_of(text, room, step=262_144, notable=True):
    sketch = TextMap(room, notable)
    for at in range(0, len(text), step):
        sketch.feed(text[at : at + step].encode())
    return sketch


def excerpt_of(text, budget=40_000, **how):
    excerpt = sketch_of(text, budget, **how).cut(budget, 0.75)
    assert len(excerpt.head + excerpt.middle + excerpt.tail) <= budget
    return excerpt


def passages_of(excerpt):
    """Each passage, and then the tail, by the number of its first line."""
    _, *parts = LABEL.split(re.sub(rb"(?m)^\[single lines.*\n(?:\d+: .*\n)*|\A(?:\d+: .*\n)+", b"", excerpt.middle))
    numbers, texts = parts[::2], parts[1::2]
    if texts:
        texts[-1] += excerpt.tail
    return {int(number): text.decode() for number, text in zip(numbers, texts, strict=True)}


def kind_name(text):
    return kind_of(Opening(text.encode())).name.lower()


def healthy(count):
    return "".join(f"step {n} went well\n" for n in range(count))


def missing_lines(text, head, tail):
    """The lines of the first and the last character that are in neither end."""
    return head.count("\n") + 1, text[: len(text) - len(tail) - 1].count("\n") + 1


def outline_of(text, step=70_000):
    """The whole outline, by line."""
    data = text.encode()
    lines = whole_outline(data[at : at + step] for at in range(0, len(data), step))
    return {int(number): line for number, line in OUTLINE_LINE.findall(b"\n".join(lines).decode())}


def map_of(excerpt):
    return {int(number): line for number, line in OUTLINE_LINE.findall(excerpt.middle.decode())}
