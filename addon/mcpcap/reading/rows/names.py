"""Names each item of a list, by the field or the pair of fields that best tells them apart to a reader."""

import re
from typing import NamedTuple

from mcpcap.reading.rows.fields import Field, FieldTree

_DISTINCT_PART = 0.9
_LONGEST_MEAN = 100
# The second of a pair is a short word, such as a kind or a version.
_LONGEST_MEAN_OF_SECOND = 60
_SAMPLE = 12

_NAME_KEY = re.compile(r"(?:display|full|file)?[_ -]?name|title|subject|summary|headline|label|path", re.IGNORECASE)
_NAME_IN_KEY = re.compile(r"name|title", re.IGNORECASE)
_SECOND_KEY = re.compile(r"kind|type|namespace|classname|version", re.IGNORECASE)
# Texts that tell a reader nothing: numbers, hashes, dates and addresses.
_OPAQUE = re.compile(r"[-+\d.,: ]*|(?=.*\d)[0-9a-fA-F-]{7,}|\d{4}-\d\d-\d\d.*|\w+://.*|(?=.*\d.*\d.*\d)[\w+/=-]{32,}")


class Naming(NamedTuple):
    fields: tuple[Field, ...]
    names: list[str]
    """Of each item, in order. It is empty for an item that has none."""


class _Candidate(NamedTuple):
    field: Field
    texts: list[str | None]
    distinct: int
    mean_length: float

    @property
    def key(self) -> str:
        return str(self.field.path[-1])

    @property
    def rank(self) -> int:
        """By its key: lower is better."""
        if _NAME_KEY.fullmatch(self.key):
            return 0
        return 1 if any(_NAME_IN_KEY.search(str(step)) for step in self.field.path) else 2

    @property
    def is_opaque(self) -> bool:
        sample = list(filter(None, self.texts[:: len(self.texts) // _SAMPLE + 1]))
        return 2 * sum(_OPAQUE.fullmatch(text) is not None for text in sample) >= len(sample)


def name_items(fields: FieldTree) -> Naming | None:
    candidates = [candidate for field in fields if (candidate := _candidate(field))]
    enough = fields.rows * _DISTINCT_PART
    for first in sorted(candidates, key=lambda each: (each.rank, len(each.field.path), each.mean_length)):
        may_need_second = first.rank == 0 and 3 * first.distinct >= fields.rows
        if (first.distinct < enough and not may_need_second) or first.is_opaque:
            continue
        second = _second(first, candidates) if first.distinct < fields.rows and may_need_second else None
        if second is not None:
            names = [" ".join(filter(None, pair)) for pair in zip(second.texts, first.texts, strict=True)]
            return Naming((second.field, first.field), names)
        if first.distinct >= enough or may_need_second:
            return Naming((first.field,), [text or "" for text in first.texts])
    return None


def _candidate(field: Field) -> _Candidate | None:
    if not field.texts:
        return None
    present = list(filter(None, field.texts))
    if len(present) < len(field.texts) / 2:
        return None
    candidate = _Candidate(field, field.texts, len(set(present)), sum(map(len, present)) / len(present))
    longest_mean = 2 * _LONGEST_MEAN if candidate.rank == 0 else _LONGEST_MEAN
    return candidate if candidate.mean_length <= longest_mean else None


def _second(first: _Candidate, candidates: list[_Candidate]) -> _Candidate | None:
    """The field that tells apart most of the items whose names are equal, as `kind` does in Kubernetes."""

    def merit(second: _Candidate) -> tuple[bool, int, float]:
        distinct = len(set(zip(second.texts, first.texts, strict=True)))
        return _SECOND_KEY.fullmatch(second.key) is not None, distinct, -second.mean_length

    seconds = [
        each
        for each in candidates
        if each is not first
        and each.mean_length <= _LONGEST_MEAN_OF_SECOND
        and (_SECOND_KEY.fullmatch(each.key) or not each.is_opaque)
        and merit(each)[1] > len(set(first.texts))
    ]
    return max(seconds, key=merit, default=None)
