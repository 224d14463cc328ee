"""Chooses the map of a log: its passages, and a single line for each shape that they and the ends don't show."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cache, cached_property, partial
from itertools import chain
from typing import NamedTuple

from mcpcap.common.printable import map_line
from mcpcap.maps.layout import LINES_LABEL, Layout, MapLine, Passage, cost_of
from mcpcap.maps.log import passages, severity
from mcpcap.maps.log.failures import Failures, LogHit
from mcpcap.maps.log.shapes import TELLING_MARK, WIDTH, AlikeLines, Example, Shape, Shapes, shapes_of

# The most of the map that is kept from the passages: for the kinds of error, with the names of what failed, and for
# other shapes if that is enough for them all.
_FOR_ERRORS = 0.45
_FOR_NAMES = 0.3
_FOR_OTHERS = 0.1
# In the log of a service, the lines around an error are mostly other events. So there the shapes may keep this much.
_FOR_EVENTS = 0.85
# But a rare verdict, such as a traceback, has a report that is worth reading.
_FOR_EVENTS_BESIDE_REPORT = 0.65
_REPORT_SCORE = 3.0
# When the tail shows a failure, the lines before it compete for a passage with this score.
_BEFORE_TAIL_SCORE = 3.0
# A shape is news if it has this many words that no line before it has. Otherwise it is a variant of those lines.
_NEW_WORDS = 2
# More variants than this of one line differ only in a name, and say nothing.
_MOST_VARIANTS = 8
_SHORTEST_LINE = 40
# How many characters of its text a line keeps. An error's message may only begin after a long header.
_WIDTH = 160
_WIDTH_OF_ERROR = 260
_TIMES = "\N{MULTIPLICATION SIGN}"
_PADDING = re.compile(r" {4,}")
# One new word is enough if it is a status, or the code of an error such as E0308.
_CODE = re.compile(rb"\d+|[A-Z]{1,4}\d{3,5}")
_BETWEEN_WORDS = bytes.maketrans(b"()[]<>{}=,;:|", b" " * 13)


class _Listable(NamedTuple):
    example: Example
    written: bytes
    is_report: bool


class _Ranked(NamedTuple):
    news: list[_Listable]
    variants: list[_Listable]


def choose(
    layout: Layout, failures: Failures, shapes: Shapes, *, has_events: bool
) -> tuple[list[Passage], list[MapLine]]:
    """The passages go first, but leave enough for the most useful lines that short passages would not show."""
    budget = layout.for_map
    hits = _hits(layout, failures)
    most_kept = int(budget * _part_for_lines(failures, has_events=has_events))
    hidden_beside = partial(
        _Hidden, layout=layout, failures=failures, shapes=shapes, words_of=cache(_words), has_events=has_events
    )
    found = passages.choose(hits, layout, budget - most_kept)
    hidden = hidden_beside(found)
    if hits:
        found = passages.choose(hits, layout, budget - hidden.most_needed(budget, most=most_kept))
        hidden = hidden_beside(found)

    left = budget - cost_of(found, []) - (len(LINES_LABEL) if found else 0)
    lines: dict[int, MapLine] = {}
    for example, written, is_report in hidden.best_first():
        if left < _SHORTEST_LINE:
            break
        if len(written) <= left and example.offset not in lines:
            left -= len(written)
            lines[example.offset] = MapLine(example.line, written, counts=is_report)
    return found, [lines[offset] for offset in sorted(lines)]


def legend(lines: list[MapLine]) -> str:
    """For the marker. A model may otherwise take a count for exact repeats of the line."""
    if any(f" ({_TIMES}".encode() in line.written for line in lines):
        return f" ({_TIMES}N: all lines like it)"
    return ""


def failures_left_out(layout: Layout, failures: Failures) -> str:
    """For the marker."""
    if not failures.reporting_lines:
        return ""
    shown = failures.reporting_lines_in(
        b"\n".join([layout.head, *(passage.text for passage in layout.passages), layout.tail])
    )
    left_out = failures.reporting_lines - shown - len({line.line for line in layout.lines if line.counts})
    if left_out <= 0:
        return ""
    amount = f"{left_out:,}" if failures.is_complete else f"at least {left_out:,}"
    return f", leaving out {amount} more {'line' if left_out == 1 else 'lines'} with a sign of failure"


def _part_for_lines(failures: Failures, *, has_events: bool) -> float:
    if not has_events:
        return _FOR_ERRORS
    if failures.hits and failures.hits[0].score >= _REPORT_SCORE:
        return _FOR_EVENTS_BESIDE_REPORT
    return _FOR_EVENTS


def _hits(layout: Layout, failures: Failures) -> list[LogHit]:
    """With one for the lines before the tail, if the tail shows a failure: its cause may well be among them."""
    hits = failures.hits
    if not layout.tail or not any(hit.at >= layout.tail_start and hit.score >= severity.TROUBLE for hit in hits):
        return hits
    end = layout.ends.tail
    before_tail = LogHit(
        at=layout.tail_start,
        line=layout.ends.line_ends + 1 - layout.tail.count(b"\n"),
        start=layout.ends.size - len(end),
        around=end,
        closes=True,
        score=_BEFORE_TAIL_SCORE,
    )
    return [*hits, before_tail]


class _Hidden:
    """The lines that could be listed beside some passages, since neither those nor the ends show their like."""

    def __init__(
        self,
        found: list[Passage],
        *,
        layout: Layout,
        failures: Failures,
        shapes: Shapes,
        words_of: Callable[[Shape], frozenset[bytes]],
        has_events: bool,
    ) -> None:
        self._words_of = words_of
        self._failures = failures
        self._shapes = shapes
        self._has_events = has_events
        # The offsets at which what is shown starts and ends, in turn.
        between = chain.from_iterable((passage.start, passage.end) for passage in found)
        self._edges = [0, len(layout.head), *between, layout.tail_start]
        # A shape's first line is among its examples, so the head need not be searched for it.
        self._text_shown = b"\n".join([*(passage.text for passage in found), layout.tail])
        self._signed = [shape for shape in failures.by_key.values() if shape.examples]

    def best_first(self) -> Iterator[_Listable]:
        yield from self._errors.news
        if self._has_events:
            yield from chain(self._warnings.news, self._others.news, self._errors.variants)
        elif self._failures.has_verdict:
            yield from chain(self._errors.variants, self._names(), self._warnings.news, self._others.news)
        else:
            yield from chain(self._warnings.news, self._errors.variants, self._warnings.variants, self._others.news)
        yield from chain(self._warnings.variants, self._others.variants)

    def most_needed(self, budget: int, *, most: int) -> int:
        """How much of the budget to keep from the passages."""
        if self._has_events:
            return _cost(self.best_first(), most=most)
        if not self._failures.has_verdict:
            # A linter's findings are then what the text is about.
            needed = _cost(chain(self._errors.news, self._warnings.news), most=most)
        else:
            needed = _cost(self._errors.news, most=most)
            needed += _cost(chain(self._errors.variants, self._names()), most=max(0, int(budget * _FOR_NAMES) - needed))
        if self._shapes.is_complete:
            for_others = _cost(chain(*self._others), most=budget)
            if for_others <= budget * _FOR_OTHERS:
                needed += for_others
        return needed

    @cached_property
    def _errors(self) -> _Ranked:
        errors = [shape for shape in self._signed if shape.strength >= severity.ERROR]
        return self._ranked(errors, is_exact=self._failures.is_complete, are_reports=True)

    def _names(self) -> Iterator[_Listable]:
        """Every other verdict, since they name what failed. Those of the shape with the fewest come first."""
        verdicts = [shape for shape in self._signed if shape.strength >= severity.VERDICT]
        for shape in sorted(verdicts, key=lambda shape: shape.count):
            seen = {example.text for example in shape.examples if self._is_shown(example.offset)}
            for example in shape.examples:
                if example.text not in seen:
                    seen.add(example.text)
                    yield _Listable(example, _written(example, count="", width=_WIDTH_OF_ERROR), is_report=True)

    @cached_property
    def _warnings(self) -> _Ranked:
        warnings = [shape for shape in self._signed if shape.strength < severity.ERROR]
        return self._ranked(warnings, is_exact=self._failures.is_complete)

    @cached_property
    def _others(self) -> _Ranked:
        shapes = self._shapes
        if not shapes.by_key or (shapes.is_varied and not self._has_events):
            return _Ranked([], [])
        signed = set(shapes_of([line for shape in self._signed for line in shape.examples[0].text.split(b"\n")]))
        signed_lines = {example.line for shape in self._signed for example in shape.examples}
        others = [
            shape
            for key, shape in shapes.by_key.items()
            if key not in signed and shape.examples[0].line not in signed_lines
        ]
        in_view = set(AlikeLines(self._text_shown).shapes())
        for shape in others:
            shape.strength = severity.strength_by_level(shape.examples[0].text)
        return self._ranked(others, keys_in_view=in_view, is_exact=shapes.is_complete)

    def _ranked(
        self, shapes: Iterable[Shape], *, keys_in_view: Container[bytes] = (), is_exact: bool, are_reports: bool = False
    ) -> _Ranked:
        """Those that aren't in view: by strength and then by count."""
        shown, hidden = [], []
        for shape in shapes:
            if shape.key in keys_in_view or self._shows(shape):
                shown.append(shape)
            else:
                hidden.append(shape)
        if not hidden:
            return _Ranked([], [])

        seen = {word for shape in shown for word in self._words_of(shape)}
        news = []
        variants = defaultdict(list)
        for shape in sorted(hidden, key=lambda shape: (shape.strength, shape.count), reverse=True):
            words = self._words_of(shape)
            new = words - seen
            if len(new) >= _NEW_WORDS or any(map(_CODE.fullmatch, new)):
                news.append(shape)
                seen |= words
            elif words:
                variants[words - new].append(shape)
        few = [shape for alike in variants.values() if len(alike) <= _MOST_VARIANTS for shape in alike]
        return _Ranked(
            news=[_first_line(shape, is_exact=is_exact, is_report=are_reports) for shape in news],
            variants=[_first_line(shape, is_exact=is_exact, is_report=are_reports) for shape in few],
        )

    def _shows(self, shape: Shape) -> bool:
        return self._is_shown(shape.last) or any(self._is_shown(example.offset) for example in shape.examples)

    def _is_shown(self, offset: int) -> bool:
        return bisect_right(self._edges, offset) % 2 == 1


def _words(shape: Shape) -> frozenset[bytes]:
    """Without paths and other names, and of the numbers only the telling ones."""
    words = shape.key.split(TELLING_MARK)[1:]
    for word in shape.examples[0].text[:WIDTH].translate(_BETWEEN_WORDS).split():
        if word.rstrip(b".").isalpha() or not word.isascii() or (word.isupper() and _CODE.fullmatch(word)):
            words.append(word)
    return frozenset(words)


def _cost(candidates: Iterable[_Listable], *, most: int) -> int:
    cost = 0
    for candidate in candidates:
        cost += len(candidate.written)
        if cost + len(LINES_LABEL) >= most:
            return most
    return cost + len(LINES_LABEL) if cost else 0


def _first_line(shape: Shape, *, is_exact: bool, is_report: bool) -> _Listable:
    count = ""
    if shape.count > 1:
        count = f" ({_TIMES}{shape.count:,}{'' if is_exact else '+'})"
    width = _WIDTH_OF_ERROR if shape.strength >= severity.TROUBLE else _WIDTH
    return _Listable(shape.examples[0], _written(shape.examples[0], count=count, width=width), is_report)


def _written(example: Example, *, count: str, width: int) -> bytes:
    line, _, next_line = example.text.decode(errors="ignore").partition("\n")
    text = f"{line.rstrip()} {next_line.strip()}".rstrip()
    if len(text) > width:
        text = _PADDING.sub("  ", text)  # Some tools pad their columns widely.
    if len(text) > width or example.goes_on:
        text = text[:width] + "…"
    return b"%d: %s%s\n" % (example.line, map_line(text.encode()), count.encode())
