"""Grows the notable places of a text into passages. A better place reaches further, and all of them together fit."""

from typing import NamedTuple

from mcpcap.common.fitting import largest_that_fits
from mcpcap.maps import cutpoints
from mcpcap.maps.layout import Layout, Passage
from mcpcap.maps.log.failures import LogHit

# How many times further a passage reaches for each point of score.
_GROWTH = 2.5
# Breaks ties, so that when not all of many equal places fit, some still do.
_PER_RANK = 0.99
# A passage reaches this much less far on the side where its details mostly aren't.
_OTHER_SIDE = 0.6
# A place that would get less than this after its sign is left out.
_LEAST_REACH = 400
_MOST_SEEDS = 64
# A line is shown whole if it ends this near to its sign.
_LINE_REACH = 400
_LABEL_BYTES = len(b"[line 1234567890]\n\n")


class _Seed(NamedTuple):
    """A hit, its weight beside the best one's, and the offsets that its passage may reach and must reach."""

    hit: LogHit
    weight: float
    earliest: int
    line_start: int
    line_end: int
    latest: int


class _Stretch(NamedTuple):
    """A part of the text around a hit."""

    start: int
    end: int
    hit: LogHit


def choose(hits: list[LogHit], layout: Layout, budget: int) -> list[Passage]:
    """Passages from between the head and the tail, in the order of the text. With their labels they fit `budget`."""
    seeds = _seeds(hits, layout, budget)
    if not seeds:
        return []
    least = min(_LEAST_REACH, budget // 4)
    lightest = seeds[-1].weight
    seeds.sort(key=lambda seed: seed.hit.at)
    runs = largest_that_fits(
        lambda reach: _joined(_stretches(seeds, reach, least)),
        lambda runs: sum(_end_of(run) - run[0].start + _LABEL_BYTES for run in runs) / budget,
        start=budget // 4,
        most=int(budget / _OTHER_SIDE / lightest),
        enough=0.98,
    )
    passages = [_passage(run, layout.tail_start) for run in runs]
    return [passage for passage in passages if passage.text]


def _seeds(hits: list[LogHit], layout: Layout, budget: int) -> list[_Seed]:
    """The hits between the ends whose lines fit, best first."""
    between = [hit for hit in hits if len(layout.head) <= hit.at <= layout.tail_start]
    between.sort(key=lambda hit: hit.score, reverse=True)
    seeds = []
    for rank, hit in enumerate(between[:_MOST_SEEDS]):
        seed = _seed(hit, _GROWTH ** (hit.score - between[0].score) * _PER_RANK**rank, layout)
        if seed and seed.line_end - seed.line_start + _LABEL_BYTES <= budget // 2:
            seeds.append(seed)
    return seeds


def _seed(hit: LogHit, weight: float, layout: Layout) -> _Seed | None:
    at = hit.at - hit.start
    reach = len(hit.around) if layout.whole_lines else _LINE_REACH
    before = hit.around.rfind(b"\n", max(0, at - reach), at)
    after = hit.around.find(b"\n", at, at + reach)
    if layout.whole_lines and -1 in (before, after):
        return None
    first, last = len(layout.head), layout.tail_start
    return _Seed(
        hit,
        weight,
        earliest=max(first, hit.start + cutpoints.MARGIN),
        line_start=max(first, hit.at if before < 0 else hit.start + before + 1),
        line_end=min(last, hit.at if after < 0 else hit.start + after + 1),
        latest=min(last, hit.start + len(hit.around) - cutpoints.MARGIN),
    )


def _stretches(seeds: list[_Seed], best_reach: int, least: int) -> list[_Stretch]:
    """Neighbours reach twice as far towards each other if that joins them, for they are often parts of one report."""
    stretches: list[_Stretch] = []
    previous = None
    for seed in seeds:
        reach = best_reach * seed.weight
        if reach < least:
            continue
        back, forth = (reach, reach * _OTHER_SIDE) if seed.hit.closes else (reach * _OTHER_SIDE, reach)
        start = min(seed.line_start, max(seed.earliest, seed.hit.at - int(back)))
        end = max(seed.line_end, min(seed.latest, seed.hit.at + int(forth)))
        if previous and previous.latest >= seed.earliest:
            between = start - stretches[-1].end
            if 0 < between <= reach + best_reach * previous.weight:
                start = min(start, previous.latest)
                stretches[-1] = _Stretch(stretches[-1].start, start, previous.hit)
        stretches.append(_Stretch(start, end, seed.hit))
        previous = seed
    return stretches


def _joined(stretches: list[_Stretch]) -> list[list[_Stretch]]:
    """Runs of stretches that touch. In a run, each stretch ends later than the one before."""
    runs: list[list[_Stretch]] = []
    for stretch in sorted(stretches, key=lambda stretch: stretch.start):
        if not runs or stretch.start > _end_of(runs[-1]):
            runs.append([stretch])
        elif stretch.end > _end_of(runs[-1]):
            runs[-1].append(stretch)
    return runs


def _end_of(run: list[_Stretch]) -> int:
    return run[-1].end


def _passage(run: list[_Stretch], tail_start: int) -> Passage:
    """The text of a run, shrunk to whole lines."""
    first, last = run[0].hit, run[-1].hit
    start = first.start + cutpoints.line_start(first.around, run[0].start - first.start, first.at - first.start)
    end = _end_of(run)
    if end != tail_start:
        end = last.start + cutpoints.line_end(last.around, last.at - last.start, end - last.start)
    text = b""
    for _, until, hit in run:
        text += hit.around[start + len(text) - hit.start : min(until, end) - hit.start]
    return Passage(
        start=start,
        line=first.line - first.around.count(b"\n", start - first.start, first.at - first.start),
        starts_line=first.around.endswith(b"\n", 0, start - first.start),
        text=text,
    )
