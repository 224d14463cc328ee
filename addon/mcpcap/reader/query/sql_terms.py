"""Splits a query into *terms*: its operands, and the symbols and keywords between them.

This is no parser of SQL, which SQLite has accepted by then. An *operand* is a column, a literal, a call or a bracket,
with any `->>` after it. What stands inside a call or a bracket is a list of terms again.
"""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?:\s++|--[^\n]*+|/\*.*?(?:\*/|\Z))*+
        (?: (?P<text>'(?:[^']|'')*+')
          | (?P<quoted>"(?:[^"]|"")*+"|`[^`]*+`|\[[^\]]*+\])
          | (?P<number>\.?\d[\w.]*+(?:(?<=[eE])[-+]\d++)?+)
          | (?P<word>[^\W\d][\w$]*+)
          | (?P<symbol>->>|->|\|\||<=|>=|<>|!=|==|.)
          | \Z )""",
    re.VERBOSE | re.DOTALL,
)
_KEYWORDS = frozenset(
    """ALL AND AS ASC BETWEEN BY CASE COLLATE CROSS DESC DISTINCT ELSE END ESCAPE EXCEPT EXISTS FILTER FROM FULL GLOB
    GROUP HAVING IN INNER INTERSECT IS JOIN LEFT LIKE LIMIT NATURAL NOT NULL NULLS OFFSET ON OR ORDER OUTER OVER
    PARTITION RECURSIVE REGEXP RIGHT SELECT THEN UNION USING VALUES WHEN WHERE WINDOW WITH""".split()  # noqa: SIM905
)


class OperandKind(Enum):
    COLUMN = auto()
    NUMBER = auto()
    BOOLEAN = auto()
    TEXT = auto()
    EXPRESSION = auto()


@dataclass(slots=True, kw_only=True, eq=False)
class Operand:
    kind: OperandKind
    sql: str
    name: str = ""
    """Of a column or a function, in lower case. For a text, the text."""
    table: str = ""
    """What qualifies a column, or the first column in an expression."""
    inside: "list[Term]" = field(default_factory=list)
    """What stands between its brackets."""


type Term = Operand | str
"""A symbol or a keyword is its text, in upper case."""


class _Token(NamedTuple):
    kind: str
    """The name of its group in _TOKEN."""
    text: str
    start: int
    end: int

    @property
    def is_operand(self) -> bool:
        """Whether an operand starts with it."""
        if self.kind == "symbol":
            return self.text == "("
        return self.kind != "word" or self.text.upper() not in _KEYWORDS

    @property
    def unquoted(self) -> str:
        if self.kind == "quoted":
            return self.text[1:-1].replace('""', '"')
        return self.text


def names_in(sql: str) -> list[str]:
    """Every word and quoted name of a query."""
    return [token.unquoted for token in _tokens(sql) if token.kind in ("quoted", "word")]


def terms_of(sql: str) -> list[Term]:
    return _TermReader(sql).terms()


def operands_in(terms: list[Term]) -> list[Operand]:
    return [term for term in terms if isinstance(term, Operand)]


def _tokens(sql: str) -> Iterator[_Token]:
    for found in _TOKEN.finditer(sql):
        if kind := found.lastgroup:
            yield _Token(kind, found[kind], found.start(kind), found.end())


class _TermReader:
    def __init__(self, sql: str) -> None:
        self._sql = sql
        self._tokens = deque(_tokens(sql))
        self._end = 0
        """Of the last token that was taken."""

    def terms(self) -> list[Term]:
        """Up to the end of the query, or to a closing bracket, which is left."""
        terms: list[Term] = []
        while self._tokens and not self._next_is(")"):
            if self._tokens[0].is_operand:
                terms.append(self._operand())
            else:
                terms.append(self._take().text.upper())
        return terms

    def _operand(self) -> Operand:
        first = self._tokens[0]
        operand = _plain_operand(first)
        if first.text != "(":
            self._take()

        while self._next_is(".") and len(self._tokens) > 1:
            self._take()
            operand.table = operand.name
            operand.name = self._take().unquoted.lower()
        if self._next_is("(") and (first.text == "(" or first.kind == "word"):
            self._read_brackets(operand)
        if first.text == "(":
            _see_through_brackets(operand)
        while self._has_json_step():
            self._take()
            self._take()
            operand.kind = OperandKind.EXPRESSION
            operand.name = ""

        operand.sql = self._sql[first.start : self._end]
        return operand

    def _read_brackets(self, operand: Operand) -> None:
        self._take()
        operand.kind = OperandKind.EXPRESSION
        operand.inside = self.terms()
        tables = [inner.table for inner in operands_in(operand.inside) if inner.table]
        operand.table = tables[0] if tables else ""
        if self._tokens:
            self._take()

    def _has_json_step(self) -> bool:
        """Whether an arrow follows, with a key or a position after it."""
        if not self._next_is("->", "->>") or len(self._tokens) < 2:
            return False
        return self._tokens[1].kind in ("text", "number")

    def _next_is(self, *texts: str) -> bool:
        return bool(self._tokens) and self._tokens[0].text in texts

    def _take(self) -> _Token:
        token = self._tokens.popleft()
        self._end = token.end
        return token


def _plain_operand(token: _Token) -> Operand:
    """What an operand is if it has only this one token."""
    name = token.unquoted.lower()
    kind = OperandKind.COLUMN
    if token.kind == "text":
        kind = OperandKind.TEXT
        name = token.text[1:-1].replace("''", "'")
    elif token.kind == "number":
        kind = OperandKind.NUMBER
    elif token.kind == "word" and name in ("true", "false"):
        kind = OperandKind.BOOLEAN
    return Operand(kind=kind, sql=token.text, name=name)


def _see_through_brackets(bracket: Operand) -> None:
    """Brackets around one column or literal change nothing."""
    match bracket.inside:
        case [Operand() as inner] if inner.kind is not OperandKind.EXPRESSION:
            bracket.kind = inner.kind
            bracket.name = inner.name
