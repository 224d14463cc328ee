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
    "sql": ("string", "SQLite SELECT on table rows (JSON, CSV, tables) or lines(line, text)"),
    "outline": ("boolean", "List definitions, headings or fields"),
    "pattern": ("string", "Regex or text to find"),
    "context": ("integer", "Lines around a match"),
    "path": ("string", "JSON Pointer, or a range: /rows/10-20"),
    "line": ("integer", "First line"),
    "end_line": ("integer", "Last line"),
    "offset": ("integer", "First byte"),
    "limit": ("integer", "Bytes to return"),
}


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
        return json.dumps(
            {key: value for key, value in given.items() if value} | {"offset": offset}, ensure_ascii=False
        )


def parse(arguments: object) -> tuple[ReaderCall, list[str]]:
    """The call, and remarks on what in it was not taken as it was given."""
    if not isinstance(arguments, dict) or not arguments.get("handle"):
        raise Refusal('Give the handle from the marker, as in {"handle": "mcpcap:..."}.')
    read = {key: _value(key, value) for key, value in arguments.items() if key in ARGUMENTS and value not in (None, "")}
    given = {key: value for key, value in read.items() if value}
    handle, path, limit = given.pop("handle", ""), given.pop("path", ""), given.pop("limit", 0)
    remarks = []
    if 0 < given.get("end_line", 0) < given.get("line", 0):
        raise Refusal("end_line is before line. It is the number of the last line to show, not a count.")
    if given.get("context", 0) > MAX_CONTEXT:
        given["context"] = MAX_CONTEXT
        remarks.append(f"context was lowered to {MAX_CONTEXT}, its most.")
    kind = next((kind for key, kind in _OPERATIONS.items() if key in given), ReadPage)
    operation = kind(**{field.name: given.pop(field.name) for field in fields(kind) if field.name in given})
    if unknown := [printable(str(key)[:24]) for key in arguments if key not in ARGUMENTS]:
        remarks.append(f"Ignored as unknown: {', '.join(unknown[:3])[:100]}{' and more' * (len(unknown) > 3)}.")
    if given:
        remarks.append(f"Ignored, as of no use in this call: {', '.join(given)}.")
    return ReaderCall(handle, path, limit, operation), remarks


def _value(key: str, value: object) -> Any:
    return {"string": _text, "integer": _number, "boolean": _flag}[ARGUMENTS[key][0]](key, value)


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
    number = isinstance(value, str | int | float) and re.fullmatch(r"\s*([0-9]{1,30})(\.0*)?\s*", str(value))
    # To ask for all there is, models send the largest number that they know.
    if number and (key in ("context", "limit", "end_line") or int(number[1]) <= MAX_NUMBER):
        return min(int(number[1]), MAX_NUMBER)
    raise Refusal(f"{key} must be a whole number from 0 up, of at most 13 digits, not {printable(repr(value)[:60])}.")
