"""The answers that mcpcap gives in the server's place: the reader's, and refusals."""

from collections.abc import Mapping
from typing import Any

from mcpcap.common.caller import Caller
from mcpcap.common.cancellation import Cancellation
from mcpcap.protocol.calls import INVALID_PARAMS, METHOD_NOT_FOUND, Call, error, result
from mcpcap.protocol.exact import dig
from mcpcap.protocol.server import Server
from mcpcap.rules.settings import Settings

_PROTOCOL_VERSION = "io.modelcontextprotocol/protocolVersion"


def read(call: Call, params: Any, server: Server, caller: Caller | None, cancellation: Cancellation) -> bytes:
    """The answer to a call of the reader. This blocks while the reader works."""
    if _wants_task(params):
        return error(call.id, METHOD_NOT_FOUND, f"{server.identity.reader} does not run as a task. Call it directly.")
    arguments = dig(params, "arguments")
    while True:
        settings = call.settings_now
        # The reader's replies are bounded even where the server's results are not.
        limits = settings.limits() if settings.max_tool_result_bytes else Settings().limits()
        reply = server.services.reader.call(
            arguments, limits, settings.cut_to, caller=caller, cancellation=cancellation
        )
        shown = sum(len(block["text"].encode(errors="replace")) for block in reply["content"])
        # If other results have taken the rest of the turn meanwhile, it is read again within what they left.
        if call.settings_now == settings or shown <= call.settings_now.limits().size:
            call.end(shown)
            return _result(call.id, params, reply)


def refusal(id: Any, params: Any, text: str) -> bytes:
    """A tool error, which the model gets to read, wherever the protocol allows one."""
    if _wants_task(params):
        return error(id, INVALID_PARAMS, text)
    return _result(id, params, {"content": [{"type": "text", "text": text}], "isError": True})


def is_stateless(params: Any) -> bool:
    """Whether the request is of 2026-07-28 or later."""
    return dig(params, "_meta", _PROTOCOL_VERSION) is not None


def _result(id: Any, params: Any, value: Mapping[str, Any]) -> bytes:
    if is_stateless(params):
        return result(id, {**value, "resultType": "complete"})
    return result(id, dict(value))


def _wants_task(params: Any) -> bool:
    """In 2025-11-25, only a task or an error answers such a call. Later, the server alone decides."""
    return dig(params, "task") is not None and not is_stateless(params)
