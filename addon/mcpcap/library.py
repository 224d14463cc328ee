"""The core for a program of one's own, with no transport.

A `Capper` plays both ends of an MCP conversation. It makes up the request that a result would have answered, and hands
the result to the same `Reply` that the proxy and the stdio wrapper use. So rules, cuts and the reader are the same.
"""

import json
import os
import threading
import time
import weakref
from contextlib import closing
from typing import Any, overload

from mcpcap.protocol.identity import http_identity, stdio_identity
from mcpcap.protocol.reply import Reply
from mcpcap.protocol.requests import Request, admit
from mcpcap.protocol.server import Conversation, Server
from mcpcap.protocol.stream import Stream
from mcpcap.reader.reader import definition
from mcpcap.rules.address import DEFAULT_PORTS, STDIO, parse_server
from mcpcap.runtime.runtime import TICK_SECONDS, Runtime, rules_path, store_path
from mcpcap.wire.hold import Replaced

# A result is fed in pieces, as from a socket, so that the scan makes no further copy of all of it.
_PIECE_BYTES = 256 * 1024
# Each call has a stream of its own, as a POST does, so one id serves them all.
_ID = 1


class Capper:
    """Caps tool results, and answers the reader's calls for what it has cut. Threads may share one."""

    def __init__(
        self,
        *,
        rules: str | os.PathLike[str] | None = None,
        store: str | os.PathLike[str] | None = None,
        server: str = "library",
        client: str | None = None,
    ) -> None:
        """`rules` is a file and `store` a folder, by default those of the `mcpcap` command. `server` is a URL or a
        name, and `client` a name: the rules for them apply. Raises RulesError if the rules are bad.
        """
        rules_file = rules_path(os.fspath(rules) if rules else None)
        store_folder = store_path(os.fspath(store) if store else None)
        self._runtime = Runtime(rules_file, store_folder)
        self._runtime.beside_client = True
        self._conversation = Conversation(_server_named(server, self._runtime), client)
        self._lock = threading.Lock()
        self._next_tick = 0.0
        self._close = weakref.finalize(self, self._runtime.close)

    @property
    def reader(self) -> dict[str, Any]:
        """The reader's definition as an MCP tool: its `name`, `description` and `inputSchema`."""
        return definition(self._conversation.server.identity.reader)

    @overload
    def cap(self, result: str, tool: str | None = None) -> str: ...
    @overload
    def cap(self, result: dict[str, Any], tool: str | None = None) -> dict[str, Any]: ...
    def cap(self, result: str | dict[str, Any], tool: str | None = None) -> str | dict[str, Any]:
        """What to show a model of a text or a CallToolResult. One that is within the cap is returned as it is.

        Raises ValueError if it is over the cap and can't be cut.
        """
        if isinstance(result, dict):
            return self._cap_result(result, tool)
        if isinstance(result, str):
            shown = self._cap_result({"content": [{"type": "text", "text": result}]}, tool)
            return "\n".join(block["text"] for block in shown["content"])
        raise TypeError(f"cap() takes a str, or a CallToolResult as a dict, not {type(result).__name__}")

    def read(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The CallToolResult for a call of the reader. Bad arguments get one with `isError`, which tells the cause."""
        request = self._admit_call({"name": self.reader["name"], "arguments": arguments})
        request.answer_ours()
        answer = request.calls[0].answer
        assert answer is not None
        return _result_in(answer)

    def close(self) -> None:
        """End the reader's processes and write the statistics. Otherwise that is done when the program ends."""
        self._close()

    def _cap_result(self, result: dict[str, Any], tool: str | None) -> dict[str, Any]:
        message = json.dumps({"jsonrpc": "2.0", "id": _ID, "result": result}, separators=(",", ":")).encode()
        request = self._admit_call({"name": tool})
        with self._lock, closing(Reply(Stream(self._conversation, request.calls))) as reply:
            for start in range(0, len(message), _PIECE_BYTES):
                reply.feed(message[start : start + _PIECE_BYTES])
            outcome = reply.finish()
        return _result_in(outcome.messages[0]) if isinstance(outcome, Replaced) else result

    def _admit_call(self, params: dict[str, Any]) -> Request:
        request = Request([{"id": _ID, "method": "tools/call", "params": params}], is_batch=False)
        with self._lock:
            # A library starts no thread, so the calls themselves reload the rules and expire old originals.
            if time.monotonic() >= self._next_tick:
                self._runtime.tick()
                self._next_tick = time.monotonic() + TICK_SECONDS
            admit(request, self._conversation)
        return request


def _server_named(server: str, runtime: Runtime) -> Server:
    """A plain name, such as `files`, is a stdio server's. Raises ValueError if it is no name or address."""
    is_plain_name = not any(mark in server for mark in ".:/")
    try:
        key = parse_server(STDIO + server if is_plain_name else server.partition("?")[0])
    except ValueError as cause:
        raise ValueError(f"the server {server!r} {cause}") from None
    if isinstance(key, str):
        name = key.removeprefix(STDIO)
        return Server(stdio_identity(name, []), lambda: runtime.watcher.rules.stdio(name), runtime)
    place = key.host, key.port or DEFAULT_PORTS["https"], "/" + "/".join(key.path)
    return Server(http_identity(*place), lambda: runtime.watcher.rules.server(*place), runtime)


def _result_in(message: bytes) -> dict[str, Any]:
    reply = json.loads(message)
    if "error" in reply:
        raise ValueError(reply["error"]["message"])
    result: dict[str, Any] = reply["result"]
    return result
