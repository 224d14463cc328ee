"""Tells the kind of a text from its opening."""

import re
from enum import Enum, auto
from itertools import pairwise

from mcpcap.reading.text import genre
from mcpcap.reading.text.opening import OPENING, Opening


class TextKind(Enum):
    LOG = auto()
    """Whatever a program printed that is of no other kind."""
    DIFF = auto()
    """Diffs and commits, as git prints them."""
    SEARCH = auto()
    FILES = auto()
    HTML = auto()
    XML = auto()
    TOML = auto()
    TREE = auto()
    """YAML, or the snapshot of a page."""
    MARKUP = auto()
    """Markdown or reStructuredText."""
    CODE = auto()
    """Also any other written text. It has an outline if it has definitions."""


def kind_of(opening: Opening) -> TextKind:
    if _is_diff(opening):
        return TextKind.DIFF
    if _is_search(opening):
        return TextKind.SEARCH
    if opening.is_coloured or _TEST_REPORT.search(opening.text, 0, 1024):
        return TextKind.LOG
    if _HTML.match(opening.text, 0, 2048):
        return TextKind.HTML
    logged = genre.logged_part(opening)
    if logged < 0.2 and file_header(opening):
        return TextKind.FILES
    if _is_xml(opening):
        return TextKind.XML
    if _is_toml(opening):
        return TextKind.TOML
    if logged < 0.2 and _is_tree(opening):
        return TextKind.TREE
    if logged >= 0.7:
        return TextKind.LOG
    return _code_markup_or_log(opening, logged)


_GIT_START = re.compile(rb"\n(?:diff --git .*\n(?:index|new|deleted) |commit [0-9a-f]{7,}.*\n(?:Author|Merge): )")
_FIRST_FILE = re.compile(rb"\n(?:diff --git |--- .*\n\+\+\+ )")
_IN_DIFF = re.compile(rb"\n(?:[-+ ]|@@|diff |index |new |deleted |rename |similarity |Binary |commit |Author:|Date:)")


def _is_diff(opening: Opening) -> bool:
    if _GIT_START.match(opening.text):
        return True
    return opening.part_matching(_IN_DIFF) > 0.7 and _FIRST_FILE.search(opening.text) is not None


SEARCHED_PATH = rb"(?:[A-Za-z]:)?+[^:\n]{1,1000}+"
# A time of day has the same colons as `path:line:`.
_HIT = re.compile(rb"\n(?=[^\s:]*[A-Za-z])(?![\[{ ])(%s)(?<![ T\[]\d\d)(?<!\d:\d\d):(\d{1,18}+):" % SEARCHED_PATH)
_BESIDE_HIT = re.compile(rb"\n(?:--\r?$|(?:[A-Za-z]:)?+[^\s:]*[A-Za-z][^\s:]*-\d++-)", re.MULTILINE)
# What follows the place in the messages of a compiler, a linter or a logger.
_MESSAGE = re.compile(rb":(?<=\d:)(?: (?:fatal error|error|warning|note)[:\[ ]| [A-Z]+\d{3,} | ?(?:INFO|DEBUG)[ :])")


def _is_search(opening: Opening) -> bool:
    hits = opening.part_matching(_HIT)
    if hits <= 0.05 or hits + opening.part_matching(_BESIDE_HIT) <= 0.85:
        return False
    if opening.part_matching(_MESSAGE) > hits / 4:
        return False
    # A search goes forward through each file. A logger names the same few lines again and again.
    places = pairwise(_HIT.findall(opening.sample))
    steps = [int(after) - int(before) for (path, before), (next_path, after) in places if path == next_path]
    return sum(step <= 0 for step in steps) <= 2 + len(steps) / 4


def shows_context(opening: Opening) -> bool:
    """Whether a search also printed the lines around its hits."""
    return opening.part_matching(_BESIDE_HIT) > 0.05 and opening.part_matching(_HIT) < 0.95


_ABSOLUTE = rb"(?:[A-Za-z]:[/\\]|[~.]{0,2}/(?![/*\ ])|\\\\)[^:\n]{1,500}+"
_RELATIVE = rb"(?=[^:\n]*(?:/|\\|\.\w++:|file:|[A-Z]{6}:))(?!\.\.\ )[\w.@][^:\n\"'(){}<>]{0,500}+"
# The ways in which tools announce a file, each with how far into the text the first may be. A text keeps to one.
_FILE_HEADERS = {
    # The filesystem server. What follows tells a file's name from a key of YAML.
    rb"(?:(?<=\n---\n)|(?<=\n---\r\n)|(?<![\s\S]\n))(?:%s:\r?$|%s:\r?\n(?!\ |-\ )|[^\n]{1,500}?:\ Error\ -\ )"
    % (_ABSOLUTE, _RELATIVE): 0,
    rb"==>\ .+\ <==\r?$": 256,  # head and tail
    rb"(?:-{3,}|={3,})\ (?:File:\ )?(?=\S*[./]\w)\S++\ (?:-{3,}|={3,})\r?$": 256,
    # Tools that pack a repository list its files first.
    rb"(?=[\#F])(?:\#{1,3}\ |(?<====\n)|(?<====\r\n)|(?<![\s\S]\n))(?:File|FILE):\ \S++\r?$": 16 * 1024,
    rb"<file\ (?:path|name)=": 16 * 1024,
}
_FIRST_HEADER = {header: re.compile(rb"\n" + header, re.VERBOSE | re.MULTILINE) for header in _FILE_HEADERS}


def file_header(opening: Opening) -> bytes:
    """A verbose pattern for the lines that announce the files in this text, or nothing if it isn't several files."""
    for header, latest in _FILE_HEADERS.items():
        first = _FIRST_HEADER[header].search(opening.text, 0, latest + 1024)
        if first and first.start() <= latest:
            return header
    return b""


_HTML = re.compile(rb"(?:.*\n){0,6}?\s*(?><\?xml.*?>\s*|<!--.*?-->\s*)*+<(?:!doctype html|html|head|body)\b", re.I)
# JUnit's XML is a test runner's output, and its failures matter more than its elements.
_TEST_REPORT = re.compile(rb"<testsuites?[ >]")
# The components of Vue and Svelte open with a tag too.
_FIRST_TAG = re.compile(rb"\s*+<(?:\?xml|!--|!DOCTYPE|(?!script|template|style)[A-Za-z][\w:.-]*+[\s>])")
_STARTS_WITH_TAG = re.compile(rb"\n[ \t]*+<")


def _is_xml(opening: Opening) -> bool:
    first = _FIRST_TAG.match(opening.text)
    if first is None:
        return False
    if first[0].endswith(b"?xml"):
        return True
    return opening.part_matching(_STARTS_WITH_TAG) > 0.7 or 60 * opening.sample.count(b"><") > len(opening.sample)


TOML_TABLE = rb"""\[\[?+\ ?[A-Za-z_"'][^\[\]\n,]{0,200}+\]\]?+(?=[\ \t]*+(?:\#.*+)?+\r?$)"""
_TOML_TABLE = re.compile(rb"\n" + TOML_TABLE, re.MULTILINE)
_TOML_START = re.compile(rb"(?:\n(?:[#;].*+|\r?)(?=\n))*+\n(?:\[|[\w.\"-]++ ?=)")
_IN_TOML = re.compile(rb"""\n[ \t]*+(?:[\w."'-]++ *+=|[][{#;"'])""")


def _is_toml(opening: Opening) -> bool:
    if not _TOML_START.match(opening.text) or opening.part_matching(_IN_TOML) < 0.7:
        return False
    return _TOML_TABLE.search(opening.text) is not None


_NODE = re.compile(
    rb"""\n *+(?:- |uid=|(?:[^\s:"']++|"[^"\n]*+"|'[^'\n]*+'):(?:\r?$| (?!.*[,;{]\r?$))|#)""", re.MULTILINE
)
_YAML_START = re.compile(rb"(?:\n(?:#.*+|---|)\r?(?=\n))*+\n[a-z][\w.-]*+:\s")
_PARENT = re.compile(rb"\n( *+)(?:[^\n#].*:\r?|uid=.*)\n\1(?: |- )")


def _is_tree(opening: Opening) -> bool:
    # YAML may hold long scripts or descriptions.
    needed = 0.4 if _YAML_START.match(opening.text) else 0.7
    return opening.part_matching(_NODE) > needed and opening.part_matching(_PARENT) > 0.02


_FENCED = re.compile(rb"\n(```++|~~~(?!~))[^`\n]*+(?:\n(?!\1).*+)*+\n\1")
# Lines that markup has and code seldom does, which `# ` is not. And the other way round.
_MARKUP = re.compile(rb"\n(?:##++ \S|\.\. [\w:-]+::|```|[-=~^](?<=[\w`)?\r]\n.)[-=~^]{3,}+\r?\n)")
_PROGRAM = re.compile(
    rb"""\n(?: \#(?:include|define|pragma|!/|\[) | \}[;)]*+\r?\n | /\*[*!]?\r?\n | end\r?\n
             | import\ (?:[\w.]++\r?\n|.*[;"'({]\r?\n) | from\ \S++\ import\ | package\ [\w.]++;?\r?\n | use\ \w++::
             | def\ \w++\( | class\ \w++[(:] | func(?:tion|)\ \w*+\( | export\ [a-z]++\ | pub\ [a-z]++\ )""",
    re.VERBOSE,
)
# With this many more lines of the one sort than of the other, a text is what they say, however it reads.
_CONVINCING = 6
_FIRST_LOOK = 16 * 1024
# Logs have their rules and rows of hashes too, but seldom begin with them.
_TITLE = re.compile(rb"\n(?:#+ \w|[-=*#]{3,}\r?\n)")
_LATEST_TITLE = 512
# A title on the first line and two sections, each set off by blank lines. No log that we know of is laid out so.
_DOCUMENT = re.compile(rb"\n# \w.*+\n(?=\r?\n)(?>(?:.*+\n)*?\r?\n##++ \w.*+\n(?=\r?\n)){2}")
_TABLE_ROW = re.compile(rb"\n\|")


def _code_markup_or_log(opening: Opening, logged: float) -> TextKind:
    if opening.text.startswith(b'\n"""'):
        return TextKind.CODE  # A module's docstring may quote any number of tracebacks.
    for size in _FIRST_LOOK, OPENING:
        unfenced = _FENCED.sub(b"\n```", opening.text[:size])
        markup_lines = len(_MARKUP.findall(unfenced))
        program_lines = len(_PROGRAM.findall(unfenced))
        is_convincing = abs(markup_lines - program_lines) >= _CONVINCING
        if is_convincing:
            break

    if program_lines > markup_lines:
        kind = TextKind.CODE
    elif markup_lines or (b"\n# " in unfenced and genre.has_little_code(opening)):
        kind = TextKind.MARKUP
        has_title = _TITLE.search(unfenced, 0, _LATEST_TITLE) is not None
        is_laid_out = _DOCUMENT.match(unfenced) is not None or opening.part_matching(_TABLE_ROW) > 0.5
        is_convincing = has_title and (is_convincing or (logged < 0.2 and is_laid_out))
    elif genre.has_events(opening) or genre.repeats_with_other_numbers(opening):
        return TextKind.LOG
    else:
        kind = TextKind.CODE

    # A test runner quotes so much code that it reads as code. But in the margin it has failures, and no definitions.
    failures = len(genre.PROGRAM_FAILURE.findall(unfenced))
    if 2 * failures > max(program_lines, markup_lines):
        return TextKind.LOG
    if is_convincing or genre.reads_as_written(opening, logged):
        return kind
    return TextKind.LOG
