"""Widen a tool's `outputSchema`, so that a cut result is valid and any other is checked as strictly as before.

Validators are not its only readers. Clients such as FastMCP's build types from it, going by the root's `properties`,
`$defs` and extension keys, and they ignore `if` and `else`. So the root keeps the schema's shape, with room for a mark
wherever a cut may leave one, and the schema itself applies under `else`, to a result with no marker.
"""

import re
from typing import Any
from urllib.parse import urldefrag, urljoin

from mcpcap.common.marker import KEY, PATTERN

type Schema = dict[str, Any]

_MARK: Schema = {"type": "string", "pattern": PATTERN}
_MARKED: Schema = {"type": "object", "required": [KEY], "properties": {KEY: _MARK}, "additionalProperties": True}
_CUT: dict[str, Schema] = {"object": _MARKED, "array": {"type": "array", "contains": _MARK}, "string": _MARK}
_DEFINITIONS = ("$defs", "definitions")
_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "dependencies", *_DEFINITIONS)
_DATA = ("const", "enum", "default", "examples")
_NEW_PLACE = "/else"
_TO_DEFINITION = re.compile(r"#(/(\$defs|definitions)/[^/]+)?")
_LONGEST_TUPLE = 8
# No cut changes a number, a boolean or null.
_NEVER_CUT = ("integer", "number", "boolean", "null")


def widen(schema: Schema) -> Schema:
    """The new root takes over the dialect and the address; `schema` is changed in place."""
    kind, address = schema.get("type"), _address(schema)
    root = _shape(schema)
    if kind == "object" and root.keys() <= {"type", "title", "properties", "required", "additionalProperties"}:
        # It stays a plain object, though a cut one gains the marker's key and may lose others.
        root.pop("required", None)
        if others := root.pop("additionalProperties", None):
            root["additionalProperties"] = others if others is True else {"anyOf": [others, _MARK]}
    else:
        root = {"anyOf": [root, _MARK, _MARKED], **_picked(schema, "type")}
    for key in _DEFINITIONS:
        if isinstance(schema.get(key), dict):
            root[key] = {name: _shape(each) if _is_local(each) else {} for name, each in schema[key].items()}
    root |= {key: value for key, value in schema.items() if key.startswith("x-") or key == "description"}
    _repoint(schema, "", urldefrag(address).url)
    root |= {key: schema.pop(key) for key in ("$schema", *["$id"] * bool(address)) if key in schema}
    cut = _CUT[kind] if isinstance(kind, str) and kind in _CUT else {"anyOf": list(_CUT.values())}
    # An empty `then`, because strict validators refuse an `if` that seems to do nothing.
    return root | {"if": cut, "then": {}, "else": schema}


def _loosened(schema: Any, may_be_mark: bool = False) -> Schema:
    """Accepts every value that `schema` does, and whatever a cut makes of it."""
    shape = _shape(schema) if _is_local(schema) else {}
    notes = _picked(schema, "description", "default") if isinstance(schema, dict) else {}
    kind = shape.get("type")
    is_plain_string = kind == "string" and shape.keys() <= {"type", "title"}
    if shape.keys() <= {"title"} or is_plain_string or (kind in _NEVER_CUT and not may_be_mark):
        return shape | notes
    marks = [_MARK] if kind in ("string", "array", *_NEVER_CUT) else [_MARK, _MARKED]
    return {"anyOf": [shape, *marks], **notes}


def _shape(schema: Schema) -> Schema:
    """What types are built from, with each value inside loosened. To leave a keyword out can only accept more."""
    shape = _picked(schema, "type", "title", "format", "required")
    if not any(isinstance(value, dict | list) for value in (schema.get("const"), *_listed(schema.get("enum")))):
        shape |= _picked(schema, "const", "enum")
    if _TO_DEFINITION.fullmatch(str(schema.get("$ref"))):
        shape["$ref"] = schema["$ref"]
    if isinstance(properties := schema.get("properties"), dict):
        shape["properties"] = {name: _loosened(each) for name, each in properties.items()}
    if "additionalProperties" in schema and "patternProperties" not in schema:
        others = schema["additionalProperties"]
        shape["additionalProperties"] = others if isinstance(others, bool) else _loosened(others) or True
    for key, loose_key in (("allOf", "allOf"), ("anyOf", "anyOf"), ("oneOf", "anyOf")):
        if branches := _listed(schema.get(key)):
            shape[loose_key] = list(map(_loosened, branches))
    key = "prefixItems" if "prefixItems" in schema else "items"
    if not isinstance(items := schema.get(key), list):
        return shape if items is None else shape | {"items": _loosened(items, may_be_mark=True)}
    if len(items) != schema.get("maxItems") or not 0 < len(items) <= _LONGEST_TUPLE:
        return shape
    # A tuple either keeps its items in their places, or has a mark in one of them or just after.
    marked = [{"type": "array", key: [*[{}] * at, _MARK], "minItems": at + 1} for at in range(len(items) + 1)]
    return {"anyOf": [shape | {key: list(map(_loosened, items)), **_picked(schema, "minItems", "maxItems")}, *marked]}


def _is_local(schema: Any) -> bool:
    """Whether it is an object whose references start from the root's address."""
    return isinstance(schema, dict) and not _address(schema)


def _picked(schema: Schema, *keys: str) -> Schema:
    return {key: schema[key] for key in keys if key in schema}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _address(schema: dict[str, Any]) -> str:
    """In draft 7 an `$id` may be a mere anchor."""
    address = schema.get("$id")
    return address if isinstance(address, str) and not address.startswith("#") else ""


def _repoint(schema: Any, base: str, root: str) -> None:
    """Make each reference to a place in the root document follow it to its new place."""
    if isinstance(schema, list):
        for each in schema:
            _repoint(each, base, root)
    if not isinstance(schema, dict):
        return
    base = _resolve(base, _address(schema))
    for key, value in schema.items():
        if key in ("$ref", "$dynamicRef") and isinstance(value, str):
            document, _, fragment = value.partition("#")
            if _resolve(base, document) == root and fragment[:1] in ("", "/"):
                schema[key] = f"{document}#{_NEW_PLACE}{fragment}"
        elif key in _NAMED_SCHEMAS and isinstance(value, dict):
            _repoint(list(value.values()), base, root)
        elif key not in _DATA:
            _repoint(value, base, root)


def _resolve(base: str, reference: str) -> str:
    return urldefrag(urljoin(base, reference)).url if reference else base
