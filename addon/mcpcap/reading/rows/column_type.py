"""The type of a whole column: whether its texts are quantities or booleans, or must stay as they were written.

No value is altered. So one `007` keeps every cell of its column text, and the last row can overturn what the others
seemed to be.
"""

import json
import math
import re
from enum import Enum, auto
from typing import Any

from mcpcap.reading.rows.batch import Column

# In a column of quantities or booleans, these say that there is no value.
_NULL_WORDS = frozenset(("", "-", "n/a", "na", "null", "none", "nan", "<none>"))
_CONSTANTS = {"true": True, "false": False, "null": None}

# The patterns work on a column's texts, joined by NUL with one more at each end.
# JSON's numbers, which leaves out `007`. An exponent needs a sign or a point, since `12345e6` may be a commit.
_NUMERAL = r"-?+(?:0|[1-9][0-9]{0,18}+)(?:\.[0-9]{1,40}+(?:[eE][-+]?[0-9]{1,2})?+|[eE][-+][0-9]{1,2})?+"
_ALL_NUMERALS = re.compile(rf"\0(?:(?:{_NUMERAL}|null)\0)*+")
# A float holds any 15 digits, and an integer any 18.
_LONG_NUMERAL = re.compile(r"\0(-?+[0-9.]{17,}+[^\0]*+)")
_PADDED_TIMESTAMP = re.compile(r"[0-9]{10,}\.[0-9]*0")
# How many decimal places a column's numerals have. Some mixtures show that they are no quantities.
_PLACES = {
    "none": re.compile(r"\0-?[0-9]++\0"),
    "one": re.compile(r"\.[0-9]\0"),
    "two, ending in zero": re.compile(r"\.[1-9]0\0"),
    "three or more": re.compile(r"\.[0-9]{3}"),
    "not as in thousands": re.compile(r"\0(?!-?[0-9]{1,3}\0|-?[1-9][0-9]{0,2}\.[0-9]{3}\0|null\0|\Z)"),
}
# A name that ends in the word, as `api_version` and `apiVersion` do and `conversion` doesn't.
_VERSION_NAME = re.compile(r"(?:(?<![A-Za-z])[Vv]|(?<=[a-z])V)(?:ersion|ERSION)$")
_NONE = type(None)
_LARGEST_EXACT_IN_FLOAT = 2**53
# The integers that SQLite can hold.
SQL_INTEGERS = range(-(2**63), 2**63)


class ValueKind(Enum):
    INTEGER = auto()
    REAL = auto()
    BOOLEAN = auto()
    TEXT = auto()
    MIXED = auto()
    """Each value keeps its own type. An empty column is this too."""


class ColumnType:
    def __init__(self, name: str) -> None:
        self._is_named_version = _VERSION_NAME.search(name) is not None
        self._given: set[type] = set()
        """The types of the values as they came."""
        self._converted: set[type] = set()
        """What its texts have become. A word for no value becomes None."""
        self._keeps_texts = False
        self._places: set[str] = set()
        self._lowest, self._highest = math.inf, -math.inf

    def add(self, column: Column, kinds: set[type]) -> Column:
        """Takes more of the column, whose types are `kinds`. Gives it as it is if no later value says otherwise."""
        self._given |= kinds
        if str in kinds and not self._keeps_texts:
            converted = self._convert(column, kinds)
            self._keeps_texts = converted is None
            if converted is not None:
                column, kinds = converted, set(map(type, converted))
                self._converted |= kinds
        if kinds <= {int, float, _NONE}:
            self._widen_span(column, kinds)
        return column

    def _widen_span(self, numbers: Column, kinds: set[type]) -> None:
        if _NONE in kinds:
            numbers = [value for value in numbers if value is not None]
        if numbers:
            self._lowest = min(self._lowest, min(numbers))
            self._highest = max(self._highest, max(numbers))

    @property
    def was_given(self) -> bool:
        return bool(self._given)

    @property
    def may_hold_numbers(self) -> bool:
        if self._keeps_texts and str in self._given:
            return False
        return self._given <= {int, float, str, _NONE}

    @property
    def span(self) -> tuple[float, float] | None:
        """The least and the greatest value, if it holds numbers."""
        if self.kind not in (ValueKind.INTEGER, ValueKind.REAL):
            return None
        return self._lowest, self._highest

    def settle(self) -> bool:
        """After the last value. Says whether `add` converted texts that must stay, which from now on it leaves."""
        is_overturned = bool(self._converted) and not self.converts_texts
        self._keeps_texts = not self.converts_texts
        return is_overturned

    @property
    def converts_texts(self) -> bool:
        if self._keeps_texts or self._may_be_versions or self._may_be_thousands:
            return False
        kinds = (self._given | self._converted) - {str, _NONE}
        return kinds in ({bool}, {int}, {float}, {int, float})

    @property
    def kind(self) -> ValueKind:
        kinds = self._given - {_NONE}
        if self.converts_texts:
            kinds = (kinds | self._converted) - {str, _NONE}
        largest = max(-self._lowest, self._highest)
        if kinds == {int} and largest < SQL_INTEGERS.stop:
            return ValueKind.INTEGER
        if kinds == {float} or (kinds == {int, float} and largest <= _LARGEST_EXACT_IN_FLOAT):
            return ValueKind.REAL
        if kinds == {bool}:
            return ValueKind.BOOLEAN
        if kinds == {str}:
            return ValueKind.TEXT
        return ValueKind.MIXED

    @property
    def _may_be_versions(self) -> bool:
        """As `1.10` is beside `1.9`. Prices all have two places, and coordinates more."""
        if self._is_named_version and float in self._converted:
            return True
        return {"one", "two, ending in zero"} <= self._places and "three or more" not in self._places

    @property
    def _may_be_thousands(self) -> bool:
        """As `2.000` is beside `500`."""
        return {"none", "three or more"} <= self._places and "not as in thousands" not in self._places

    def _convert(self, column: Column, kinds: set[type]) -> list[Any] | None:
        """None if a text is no quantity, no boolean and no word for no value."""
        if not kinds.isdisjoint((dict, list, type(...))):
            return None
        texts = column if kinds == {str} else [_as_text(value) for value in column]
        joined = _joined(texts)
        if not _ALL_NUMERALS.fullmatch(joined):
            if not _may_convert(texts[0]):
                return None  # Most columns of text end here.
            plain = {text: _plain(text) for text in set(texts)}
            if set(plain.values()) <= _CONSTANTS.keys():
                constants = {text: _CONSTANTS[word] for text, word in plain.items()}
                return [constants[text] for text in texts]
            joined = _joined([plain[text] for text in texts])
            if not _ALL_NUMERALS.fullmatch(joined):
                return None

        has_own_nul = joined.count("\0") != len(texts) + 1
        if has_own_nul or not all(map(_is_exact, _LONG_NUMERAL.findall(joined))):
            return None
        self._note_places(joined)
        converted: list[Any] = json.loads("[" + joined[1:-1].replace("\0", ",") + "]")
        return converted

    def _note_places(self, joined: str) -> None:
        for name, pattern in _PLACES.items():
            if name not in self._places and pattern.search(joined):
                self._places.add(name)


def _joined(texts: Column) -> str:
    return "\0" + "\0".join(texts) + "\0"


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return "null" if value is None else str(value)


def _plain(text: str) -> str:
    """As JSON would spell it, if it is a quantity, a boolean or a word for no value."""
    word = text.strip().lower()
    if word.startswith((".", "-.")):
        return word.replace(".", "0.", 1)  # As bc and Oracle print fractions.
    return "null" if word in _NULL_WORDS else word


def _may_convert(text: str) -> bool:
    word = _plain(text)
    return word in _CONSTANTS or _ALL_NUMERALS.fullmatch(f"\0{word}\0") is not None


def converted(text: str) -> Any:
    """One text of a column that converts its texts."""
    return json.loads(_plain(text))


def _is_exact(numeral: str) -> bool:
    """Whether a long numeral is a number as a program prints one, and so loses nothing by becoming one."""
    mantissa, _, exponent = numeral.lower().partition("e")
    _, point, places = mantissa.partition(".")
    if exponent:
        shortest = repr(float(numeral))
        padded = f"{float(numeral):.{len(places)}e}"
        return mantissa in (shortest.partition("e")[0], padded.partition("e")[0])
    if not point:
        return int(numeral) in SQL_INTEGERS
    if _PADDED_TIMESTAMP.fullmatch(numeral):
        return False  # Such as the id of a message in Slack, which needs its last zeros.
    number = float(numeral)
    return f"{number:.{len(places)}f}" == numeral or repr(number) == numeral.rstrip("0")
