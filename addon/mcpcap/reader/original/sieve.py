"""Rules out whole blocks by the words that every match must contain, many times faster than the pattern could.

A pattern is taken apart into *branches*, one for each way through its alternatives. A branch is the plain words on that
way: `(error|fail)ed in \\d+` has the branches `errored in` and `failed in`. A block passes if it holds all the words of
one branch. What isn't understood counts as no word, which can only let more pass.
"""

import re
from collections import deque

LONGEST_WORD = 64
_MAX_BRANCHES = 16

REGEX_TOKEN = re.compile(
    r"""  \\N\{[^}]*\} | \\[xuU0-9]\w* | \\.    # an escape
        | \[\^?\]?(?:\\.|[^\]\\])*\]            # a class
        | \{\d*,?\d*\}                          # a count
        | \(\?:?                                # the opening of a special group
        | .
    """,
    re.DOTALL | re.VERBOSE,
)
_QUANTIFIER = re.compile(r"[*+?]|\{\d*,?\d*\}")
_COMMENT_OR_VERBOSE_GROUP = re.compile(r"\(\?(?:#|[a-z]*x)")
# In a branch, this stands for whatever isn't a literal letter or digit.
_UNKNOWN = " "
# Under (?i), U+0130, U+0131, U+017F and U+212A match i, s or k. Each holds one of these bytes.
_ODD_CASE_BYTES = b"\xc4\xc5\xaa"
# The escape of one of those four, or of an ASCII letter or digit. No common encoder writes these, but JSON allows it.
_ESCAPED_LETTER = re.compile(rb"\\u(?i:00(?:3[0-9]|[46][1-9a-f]|[57][0-9a]|5f)|013[01]|017f|212a)")

type _Spellings = tuple[bytes, ...]
"""The ways in which one word may be written."""


class Sieve:
    """Any block may be JSON, so a word counts however it is escaped."""

    def __init__(self, pattern: re.Pattern[str]) -> None:
        self._ignores_case = bool(pattern.flags & re.IGNORECASE)
        if pattern.flags & re.VERBOSE or _COMMENT_OR_VERBOSE_GROUP.search(pattern.pattern):
            branches = [_UNKNOWN]
        else:
            branches = _branches(deque(REGEX_TOKEN.findall(pattern.pattern)), self._ignores_case)
        # The hexadecimal digits of an escape come in either case.
        self._compares_lowered = self._ignores_case or not all(map(str.isascii, branches))
        self._branches = [self._words(branch) for branch in branches]

    def passes(self, data: bytes, words_per_branch: int | None = None) -> bool:
        """False only if nothing within `data` can match."""
        compared = data.lower() if self._compares_lowered else data
        for words in self._branches:
            if all(_holds(compared, word) for word in words[:words_per_branch]):
                return True
        if self._ignores_case and any(byte in data for byte in _ODD_CASE_BYTES):
            return True
        return b"\\" in data and _ESCAPED_LETTER.search(data) is not None

    def _words(self, branch: str) -> list[_Spellings]:
        """The longest first, as the likeliest to be rare.

        A character beyond ASCII is a word of its own, since JSON may have escaped it and not its neighbours.
        """
        words = re.findall(r"[!-~]+|\S", branch)
        words.sort(key=lambda word: len(word.encode()), reverse=True)
        return [self._spellings(word) for word in words]

    def _spellings(self, word: str) -> _Spellings:
        plain = word.encode()[:LONGEST_WORD]
        if self._compares_lowered:
            plain = plain.lower()
        if word.isascii():
            return (plain,)
        last_unit = word.encode("utf-16-be")[-2:]
        return plain, b"u" + last_unit.hex().encode()


def _holds(data: bytes, word: _Spellings) -> bool:
    return any(spelling in data for spelling in word)


def _branches(tokens: deque[str], ignores_case: bool) -> list[str]:
    """Those of the current group, whose tokens this takes, up to its closing bracket."""
    finished: list[str] = []
    growing = [""]
    while tokens and (token := tokens.popleft()) != ")":
        if token == "|":
            finished += growing
            growing = [""]
            continue
        endings = [_UNKNOWN]
        if token.startswith("("):
            inner = _branches(tokens, ignores_case)
            is_plain_group = token in ("(", "(?:")
            if is_plain_group and len(inner) * len(growing) <= _MAX_BRANCHES:
                endings = inner
        elif token == "_" or (token.isalnum() and (token.isascii() or not ignores_case)):
            endings = [token]
        if tokens and _QUANTIFIER.fullmatch(tokens[0]):
            endings = [_UNKNOWN]
        growing = [branch + ending for branch in growing for ending in endings]
    return finished + growing
