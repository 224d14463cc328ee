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
from mcpcap.reader.query.number_text import LIKE_NUMBER, MISREAD_BY_CAST, NUMERAL, how_to_cast, oddest
from mcpcap.reader.query.sandbox import Sandbox
from mcpcap.reader.query.sql_terms import Operand, OperandKind
from mcpcap.reader.query.sql_uses import QueryUses, Use, UseKind
from mcpcap.reader.query.tables import identifier

# So many of an operand's texts are looked at.
_SAMPLE = 200
# Numbers are looked for in so many rows. Where they are rarer, looking on would cost every query on text a whole scan.
_ROWS_SEARCHED = 100_000
# A column of words may be sorted if it has no more numbers than this part, as with a film called 1917.
_FEW_NUMBERS = 0.1
# A refusal quotes this many characters of an operand, and of a value.
_QUOTED_OPERAND = 120
_QUOTED_VALUE = 40

_DIGITS = re.compile(r"(\d{1,99})")
_IS_NULL = re.compile(r"\bis\s*null\b", re.IGNORECASE)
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
        """Whether most of its texts are."""
        like_numbers = [text for text in self.texts if LIKE_NUMBER.fullmatch(text)]
        return len(like_numbers) > len(self.texts) / 2

    @property
    def is_declared_number(self) -> bool:
        return self.declared in _NUMBER_TYPES


class NumberCheck:
    def __init__(self, sandbox: Sandbox, types: Mapping[str, Mapping[str, str]]) -> None:
        """`types` has the declared type of each column of each table, all by their names in lower case."""
        self._sandbox = sandbox
        self._types = types
        self._aliases: dict[str, str] = {}
        self._minds_nulls = False

    def check(self, sql: str) -> None:
        """Raises Refusal."""
        try:
            found = QueryUses(sql)
        except RecursionError:  # Since version 3.46, SQLite itself takes brackets to any depth.
            raise Refusal("The query is nested too deeply.") from None
        self._aliases = found.table_aliases
        self._minds_nulls = _IS_NULL.search(sql) is not None
        checked = set()
        for use in found.uses:
            key = use.kind, use.operand.sql, use.other.sql if use.other else ""
            if key in checked or not _may_mislead(use):
                continue
            checked.add(key)
            for values in self._values_of(use.operand):
                self._check_use(use, values)

    def _values_of(self, operand: Operand) -> Iterator[_Values]:
        """In each table where it means something."""
        tables = list(self._types)
        if named_table := self._aliases.get(operand.table):
            tables = [named_table]
        for table in tables:
            try:
                values = self._values_in(table, operand)
            except sqlite3.OperationalError:
                if self._sandbox.stopped_because:
                    raise
                continue  # The table has no such column.
            yield values

    def _values_in(self, table: str, operand: Operand) -> _Values:
        if operand.kind is OperandKind.COLUMN:
            query = f"SELECT {identifier(operand.name)} AS v FROM {identifier(table)}"
            declared = self._types.get(table, {}).get(operand.name, "")
        else:
            alias = operand.table or table
            query = f"SELECT {operand.sql} AS v FROM {identifier(table)} AS {identifier(alias)}"
            declared = ""
        if declared in _NUMBER_TYPES or _gives_numbers(operand):
            return _Values(query, declared, texts=[])
        rows = self._sandbox.run(f"SELECT v FROM ({query}) WHERE typeof(v) = 'text' LIMIT {_SAMPLE}")
        return _Values(query, declared, texts=[text for (text,) in rows])

    def _part_of_numbers(self, values: _Values) -> float:
        """Among the values that aren't NULL."""
        if values.declared:
            return 1 if values.is_declared_number else 0
        sql = f"SELECT avg(typeof(v) != 'text') FROM ({values.query} LIMIT {_ROWS_SEARCHED}) WHERE v IS NOT NULL"
        with suppress(sqlite3.OperationalError):
            return self._sandbox.run(sql).fetchone()[0] or 0
        return 0

    def _has(self, values: _Values, condition: str) -> bool:
        return self._sandbox.run(f"SELECT 1 FROM ({values.query}) WHERE v {condition} LIMIT 1").fetchone() is not None

    def _every_text(self, values: _Values) -> Iterator[str]:
        rows = self._sandbox.run(f"SELECT v FROM ({values.query}) WHERE typeof(v) = 'text'")
        return (text for (text,) in rows)

    def _misread_by_cast(self, values: _Values) -> str | None:
        """The first such text. A sample won't do: in a sorted column, `1,000` comes after a thousand plain numbers."""
        return next(filter(MISREAD_BY_CAST.match, self._every_text(values)), None)

    def _check_use(self, use: Use, values: _Values) -> None:
        operand, other = use.operand, use.other
        if other is not None and other.kind is OperandKind.TEXT:
            self._check_against_text(use, values, other.name)
        elif values.texts and self._takes_text_for_number(use, values):
            raise Refusal(self._text_is_no_number(operand, values))

    def _takes_text_for_number(self, use: Use, values: _Values) -> bool:
        other = use.other
        match use.kind:
            case UseKind.CALCULATED:
                # SQLite reads a plain numeral rightly. A column of them is text for a reason, as `2.000` is.
                is_column = use.operand.kind is OperandKind.COLUMN
                return is_column or not all(map(NUMERAL.fullmatch, values.texts))
            case UseKind.CAST:
                return values.is_like_numbers and self._misread_by_cast(values) is not None
            case UseKind.EQUAL_TO | UseKind.UNEQUAL_TO:
                is_against_boolean = other is not None and other.kind is OperandKind.BOOLEAN
                return values.is_like_numbers or is_against_boolean
            case UseKind.ORDERED_AGAINST if other is not None and self._is_number(other):
                return True
        return self._ranks_wrongly(values)

    def _is_number(self, operand: Operand) -> bool:
        if operand.kind in (OperandKind.NUMBER, OperandKind.BOOLEAN) or _gives_numbers(operand):
            return True
        return any(values.is_declared_number for values in self._values_of(operand))

    def _check_against_text(self, use: Use, values: _Values, text: str) -> None:
        if not text and use.kind is UseKind.EQUAL_TO:
            self._check_against_nothing(use.operand, values)
            return
        is_ordered = use.kind is UseKind.ORDERED_AGAINST
        if values.texts and is_ordered and self._ranks_wrongly(values, text):
            raise Refusal(self._text_is_no_number(use.operand, values))
        if not _compares_with_text(use, values, text) and self._part_of_numbers(values) > 0:
            raise Refusal(_number_is_no_text(use.operand, values, text))

    def _check_against_nothing(self, operand: Operand, values: _Values) -> None:
        """A cell that looks empty may be NULL, which `= ''` would quietly miss."""
        if not self._minds_nulls and self._has(values, "IS NULL") and not self._has(values, "= ''"):
            raise Refusal(f"{_name(operand)} is never ''. Where it has no value, it IS NULL.")

    def _ranks_wrongly(self, values: _Values, *others: str) -> bool:
        """Texts such as ids of one width sort as their numbers do, and may be ranked."""
        part_of_numbers = self._part_of_numbers(values)
        if not values.is_like_numbers:
            return part_of_numbers > _FEW_NUMBERS
        if part_of_numbers > 0:
            return True
        rows = self._sandbox.run(f"SELECT DISTINCT v FROM ({values.query}) WHERE v != '' ORDER BY 1")
        if not _are_in_order(text for (text,) in rows):
            return True
        return not _are_in_order(sorted([values.texts[0], *others]))

    def _text_is_no_number(self, operand: Operand, values: _Values) -> str:
        name = _name(operand)
        example = self._misread_by_cast(values) or oddest(values.texts)
        way = how_to_cast(name, example, self._every_text(values))
        return (
            f"{name} holds text, such as {_quoted(example)}, which doesn't compare, add or sort as a number. "
            f"To use it as one, {way}. Mind any units. "
            f"To use it as text, write CAST({name} AS TEXT), and compare it with 'quoted' text."
        )


def _may_mislead(use: Use) -> bool:
    """Whether a use could go wrong, going by the query alone."""
    operand, other = use.operand, use.other
    if operand.kind not in (OperandKind.COLUMN, OperandKind.EXPRESSION):
        return False
    if "SELECT" in operand.inside:
        return False
    if other is not None and other.kind is OperandKind.TEXT:
        return True
    if use.kind in (UseKind.EQUAL_TO, UseKind.UNEQUAL_TO):
        return other is not None and other.kind in (OperandKind.NUMBER, OperandKind.BOOLEAN)
    if use.kind is UseKind.RANKED and operand.name == "cast":
        return False  # The query has said how it is to be ranked.
    return not _gives_numbers(operand)


def _compares_with_text(use: Use, values: _Values, text: str) -> bool:
    """Whether the comparison with a quoted text does what it seems to, even if some of the values are numbers."""
    if values.texts and values.declared:
        return True
    if NUMERAL.fullmatch(text):
        # A column of numbers converts a numeral that it is compared with. Nothing else does.
        return values.is_declared_number
    if values.texts:
        return True
    # Every number is indeed unequal to a word, but `!= 'true'` means something else.
    return use.kind is UseKind.UNEQUAL_TO and values.declared != "BOOLEAN"


def _gives_numbers(operand: Operand) -> bool:
    return operand.kind is OperandKind.EXPRESSION and operand.name in _GIVE_NUMBERS


def _are_in_order(texts: Iterable[str]) -> bool:
    """Whether texts in their own order differ only in their numbers, and those rise."""
    for before, after in pairwise(map(_DIGITS.split, texts)):
        has_same_words = before[::2] == after[::2]
        may_be_negative = "-" in before[0]
        if not has_same_words or may_be_negative:
            return False
        if list(map(int, before[1::2])) > list(map(int, after[1::2])):
            return False
    return True


def _name(operand: Operand) -> str:
    return printable(operand.sql[:_QUOTED_OPERAND])


def _quoted(text: str) -> str:
    return f"'{printable(text[:_QUOTED_VALUE])}'"


def _number_is_no_text(operand: Operand, values: _Values, text: str) -> str:
    held = "1 for true and 0 for false" if values.declared == "BOOLEAN" else "numbers"
    return (
        f"{_name(operand)} holds {held}, which don't compare with the text {_quoted(text)}. "
        "Compare it with a number, without quotes. Where it has no value, it IS NULL."
    )
