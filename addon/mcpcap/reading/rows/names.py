"""Names each item of a list, by the field or the pair of fields that best tells them apart to a reader."""

import re
from enum import IntEnum
from typing import NamedTuple

from mcpcap.reading.rows.fields import Field, FieldTree

# A field names the rows if it has different texts for this part of them, or under a key such as `name` for a third.
_DISTINCT_PART = 0.9
_DISTINCT_ONE_IN = 3
# How long names may be on average. Under a key such as `title` they may be twice as long.
_LONGEST_MEAN = 100
# The second of a pair is a short word, such as a kind or a version.
_LONGEST_MEAN_OF_SECOND = 60
# So many of a field's texts show whether it is opaque.
_SAMPLE = 12

_NAME_KEY = re.compile(r"(?:display|full|file)?[_ -]?name|title|subject|summary|headline|label|path", re.IGNORECASE)
_NAME_IN_KEY = re.compile(r"name|title", re.IGNORECASE)
_SECOND_KEY = re.compile(r"kind|type|namespace|classname|version", re.IGNORECASE)
# Opaque texts tell a reader nothing.
_OPAQUE_KINDS = {
    "number": r"[-+\d.,: ]*",
    "hash": r"(?=.*\d)[0-9a-fA-F-]{7,}",
    "date": r"\d{4}-\d\d-\d\d.*",
    "address": r"\w+://.*",
    "token": r"(?=.*\d.*\d.*\d)[\w+/=-]{32,}",
}
_OPAQUE = re.compile("|".join(_OPAQUE_KINDS.values()))


class _KeyRank(IntEnum):
    """How much a field's key says that it holds names. Lower is better."""

    NAME = 0
    MENTIONS_NAME = 1
    OTHER = 2


class Naming(NamedTuple):
    fields: tuple[Field, ...]
    names: list[str]
    """Of each item, in order. It is empty for an item that has none."""


NO_NAMES = Naming(fields=(), names=[])


class _Candidate(NamedTuple):
    field: Field
    texts: list[str | None]
    distinct: int
    mean_length: float

    @property
    def key(self) -> str:
        return str(self.field.path[-1])

    @property
    def rank(self) -> _KeyRank:
        if _NAME_KEY.fullmatch(self.key):
            return _KeyRank.NAME
        if any(_NAME_IN_KEY.search(str(step)) for step in self.field.path):
            return _KeyRank.MENTIONS_NAME
        return _KeyRank.OTHER

    @property
    def is_opaque(self) -> bool:
        stride = len(self.texts) // _SAMPLE + 1
        sample = [text for text in self.texts[::stride] if text]
        opaque = [text for text in sample if _OPAQUE.fullmatch(text)]
        return len(opaque) >= len(sample) / 2


def name_items(fields: FieldTree) -> Naming:
    candidates = [candidate for field in fields if (candidate := _candidate(field))]
    for first in sorted(candidates, key=_preference):
        is_distinct = first.distinct >= fields.rows * _DISTINCT_PART
        is_called_name = first.rank is _KeyRank.NAME and first.distinct * _DISTINCT_ONE_IN >= fields.rows
        if not (is_distinct or is_called_name) or first.is_opaque:
            continue
        has_equal_names = first.distinct < fields.rows
        if is_called_name and has_equal_names and (second := _second(first, candidates)):
            pairs = zip(second.texts, first.texts, strict=True)
            names = [" ".join(filter(None, pair)) for pair in pairs]
            return Naming((second.field, first.field), names)
        return Naming((first.field,), [text or "" for text in first.texts])
    return NO_NAMES


def _preference(candidate: _Candidate) -> tuple[_KeyRank, int, float]:
    """The best key comes first, then the field that is least deep, then the shortest texts."""
    return candidate.rank, len(candidate.field.path), candidate.mean_length


def _candidate(field: Field) -> _Candidate | None:
    if not field.texts:
        return None
    present = list(filter(None, field.texts))
    if len(present) < len(field.texts) / 2:
        return None
    mean_length = sum(map(len, present)) / len(present)
    candidate = _Candidate(field, field.texts, distinct=len(set(present)), mean_length=mean_length)
    longest_mean = 2 * _LONGEST_MEAN if candidate.rank is _KeyRank.NAME else _LONGEST_MEAN
    return candidate if mean_length <= longest_mean else None


def _second(first: _Candidate, candidates: list[_Candidate]) -> _Candidate | None:
    """The field that tells apart most of the items whose names are equal, as `kind` does in Kubernetes."""
    distinct_alone = len(set(first.texts))
    best = None
    best_merit = None
    for second in candidates:
        if second is first or second.mean_length > _LONGEST_MEAN_OF_SECOND:
            continue
        has_fitting_key = _SECOND_KEY.fullmatch(second.key) is not None
        if second.is_opaque and not has_fitting_key:
            continue
        distinct = len(set(zip(second.texts, first.texts, strict=True)))
        if distinct <= distinct_alone:
            continue
        merit = (has_fitting_key, distinct, -second.mean_length)
        if best_merit is None or merit > best_merit:
            best, best_merit = second, merit
    return best
