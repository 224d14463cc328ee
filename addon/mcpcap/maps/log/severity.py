"""Judges a line that has a sign in it: how surely it reports a failure, and on which side the cause is."""

import re

# The strength from which a sign alone shows that something went wrong, and the most that one can have.
CLEAR = 2.0
STRONGEST = 4.0

_EXIT = rb"xit(?:ed with|ed with code| code| status):? [1-9]"
_CLOSING = re.compile(_EXIT + rb"|\] Error \d|Segmentation fault|Killed| (?<=\d )(?:errors?|failed|failures?)\b")

# Each branch starts with a plain letter, so that `re` can skip ahead to one: hence "rror" for either case of the word.
_LEVELS = (
    (  # The verdict of a test runner, a compiler or a runtime.
        STRONGEST,
        rb"FAIL(?:ED|URES?)?\b|Traceback \(|panic(?:ked at|:)|Segmentation fault|ndefined (?:reference|symbol)"
        rb"|not ok \d|\xe2\x9c[\x95-\x98]|\xe2\x9d\x8c|error(?:\[\w+\]| [A-Z]+\d+):|: (?:fatal )?error:"
        rb"|Assertion\w*Error|error(?<![^\n]error):|" + _EXIT,
    ),
    (  # A message that is labelled as an error.
        3.0,
        rb"ERROR\b|ERR!|FATAL\b|CRITICAL\b|rror(?:\]|:(?!:)| \d| \[| found)|atal(?:\]|:)|xception(?::(?!:)| in )"
        rb"|ailures?:\s*$|Failed\b|level\"?[=:] ?\"?(?:error|fatal|critical)",
    ),
    (  # Words of trouble.
        CLEAR,
        rb"fail(?:ed|ure|ing)|Failure| error(?<=\d error)|Error(?<!\wError) [a-z]|Exception\s*$"
        rb"|ot [Ff]ound|No such file|ermission denied|Killed",
    ),
    (1.0, rb"rror|fail|atal|xception|ritical|raceback|killed"),
)
_SAID = [(level, re.compile(pattern).search) for level, pattern in _LEVELS]
# "0 tests failed", "no errors", "error: null".
_NONE = re.compile(
    rb"0(?<!\d0) (?:\w+ )?(?:[Ee]rror|[Ff]ail)\w*|no (?:error|fail)\w*|No (?:error|fail)\w*|without (?:error|fail)\w*"
    rb"|rrors?%(none)s|ail(?:ed|ures?)?%(none)s" % {b"none": rb'"?[:=] *(?:0\b|null|None|[Ff]alse|""|\[\])'}
)
# Words that weaken a sign: it is in the name of a test that passed, or in a line that a healthy run also prints.
_PASSED = frozenset("PASS PASSED XFAIL SKIPPED ✓ ✔ √".encode().split())
_ROUTINE = frozenset(
    b"INFO DEBUG TRACE WARN WARNING Warning warning warn debug note ok OK RUN should Compiling checking".split()
)
_WORDS = bytes.maketrans(b'[]():="|', b" " * 8)


def strength(line: bytes, above: float = 0.0) -> float:
    """How surely a tidied line with a sign in it reports a failure. The answer is exact only if it is over `above`."""
    said = _level(line, above)
    if said and (counted := _NONE.sub(b"", line)) != line:
        said = _level(counted, above)
    if not said:
        return 0.0
    words = line.translate(_WORDS).split()
    if not _PASSED.isdisjoint(words):
        return said / 3
    if not _ROUTINE.isdisjoint(words) and said < STRONGEST:
        return said / 2
    return said


def _level(line: bytes, above: float) -> float:
    for level, search in _SAID:
        if level <= above:
            break
        if search(line):
            return level
    return 0.0


def closes(line: bytes) -> bool:
    """Whether a line sums up a failure, so that the cause is before it and not after."""
    return bool(_CLOSING.search(line))
