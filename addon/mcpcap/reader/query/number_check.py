"""Refuses a query that would take text for numbers, or numbers for text, and so would quietly get a wrong answer.

To SQLite any text is greater than any number, `'9'` is greater than `'10'`, and `'1,040'` adds up as 1. For each value
that the query compares, calculates with or ranks, a small query of our own looks at what that value really holds.
"""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from mcpcap.common.printable import printable
from mcpcap.reader.arguments import Refusal
from mcpcap.reader.query.sandbox import Sandbox
from mcpcap.reader.query.sql_uses import Operand, OperandKind, QueryUses, Use, UseKind
from mcpcap.reader.query.tables import identifier

_SAMPLE = 200
# A number with a sign, separators or a unit, or several numbers with points between them.
_LIKE_NUMBER = re.compile(
    r"\s*[-+(<>~]?[$€£¥]?\s?-?\d[\d,.' _\u00a0]*(?:e[-+]?\d+)?\s?(?:[%€)]|[^\W\d_]{1,7}(?:/\w+)?)?\s*"
)
_NUMERAL = re.compile(r"\s*-?\d+(?:\.\d+)?\s*")
_MISREAD_BY_CAST = re.compile(r"\s*-?(?:[$€£¥]\s?-?\d|\d{1,3}[,' \u00a0]\d{3}\b|\d+,\d)")
_POINT_FOR_THOUSANDS = re.compile(r"-?\d{1,3}(?:\.\d{3})+")
_DOTTED = re.compile(r"\d+\.\d+\.\d")
_DIGITS = re.compile(r"(\d{1,99})")
_GIVE_NUMBERS = frozenset(
    ("count", "sum", "total", "avg", "abs", "round", "length", "instr", "julianday", "unixepoch", "json_array_length")
)
_NUMBER_TYPES = ("INTEGER", "REAL", "BOOLEAN")


class _Values(NamedTuple):
    """What an operand holds in one table."""

    query: str
    """Gives its values as `v`."""
    declared: str
    """Its type, if it is a column that has one."""
    texts: list[str]
    """The first of its values that are text."""

    @property
    def is_like_numbers(self) -> bool:
        return 2 * sum(_LIKE_NUMBER.fullmatch(text) is not None for text in self.texts) > len(self.texts)


class NumberCheck:
    def __init__(self, sandbox: Sandbox, types: Mapping[str, Mapping[str, str]]) -> None:
        """`types` has the declared type of each column of each table, all by their names in lower case."""
        self._sandbox = sandbox
        self._types = types
        self._aliases: dict[str, str] = {}

    def check(self, sql: str) -> None:
        """Raises Refusal."""
        found = QueryUses(sql)
        self._aliases = found.table_aliases
        checked = set()
        for use in found.uses:
            key = use.kind, use.operand.sql, use.other.sql if use.other else ""
            if key in checked or not self._may_mislead(use):
                continue
            checked.add(key)
            for values in self._values_of(use.operand):
                self._check_use(use, values)

    def _may_mislead(self, use: Use) -> bool:
        operand, other = use.operand, use.other
        if operand.kind not in (OperandKind.COLUMN, OperandKind.EXPRESSION) or "SELECT" in operand.inside:
            return False
        if other is not None and other.kind is OperandKind.TEXT:
            return True
        if use.kind in (UseKind.EQUAL_TO, UseKind.UNEQUAL_TO):
            return other is not None and other.kind in (OperandKind.NUMBER, OperandKind.BOOLEAN)
        return not _gives_numbers(operand) and not (operand.name == "cast" and use.kind is UseKind.RANKED)

    def _values_of(self, operand: Operand) -> Iterator[_Values]:
        """In each table where it means something."""
        table = self._aliases.get(operand.table)
        sql, alias = operand.sql, operand.table
        if operand.kind is OperandKind.COLUMN:
            sql, alias = identifier(operand.name), ""
        for name in [table] if table else self._types:
            declared = self._types.get(name, {}).get(operand.name, "") if operand.kind is OperandKind.COLUMN else ""
            query = f"SELECT {sql} AS v FROM {identifier(name)} AS {identifier(alias or name)}"
            try:
                texts = [] if declared in _NUMBER_TYPES or _gives_numbers(operand) else self._texts(query)
            except sqlite3.OperationalError:
                if self._sandbox.stopped_because:
                    raise
                continue
            yield _Values(query, declared, texts)

    def _texts(self, query: str) -> list[str]:
        return [
            text for (text,) in self._sandbox.run(f"SELECT v FROM ({query}) WHERE typeof(v) = 'text' LIMIT {_SAMPLE}")
        ]

    def _has_numbers(self, values: _Values) -> bool:
        if values.declared:
            return values.declared in _NUMBER_TYPES
        # Where numbers are that rare, looking further costs every query on text a whole scan.
        sql = f"SELECT 1 FROM ({values.query} LIMIT 100000) WHERE typeof(v) IN ('integer', 'real') LIMIT 1"
        with suppress(sqlite3.OperationalError):
            return self._sandbox.run(sql).fetchone() is not None
        return False

    def _check_use(self, use: Use, values: _Values) -> None:
        operand, other = use.operand, use.other
        if other is not None and other.kind is OperandKind.TEXT:
            self._check_against_text(use, values, other.name)
        elif values.texts and self._takes_text_for_number(use, values):
            raise Refusal(_text_is_no_number(operand, values))

    def _takes_text_for_number(self, use: Use, values: _Values) -> bool:
        is_column = use.operand.kind is OperandKind.COLUMN
        other = use.other
        match use.kind:
            case UseKind.CALCULATED:
                # SQLite reads a plain numeral rightly. A column of them is text for a reason, as `2.000` is.
                return is_column or not all(map(_NUMERAL.fullmatch, values.texts))
            case UseKind.CAST:
                return is_column and values.is_like_numbers and any(map(_MISREAD_BY_CAST.match, values.texts))
            case UseKind.EQUAL_TO | UseKind.UNEQUAL_TO:
                return values.is_like_numbers or (other is not None and other.kind is OperandKind.BOOLEAN)
            case UseKind.ORDERED_AGAINST if other is not None and self._is_number(other):
                return True
        return self._ranks_wrongly(values)

    def _is_number(self, operand: Operand) -> bool:
        if operand.kind in (OperandKind.NUMBER, OperandKind.BOOLEAN) or _gives_numbers(operand):
            return True
        return any(values.declared in _NUMBER_TYPES for values in self._values_of(operand))

    def _check_against_text(self, use: Use, values: _Values, text: str) -> None:
        if values.texts:
            if use.kind is UseKind.ORDERED_AGAINST and self._ranks_wrongly(values, text):
                raise Refusal(_text_is_no_number(use.operand, values))
            if values.declared or not _NUMERAL.fullmatch(text):
                return
        # A column of numbers converts a numeral that it is compared with. Nothing else does.
        is_converted = values.declared in _NUMBER_TYPES and _NUMERAL.fullmatch(text) is not None
        is_harmless = use.kind is UseKind.UNEQUAL_TO and not _NUMERAL.fullmatch(text) and values.declared != "BOOLEAN"
        if not is_converted and not is_harmless and self._has_numbers(values):
            held = "1 for true and 0 for false" if values.declared == "BOOLEAN" else "numbers"
            raise Refusal(
                f"{_name(use.operand)} holds {held}, which don't compare with the text '{printable(text[:40])}'. "
                "Compare it with a number, without quotes. Where it has no value, it IS NULL."
            )

    def _ranks_wrongly(self, values: _Values, *others: str) -> bool:
        """Texts such as ids of one width sort as their numbers do, and may be ranked."""
        if not values.declared and self._has_numbers(values):
            return True
        if not values.is_like_numbers:
            return False
        rows = self._sandbox.run(f"SELECT DISTINCT v FROM ({values.query}) WHERE v != '' ORDER BY 1")
        return not _are_in_order(text for (text,) in rows) or not _are_in_order(sorted([values.texts[0], *others]))


def _gives_numbers(operand: Operand) -> bool:
    return operand.kind is OperandKind.EXPRESSION and operand.name in _GIVE_NUMBERS


def _are_in_order(texts: Iterable[str]) -> bool:
    """Whether texts in their own order differ only in their numbers, and those rise."""
    for before, after in pairwise(map(_DIGITS.split, texts)):
        if before[::2] != after[::2] or "-" in before[0] or list(map(int, before[1::2])) > list(map(int, after[1::2])):
            return False
    return True


def _name(operand: Operand) -> str:
    return printable(operand.sql[:120])


def _text_is_no_number(operand: Operand, values: _Values) -> str:
    name = _name(operand)
    example = max(values.texts, key=_oddness)
    cast = f"write CAST({name} AS REAL), which reads the number at the start of a text, or else gives 0"
    if _MISREAD_BY_CAST.match(example) or _POINT_FOR_THOUSANDS.fullmatch(example):
        separator = next((mark for mark in ",.' $€£¥" if mark in example), ",")
        without = f"replace({name}, '{separator.replace("'", "''")}', '')"
        cast = f"first take out any signs, and any separators of thousands, as in CAST({without} AS REAL)"
    elif _DOTTED.match(example) or "version" in operand.name:
        cast = rf"take each of its parts apart, as in CAST(regexp_extract({name}, '^\d+\.(\d+)', 1) AS INTEGER)"
    return (
        f"{name} holds text, such as '{printable(example[:40])}', which doesn't compare, add or sort as a number. "
        f"To use it as one, {cast}. Mind any units. "
        f"To use it as text, write CAST({name} AS TEXT), and compare it with 'quoted' text."
    )


def _oddness(text: str) -> tuple[bool, ...]:
    """To pick the text that best shows why its column holds no numbers."""
    is_padded = text.startswith("0") or ("." in text and text.endswith("0"))
    return _MISREAD_BY_CAST.match(text) is not None, _NUMERAL.fullmatch(text) is None, is_padded
