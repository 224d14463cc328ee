"""The definitions in source code, by a few rules that hold across languages."""

import re
from itertools import groupby

from mcpcap.maps.outline.outliner import REST, Outliner, RawEntry
from mcpcap.maps.windows import TextWindow
from mcpcap.reading.text.opening import Opening


def _any_of(words: bytes) -> bytes:
    """Grouped by their first letter, which `re` tests without a call."""
    groups = groupby(sorted(words.split()), key=lambda word: word[:1])
    return b"(?:%s)" % b"|".join(b"%s(?:%s)" % (first, b"|".join(w[1:] for w in group)) for first, group in groups)


_MODIFIERS = b"""abstract async auto case const data declare default export extern final inline internal local
    non-sealed open override partial private protected pub public sealed static suspend typedef unsafe """
_FUNCTIONS = b"def defp defmacro fn fun func function sub "
_TYPES = b"""class defmodule enum extension impl interface macro_rules mod module namespace object protocol record
    struct trait type union """
_STATEMENTS = b"""assert await case catch delete do elif else elseif elsif for foreach goto if import lock new return
    sizeof super switch synchronized(?=\\x20?\\() throw try typeof unless until using when while with yield"""

_PARTS = {
    b"word": _any_of(_MODIFIERS + _FUNCTIONS + _TYPES),
    b"modifier": _any_of(_MODIFIERS) + rb"""(?:\([\w:\ ]++\)|\ "\w++")?+\ ++""",
    b"function": _any_of(_FUNCTIONS),
    b"type": _any_of(_TYPES),
    b"statement": _any_of(_STATEMENTS),
    b"member": _any_of(b"async class def export function module private protected public static void"),
    b"parameters": rb"\([^()]*+(?:\([^()]*+(?:\([^()]*+\)[^()]*+)*+\)[^()]*+)*+\)",
}
# What follows the name tells a definition from a sentence that starts with "class" or "function".
_KEYWORD = (
    rb"""(?:%(modifier)s)*?(?:
        %(function)s(?:\ |\ ?\*\ ?)(?:\(.{0,200}?\)\ |<.{0,200}?>\ |)
        [\w$.:\#`\x80-\xff]++(?:[(<\[]|[?!=]?(?:\ ?[(<{]|\ do\b|\r?$))
      | %(type)s\ (?:class\ |)(?:[\w$."'\x80-\xff]++|::)++
        (?:\ ?[(<\[{:]|\ (?:=|extends|implements|permits|where|do|struct|interface|func)[\ ({\r\n]|;?\r?$)
      | (?:impl[<\ ]|macro_rules!\ |@interface\ )(?!.*\.\r?$)
    )"""
    % _PARTS
)
# Only in the margin: elsewhere they are local.
_VARIABLE = rb"""(?:export\ |pub(?:\(\w++\))?\ )?+(?:declare\ )?+(?:const|let|var|type)\ [\w$\x80-\xff]++
        (?!\ =\ require\()(?:\ ?[:=]|\ \S++(?:\ =|\r?$)|\ (?:func\(|map\[|\[))
    | export\ default\ | typedef\ | \#\ *+define\ \w++\( | [\w.]++\ (?:=|<-)\ (?:async\ )?function\b"""
# Where functions have no keyword: a name and its parameters, with a body after them or a type before. And tests.
_SIGNATURE = (
    rb"""(?=[\w$<>\[\],.?:~@\#*&\ \t]++\()(?:
        [*\#]?[\w$:~]++\??(?:<.{0,200}?>|)\ ?(?:\((?<=describe\()["'`]|\((?<=\ it\(|est\()["'`]
            | %(parameters)s(?::\ .*[{;]|\s*+(?:throws\ [\w.,\s]++|const\s*+|)^\s*+\{))
      | (?![\w$.]++[,:]\ |[^(]*+\((?:["\d]|\w++->))[\w<@][\w$<>\[\],.?:~]*+[\ \t*&]++[^(]++(?<=[\w>\ ])%(parameters)s
            [\w\s<>\[\],.?:&|*'"\x80-\xff-]*+(?:[{;]|=\ 0|\(\))
    )"""
    % _PARTS
)

# The first character stands by itself so that `re` tests it without a call.
OUTERMOST = rb"[\w$<@\#*](?<=(?=%s|%s|(?!%s\b)%s).)" % (_KEYWORD, _VARIABLE, _PARTS[b"statement"], _SIGNATURE)
# In each set of rules, the one group is the indentation, so after it `\1` matches only in the margin. Here a line is
# worth trying if it opens a block, is at most one level deep, or starts as members often do.
_WORTH_TRYING = (
    rb"""(\ *+\t*+)(?=[\w$<~@\#])(?=.*+(?:(?<=\{)|(?<=\{\r))|\1|(?<!\ \ \ \ \ \ )(?<!\D\t\t)[^=(\n]*+\(|%(member)s\ )
    (?!%(statement)s\b)"""
    % _PARTS
)
_ANY_LANGUAGE = _WORTH_TRYING + rb"(?=%s|(?=%s[\ (])%s|\1(?:%s))" % (_SIGNATURE, _PARTS[b"word"], _KEYWORD, _VARIABLE)

# Trying every rule on every line is slow, so a line that only one family of languages has narrows them to its needs.
_FAMILY = re.compile(
    rb"""\n(?: (?:from\ \S+\ import\ |(?:class|def)\ \w.*\S:\r?\n|\ ++def\ \w+\(self)(?P<python>)
             | (?:func\ \(|(?:import|const)\ \(\r?\n|type\ \w+\ struct\ \{)(?P<go>)
             | (?:use\ [a-z_]+::|impl[<\ ]|pub\ fn\ )(?P<rust>)
             | \#include\ [<"]\S+\.h[>"](?P<c>) )""",
    re.VERBOSE,
)
_RULES = {
    "python": rb"(\ *+\t*+)(?:def|class|async\ def)\ (?=[\w\x80-\xff]++\ ?[(\[:])",
    "go": rb"(?:func|type|var|const)\ (?!\(\r?$)()",
    "rust": rb"""(\ *+\t*+)(?:pub(?:\([\w:\ ]++\)|)\ |)(?:fn\ |impl[<\ ]|struct\ |enum\ |mod\ |type\ |trait\ |union\ \w
        | macro_rules! | async\ [fu] | const\ (?:fn\ |unsafe\ |\1[A-Z]) | extern\ "\w++"\ fn | unsafe\ [a-z])""",
    "c": OUTERMOST + b"()",
}
_NOT_PLAIN_C = re.compile(rb"\n(?:class|namespace|template|using)\b")

_SEMICOLON = ord(";")
_DETAIL = re.compile(rb"\((?<=[\w>\]]\()(?<!pub\().{5,}")
_VALUE = re.compile(rb" = (?![^<>\n]*>\(|function).{5,}")


class CodeOutliner(Outliner):
    noun = "definitions"

    def __init__(self, opening: Opening) -> None:
        super().__init__(opening, rb"\n^(?:%s)%s" % (_rules_for(opening), REST))

    def entries(self, window: TextWindow) -> list[RawEntry]:
        entries = []
        for line, found in self.numbered(window):
            text = found[0][1:]
            level = 2 * len(found[1] or b"")
            if _SEMICOLON in text:
                level += 1  # A declaration ranks after the definitions beside it.
            entries.append((level, line, text))
        self.total += len(entries)
        return entries

    def shorten(self, lines: bytes) -> bytes:
        return without_detail(lines)


def _rules_for(opening: Opening) -> bytes:
    found = _FAMILY.search(opening.text)
    if found is None or found.lastgroup is None:
        return _ANY_LANGUAGE
    if found.lastgroup == "c" and _NOT_PLAIN_C.search(opening.text):
        return _ANY_LANGUAGE
    return _RULES[found.lastgroup]


def without_detail(lines: bytes) -> bytes:
    """Definitions as far as their names."""
    return _VALUE.sub(" =…".encode(), _DETAIL.sub("(…".encode(), lines))
