"""Tells a log from source code, prose and diffs, where "error" is a subject and not an event."""

import re

_SAMPLES = 3
_SAMPLE_BYTES = 1536

LOGGED = re.compile(
    rb"\n(?:"
    rb"(?:[^\n:]{2,32}+:){1,2}(?<=\d\d:\d\d:)\d\d|[^\n:]{2,20}+:[^\n:]{2,20}+:\d\d:\d\d"  # a time of day
    rb"|\[(?: *\d|[A-Za-z]+\] )"  # a counter or a level in brackets
    rb"|[^\s:(]++(?::\d+:|\(\d+,\d+\):)"  # a place in a file
    rb"| *+(?:\xe2\x9c[\x93\x94]|\xe2\x88\x9a|PASS|--- PASS|=== RUN)"  # a test that passed
    rb'|\{"'  # a row of JSON Lines
    rb"|(?:INFO|DEBUG|WARN|ERROR|PASS|FAIL|ok |test |npm |make|warning|error|\$ )"
    rb"| *+(?:at |\d* *\| |[A-Z][a-z]+ing [^\s]*[\d/])"  # a stack frame, a compiler's quotation, "Compiling x/y"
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


# A failure in the margin, where nobody is quoting it: not in indented code, a string, a comment or a sentence.
_PROGRAM_FAILURE = re.compile(
    rb"(?:--- | {0,2}|[\d\[][\d\[\]TZ:.,/ -]*|\w[\w:/.\[\]]*(?: [\w:/.]+)? \.* ?)"  # a time, or the name of a test
    rb"(?:FAIL|ERROR\b|FATAL\b|\xe2\x9c[\x95-\x98])"
    rb"|(?:[\w/][\w/.:(),-]+: )?(?:fatal )?(?:error|fatal|panic)[:\[]|[\w/][\w/.:(),-]+: error |thread .* panicked at"
    rb"|Traceback \(|Segmentation fault|not ok \d"
)


def is_program_failure(line: bytes) -> bool:
    """Whether a line is a program's own word of failure, even in a text that reads as code or prose."""
    return bool(_PROGRAM_FAILURE.match(line))


def has_program_failure(text: bytes) -> bool:
    return any(map(_PROGRAM_FAILURE.match, text.splitlines()))


def sample(text: bytes) -> bytes:
    """A few stretches from all over a text, each after a line end."""
    step = max(len(text) // _SAMPLES + 1, _SAMPLE_BYTES)
    starts = [text.find(b"\n", at, at + _SAMPLE_BYTES) + 1 or at for at in range(0, len(text), step)]
    return b"".join([b"\n" + text[at : at + _SAMPLE_BYTES] for at in starts])


def count_filled_lines(sample: bytes) -> int:
    """Those that aren't empty, and at least one."""
    return max(1, len(list(filter(None, sample.splitlines()))))


def is_prose(sample: bytes) -> bool:
    return len(_CODE.findall(sample)) < 0.3 * count_filled_lines(sample)


def is_code_or_prose(*parts: bytes) -> bool:
    """Whether every one of these parts of a text reads as something that a person wrote, or as a diff of it."""
    return all(
        reads_as_code_or_prose(one, len(LOGGED.findall(one)) / count_filled_lines(one)) for one in map(sample, parts)
    )


def reads_as_code_or_prose(sample: bytes, logged: float) -> bool:
    """`logged` is the share of its lines that match `LOGGED`."""
    coded = len(_CODE.findall(sample)) / max(1, sample.count(b"\n"))
    if coded > (needed := 0.3 + 3 * logged):
        return True
    words = sample.split()
    common = list(filter(_COMMON_WORDS.__contains__, words))
    # About a fifth of the words in English prose are common ones. A log may repeat two or three of them just as often.
    prose = len(common) / len(words) if len(set(common)) > 3 else 0
    return coded + 4 * prose > needed
