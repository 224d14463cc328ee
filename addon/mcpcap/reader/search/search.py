"""The reply to a search: as many hits as fit, their total, and how to go on."""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from mcpcap.reader.arguments import MAX_NUMBER, FindMatches, ReaderCall, Refusal
from mcpcap.reader.budget import ReplyBudget, Texts
from mcpcap.reader.search.listing import MatchListing, smaller_forms
from mcpcap.reader.search.matches import BadPattern, Pattern, SearchStep

NO_MATCH = "No match. The pattern is a Python regular expression, tried on each line or row; (?i) first ignores case."
# Once the reply is full, the search goes on for this long just to count.
COUNTING_SECONDS = 2.0
# So that the next call's arguments leave room for hits.
MAX_PATTERN = 8 * 1024

_SPECIAL = re.compile(r"[\\.^$*+?{}\[\]|()]")


@dataclass(slots=True)
class _Matches:
    listing: MatchListing
    first: list[SearchStep] = field(default_factory=list)
    """Those in the listing: all of them, or more than can fit."""
    total: int = 0
    stopped_at: SearchStep | None = None
    """None if the search reached the end."""


def search(
    steps: Callable[[Pattern], Iterator[SearchStep]],
    start: int,
    call: ReaderCall,
    asked: FindMatches,
    budget: ReplyBudget,
    seconds: float,
) -> Texts:
    """`steps` searches from the offset `start`. After `seconds`, the reply is what has been found."""
    if len(asked.pattern) > MAX_PATTERN or not budget.allows(budget.texts("x " * 64, "x " * 32, call.continued(start))):
        raise Refusal("The pattern and path are too long for a reply to repeat. Shorten them.")
    deadline = time.monotonic() + seconds
    plain = _SPECIAL.sub(r"\\\g<0>", asked.pattern)
    try:
        matches = _gather(steps(Pattern(asked.pattern)), start, asked, budget, deadline)
        # A call with an offset goes on with a search that has already settled this.
        if matches.total or matches.stopped_at or asked.offset or plain == asked.pattern:
            return _reply(matches, start, call, asked, budget)
        budget.remarks.append("The pattern finds nothing as a regular expression, so it was tried as plain text.")
    except BadPattern as cause:
        budget.remarks.append(
            f"The pattern is not a valid regular expression ({cause}), so it was tried as plain text."
        )
    matches = _gather(steps(Pattern(plain)), start, asked, budget, deadline)
    return _reply(matches, start, replace(call, operation=replace(asked, pattern=plain)), asked, budget)


def _gather(
    steps: Iterator[SearchStep], start: int, asked: FindMatches, budget: ReplyBudget, deadline: float
) -> _Matches:
    matches = _Matches(MatchListing(asked.context))
    full = False
    for step in steps:
        matches.total += step.hit is not None
        if step.hit and not full:
            matches.first.append(step)
            matches.listing.add(step.hit)
            if full := matches.listing.size > budget.size and matches.total > 1:
                # Only the first page counts, or paging through would search the rest again for every page.
                deadline = 0 if asked.offset else min(deadline, time.monotonic() + COUNTING_SECONDS)
        elif time.monotonic() > deadline and (full or step.resume_at() > start):
            matches.stopped_at = step
            break
    return matches


def _reply(matches: _Matches, start: int, call: ReaderCall, asked: FindMatches, budget: ReplyBudget) -> Texts:
    first, total, stopped_at = matches.first, matches.total, matches.stopped_at
    hits = [step.hit for step in first if step.hit]
    for view in {hit.line.view for hit in hits if hit.line}:
        budget.heed_tags(view)

    def build(count: int, data: str, exact: bool = False) -> Texts:
        """The exact offset is slow to work out, and no longer than the one that stands in for it."""
        following = first[count] if count < len(first) else stopped_at
        if following is None:
            return budget.texts(
                data, f"{total:,} match{'es' * (total > 1)}{' from there on' * (start > 0)}." if total else ""
            )
        offset = max(following.resume_at(), start + 1) if exact else MAX_NUMBER
        if count == len(first):
            note = f"Time ran out at byte {offset}; the rest has not been searched."
        elif asked.offset:
            note = "More matches follow."
        else:
            note = f"{count:,} of {'at least ' * bool(stopped_at)}{total:,} matches."
        return budget.texts(data, note, call.continued(offset))

    if not hits:
        return build(0, "No match so far." if stopped_at else NO_MATCH, exact=True)
    if count := budget.most(len(hits), lambda count: build(count, matches.listing.text(count))):
        return build(count, matches.listing.text(count), exact=True)
    for form in smaller_forms(hits[0], asked.context):
        if budget.fits(build(1, form)):
            break
    return build(1, form, exact=True)
