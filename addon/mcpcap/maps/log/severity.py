"""Judges a line that has a sign in it: how surely it reports a failure, and on which side the cause is."""

import re

# The strengths of a line.
MENTION = 1.0
WARNING = 1.5
"""Also a linter's finding."""
TROUBLE = 2.0
"""From here on, one line shows that something went wrong."""
ERROR = 3.0
VERDICT = 4.0

_EXIT = rb"xit(?:ed with|ed with code| code| status):? [1-9]"
_CLOSING = re.compile(_EXIT + rb"|\] Error \d|Segmentation fault|Killed| (?<=\d )(?:errors?|failed|failures?)\b")

# Each branch starts with a plain letter, so that `re` can skip ahead to one: hence "rror" for either case of the word.
_WORDINGS = {
    # What a test runner, a compiler or a runtime says.
    VERDICT: re.compile(
        rb"FAIL(?:ED|URES?)?\b|Traceback \(|panic(?:ked at|:)|Segmentation fault|ndefined (?:reference|symbol)"
        rb"|not ok \d|\xe2\x9c[\x95-\x98]|\xe2\x9d\x8c|error(?:\[\w+\]| [A-Z]+\d+):|: (?:fatal )?error:"
        rb"|Assertion\w*Error|error(?<![^\n]error):|E(?<![^\n]E)   ++[^-+?\s]|<(?:failure|error)[ >]|" + _EXIT
    ),
    ERROR: re.compile(
        rb"ERROR\b|ERR!|FATAL\b|CRITICAL\b|rror(?:\]|:(?!:)| \d| \[| found)|atal(?:\]|:)|xception(?::(?!:)| in )"
        rb"|ailures?:\s*$|Failed\b|\xe2\x97\x8f \S+.* \xe2\x80\xba |\xc3\x97(?<=  \xc3\x97) "
    ),
    TROUBLE: re.compile(
        rb"fail(?:ed|ure|ing)|Failure| error(?<=\d error)|Error(?<!\wError) [a-z]|Exception\s*$"
        rb"|ot [Ff]ound|No such file|ermission denied|Killed"
    ),
    WARNING: re.compile(rb":(?<=\w:)\d++(?::\d++|): |--> \S+:\d"),
    MENTION: re.compile(rb"rror|fail|atal|xception|ritical|raceback|killed"),
}
# "0 tests failed", "no errors", "error: null".
_NONE = re.compile(
    rb"0(?<!\d0) (?:\w+ )?(?:[Ee]rror|[Ff]ail)\w*|no (?:error|fail)\w*|No (?:error|fail)\w*|without (?:error|fail)\w*"
    rb"|rrors?%(none)s|ail(?:ed|ures?)?%(none)s" % {b"none": rb'"?[:=] *(?:0\b|null|None|[Ff]alse|""|\[\])'}
)

# A line's own level is the first of these in it. The lower-case ones count only where they are plainly a label.
_LEVEL = re.compile(
    rb"""(?<![\w/.-])(?<!\w\[)(?:
        (?P<error>ERROR|FATAL|CRITICAL|SEVERE|PANIC|FAIL(?:ED)?)\b | (?P<warning>WARN(?:ING)?)\b
      | (?P<routine>INFO|DEBUG|TRACE|NOTICE)\b
      | (?P<passed>(?:PASS|(?<!\d\ )(?:PASSED|XFAIL|SKIPPED))\b|\xe2\x9c[\x93\x94]|\xe2\x88\x9a)
      | (?:\[|(?:level|severity)"?[=:]\ ?"?|npm\ |\d++:\d++\ \ ++|(?=\w++:\ ))(?:
            (?P<error_label>error|fatal|crit|critical|alert|emerg) | (?P<warning_label>[Ww]arn(?:ing)?)
          | (?P<routine_label>info|debug|note|notice) )\b
    )""",
    re.VERBOSE,
)
_LEVEL_REACH = 160
# A logger often passes on another program's output as mere information, and sbt and Maven print their verdicts so.
_RELAYED_VERDICT = re.compile(rb":\d+: (?:fatal )?error: |Traceback \(most|\*\*\* FAILED|BUILD FAILURE")
_PASSED_AT_END = re.compile(rb" (?:PASSED|XFAIL|SKIPPED|\.\.\. ok)\b(?: *\[ *\d+%\]| \(.*)?\s*$")
# How compilers, linters and test runners quote the source.
_QUOTED_CODE = re.compile(rb"[ >]*+\d*+ ?+(?:\||(?<=\d )[-+] |(?<=   )- )")
# In a line without a level, these show that a healthy run prints it too.
_MILD_WORDS = frozenset(b"Warning warning warn debug note ok OK RUN should Compiling checking".split())
_BETWEEN_WORDS = bytes.maketrans(b'[]():="|', b" " * 8)


def strength(line: bytes) -> float:
    """How surely a line reports a failure. Its own level beats the words of its message."""
    said = _said(line)
    if said:
        without_nones = _NONE.sub(b"", line)
        if without_nones != line:
            said = _said(without_nones)
    match _level(line):
        case "error":
            return max(said, ERROR)
        case "warning":
            return WARNING
        case "routine" if _RELAYED_VERDICT.search(line):
            return said
        case "routine":
            return min(said / 2, WARNING)
        case "passed":
            return min(said / 3, MENTION)
    if _QUOTED_CODE.match(line):
        return 0.0
    if _PASSED_AT_END.search(line):
        return min(said / 3, MENTION)
    if said not in (VERDICT, WARNING) and _has_mild_start(line):
        return said / 2
    return said


def _said(line: bytes) -> float:
    for said, wording in _WORDINGS.items():
        if wording.search(line):
            return said
    return 0.0


def _level(line: bytes) -> str:
    found = _LEVEL.search(line, 0, _LEVEL_REACH)
    if found is None or found.lastgroup is None:
        return ""
    return found.lastgroup.removesuffix("_label")


def _has_mild_start(line: bytes) -> bool:
    """In `TypeError: it should be a number`, the mild word comes too late to count."""
    label, colon, _ = line.partition(b": ")
    start = label if colon and _said(label + colon) >= ERROR else line
    return not _MILD_WORDS.isdisjoint(start.translate(_BETWEEN_WORDS).split())


# Levels that the search for signs doesn't find: one letter, as in Android's and Google's logs, and an HTTP status.
_TERSE_ERROR = re.compile(rb'^[EF]\d{4} |\d [EF] \w|^[EF]/\w|HTTP/[\d.]+"? 5\d\d ')
_TERSE_WARNING = re.compile(rb'^W\d{4} |\d W \w|^W/\w|HTTP/[\d.]+"? 4\d\d ')


def strength_by_level(line: bytes) -> float:
    """The strength of a line in which no sign was found."""
    level = _level(line)
    if level == "error" or _TERSE_ERROR.search(line):
        return ERROR
    if level == "warning" or _TERSE_WARNING.search(line):
        return WARNING
    return 0.0


def closes(line: bytes) -> bool:
    """Whether a line sums up a failure, so that the cause is before it and not after."""
    return bool(_CLOSING.search(line))
