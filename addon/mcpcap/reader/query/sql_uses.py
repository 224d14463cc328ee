"""Finds where a query uses a value as a number: where it compares, calculates or ranks.

This is no parser of SQL. It sees only *operands* (a column, a literal, a call or a bracket, with any `->>` after it)
and the symbols beside them. SQLite has accepted the query by then.
"""

import re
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
_ORDERINGS = frozenset(("<", "<=", ">", ">=", "BETWEEN"))
_EQUALITIES = frozenset(("=", "==", "IN", "IS"))
_INEQUALITIES = frozenset(("<>", "!="))
_ARITHMETIC = frozenset("+-*/%")
_CALCULATING = frozenset(("sum", "total", "avg", "abs", "round"))
_RANKING = frozenset(("min", "max"))
_NUMBER_TYPES = frozenset(("integer", "int", "bigint", "real", "float", "double", "numeric", "decimal"))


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


type Term = Operand | str
"""A symbol or a keyword is its text, in upper case."""


class UseKind(Enum):
    CALCULATED = auto()
    RANKED = auto()
    ORDERED_AGAINST = auto()
    EQUAL_TO = auto()
    UNEQUAL_TO = auto()
    CAST = auto()


class Use(NamedTuple):
    kind: UseKind
    operand: Operand
    other: Operand | None = None


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


def names_in(sql: str) -> list[str]:
    """Every word and quoted name of a query."""
    return [_unquoted(token) for token in _tokens(sql) if token.kind in ("quoted", "word")]


class QueryUses:
    def __init__(self, sql: str) -> None:
        self.uses: list[Use] = []
        """Where an operand was an alias, it is what the alias stands for."""
        self.table_aliases: dict[str, str] = {}
        self._inner_aliases: dict[str, Operand | None] = {}
        """Those of the subqueries so far. None stands for a calculation, which is judged where it is made."""
        self._select(_terms(sql, list(_tokens(sql))[::-1]))

    def _select(self, terms: list[Term]) -> None:
        found = list(self._uses_in(terms, selected=_selected(terms)))
        own = {item.alias: item.operand for item in _selected(terms) if item.alias}
        for use in found:
            operand: Operand | None = use.operand
            if use.operand.kind is OperandKind.COLUMN and not use.operand.table and use.operand.name in own:
                # A name is an alias before it is a column only in ORDER BY. Elsewhere it may be either.
                if meant := self._resolved(own[use.operand.name]):
                    self.uses.append(use._replace(operand=meant))
                if use.kind is UseKind.RANKED and _is_ordered_by(terms, use.operand):
                    continue
            if operand := self._resolved(operand):
                self.uses.append(use._replace(operand=operand))
        self._inner_aliases |= {alias: self._resolved(operand) for alias, operand in own.items()}

    def _resolved(self, operand: Operand | None) -> Operand | None:
        if operand is None or operand.kind is not OperandKind.COLUMN or operand.table in self.table_aliases:
            return operand
        return self._inner_aliases.get(operand.name, operand)

    def _uses_in(self, terms: list[Term], selected: "list[_Selected]") -> Iterator[Use]:
        padded: list[Term] = ["", "", *terms, "", "", "", ""]
        for at, term in enumerate(terms, 2):
            if isinstance(term, Operand):
                self._note_table(padded, at)
                if term.inside[:1] in (["SELECT"], ["WITH"]):
                    self._select(term.inside)
                else:
                    yield from _uses_by_call(term)
                    yield from self._uses_in(term.inside, selected=[])
                if _is_ordered_by(terms, term):
                    yield from _ranked(term, selected)
            elif term in _ARITHMETIC:
                left, right = padded[at - 1], padded[at + 1]
                if isinstance(right, Operand) or term == "-":
                    yield from (Use(UseKind.CALCULATED, each) for each in (left, right) if isinstance(each, Operand))
            elif term in _ORDERINGS or term in _EQUALITIES or term in _INEQUALITIES:
                yield from _comparisons(padded, at)

    def _note_table(self, terms: list[Term], at: int) -> None:
        table, alias = terms[at], terms[at + 2] if terms[at + 1] == "AS" else terms[at + 1]
        assert isinstance(table, Operand)
        is_table = table.name in ("rows", "lines") or table.name.startswith("mcpcap:")
        if is_table and table.kind is OperandKind.COLUMN and terms[at - 1] in ("FROM", "JOIN", ","):
            self.table_aliases[table.name] = table.name
            if isinstance(alias, Operand):
                self.table_aliases[alias.name] = table.name


class _Selected(NamedTuple):
    operand: Operand | None
    """None unless the item is one operand."""
    alias: str


def _selected(terms: list[Term]) -> list[_Selected]:
    if "SELECT" not in terms:
        return []
    items: list[list[Term]] = [[]]
    for term in terms[terms.index("SELECT") + 1 :]:
        if term == "FROM":
            break
        if term == ",":
            items.append([])
        elif term not in ("DISTINCT", "ALL"):
            items[-1].append(term)
    selected = []
    for item in items:
        alias = ""
        if (
            len(item) > 1
            and isinstance(item[-1], Operand)
            and (item[-2] in ("AS", "END") or isinstance(item[-2], Operand))
        ):
            alias = item[-1].name
            item = item[:-2] if item[-2] == "AS" else item[:-1]
        selected.append(_Selected(item[0] if len(item) == 1 and isinstance(item[0], Operand) else None, alias))
    return selected


def _is_ordered_by(terms: list[Term], operand: Operand) -> bool:
    """Whether it is, by itself, one of the terms after ORDER BY."""
    if "ORDER" not in terms or operand not in terms:
        return False
    at = terms.index(operand)
    if at < terms.index("ORDER") or "LIMIT" in terms[:at]:
        return False
    after = terms[at + 1] if at + 1 < len(terms) else ","
    is_frame = isinstance(after, Operand) and after.name in ("rows", "range", "groups")
    return terms[at - 1] in ("BY", ",") and (is_frame or after in (",", ";", "ASC", "DESC", "NULLS", "LIMIT"))


def _ranked(term: Operand, selected: list[_Selected]) -> Iterator[Use]:
    if term.kind is not OperandKind.NUMBER:
        yield Use(UseKind.RANKED, term)
    elif term.sql.isdigit() and 0 < int(term.sql) <= len(selected) and (item := selected[int(term.sql) - 1].operand):
        yield Use(UseKind.RANKED, item)


def _uses_by_call(call: Operand) -> Iterator[Use]:
    inside = [term for term in call.inside if term != "DISTINCT"]
    if call.name == "cast" and len(inside) >= 3 and inside[1] == "AS":
        value, target = inside[0], inside[2]
        if isinstance(value, Operand) and isinstance(target, Operand) and target.name in _NUMBER_TYPES:
            yield Use(UseKind.CAST, value)
    if call.name not in _CALCULATING and call.name not in _RANKING:
        return
    kind = UseKind.RANKED if call.name in _RANKING else UseKind.CALCULATED
    for before, term, after in zip([",", *inside], inside, [*inside[1:], ","], strict=False):
        if isinstance(term, Operand) and before in (",", "THEN", "ELSE") and after in (",", "WHEN", "ELSE", "END"):
            yield Use(kind, term)


def _comparisons(terms: list[Term], at: int) -> Iterator[Use]:
    """`terms` is padded at both ends."""
    symbol = terms[at]
    is_negated = "NOT" in (terms[at - 1], terms[at + 1]) or symbol in _INEQUALITIES
    left_at = at - 2 if terms[at - 1] == "NOT" else at - 1
    right_at = at + 2 if terms[at + 1] in ("NOT", "-", "+") else at + 1
    left, right = terms[left_at], terms[right_at]
    if not isinstance(left, Operand) or not isinstance(right, Operand):
        return
    if symbol in _ORDERINGS:
        kind = UseKind.ORDERED_AGAINST
    else:
        kind = UseKind.UNEQUAL_TO if is_negated else UseKind.EQUAL_TO
    # An operand of a larger expression says nothing of that expression's type.
    joining = {*_ARITHMETIC, "||"}
    is_left_alone = terms[left_at - 1] not in joining
    is_right_alone = terms[right_at + 1] not in joining or right.kind is OperandKind.NUMBER
    if not (is_left_alone and is_right_alone):
        return
    others = [each for each in right.inside if isinstance(each, Operand)] if symbol == "IN" else [right]
    if symbol == "IN" and "SELECT" in right.inside:
        return
    yield from (Use(kind, left, other) for other in others[:8])
    if symbol != "IN":
        yield Use(kind, right, left)


def _tokens(sql: str) -> Iterator[_Token]:
    for found in _TOKEN.finditer(sql):
        if kind := found.lastgroup:
            yield _Token(kind, found[kind], found.start(kind), found.end())


def _terms(sql: str, tokens: list[_Token]) -> list[Term]:
    """Takes from the end of `tokens`, which are in reverse order, up to and without a closing bracket."""
    terms: list[Term] = []
    while tokens and tokens[-1].text != ")":
        token = tokens[-1]
        if (token.kind == "symbol" and token.text != "(") or (token.kind == "word" and token.text.upper() in _KEYWORDS):
            terms.append(tokens.pop().text.upper())
        else:
            terms.append(_operand(sql, tokens))
    return terms


def _operand(sql: str, tokens: list[_Token]) -> Operand:
    first = last = tokens[-1] if tokens[-1].text == "(" else tokens.pop()
    operand = Operand(kind=OperandKind.COLUMN, sql="", name=_unquoted(first).lower())
    if first.kind == "text":
        operand.kind, operand.name = OperandKind.TEXT, first.text[1:-1].replace("''", "'")
    elif first.kind == "number":
        operand.kind = OperandKind.NUMBER
    elif first.kind == "word" and operand.name in ("true", "false"):
        operand.kind = OperandKind.BOOLEAN
    while len(tokens) > 1 and tokens[-1].text == ".":
        tokens.pop()
        last = tokens.pop()
        operand.table, operand.name = operand.name, _unquoted(last).lower()
    if tokens and tokens[-1].text == "(" and (first.text == "(" or first.kind == "word"):
        tokens.pop()
        operand.kind, operand.inside = OperandKind.EXPRESSION, _terms(sql, tokens)
        operand.table = next((term.table for term in operand.inside if isinstance(term, Operand) and term.table), "")
        last = tokens.pop() if tokens else last
        inner = operand.inside[0] if first.text == "(" and len(operand.inside) == 1 else None
        if isinstance(inner, Operand) and inner.kind is not OperandKind.EXPRESSION:
            operand.kind, operand.name = inner.kind, inner.name  # Brackets around one value change nothing.
    while len(tokens) > 1 and tokens[-1].text in ("->", "->>") and tokens[-2].kind in ("text", "number"):
        tokens.pop()
        last = tokens.pop()
        operand.kind, operand.name = OperandKind.EXPRESSION, ""
    operand.sql = sql[first.start : last.end]
    return operand


def _unquoted(token: _Token) -> str:
    return token.text[1:-1].replace('""', '"') if token.kind == "quoted" else token.text
