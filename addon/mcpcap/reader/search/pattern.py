"""What a pattern matches. A model may have written a regular expression or pasted a piece of code, so both count."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from mcpcap.common.colour import without_colour
from mcpcap.common.printable import printable
from mcpcap.reader.original.sieve import REGEX_TOKEN, Sieve

_LEADING_FLAGS = re.compile(r"(?:\(\?[aimsu]+\))?")
_SPECIAL = re.compile(r"[\\.^$*+?{}\[\]|()]")
# It changes nothing about which lines match, and makes the search quadratic.
_LEADING_WILDCARD = re.compile(r"\A\^?\.\*\??+(?![+{\s])")
_ANCHOR = re.compile(r"(?<!\[)\^|\$|\\[AZ]")


class MatchedAs(NamedTuple):
    regex: bool
    text: bool


_BOTH = MatchedAs(regex=True, text=True)


class Pattern:
    def __init__(self, source: str) -> None:
        self.fault = _fault_in(source)
        """Why it is no regular expression, if it isn't."""
        self.is_anchored = self.fault is None and _ANCHOR.search(source) is not None

        # A leading (?i) serves both readings.
        flags = "".join(_LEADING_FLAGS.findall(source)[:1])
        if _fault_in(flags):
            flags = ""
        body = source.removeprefix(flags)
        as_regex, as_text = _LEADING_WILDCARD.sub("", body), re.escape(body)
        self._readings: tuple[re.Pattern[str], re.Pattern[str]] | None = None
        if self.fault or not _SPECIAL.search(body):
            either = as_text
        else:
            # Under (?x), a comment would run on into the alternative.
            end_of_comment = "\n" if re.compile(source).flags & re.VERBOSE else ""
            either = f"{as_regex}{end_of_comment}|{as_text}"
            self._readings = _compiled(flags + as_regex), _compiled(flags + as_text)

        self.regex = _compiled(flags + either)
        """It matches wherever either reading does."""
        self.sieve = Sieve(re.compile(flags + either))

    def search(self, text: str) -> re.Match[str] | None:
        return _search(self.regex, text)

    def matched_as(self, texts: Iterable[str]) -> MatchedAs:
        """Which readings match in any of these texts, given that one does."""
        if self._readings is None:
            return _BOTH
        regex, plain = self._readings
        as_regex = as_text = False
        for text in texts:
            as_regex = as_regex or _search(regex, text) is not None
            as_text = as_text or _search(plain, text) is not None
        # A piece of a long line may lack what an anchor or a look-around saw.
        return MatchedAs(regex=as_regex or not as_text, text=as_text)


def _fault_in(source: str) -> str | None:
    try:
        re.compile(source)
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        return printable(str(error)[:60])
    return None


def _search(regex: re.Pattern[str], text: str) -> re.Match[str] | None:
    """With the text's colour codes or without: a cut log is shown without, and a model takes its pattern from that."""
    match = regex.search(text)
    if match or "\x1b" not in text:
        return match
    return regex.search(without_colour(text.encode(errors="replace")).decode())


def _compiled(source: str) -> re.Pattern[str]:
    """Each character beyond ASCII also matches its escape in JSON, or in JSON within JSON."""
    plain = re.compile(source, re.MULTILINE)

    def or_escaped(token: re.Match[str]) -> str:
        character = token[0]
        if len(character) > 1 or character.isascii():
            return character
        cases = {character, character.swapcase()} if plain.flags & re.IGNORECASE else {character}
        return "(?:" + "|".join([character, *map(_escape_pattern, cases)]) + ")"

    try:
        return re.compile(REGEX_TOKEN.sub(or_escaped, source), plain.flags)
    except re.error:  # A look-behind must have one width.
        return plain


def _escape_pattern(character: str) -> str:
    units = character.encode("utf-16-be").hex(" ", 2).split()
    return "".join(rf"\\{{1,8}}u(?i:{unit})" for unit in units)
