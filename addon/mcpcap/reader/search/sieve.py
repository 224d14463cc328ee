"""Rules out whole blocks by the words that every match must contain, many times faster than the pattern could."""

import re
from collections import deque

from mcpcap.reader.views import View

MAX_WORD = 64
MAX_BRANCHES = 16

_TOKEN = re.compile(r"\\N\{[^}]*\}|\\[xuU0-9]\w*|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{\d*,?\d*\}|\(\?:?|.", re.S)
_QUANTIFIER = re.compile(r"[*+?]|\{\d*,?\d*\}")
# Under (?i), U+0130, U+0131, U+017F and U+212A match i, s or k. Each holds one of these bytes.
_ODD_CASE_BYTES = b"\xc4\xc5\xaa"
# No common encoder escapes an ASCII letter or digit, but JSON allows it. Those four come last.
_DISGUISED = re.compile(rb"\\u(?i:00(?:3[0-9]|[46][1-9a-f]|[57][0-9a]|5f)|013[01]|017f|212a)")

type _Spellings = tuple[bytes, ...]


class Sieve:
    """Any block may be JSON, so a word counts however it is escaped."""

    def __init__(self, pattern: re.Pattern[str]) -> None:
        self._ignore_case = bool(pattern.flags & re.IGNORECASE)
        branches = _required_text(pattern)
        # The hexadecimal digits of an escape come in either case.
        self._lower = self._ignore_case or not all(map(str.isascii, branches))
        self._branches = [self._words(branch) for branch in branches]

    def passes(self, data: bytes, words_per_branch: int | None = None) -> bool:
        """False only if nothing within `data` can match."""
        holds = (data.lower() if self._lower else data).__contains__
        return (
            any(all(any(map(holds, word)) for word in words[:words_per_branch]) for words in self._branches)
            or (self._ignore_case and any(byte in data for byte in _ODD_CASE_BYTES))
            or bool(b"\\" in data and _DISGUISED.search(data))
        )

    def _words(self, branch: str) -> list[_Spellings]:
        """The longest first, as the likeliest to be rare. In JSON, any character beyond ASCII may be escaped."""
        words = re.findall(r"[!-~]+|\S", branch)
        return [self._spellings(word) for word in sorted(words, key=lambda word: -len(word.encode()))]

    def _spellings(self, word: str) -> _Spellings:
        plain = (word.encode().lower() if self._lower else word.encode())[:MAX_WORD]
        if word.isascii():
            return (plain,)
        return plain, b"u" + word.encode("utf-16-be")[-2:].hex().encode()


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


def with_escapes(pattern: re.Pattern[str]) -> re.Pattern[str]:
    """The pattern, with each character beyond ASCII also matching its escape in JSON, or in JSON within JSON."""

    def either(token: re.Match[str]) -> str:
        if len(token[0]) > 1 or token[0].isascii():
            return token[0]
        cases = {token[0], token[0].swapcase()} if pattern.flags & re.IGNORECASE else {token[0]}
        units = (case.encode("utf-16-be").hex(" ", 2).split() for case in cases)
        return f"(?:{token[0]}|{'|'.join(''.join(rf'\\{{1,8}}u(?i:{unit})' for unit in each) for each in units)})"

    try:
        return re.compile(_TOKEN.sub(either, pattern.pattern), pattern.flags)
    except re.error:  # A look-behind must have one width.
        return pattern


def _required_text(pattern: re.Pattern[str]) -> list[str]:
    """Every match holds all the words of one of these. A space stands for anything but a literal letter or digit."""
    if pattern.flags & re.VERBOSE or re.search(r"\(\?(?:#|[a-z]*x)", pattern.pattern):
        return [""]
    return _branches(deque(_TOKEN.findall(pattern.pattern)), bool(pattern.flags & re.IGNORECASE))


def _branches(tokens: deque[str], ignore_case: bool) -> list[str]:
    """Consume tokens up to the end of the current group."""
    finished: list[str] = []
    current = [""]
    while tokens and (token := tokens.popleft()) != ")":
        if token == "|":
            finished, current = finished + current, [""]
            continue
        options = [" "]
        if token.startswith("("):
            inner = _branches(tokens, ignore_case)
            if token != "(?" and len(inner) * len(current) <= MAX_BRANCHES:  # "(?" is a look-around, flags or the like.
                options = inner
        elif token == "_" or (token.isalnum() and (token.isascii() or not ignore_case)):
            options = [token]
        if tokens and _QUANTIFIER.fullmatch(tokens[0]):
            options = [" "]
        current = [text + option for text in current for option in options]
    return finished + current
