"""Finds where a query uses a value as a number: where it compares, calculates or ranks.

It goes by each operand and the terms right beside it (`sql_terms.py`), and follows aliases back to what they stand for.
"""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from mcpcap.reader.query.sql_terms import Operand, OperandKind, Term, operands_in, terms_of

_ORDERINGS = frozenset(("<", "<=", ">", ">=", "BETWEEN"))
_EQUALITIES = frozenset(("=", "==", "IN", "IS"))
_INEQUALITIES = frozenset(("<>", "!="))
_ARITHMETIC = frozenset("+-*/%")
_COMPARISONS = _ORDERINGS | _EQUALITIES | _INEQUALITIES
_JOINING = _ARITHMETIC | {"||"}
_CALCULATING = frozenset(("sum", "total", "avg", "abs", "round"))
_RANKING = frozenset(("min", "max"))
_CASTS_TO_NUMBER = frozenset(("integer", "int", "bigint", "real", "float", "double", "numeric", "decimal"))
# What may follow a term of ORDER BY. In a window that is also its frame, whose first word is no keyword here.
_AFTER_ORDERING = frozenset(("", ",", ";", "ASC", "DESC", "NULLS", "LIMIT"))
_FRAMES = ("rows", "range", "groups")
# Each use costs a query to check, so of a list after IN only so many values count.
_MOST_OF_LIST = 8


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
    """What it is compared with."""


class _Selected(NamedTuple):
    """One item of the list after SELECT."""

    operand: Operand | None
    """None unless the item is one operand."""
    alias: str


class QueryUses:
    def __init__(self, sql: str) -> None:
        self.uses: list[Use] = []
        """Where an operand was an alias, it is what the alias stands for."""
        self.table_aliases: dict[str, str] = {}
        self._inner_aliases: dict[str, Operand | None] = {}
        """Those of the subqueries so far. None stands for a calculation, which is judged where it is made."""
        self._add_select(terms_of(sql))

    def _add_select(self, terms: list[Term]) -> None:
        selected = _selected(terms)
        aliases = {item.alias: item.operand for item in selected if item.alias}
        # The whole list is made first, since that adds the subqueries, whose aliases are needed below.
        for use in list(self._uses_in(terms, selected)):
            operand = use.operand
            may_be_alias = operand.kind is OperandKind.COLUMN and not operand.table and operand.name in aliases
            if may_be_alias:
                self._add(use, aliases[operand.name])
            # A name is an alias before it is a column only in ORDER BY. Elsewhere it may be either.
            is_only_alias = may_be_alias and use.kind is UseKind.RANKED and _is_ordered_by(terms, operand)
            if not is_only_alias:
                self._add(use, operand)
        self._inner_aliases |= {alias: self._resolved(operand) for alias, operand in aliases.items()}

    def _add(self, use: Use, operand: Operand | None) -> None:
        if meant := self._resolved(operand):
            self.uses.append(use._replace(operand=meant))

    def _resolved(self, operand: Operand | None) -> Operand | None:
        """What a subquery selects under the operand's name, or else the operand itself."""
        if operand is None or operand.kind is not OperandKind.COLUMN:
            return operand
        if operand.table in self.table_aliases:
            return operand
        return self._inner_aliases.get(operand.name, operand)

    def _uses_in(self, terms: list[Term], selected: list[_Selected]) -> Iterator[Use]:
        has_order = "ORDER" in terms  # Asked once, since a list after IN may have thousands of terms.
        for at, term in enumerate(terms):
            if isinstance(term, Operand):
                self._note_table(term, terms, at)
                yield from self._uses_inside(term)
                if has_order and _is_ordered_by(terms, term) and (ranked := _ranked(term, selected)):
                    yield Use(UseKind.RANKED, ranked)
            elif term in _ARITHMETIC:
                yield from _calculations(terms, at)
            elif term in _COMPARISONS:
                yield from _comparisons(terms, at)

    def _uses_inside(self, operand: Operand) -> Iterator[Use]:
        if _term(operand.inside, 0) in ("SELECT", "WITH"):
            self._add_select(operand.inside)
            return
        yield from _uses_by_call(operand)
        yield from self._uses_in(operand.inside, selected=[])

    def _note_table(self, table: Operand, terms: list[Term], at: int) -> None:
        """If the operand at `at` names one of our tables, notes that and any alias after it."""
        if table.kind is not OperandKind.COLUMN or _term(terms, at - 1) not in ("FROM", "JOIN", ","):
            return
        if table.name not in ("rows", "lines") and not table.name.startswith("mcpcap:"):
            return
        self.table_aliases[table.name] = table.name
        alias = _term(terms, at + 1)
        if alias == "AS":
            alias = _term(terms, at + 2)
        if isinstance(alias, Operand):
            self.table_aliases[alias.name] = table.name


def _term(terms: list[Term], at: int) -> Term:
    """Beyond either end it is empty."""
    return terms[at] if 0 <= at < len(terms) else ""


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
    return list(map(_selected_item, items))


def _selected_item(terms: list[Term]) -> _Selected:
    alias = ""
    if len(terms) > 1 and isinstance(terms[-1], Operand):
        before, last = terms[-2], terms[-1]
        if before == "AS":
            alias = last.name
            terms = terms[:-2]
        elif before == "END" or isinstance(before, Operand):
            alias = last.name
            terms = terms[:-1]
    if len(terms) == 1 and isinstance(terms[0], Operand):
        return _Selected(terms[0], alias)
    return _Selected(None, alias)


def _is_ordered_by(terms: list[Term], operand: Operand) -> bool:
    """Whether it is, by itself, one of the terms after ORDER BY."""
    if "ORDER" not in terms or operand not in terms:
        return False
    at = terms.index(operand)
    if at < terms.index("ORDER") or "LIMIT" in terms[:at]:
        return False
    if terms[at - 1] not in ("BY", ","):
        return False
    after = _term(terms, at + 1)
    if isinstance(after, Operand):
        return after.name in _FRAMES
    return after in _AFTER_ORDERING


def _ranked(term: Operand, selected: list[_Selected]) -> Operand | None:
    """What a term of ORDER BY sorts by. A number stands for that item of the SELECT."""
    if term.kind is not OperandKind.NUMBER:
        return term
    if term.sql.isdigit() and 0 < int(term.sql) <= len(selected):
        return selected[int(term.sql) - 1].operand
    return None


def _uses_by_call(call: Operand) -> Iterator[Use]:
    inside = [term for term in call.inside if term != "DISTINCT"]
    if call.name == "cast":
        match inside:
            case [Operand() as value, "AS", Operand() as target, *_] if target.name in _CASTS_TO_NUMBER:
                yield Use(UseKind.CAST, value)
    elif call.name in _CALCULATING:
        for operand in _whole_arguments(inside):
            yield Use(UseKind.CALCULATED, operand)
    elif call.name in _RANKING:
        for operand in _whole_arguments(inside):
            yield Use(UseKind.RANKED, operand)


def _whole_arguments(inside: list[Term]) -> Iterator[Operand]:
    """The operands that reach a function as they are: its arguments, and the results of a CASE that is one."""
    for at, term in enumerate(inside):
        starts_value = _term(inside, at - 1) in ("", ",", "THEN", "ELSE")
        ends_value = _term(inside, at + 1) in ("", ",", "WHEN", "ELSE", "END")
        if isinstance(term, Operand) and starts_value and ends_value:
            yield term


def _calculations(terms: list[Term], at: int) -> Iterator[Use]:
    """The uses by the sign of arithmetic at `at`."""
    left = _term(terms, at - 1)
    right = _term(terms, at + 1)
    # With no operand after it, a `*` may be that of `SELECT *`.
    if isinstance(right, Operand) or terms[at] == "-":
        for operand in operands_in([left, right]):
            yield Use(UseKind.CALCULATED, operand)


def _comparisons(terms: list[Term], at: int) -> Iterator[Use]:
    """The uses by the comparison at `at`."""
    sides = _sides(terms, at)
    if sides is None:
        return
    left, right = sides
    kind = _kind_of_comparison(terms, at)
    if terms[at] != "IN":
        yield Use(kind, left, right)
        yield Use(kind, right, left)
    elif "SELECT" not in right.inside:
        for other in operands_in(right.inside)[:_MOST_OF_LIST]:
            yield Use(kind, left, other)


def _sides(terms: list[Term], at: int) -> tuple[Operand, Operand] | None:
    """What the symbol at `at` compares, if each side is one operand."""
    left_at = at - 1
    if _term(terms, left_at) == "NOT":
        left_at -= 1
    right_at = at + 1
    if _term(terms, right_at) in ("NOT", "-", "+"):
        right_at += 1
    left = _term(terms, left_at)
    right = _term(terms, right_at)
    if not isinstance(left, Operand) or not isinstance(right, Operand):
        return None

    # An operand of a larger expression says nothing of that expression's type, unless it is a number.
    if _term(terms, left_at - 1) in _JOINING:
        return None
    if _term(terms, right_at + 1) in _JOINING and right.kind is not OperandKind.NUMBER:
        return None
    return left, right


def _kind_of_comparison(terms: list[Term], at: int) -> UseKind:
    if terms[at] in _ORDERINGS:
        return UseKind.ORDERED_AGAINST
    has_not = "NOT" in (_term(terms, at - 1), _term(terms, at + 1))
    if has_not or terms[at] in _INEQUALITIES:
        return UseKind.UNEQUAL_TO
    return UseKind.EQUAL_TO
