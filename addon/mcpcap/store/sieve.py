"""Rules out whole blocks by the words that every match must contain, many times faster than the pattern could."""

import re

from mcpcap.store.views import View

MAX_WORD = 64

_TOKEN = re.compile(r"\\N\{[^}]*\}|\\[xuU0-9]\w*|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{\d*,?\d*\}|.", re.S)
_QUANTIFIER = re.compile(r"[*+?]|\{\d*,?\d*\}")
# Under (?i), U+0130, U+0131, U+017F and U+212A match i, s or k. Each holds one of these bytes.
_ODD_CASE_BYTES = b"\xc4\xc5\xaa"
# No common encoder escapes a letter, a digit or those four, but JSON allows it.
_ESCAPED_ASCII = re.compile(rb"\\u(?i:00(?:3[0-9]|[46][1-9a-f]|[57][0-9a]|5f)|013[01]|017f|212a)")
_ESCAPED_ANYTHING = re.compile(rb"\\u")


class Sieve:
    """With `escaped`, the blocks are JSON, whose strings are matched after decoding."""

    def __init__(self, pattern: re.Pattern[str], escaped: bool = False) -> None:
        self._fold = bool(pattern.flags & re.IGNORECASE)
        self._branches = [
            sorted({(word.lower() if self._fold else word).encode()[:MAX_WORD] for word in words}, key=len)[::-1]
            for words in _required_words(pattern)
        ]
        all_ascii = all(word.isascii() for words in self._branches for word in words)
        self._disguise = (_ESCAPED_ASCII if all_ascii else _ESCAPED_ANYTHING) if escaped else None

    def passes(self, data: bytes, words_per_branch: int | None = None) -> bool:
        """False only if nothing within `data` can match."""
        text = data.lower() if self._fold else data
        return (
            any(all(word in text for word in words[:words_per_branch]) for words in self._branches)
            or (self._fold and any(byte in data for byte in _ODD_CASE_BYTES))
            or bool(self._disguise and b"\\" in data and self._disguise.search(data))
        )


class Lookahead:
    """Runs a sieve ahead of a walk through JSON, which then needn't parse what lies between the candidates."""

    STEP = 64 * 1024

    def __init__(self, sieve: Sieve, view: View) -> None:
        self._sieve = sieve
        self._view = view
        self._candidate = -self.STEP
        self.exhausted = False

    def next(self, offset: int) -> int:
        """No item that lies wholly between `offset` and the result can match. Sets `exhausted` if no later one can."""
        if offset >= self._candidate + self.STEP:
            # One word per branch, because the words of one match may lie in different steps.
            while (data := self._view.read(offset, self.STEP + MAX_WORD)) and not self._sieve.passes(data, 1):
                offset += self.STEP
            self._candidate = offset
            self.exhausted = not data
        return self._candidate


def _required_words(pattern: re.Pattern[str]) -> list[list[str]]:
    """For each top-level branch, runs of literal letters and digits outside any group. It may miss some."""
    if pattern.flags & re.VERBOSE or "(?#" in pattern.pattern:
        return [[]]
    branches = [""]
    depth = 0
    for token in _TOKEN.findall(pattern.pattern):
        depth += (token == "(") - (token == ")")
        if token == "|" and not depth:
            branches.append("")
        elif _QUANTIFIER.fullmatch(token):
            branches[-1] = branches[-1][:-1] + " "
        elif not depth and token.isalnum() and (token.isascii() or not pattern.flags & re.IGNORECASE):
            branches[-1] += token
        else:
            branches[-1] += token if token == "_" and not depth else " "
    return [branch.split() for branch in branches]
