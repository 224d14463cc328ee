"""Finds the places in a log that may be signs of failure. `severity.py` judges them.

A search for twenty words costs little more than a search for one, if they all begin alike. So the text is folded first:
case goes, every digit but 0 becomes 1, and the letters of `_FIRST` become one letter, as do those of `_SECOND`. Every
word holds a letter of the one followed by a letter of the other. So in folded text they all share one pair, which `re`
skips to at full speed. Folding lets a few other words through ("nailed"), which `severity.py` then weeds out.
"""

import re
from collections import defaultdict
from itertools import islice

# The cheapest such sets for the words below, by letter counts in CI logs. The high bytes are those of ✕ ✖ ✗ ✘ and ❌.
_FIRST = b"fknrx\x9c\x9d"
_SECOND = b"acio!\x95\x96\x97\x98\x8c"
_PAIR = b"fa"
_LETTERS = bytes.maketrans(_FIRST + _SECOND, b"f" * len(_FIRST) + b"a" * len(_SECOND))
_FOLD = bytes.maketrans(b"23456789", b"1" * 8).lower().translate(_LETTERS)


def _any_of(*words: bytes) -> bytes:
    """A pattern for these words in folded text."""
    return b"(?:%s)" % b"|".join(re.escape(word.translate(_FOLD)) for word in words)


# A word is no sign where it goes on as a name (errors_seen, error.c) or is followed by a count of none (errors=0).
_NOT_IN_NAME = rb"(?![-_/b-z]|a+[b-z]|\.[a-z])"
_NOT_NONE = rb'(?!"?[:=] ?(?:0(?![01.:/-]|%s)|%s))' % (_any_of(b"x"), _any_of(b"null", b"false"))
_ENDS = _NOT_IN_NAME + _NOT_NONE
# The `m` that ends a colour code may come before a word.
_STARTS_AS_FAIL = rb"(?<![a-lp-z]%s)" % _any_of(b"fail")

# Each word, and a pattern for what must follow it.
_WORDS = {
    b"error": b"s?" + _ENDS,
    b" err! ": b"",
    b"fail": b"(?:%s|%s%s)" % (_any_of(b"ed", b"ures", b"ure"), _STARTS_AS_FAIL, _any_of(b"ing", b"s", b"")) + _ENDS,
    b"fatal": _ENDS,
    b"exception": _ENDS,
    b"traceback": b"",
    b"panic": _any_of(b"ked ", b": "),
    b"critical": _ENDS,
    b"segmentation fault": b"",
    b"undefined ": _any_of(b"reference", b"symbol"),
    b"not found": b"",
    b"no such file": b"",
    b"permission denied": b"",
    b"not ok ": b"",
    b"killed": b"",
    b"exit": _any_of(b"ed with", b"ed with code", b" code", b" status") + b":? 1",
    # Folded, this stands for all five crosses.
    "✗".encode(): b"[ \xef]",
}


def _word_pattern() -> re.Pattern[bytes]:
    """It starts at the pair. Words are grouped by the letter after it, which `re` tests without a call."""
    groups = defaultdict(list)
    for word, rest in _WORDS.items():
        after_pair = word.translate(_FOLD).partition(_PAIR)[2]
        whole = _any_of(word)
        # Nor is it a sign at the end of a name (test_error, -Werror) or after a count of none (0 failed).
        start = b"(?<=%s)(?<![-_/]%s)(?<!-w%s)(?<![^01]0 %s)" % (whole, whole, whole, whole)
        groups[after_pair[:1]].append(re.escape(after_pair[1:]) + start + rest)
    branches = [b"%s(?:%s)" % (re.escape(letter), b"|".join(group)) for letter, group in groups.items()]
    # A match takes the rest of its line with it, so that a line of the usual length has one sign.
    return re.compile(b"%s(?:%s)[^\n]{0,160}" % (_PAIR, b"|".join(branches)))


_WORD = _word_pattern()

# Messages that need have no such word. The byte before the empty group is the place of the sign.
# A path has no space or colon, and starts with ASCII, or else all of each line of Chinese would be tried as one.
_MESSAGE = re.compile(
    rb"""\n(?: E(?=\ \ \ )()(?:.*+\nE(?=\ \ ))*+                 # pytest's explanation, which may have many lines
             | \ *+(?: -()->\ \S+:\d                           # the place of the message on the line above
                     | \xe2()\x97\x8f\  | \xc3()\x97\          # jest's dot and vitest's cross
                     | [!-9;-~][!-9;-\xff]*+:(?<=[a-z]:)\d++(?::\d++|):\ ()(?!note:)   # path:line: message
                     | \d++:\d++\ \ ++()warning ))""",
    re.VERBOSE,
)
# The words as a log may spell them, and the crosses. "exit" is left out, since it also comes with a status of 0.
_SPELLED = re.compile(
    rb"(?i:(?:%s)[a-z]{0,4})|ERR!|\xe2\x9c[\x95-\x98]|\xe2\x9d\x8c"
    % b"|".join(word.strip() for word in _WORDS if word.isascii() and word not in (b"exit", b" err! "))
)


def find(text: bytes, most: int | None = None) -> list[int]:
    """The places of the signs, in order. With `most`, the search stops once it has that many."""
    places = find_words(text, most)
    if len(places) == most:
        return places
    messages = [match.start(match.lastindex or 0) - 2 for match in islice(_MESSAGE.finditer(b"\n" + text), most)]
    return sorted(places + messages)


def find_words(text: bytes, most: int | None = None) -> list[int]:
    return [match.start() for match in islice(_WORD.finditer(text.translate(_FOLD)), most)]


def spelled(line: bytes) -> str:
    """The first word of failure in a line, as it is written there, or nothing."""
    word = _SPELLED.search(line)
    return word[0].decode() if word else ""
