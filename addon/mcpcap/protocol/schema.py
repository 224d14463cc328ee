"""Widen a tool's `outputSchema`, so that a cut result is valid and any other is checked as strictly as before.

The new schema is `{SHAPE, "if": IS_CUT, "then": {}, "else": THE_ORIGINAL}`. So the original applies in full to a result
with no marker.

Validators are not its only readers. Clients such as FastMCP's build types from it, going by the root's `properties`,
`$defs` and extension keys, and they ignore `if` and `else`. So the root keeps the original's *shape*: the keywords
that types are built from, with room for a mark wherever a cut may leave one.
"""

import re
from typing import Any
from urllib.parse import urldefrag, urljoin

from mcpcap.common.marker import KEY, PATTERN

type Schema = dict[str, Any]

_MARK: Schema = {"type": "string", "pattern": PATTERN}
_MARKED_OBJECT: Schema = {"type": "object", "required": [KEY], "properties": {KEY: _MARK}, "additionalProperties": True}
# How a cut result of each type is known.
_IS_CUT: dict[str, Schema] = {"object": _MARKED_OBJECT, "array": {"type": "array", "contains": _MARK}, "string": _MARK}
# No cut changes a value of these types.
_NEVER_CUT = ("integer", "number", "boolean", "null")

_DEFINITIONS = ("$defs", "definitions")
# Keywords whose value maps names to schemas, and those whose value is data and holds no schema.
_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "dependencies", *_DEFINITIONS)
_DATA = ("const", "enum", "default", "examples")
_PLAIN_OBJECT_KEYWORDS = {"type", "title", "properties", "required", "additionalProperties"}
# Each keyword that combines schemas, and what it becomes. Loosened branches overlap, which `oneOf` would refuse.
_COMBINERS = {"allOf": "allOf", "anyOf": "anyOf", "oneOf": "anyOf"}

# Where the original lies in the new schema.
_NEW_PLACE = "/else"
# A reference to the root or to one of its definitions. The shape has these places too.
_TO_DEFINITION = re.compile(r"#(/(\$defs|definitions)/[^/]+)?")
# A tuple's shape grows with the square of its length. The items of a longer one are left untyped.
_LONGEST_TUPLE = 8


def widen(schema: Schema) -> Schema:
    """The new schema. `schema` is changed in place, and becomes a part of it."""
    root = _root_shape(schema)
    for key in _DEFINITIONS:
        if isinstance(schema.get(key), dict):
            root[key] = {name: _local_shape(definition) for name, definition in schema[key].items()}
    for key, value in schema.items():
        if key.startswith("x-") or key == "description":
            root[key] = value

    address = _address(schema)
    _repoint(schema, base="", root=urldefrag(address).url)
    # The new root takes over the dialect and the address.
    if "$schema" in schema:
        root["$schema"] = schema.pop("$schema")
    if address:
        root["$id"] = schema.pop("$id")

    # An empty `then`, because strict validators refuse an `if` that seems to do nothing.
    return root | {"if": _is_cut(schema.get("type")), "then": {}, "else": schema}


def _is_cut(kind: Any) -> Schema:
    if isinstance(kind, str) and kind in _IS_CUT:
        return _IS_CUT[kind]
    return {"anyOf": list(_IS_CUT.values())}


def _root_shape(schema: Schema) -> Schema:
    shape = _shape(schema)
    if schema.get("type") != "object" or not shape.keys() <= _PLAIN_OBJECT_KEYWORDS:
        return {"anyOf": [shape, _MARK, _MARKED_OBJECT], **_picked(schema, "type")}
    # A plain object stays one, though a cut one gains the marker's key and may lose others.
    shape.pop("required", None)
    other_properties = shape.pop("additionalProperties", None)
    if other_properties is True:
        shape["additionalProperties"] = True
    elif other_properties:
        shape["additionalProperties"] = {"anyOf": [other_properties, _MARK]}
    return shape


def _loosened(schema: Any, may_be_mark: bool = False) -> Schema:
    """Accepts every value that `schema` does, and whatever a cut makes of it.

    `may_be_mark` is for the items of a list, among which a mark may stand whatever their type.
    """
    shape = _local_shape(schema)
    notes = _picked(schema, "description", "default") if isinstance(schema, dict) else {}
    kind = shape.get("type")
    accepts_anything = shape.keys() <= {"title"}
    accepts_any_string = kind == "string" and shape.keys() <= {"type", "title"}
    if accepts_anything or accepts_any_string or (kind in _NEVER_CUT and not may_be_mark):
        return shape | notes
    if kind in ("string", "array", *_NEVER_CUT):
        return {"anyOf": [shape, _MARK], **notes}
    return {"anyOf": [shape, _MARK, _MARKED_OBJECT], **notes}


def _local_shape(schema: Any) -> Schema:
    """A schema with an address of its own gets no shape, since its references don't start from the root."""
    if isinstance(schema, dict) and not _address(schema):
        return _shape(schema)
    return {}


def _shape(schema: Schema) -> Schema:
    """What types are built from, with each value inside loosened. To leave a keyword out can only accept more."""
    shape = _picked(schema, "type", "title", "format", "required")
    fixed_values = [schema.get("const"), *_listed(schema.get("enum"))]
    if not any(isinstance(value, dict | list) for value in fixed_values):
        shape |= _picked(schema, "const", "enum")
    if _TO_DEFINITION.fullmatch(str(schema.get("$ref"))):
        shape["$ref"] = schema["$ref"]
    shape |= _shape_of_properties(schema)
    for keyword, loose_keyword in _COMBINERS.items():
        if branches := _listed(schema.get(keyword)):
            shape[loose_keyword] = [_loosened(branch) for branch in branches]

    keyword = "prefixItems" if "prefixItems" in schema else "items"
    items = schema.get(keyword)
    if isinstance(items, list):
        return _tuple_shape(shape, schema, keyword)
    if items is not None:
        shape["items"] = _loosened(items, may_be_mark=True)
    return shape


def _shape_of_properties(schema: Schema) -> Schema:
    shape: Schema = {}
    if isinstance(schema.get("properties"), dict):
        shape["properties"] = {name: _loosened(each) for name, each in schema["properties"].items()}
    # The shape has no `patternProperties`, and without them `additionalProperties` would cover more keys.
    if "additionalProperties" in schema and "patternProperties" not in schema:
        others = schema["additionalProperties"]
        if isinstance(others, bool):
            shape["additionalProperties"] = others
        else:
            shape["additionalProperties"] = _loosened(others) or True
    return shape


def _tuple_shape(shape: Schema, schema: Schema, keyword: str) -> Schema:
    """A cut tuple either keeps its items in their places, or has a mark in one of them or just after the last."""
    items = schema[keyword]
    has_fixed_length = len(items) == schema.get("maxItems")
    if not has_fixed_length or not 0 < len(items) <= _LONGEST_TUPLE:
        return shape
    in_place = shape | {keyword: [_loosened(item) for item in items]} | _picked(schema, "minItems", "maxItems")
    branches = [in_place]
    for position in range(len(items) + 1):
        anything_before: list[Schema] = [{}] * position
        branches.append({"type": "array", keyword: [*anything_before, _MARK], "minItems": position + 1})
    return {"anyOf": branches}


def _picked(schema: Schema, *keys: str) -> Schema:
    return {key: schema[key] for key in keys if key in schema}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _address(schema: Schema) -> str:
    """Its `$id`, or nothing if it has none. In draft 7 an `$id` may be a mere anchor, which is no address."""
    address = schema.get("$id")
    if isinstance(address, str) and not address.startswith("#"):
        return address
    return ""


def _repoint(schema: Any, base: str, root: str) -> None:
    """Make each reference to a place in the original follow it to its new place.

    `root` is the original's address, and `base` the one that references here are relative to.
    """
    if isinstance(schema, list):
        for each in schema:
            _repoint(each, base, root)
    if not isinstance(schema, dict):
        return
    base = _resolve(base, _address(schema))
    for key, value in schema.items():
        if key in ("$ref", "$dynamicRef") and isinstance(value, str):
            document, _, fragment = value.partition("#")
            # Any other fragment names an anchor, which is found wherever it lies.
            is_pointer = fragment == "" or fragment.startswith("/")
            if is_pointer and _resolve(base, document) == root:
                schema[key] = f"{document}#{_NEW_PLACE}{fragment}"
        elif key in _NAMED_SCHEMAS and isinstance(value, dict):
            _repoint(list(value.values()), base, root)
        elif key not in _DATA:
            _repoint(value, base, root)


def _resolve(base: str, reference: str) -> str:
    if not reference:
        return base
    return urldefrag(urljoin(base, reference)).url
