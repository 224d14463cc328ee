"""Finds the words that may be signs of failure in a log, in one pass.

A search for twenty words costs little more than a search for one, if they all begin alike. So the text is folded first:
case goes, every digit but 0 becomes 1, and the letters of `_FIRST` become one letter, as do those of `_SECOND`. Every
sign holds a letter of the one followed by a letter of the other. So in folded text they all share one pair, which `re`
skips to at full speed. Folding lets a few other words through ("nailed"), which `severity` then weeds out.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from heapq import nsmallest
from itertools import islice
from operator import itemgetter, mul
from typing import NamedTuple

# The cheapest such sets for the signs below, by letter counts in CI logs. The high bytes are those of ✕ ✖ ✗ ✘ and ❌.
_FIRST = b"fknrx\x9c\x9d"
_SECOND = b"acio!\x95\x96\x97\x98\x8c"
_ALIKE = bytes.maketrans(_FIRST + _SECOND, b"f" * len(_FIRST) + b"a" * len(_SECOND))
_FOLD = bytes.maketrans(b"23456789", b"1" * 8).lower().translate(_ALIKE)
_ONE_DIGIT = bytes.maketrans(b"0", b"1")

# Neither part of a name (error.c, test_error_path, -Werror) nor a count of none ("0 failed", "errors=0").
_STARTS = b"(?<![-_/]%(word)s)(?<!-w%(word)s)(?<![^01]0 %(word)s)"
_ENDS = b'(?![-_/b-z]|a+[b-z]|[.][a-z]|"?[:=] ?(?:0(?![01.:x/-])|null|false))'

# Each sign, and a pattern for what must follow it. Patterns are folded like the text, so they can't use an escape that
# has a letter in it.
_SIGNS = {
    b"error": b"s?" + _ENDS,
    b" err! ": b"",
    b"fail": b"(?:ed|ures?|(?<![a-lp-z]fail)(?:ing|s|))" + _ENDS,
    b"fatal": _ENDS,
    b"exception": _ENDS,
    b"traceback": b"",
    b"panic": b"(?:ked |: )",
    b"critical": _ENDS,
    b"segmentation fault": b"",
    b"undefined ": b"(?:reference|symbol)",
    b"not found": b"",
    b"no such file": b"",
    b"permission denied": b"",
    b"not ok ": b"",
    b"killed": b"",
    b"exit": b"(?:ed with|ed with code| code| status):? 1",
    # Folded, this stands for all five crosses, before a space, a colour code or an emoji selector.
    **{"✗".encode() + after: b"" for after in (b" ", b"\x1b", b"\xef")},
}


def _any_sign() -> bytes:
    """A pattern that starts at the pair. Signs are grouped by the next letter, which `re` tests without a call."""
    groups = defaultdict(list)
    for word, rest in _SIGNS.items():
        after = word.translate(_FOLD).partition(b"fa")[2]
        groups[after[:1]].append(after[1:] + b"(?<=%s)" % word + _STARTS % {b"word": word} + rest)
    pattern = b"fa(?:%s)" % b"|".join(b"%s(?:%s)" % (letter, b"|".join(group)) for letter, group in groups.items())
    return pattern.translate(_ALIKE).replace(b"(?a", b"(?!").replace(b"(?<a", b"(?<!")


# A match takes the rest of its line with it, so that a line counts once.
_SIGN = re.compile(_any_sign() + b"[^\n]{0,160}")

# With more signs than this in one text, a Python step for each costs more than thinning them in bulk.
_CROWD = 400
_KEPT_OF_CROWD = 48
# Signs that agree in this many bytes from their pair have one form ("error:"), or are of one family ("error: lin").
FORM = 4
FAMILY = 8
# What differs between copies of one line: numbers, and ids in hex.
_VARIABLE = b"01abcdef".translate(_FOLD)


class Signs(NamedTuple):
    """Signs, as three lists in step. A shape is the same for the copies of a line, and begins with its family."""

    places: list[int]
    shapes: list[bytes]
    copies: list[int]


def find(text: bytes | memoryview) -> Signs:
    """One sign for each line that has any. Where there are very many, the first copy of a line stands for them all."""
    folded = b"".join((b"\n", text, b"\n")).translate(_FOLD)
    signs = _few(folded)
    if signs is not None:
        return Signs([sign.start() - 1 for sign in signs], _shapes(folded, signs), [1] * len(signs))

    folded = folded.translate(_ONE_DIGIT)
    copies = Counter(folded.split(b"\n"))
    distinct = b"\n".join(copies) + b"\n"
    signs = _few(distinct)
    signs = list(_rarest(distinct)) if signs is None else signs
    found = Signs([], _shapes(distinct, signs), [])
    start = end = origin = count = 0
    for sign in signs:
        if sign.start() >= end:
            start, end = distinct.rfind(b"\n", 0, sign.start()), distinct.index(b"\n", sign.start())
            origin, count = folded.index(distinct[start : end + 1], origin), copies[distinct[start + 1 : end]]
        found.places.append(origin + sign.start() - start - 1)
        found.copies.append(count)
    return found


def _few(folded: bytes) -> list[re.Match[bytes]] | None:
    signs = list(islice(_SIGN.finditer(folded), _CROWD))
    return signs if len(signs) < _CROWD else None


def _shapes(folded: bytes, signs: list[re.Match[bytes]]) -> list[bytes]:
    lines = [folded[at - 48 if at > 48 else 0 : end].rpartition(b"\n")[2] for at, end in map(re.Match.span, signs)]
    wordings = b"\n".join(lines).translate(None, _VARIABLE).split(b"\n")
    return [sign[0][:FAMILY].ljust(FAMILY) + wording for sign, wording in zip(signs, wordings, strict=False)]


def _rarest(folded: bytes) -> Iterator[re.Match[bytes]]:
    """The signs whose wording, family and form are least common. `map` keeps the work for each sign out of Python."""
    found: list[bytes] = _SIGN.findall(folded)
    wordings = b"\n".join(found).translate(None, _VARIABLE).split(b"\n")
    examples = list(dict(zip(wordings, found, strict=True)).values())
    commonness: Iterable[int] = Counter(wordings).values()
    for size in FORM, FAMILY:
        kinds = list(map(itemgetter(slice(size)), examples))
        commonness = map(mul, commonness, map(Counter(kinds).__getitem__, kinds))
    rare = {sign for _, sign in nsmallest(_KEPT_OF_CROWD, zip(commonness, examples, strict=True))}
    at = -1
    for sign in dict.fromkeys(filter(rare.__contains__, found)):
        at = folded.index(sign, at + 1)
        while not (match := _SIGN.match(folded, at)):
            at = folded.index(sign, at + 1)
        yield match
