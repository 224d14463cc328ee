"""The reader's arguments: how they are listed, and how they are read as models really send them."""

import json
import re
from dataclasses import asdict, dataclass, fields
from typing import Any

from mcpcap.common.printable import printable

# Keeps an offset within what a seek accepts.
MAX_NUMBER = 10**13 - 1
MAX_CONTEXT = 100
ARGUMENTS = {
    "handle": ("string", "From the marker"),
    "sql": (
        "string",
        "SQLite SELECT on table rows (_key: index or key) or lines(line, text). "
        "For joins, any handle in double quotes is a table. Has regexp_extract(text, pattern[, group])",
    ),
    "outline": ("boolean", "List definitions, headings or fields"),
    "pattern": ("string", "Regex or text to find"),
    "context": ("integer", "Lines around a match"),
    "path": ("string", "JSON Pointer, or a range: /rows/10-20"),
    "line": ("integer", "First line"),
    "end_line": ("integer", "Last line"),
    "offset": ("integer", "First byte"),
    "limit": ("integer", "Bytes to return"),
}

_WHOLE_NUMBER = re.compile(r"\s*([0-9]{1,30})(?:\.0*)?\s*")


class Refusal(Exception):
    """A call that can't be answered. The message tells the model what to change."""


def definition(name: str) -> dict[str, Any]:
    """The reader's entry in a tool list. It is in every prompt, so it stays under 300 tokens."""
    return {
        "name": name,
        # A search for tools goes by these words, and a model takes its words from the marker.
        "description": "Read, search (grep) or query the rest of a tool result that mcpcap truncated, by its handle.",
        "inputSchema": {
            "type": "object",
            "properties": {key: {"type": kind, "description": text} for key, (kind, text) in ARGUMENTS.items()},
            "required": ["handle"],
        },
        "annotations": {"readOnlyHint": True},
        # Claude Code would otherwise hide it behind its search for tools, where a marker's call fails.
        "_meta": {"anthropic/alwaysLoad": True},
    }


# What a call can ask for. The fields are the arguments that apply. An empty string, a zero or false means that one
# wasn't given, since some models fill in them all.


@dataclass(frozen=True, slots=True)
class ReadPage:
    line: int = 0
    end_line: int = 0
    offset: int = 0


@dataclass(frozen=True, slots=True)
class FindMatches:
    pattern: str
    context: int = 0
    line: int = 0
    end_line: int = 0
    offset: int = 0


@dataclass(frozen=True, slots=True)
class RunQuery:
    sql: str


@dataclass(frozen=True, slots=True)
class ShowOutline:
    outline: bool
    offset: int = 0


type Operation = ReadPage | FindMatches | RunQuery | ShowOutline

# The first of these arguments that is given decides.
_OPERATIONS: dict[str, type[Operation]] = {"sql": RunQuery, "pattern": FindMatches, "outline": ShowOutline}


@dataclass(frozen=True, slots=True)
class ReaderCall:
    handle: str
    path: str
    limit: int
    operation: Operation

    def continued(self, offset: int) -> str:
        """The arguments of the call that goes on from `offset`, as JSON."""
        given = {"handle": self.handle, "path": self.path, "limit": self.limit, **asdict(self.operation)}
        arguments = {key: value for key, value in given.items() if value}
        arguments["offset"] = offset
        return json.dumps(arguments, ensure_ascii=False)


def parse(arguments: object) -> tuple[ReaderCall, list[str]]:
    """The call, and remarks on what in it was not taken as it was given. Raises Refusal."""
    if not isinstance(arguments, dict) or not arguments.get("handle"):
        raise Refusal('Give the handle from the marker, as in {"handle": "mcpcap:..."}.')
    given = _given_values(arguments)
    remarks = []
    if 0 < given.get("end_line", 0) < given.get("line", 0):
        raise Refusal("end_line is before line. It is the number of the last line to show, not a count.")
    if given.get("context", 0) > MAX_CONTEXT:
        given["context"] = MAX_CONTEXT
        remarks.append(f"context was lowered to {MAX_CONTEXT}, its most.")

    # Each argument that is used is taken out, so that those of no use remain.
    kind = next((kind for key, kind in _OPERATIONS.items() if key in given), ReadPage)
    call = ReaderCall(
        handle=given.pop("handle", ""),
        path=given.pop("path", ""),
        limit=given.pop("limit", 0),
        operation=kind(**{field.name: given.pop(field.name) for field in fields(kind) if field.name in given}),
    )
    if unknown := [printable(str(key)[:24]) for key in arguments if key not in ARGUMENTS]:
        named = ", ".join(unknown[:3])[:100]
        more = " and more" if len(unknown) > 3 else ""
        remarks.append(f"Ignored as unknown: {named}{more}.")
    if given:
        remarks.append(f"Ignored, as of no use in this call: {', '.join(given)}.")
    return call, remarks


def _given_values(arguments: dict[Any, object]) -> dict[str, Any]:
    """The known arguments, each as its own type, without those that count as not given."""
    readers = {"string": _text, "integer": _number, "boolean": _flag}
    given = {}
    for key, written in arguments.items():
        if key in ARGUMENTS and written not in (None, ""):
            json_type, _description = ARGUMENTS[key]
            if value := readers[json_type](key, written):
                given[key] = value
    return given


def _text(key: str, value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise Refusal(f"{key} must be a string.")
    if re.search("[\ud800-\udfff]", str(value)):
        raise Refusal(f"{key} holds half of a character (a lone surrogate).")
    return str(value)


def _flag(key: str, value: object) -> bool:
    word = str(value).strip().lower() if isinstance(value, str | int) else ""
    if word not in ("true", "false", "1", "0"):
        raise Refusal(f"{key} must be true or false.")
    return word in ("true", "1")


def _number(key: str, value: object) -> int:
    digits = _WHOLE_NUMBER.fullmatch(str(value)) if isinstance(value, str | int | float) else None
    if digits and int(digits[1]) <= MAX_NUMBER:
        return int(digits[1])
    if digits and key in ("context", "limit", "end_line"):
        return MAX_NUMBER  # To ask for all there is, models send the largest number that they know.
    raise Refusal(f"{key} must be a whole number from 0 up, of at most 13 digits, not {printable(repr(value)[:60])}.")
