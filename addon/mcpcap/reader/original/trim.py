"""A value or a wide row in a few words, as compact JSON with an ellipsis for what is left out."""

from json.encoder import encode_basestring

from mcpcap.jsonscan.compact import compact_stretch
from mcpcap.reader.original.strings import StringView
from mcpcap.reader.original.values import ContainerView, ValueView
from mcpcap.reader.original.views import as_text

ELLIPSIS = "…"
# How much of a wide row is shown.
FIELDS_SHOWN = 32
FIELD_BYTES = 80


def trimmed(value: ValueView) -> str:
    start = value.read(0, FIELD_BYTES + 1)
    is_whole = len(start) <= FIELD_BYTES
    if isinstance(value, StringView):
        text = as_text(start) if is_whole else start.decode(errors="ignore") + ELLIPSIS
        return encode_basestring(text)
    if is_whole:
        return as_text(compact_stretch(start))
    if isinstance(value, ContainerView):
        return f"[{ELLIPSIS}]" if value.brackets == b"[]" else f"{{{ELLIPSIS}}}"
    return ELLIPSIS


def trimmed_fields(row: ContainerView) -> dict[str, str]:
    """The first members of an object, each trimmed. An ellipsis as the last key stands for any others."""
    members = list(row.first_items(FIELDS_SHOWN + 1))
    fields = {member.key or "": trimmed(member.value) for member in members[:FIELDS_SHOWN]}
    if len(members) > FIELDS_SHOWN:
        fields[ELLIPSIS] = ELLIPSIS
    return fields


def as_row(fields: dict[str, str]) -> str:
    members = (f"{encode_basestring(key[:FIELD_BYTES])}:{value}" for key, value in fields.items())
    return "{" + ",".join(members) + "}"
