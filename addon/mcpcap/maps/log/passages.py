"""Shares out room among the notable places of a text, and grows each into a passage."""

from dataclasses import dataclass
from math import log2
from operator import itemgetter
from typing import NamedTuple

from mcpcap.maps import cutpoints
from mcpcap.maps.log.hits import LogHit
from mcpcap.maps.log.tidy import tidy

# How many times further a passage reaches for each point of score.
_GROWTH = 2.5
# What a score loses each time that its distance from the end doubles, between these two distances.
_PER_DISTANCE = 0.3
_NEAR, _FAR = 16 * 1024, 512 * 1024
# A passage reaches this much less far on the side where its details mostly aren't.
_OTHER_SIDE = 0.6
# A place that would get less than this after its sign is left out.
_LEAST_REACH = 400
_SEEDS = 64
# Breaks ties, so that when not all of many equal places fit, some still do.
_PER_RANK = 0.99
# A line is shown whole if it ends this near to its sign.
_LINE_REACH = 400
_LABEL_BYTES = len(b"[line 1234567890]\n\n")
_BISECTIONS = 9

type _Stretch = tuple[int, int, LogHit]


@dataclass(slots=True)
class Passage:
    """The text between two offsets, tidied."""

    start: int
    end: int
    line: int
    starts_line: bool
    text: bytes

    def labelled(self) -> bytes:
        return b"[line %d]\n%s\n" % (self.line, self.text.removesuffix(b"\n"))


class Middle(NamedTuple):
    """The part of a text of `size` bytes that passages may come from."""

    start: int
    end: int
    size: int
    whole_lines: bool


class _Seed(NamedTuple):
    """A hit, and how far its passage must and may reach."""

    hit: LogHit
    weight: float
    earliest: int
    line_start: int
    line_end: int
    latest: int

    def span(self, reach: float) -> _Stretch:
        hit, _, earliest, line_start, line_end, latest = self
        back, forth = (reach, reach * _OTHER_SIDE) if hit.closes else (reach * _OTHER_SIDE, reach)
        start, end = hit.at - int(back), hit.at + int(forth)
        start = earliest if start < earliest else start
        end = latest if end > latest else end
        return start if start < line_start else line_start, end if end > line_end else line_end, hit


def choose(hits: list[LogHit], gap: Middle, room: int) -> list[Passage]:
    """Passages in the order of the text. With their labels they fit `room`."""
    return _passages(_grown(_seeds(hits, gap, room), room), gap)


def cost(passages: list[Passage]) -> int:
    return sum(len(passage.labelled()) for passage in passages)


def _seeds(hits: list[LogHit], gap: Middle, room: int) -> list[_Seed]:
    """The hits in the gap whose lines fit, best first, and no two with the same weight."""

    def worth(hit: LogHit) -> float:
        return hit.score - _PER_DISTANCE * log2(min(max(gap.size - hit.at, _NEAR), _FAR) / _NEAR)

    ranked = sorted((hit for hit in hits if gap.start <= hit.at <= gap.end), key=worth, reverse=True)
    seeds = (_seed(hit, _GROWTH ** worth(hit) * _PER_RANK**rank, gap) for rank, hit in enumerate(ranked[:_SEEDS]))
    return [seed for seed in seeds if seed and seed.line_end - seed.line_start + _LABEL_BYTES <= room // 2]


def _seed(hit: LogHit, weight: float, gap: Middle) -> _Seed | None:
    window, base, at = hit.window, hit.start, hit.at - hit.start
    reach = len(window) if gap.whole_lines else _LINE_REACH
    before, after = window.rfind(b"\n", max(0, at - reach), at), window.find(b"\n", at, at + reach)
    if gap.whole_lines and -1 in (before, after):
        return None
    line_start = max(gap.start, hit.at if before < 0 else base + before + 1)
    line_end = min(gap.end, hit.at if after < 0 else base + after + 1)
    earliest, latest = max(gap.start, base + cutpoints.MARGIN), min(gap.end, base + len(window) - cutpoints.MARGIN)
    return _Seed(hit, weight, earliest, line_start, line_end, latest)


def _grown(seeds: list[_Seed], room: int) -> list[_Stretch]:
    """Each seed reaches as far as its weight times a common scale: the largest scale that fits."""
    if not seeds:
        return []
    least = min(_LEAST_REACH, room // 4)
    low, high = (least + 0.5) / seeds[0].weight, room / _OTHER_SIDE / seeds[-1].weight
    in_order = sorted(seeds, key=lambda seed: seed.hit.at)
    if _size(spans := _spans(in_order, high, least)) <= room:
        return spans
    for _ in range(_BISECTIONS):
        scale = (low * high) ** 0.5
        low, high = (scale, high) if _size(_spans(in_order, scale, least)) <= room else (low, scale)
    return _spans(in_order, low, least)


def _spans(seeds: list[_Seed], scale: float, least: int) -> list[_Stretch]:
    """Neighbours reach twice as far towards each other if that joins them, for they are often parts of one report."""
    spans: list[_Stretch] = []
    previous = None
    for seed in seeds:
        if scale * seed.weight < least:
            continue
        start, end, hit = seed.span(scale * seed.weight)
        if previous and previous.latest >= seed.earliest:
            between = start - spans[-1][1]
            if 0 < between <= scale * (seed.weight + previous.weight):
                start = min(start, previous.latest)
                spans[-1] = spans[-1][0], start, previous.hit
        spans.append((start, end, hit))
        previous = seed
    return spans


def _runs(spans: list[_Stretch]) -> list[tuple[int, int]]:
    """Spans that touch, joined."""
    runs: list[tuple[int, int]] = []
    for start, end, _ in sorted(spans, key=itemgetter(0)):
        if not runs or start > runs[-1][1]:
            runs.append((start, end))
        elif end > runs[-1][1]:
            runs[-1] = runs[-1][0], end
    return runs


def _size(spans: list[_Stretch]) -> int:
    return sum(end - start + _LABEL_BYTES for start, end in _runs(spans))


def _passages(spans: list[_Stretch], gap: Middle) -> list[Passage]:
    """Joins the spans that touch, and shrinks each run of them to whole lines."""
    spans = sorted(spans, key=itemgetter(0), reverse=True)
    passages = []
    for start, end in _runs(spans):
        run = []
        while spans and spans[-1][0] <= end:
            run.append(spans.pop())
        first, last = run[0][2], max(run, key=itemgetter(1))[2]
        start = first.start + cutpoints.line_start(first.window, start - first.start, first.at - first.start)
        if end != gap.end:
            end = last.start + cutpoints.line_end(last.window, last.at - last.start, end - last.start)
        raw = b""
        for _, until, hit in run:
            raw += hit.window[start + len(raw) - hit.start : min(until, end) - hit.start]
        line = first.line - first.window.count(b"\n", start - first.start, first.at - first.start)
        if text := tidy(raw):
            passages.append(Passage(start, end, line, first.window.endswith(b"\n", 0, start - first.start), text))
    return passages
