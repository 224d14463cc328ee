"""Tells which kind of outline a text has."""

import re

from mcpcap.maps import genre
from mcpcap.maps.outline import code, diff, files, prose, search, tree
from mcpcap.maps.outline.opening import OPENING, Opening
from mcpcap.maps.outline.outliner import Outliner

_FENCED = re.compile(rb"\n(```++|~~~(?!~))[^`\n]*+(?:\n(?!\1).*+)*+\n\1")
# Lines that markup has and code seldom does, which `# ` is not. And the other way round.
_MARKUP = re.compile(rb"\n(?:##++ \S|\.\. [\w:-]+::|```|[-=~^](?<=[\w`)?\r]\n.)[-=~^]{3,}+\r?\n)")
_PROGRAM = re.compile(
    rb"""\n(?: \#(?:include|define|pragma|!/|\[) | \}[;)]*+\r?\n | /\*[*!]?\r?\n | end\r?\n
             | import\ (?:[\w.]++\r?\n|.*[;"'({]\r?\n) | from\ \S++\ import\ | package\ [\w.]++;?\r?\n | use\ \w++::
             | def\ \w++\( | class\ \w++[(:] | func(?:tion|)\ \w*+\( | export\ [a-z]++\ | pub\ [a-z]++\ )""",
    re.VERBOSE,
)
_TITLE = re.compile(rb"\n(?:#+ \w|[-=*#]{3,}\r?\n)")
_LATEST_TITLE = 512
# A title on the first line and two sections, each set off by blank lines. No log that we know of is laid out so.
_DOCUMENT = re.compile(rb"\n# \w.*+\n(?=\r?\n)(?>(?:.*+\n)*?\r?\n##++ \w.*+\n(?=\r?\n)){2}")
# With this many of them a text is what they say, however it reads, unless a program reports a failure in it.
_CONVINCING = 6
_FIRST_LOOK = 16 * 1024


def outliner_for(opening: Opening) -> Outliner | None:
    if diff.is_diff(opening):
        return diff.DiffOutliner(opening)
    if search.is_search(opening):
        return search.SearchOutliner(opening)
    if opening.is_coloured:
        return None
    if prose.is_html(opening):
        return prose.HtmlOutliner(opening)
    logged = opening.share(genre.LOGGED)
    if logged < 0.2 and (header := files.header_of(opening)):
        return files.FilesOutliner(opening, header)
    if logged < 0.2 and tree.is_tree(opening):
        return tree.TreeOutliner(opening)
    return _code_or_markup(opening, logged) if logged < 0.7 else None


def _code_or_markup(opening: Opening, logged: float) -> Outliner | None:
    for size in _FIRST_LOOK, OPENING:
        text = opening.text[:size]
        text = _FENCED.sub(b"\n```", text) if b"`" in text or b"~" in text else text
        markup, program = len(_MARKUP.findall(text)), len(_PROGRAM.findall(text))
        if is_convincing := abs(markup - program) >= _CONVINCING:
            break
    is_code = program > markup or not (markup or (b"\n# " in text and genre.is_prose(opening.sample)))
    is_doubtful = not genre.reads_as_code_or_prose(opening.sample, logged)
    is_convincing = is_convincing or (not is_code and logged < 0.2 and _DOCUMENT.match(text) is not None)
    # Logs have their rules and rows of hashes too, but seldom begin with them.
    if is_doubtful and not (is_convincing and (is_code or _TITLE.search(text, 0, _LATEST_TITLE))):
        return None
    if (is_doubtful or (is_code and not program)) and genre.has_program_failure(_FENCED.sub(b"", opening.text)):
        return None
    if not is_code:
        return prose.MarkupOutliner(opening)
    outliner = code.CodeOutliner(opening)
    return outliner if program or outliner.finds_any(opening) else None
