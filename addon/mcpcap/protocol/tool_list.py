"""The tool list, which is the only message besides an oversized result that mcpcap changes.

It gains the reader, and each output schema is widened to admit a cut. What it says of each tool is remembered.
"""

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
    """The changed message, or None if it stays. Client ceilings play no part: a list must not vary by connection."""
    message = exact.loads(data)
    tools = dig(message, "result", "tools")
    if not isinstance(tools, list):
        return None
    server.has_listed_tools = True
    rule = server.rule()
    changed = False
    for tool in tools:
        name = dig(tool, "name")
        if not isinstance(name, str):
            continue
        if len(name) <= _LONGEST_NAME:
            server.tools.add(name, _listed(tool))
        if isinstance(tool.get("outputSchema"), dict) and rule.settings(name).cuts:
            tool["outputSchema"] = widen(tool["outputSchema"])
            changed = True

    reader = server.identity.reader
    # A second mcpcap, nearer to the server, may have added it.
    has_reader = any(dig(tool, "name") == reader for tool in tools)
    if rule.lists_reader and call.kind is Kind.FIRST_TOOLS and not has_reader:
        tools.append(definition(reader))
        changed = True
    return exact.dumps(message) if changed else None


def _listed(tool: Any) -> ListedTool:
    return ListedTool(
        read_only=dig(tool, "annotations", "readOnlyHint") is True,
        declared_chars=_declared_chars(tool),
        has_widget=has_widget(tool),
        is_for_widgets=is_for_widgets(tool),
    )


def _declared_chars(tool: Any) -> int | None:
    """How long the tool says that its results may be."""
    size = dig(tool, "_meta", _DECLARED_SIZE)
    if isinstance(size, exact.Number):
        size = float(size.text)
    # Not `isinstance`, for which True is an integer.
    if type(size) in (int, float) and size >= 1:
        return int(min(size, _LARGEST_DECLARED))
    return None
