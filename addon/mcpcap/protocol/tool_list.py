"""The one other message that changes: the tool list gains the reader and wider output schemas."""

from typing import Any

from mcpcap.protocol import exact
from mcpcap.protocol.calls import Call, Kind
from mcpcap.protocol.exact import dig
from mcpcap.protocol.programs import has_widget, is_for_widgets
from mcpcap.protocol.schema import widen
from mcpcap.protocol.server import ListedTool, Server
from mcpcap.reader.reader import definition

# A longer list passes unchanged. The longest real ones are about 1 MB.
MAX_LIST = 32 * 1024**2
# Twice what the specification allows. Nothing is remembered of a tool with a longer one.
_LONGEST_NAME = 256
_DECLARED_SIZE = "anthropic/maxResultSizeChars"
# Claude Code, which defines that key, goes no higher.
_LARGEST_DECLARED = 500_000


def rewrite(data: bytes, call: Call, server: Server) -> bytes | None:
    """None if nothing changes. Client ceilings play no part, since a list must not vary by connection."""
    message = exact.loads(data)
    tools = dig(message, "result", "tools")
    if not isinstance(tools, list):
        return None
    server.has_listed_tools = True
    rule, reader, changed = server.rule(), server.identity.reader, False
    for tool in tools:
        name, schema = dig(tool, "name"), dig(tool, "outputSchema")
        if not isinstance(name, str):
            continue
        if len(name) <= _LONGEST_NAME:
            server.tools.add(name, _listed(tool))
        if isinstance(schema, dict) and rule.settings(name).cuts:
            tool["outputSchema"], changed = widen(schema), True
    if rule.lists_reader and call.kind is Kind.FIRST_TOOLS and all(dig(tool, "name") != reader for tool in tools):
        tools.append(definition(reader))
        changed = True
    return exact.dumps(message) if changed else None


def _listed(tool: Any) -> ListedTool:
    size = dig(tool, "_meta", _DECLARED_SIZE)
    size = float(size.text) if isinstance(size, exact.Number) else size
    declared = int(min(size, _LARGEST_DECLARED)) if type(size) in (int, float) and size >= 1 else None
    return ListedTool(
        read_only=dig(tool, "annotations", "readOnlyHint") is True,
        declared_chars=declared,
        has_widget=has_widget(tool),
        is_for_widgets=is_for_widgets(tool),
    )
