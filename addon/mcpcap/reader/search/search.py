"""The reply to a search: as many hits as fit, their total, and how to go on."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mcpcap.reader.arguments import MAX_NUMBER, FindMatches, ReaderCall, Refusal
from mcpcap.reader.budget import ReplyBudget, Texts
from mcpcap.reader.original.pointer import Selection
from mcpcap.reader.original.views import View
from mcpcap.reader.search.hits import SearchedText, SearchHit, SearchStep
from mcpcap.reader.search.listing import MatchListing, smaller_forms
from mcpcap.reader.search.pattern import Pattern
from mcpcap.reader.search.steps import search_steps
from mcpcap.reader.workers.watchdog import watchdog

if TYPE_CHECKING:
    from mcpcap.reader.search.headings import Headings

_NO_MATCH = (
    "No match. The pattern was tried on each line or row, as a Python regular expression and as plain text; "
    "(?i) first ignores case."
)
# Once the reply is full, the search goes on for this long just to count.
_COUNTING_SECONDS = 2.0
# So that the next call's arguments leave room for hits.
_LONGEST_PATTERN = 8 * 1024


class Search:
    """One call's search, from the offset `start`."""

    def __init__(self, call: ReaderCall, operation: FindMatches, budget: ReplyBudget, start: int) -> None:
        self._call = call
        self._operation = operation
        self._budget = budget
        self._start = start
        self._listing = MatchListing(operation.context)
        self._headings: dict[View, Headings] = {}
        self._listed: list[SearchStep] = []
        """The steps of the hits in the listing, which may be more than fit."""
        self._first_unlisted: SearchStep | None = None
        self._stopped_at: SearchStep | None = None
        """None if the search reached the end."""
        self._total = self._total_as_regex = self._total_as_text = 0

    def answer(self, part: Selection, text: SearchedText, seconds: float) -> Texts:
        """After `seconds`, the reply is what has been found."""
        least_reply = self._budget.texts("x " * 64, "x " * 32, self._call.continued(self._start))
        if len(self._operation.pattern) > _LONGEST_PATTERN or not self._budget.allows(least_reply):
            raise Refusal("The pattern and path are too long for a reply to repeat. Shorten them.")
        pattern = Pattern(self._operation.pattern)
        if pattern.fault:
            self._budget.remarks.append(
                f"The pattern is not a valid regular expression ({pattern.fault}), so it was tried as plain text."
            )
        self._gather(search_steps(part, text, self._operation, pattern, self._start), time.monotonic() + seconds)
        return self._reply()

    def _gather(self, steps: Iterator[SearchStep], deadline: float) -> None:
        for step in steps:
            watchdog.progress()
            if hit := step.hit:
                self._total += 1
                self._total_as_regex += hit.matched_as.regex
                self._total_as_text += hit.matched_as.text
                if self._listing.size <= self._budget.size:
                    self._listed.append(step._replace(hit=self._list(hit)))
                    continue
                if self._first_unlisted is None:
                    self._first_unlisted = step
                    # Only the first page counts, or paging through would search the rest again for every page.
                    counting_seconds = -1 if self._operation.offset else _COUNTING_SECONDS
                    deadline = min(deadline, time.monotonic() + counting_seconds)
            # It never stops where it started, so that paging always ends.
            if time.monotonic() > deadline and (self._first_unlisted or step.resume_at() > self._start):
                self._stopped_at = step
                return

    def _list(self, hit: SearchHit) -> SearchHit:
        if hit.line:
            # The outline's patterns take long to compile, which a search that finds no line needn't wait for.
            from mcpcap.reader.search.headings import Headings

            view = hit.line.text.lines.view
            if view not in self._headings:
                self._budget.heed_tags(view)
                self._headings = {view: Headings(view)}
            hit = hit._replace(headings=self._headings[view].above(hit.line.number))
        self._listing.add(hit)
        return hit

    def _reply(self) -> Texts:
        first_hit = self._listed[0].hit if self._listed else None
        if first_hit is None:
            return self._texts("No match so far." if self._stopped_at else _NO_MATCH, count=0)
        count = self._budget.most(len(self._listed), lambda count: self._trial(self._listing.text(count), count))
        if count:
            return self._texts(self._listing.text(count), count)
        for form in smaller_forms(first_hit, self._operation.context):
            if self._budget.fits(self._trial(form, count=1)):
                break
        return self._texts(form, count=1)

    def _trial(self, data: str, count: int) -> Texts:
        """To try a reply for size. The true offset is slow to work out, and is no longer than this one."""
        return self._texts(data, count, offset=MAX_NUMBER)

    def _texts(self, data: str, count: int, offset: int | None = None) -> Texts:
        """The reply whose data lists `count` hits."""
        next_hit = self._listed[count] if count < len(self._listed) else self._first_unlisted
        next_step = next_hit or self._stopped_at
        if next_step is None:
            return self._budget.texts(data, self._totals_of_complete_reply())
        if offset is None:
            offset = max(next_step.resume_at(), self._start + 1)
        if next_hit is None:
            note = f"Time ran out at byte {offset}; the rest has not been searched."
        elif self._operation.offset:
            note = "More matches follow."
        else:
            at_least = "at least " if self._stopped_at else ""
            note = f"{count:,} of {at_least}{self._total:,} matches{self._both_totals(at_least)}."
        return self._budget.texts(data, note, self._call.continued(offset))

    def _totals_of_complete_reply(self) -> str:
        if self._total == 0:
            return ""
        noun = "match" if self._total == 1 else "matches"
        where = " from there on" if self._start > 0 else ""
        return f"{self._total:,} {noun}{where}{self._both_totals()}."

    def _both_totals(self, at_least: str = "") -> str:
        """Empty if the two readings agree, or if it occurs nowhere as plain text, as is usual for a regex."""
        if self._total_as_text == 0 or self._total_as_regex == self._total_as_text == self._total:
            return ""
        return (
            f": {at_least}{self._total_as_regex:,} as a regular expression, "
            f"{at_least}{self._total_as_text:,} as plain text"
        )
