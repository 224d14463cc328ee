"""Texts that look like numbers, and the SQL that turns a column of them into the numbers that they stand for."""

import re
from collections.abc import Iterable
from typing import NamedTuple

# A number with a sign, separators or a unit, or several numbers with points between them.
LIKE_NUMBER = re.compile(
    r"\s*[-+(<>~]?[$€£¥]?\s?-?\d[\d,.' _\u00a0]*(?:e[-+]?\d+)?\s?(?:[%€)]|[^\W\d_]{1,7}(?:/\w+)?)?\s*"
)
NUMERAL = re.compile(r"\s*-?\d+(?:\.\d+)?\s*")
_MISREADINGS = {
    "currency sign": r"-?[$€£¥]\s?-?\d",
    "separator of thousands": r"-?\d{1,3}[,' \u00a0]\d{3}\b",
    "decimal comma": r"-?\d+,\d",
    "minus that CAST doesn't know": r"\u2212\d|\([$€£¥]?[\d.,]+\)|[\d.,]+-\s*\Z",
    "digits of another script": r"-?(?![0-9])\d",
}
MISREAD_BY_CAST = re.compile(rf"\s*(?:{'|'.join(_MISREADINGS.values())})")
_POINT_FOR_THOUSANDS = re.compile(r"\s*-?[1-9]\d{0,2}(?:\.\d{3})+(?![\d.])")
_LIKE_VERSION = re.compile(r"\d+\.\d+\.\d")
_DIGIT = re.compile(r"\d")
_UNIT = re.compile(r"(?<=\d)\D+\Z")
_CURRENCIES = "$€£¥"
_SPACERS = "' \u00a0"


class _Convention(NamedTuple):
    thousands: str
    decimal: str

    def pattern(self) -> re.Pattern[str]:
        """For one number written in this way, with any currency before it and any unit after it."""
        grouped = rf"[1-9]\d{{0,2}}(?:[{self.thousands}{_SPACERS}]\d{{3}})+"
        number = rf"(?:{grouped}|\d+)(?:[{self.decimal}]\d+)?"
        signs = rf"-?(?:[{_CURRENCIES}] ?)?|[{_CURRENCIES}] ?-"
        # A minus or a bracket after the number may make it negative, which CAST would miss.
        return re.compile(rf" *(?:{signs}){number}[^-)\d.,]*", re.ASCII)

    def cast(self, name: str, marks: set[str]) -> str:
        """`marks` has each character that stands before the last digit of any value."""
        for mark in _CURRENCIES + _SPACERS + self.thousands:
            if mark in marks:
                in_sql = mark.replace("'", "''")
                name = f"replace({name}, '{in_sql}', '')"
        if self.decimal == "," and "," in marks:
            name = f"replace({name}, ',', '.')"
        return f"CAST({name} AS REAL)"


_POINT_IS_DECIMAL = _Convention(thousands=",", decimal=".")
_COMMA_IS_DECIMAL = _Convention(thousands=".", decimal=",")


def oddest(texts: list[str]) -> str:
    """The text that best shows why its column holds no numbers."""

    def oddness(text: str) -> tuple[bool, ...]:
        is_no_numeral = NUMERAL.fullmatch(text) is None
        is_padded = text.startswith("0") or ("." in text and text.endswith("0"))
        return is_no_numeral, is_padded

    return max(texts, key=oddness)


def how_to_cast(name: str, example: str, every_text: Iterable[str]) -> str:
    """Advice that goes on from "To use it as one,". A recipe is given only if it holds for every text."""
    if MISREAD_BY_CAST.match(example) or _POINT_FOR_THOUSANDS.match(example):
        return _how_to_drop_separators(name, every_text)
    if _LIKE_VERSION.match(example) or "version" in name.lower():
        return rf"take each of its parts apart, as in CAST(regexp_extract({name}, '^\d+\.(\d+)', 1) AS INTEGER)"
    return f"write CAST({name} AS REAL), which reads the number at the start of a text, or else gives 0"


def _how_to_drop_separators(name: str, every_text: Iterable[str]) -> str:
    conventions = [_POINT_IS_DECIMAL, _COMMA_IS_DECIMAL]
    patterns = {convention: convention.pattern() for convention in conventions}
    marks: set[str] = set()
    wordy = ""
    for text in every_text:
        if not _DIGIT.search(text):
            wordy = ", which gives 0 for a text with no number"
            continue
        conventions = [convention for convention in conventions if patterns[convention].fullmatch(text)]
        if not conventions:
            return (
                "first bring all its values to the form -1234.5, with CASE and replace(), and CAST that AS REAL. "
                "They are not all written in one way"
            )
        marks.update(_UNIT.sub("", text))

    first, last = conventions[0].cast(name, marks), conventions[-1].cast(name, marks)
    if first == last:
        return f"write {first}{wordy}"
    return f"write {first} if its decimal mark is a point, or {last} if it is a comma{wordy}"
