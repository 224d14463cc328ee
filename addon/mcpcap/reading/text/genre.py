"""Tells what a program printed from what a person wrote, where "error" is a subject and not an event."""

import re

from mcpcap.reading.text.opening import Opening

_LOGGED = re.compile(
    rb"\n(?:"
    rb"(?:[^\n:]{2,32}+:){1,2}(?<=\d\d:\d\d:)\d\d|[^\n:]{2,20}+:[^\n:]{2,20}+:\d\d:\d\d"  # a time of day
    rb"|\[(?: *\d|[A-Za-z]+\] )"  # a counter or a level in brackets
    rb"|[^\s:(]++(?::\d+:|\(\d+,\d+\):)| ++\d++:\d++  "  # a place in a file
    rb"| *+(?:\xe2\x9c[\x93\x94]|\xe2\x88\x9a|PASS|--- PASS|=== RUN|# Subtest: |duration_ms: )"  # a test that ran
    rb"|[^\n]*+(?<= \.\.\. ok)"
    rb'|\{"'  # a row of JSON Lines
    rb"|(?:INFO|DEBUG|WARN|ERROR|PASS|FAIL|ok |test |npm |make|warning|error|\$ )"
    rb"| *+(?:at |\d* *(?<!\n)\||[A-Z][a-z]+ing [^\s]*[\d/])"  # a stack frame, a compiler's quotation, "Compiling x/y"
    rb")"
)
_CODE = re.compile(
    rb"\n(?:[-+]?[ \t]*+(?:"
    rb"(?:#|//|/?\*|--|;+)(?: |\r?$)|\"\"\"|>>> |\.\.\. |<[/a-zA-Z]|@[@a-zA-Z]"  # comments and markup
    rb"|(?:def|class|if|elif|else|for|while|with|try|except|return|raise|import|from|assert|async|await|yield|pass"
    rb"|const|let|var|fn|func|pub|end|self)\b"
    rb"|#(?:define|include|if|endif)|[\w.\[\]]++ [-+:|]?= "
    rb"|[^\n]*+(?:(?<=[;{},(])|(?<=[;{},(]\r))"  # a line that ends as statements do
    rb")|[-+]|(?:    |\t)[^\n]*+(?<=[:)\"']))",  # a change, or an indented line that ends as Python's do
    re.MULTILINE,
)
_COMMON_WORDS = frozenset(b"the a an of to and is that it as are be this with or which by we you was not can".split())
# A time of day, or the eight digits that a date or a count of seconds has in any notation.
_STAMPED = re.compile(rb"\n(?:[^\d\n]{0,24}+\d)(?:[^\d\n]{0,8}+\d){7}|\n.{0,24}?\d\d:\d\d:\d\d")
# A build server stamps every line of a tool's output, even the empty and the indented ones.
_STAMPED_LAYOUT = re.compile(rb":(?<=\d\d:)\d\d:\d\d[.,\d]*+Z?+\]?+(?: ?\r?\n|  ++[^\s\dA-Z\[])")
_DIGITS = b"0123456789"

# A program's own word of failure stands in the margin, where nobody is quoting it: not in indented code, a string, a
# comment or a sentence. Every line of every written text is tried, so each branch gives up within a word.
_NO_CONSTANT = rb"\b(?!\ *+[=,(;])"
_LEVELS = b"|".join(level + _NO_CONSTANT for level in (b"FAIL(?:ED|URE)?", b"ERROR", b"FATAL", b"CRITICAL"))
_FAILURE_IN_MARGIN = rb"""
    %(level)s
  | [\w/][A-Za-z]*+ (?:
        [:\[](?<=[cilnr].)(?:(?<=rror.)|(?<=\nfatal.)|(?<=\npanic.)|(?<=Exception.))\ ?[^\s:]  # error: no tax
      | \ (?:\((?<=\nTraceback\ \()|fault(?<=\nSegmentation\ fault)|ok\ \d(?<=\nnot\ ok\ \d)|\ \ (?<=\nE\ \ \ )
            |'(?<=\nthread\ ').*\ panicked\ at|ERR!|error(?:(?<=\nnpm\ error)|:(?<=\nfatal\ error:)))
      | [\d:/._(][^\s]{0,200}+ (?:
            (?<=:)\ (?:fatal\ |)error[:\[\ ] | (?<=Exception:)\ \S | (?<=Error:)\ \S     # a.c:3:1: error: no tax
          | (?:\ \d[\d:.,\]]*+|)\ \[?(?:%(level)s)                                           # 10:00:01 ERROR no tax
          | (?<=:ERROR)\ (?!=) | (?<=:FATAL)\ (?!=) )                                    # worker:77:ERROR no tax
      | \ [\w:]++\ \.\.\.\ FAILED )
  | \[[\d\[\]TZ:.,/\ -]*+(?:%(level)s) | ---\ FAIL:\  | \xe2\x9c[\x95-\x98]
""" % {b"level": _LEVELS}
_FAILURE_NEAR_MARGIN = rb"\ \ ?+(?:%s|\xe2\x9c[\x95-\x98])" % _LEVELS

PROGRAM_FAILURE = re.compile(rb"\n(?!\ \ \ )(?:%s|%s)" % (_FAILURE_NEAR_MARGIN, _FAILURE_IN_MARGIN), re.VERBOSE)
# In a diff, a line that starts with a space or a sign is a line of some file.
PROGRAM_FAILURE_IN_DIFF = re.compile(rb"\n(?:%s)" % _FAILURE_IN_MARGIN, re.VERBOSE)


def logged_part(opening: Opening) -> float:
    """About what part of the lines start as a program's output does."""
    return opening.part_matching(_LOGGED)


def has_events(opening: Opening) -> bool:
    """Whether each line is an event of its own, as in the log of a service."""
    if opening.part_matching(_STAMPED) <= 0.5:
        return False
    return 50 * len(_STAMPED_LAYOUT.findall(opening.text)) < opening.text.count(b"\n")


def repeats_with_other_numbers(opening: Opening) -> bool:
    """Nobody writes the same few sentences again and again, with only their numbers changed."""
    lines = set(opening.sampled_lines)
    wordings = {line.translate(None, _DIGITS) for line in lines}
    return len(lines) > 4 * len(wordings)


def has_little_code(opening: Opening) -> bool:
    return opening.part_matching(_CODE) < 0.3


def reads_as_written(opening: Opening, logged: float) -> bool:
    """Whether the text reads as code or prose. The more of its lines are `logged`, the more it takes."""
    needed = 0.3 + 3 * logged
    coded = len(_CODE.findall(opening.sample)) / max(1, opening.sample.count(b"\n"))
    if coded > needed:
        return True
    words = opening.sample.split()
    common = [word for word in words if word in _COMMON_WORDS]
    # About a fifth of the words in English prose are common ones. A log may repeat two or three of them just as often.
    if len(set(common)) <= 3:
        return False
    return coded + 4 * len(common) / len(words) > needed
