"""The life of a wrapper whose server has just been started."""

import logging
import sys
import threading
from pathlib import Path

from mcpcap.common.limits import MAX_REQUEST
from mcpcap.common.startup import fail
from mcpcap.process.child import Child
from mcpcap.protocol.calls import INTERNAL_ERROR, METHOD_NOT_FOUND, error
from mcpcap.protocol.requests import parse_request
from mcpcap.protocol.server import Conversation, Server
from mcpcap.protocol.wrapped import wrapped_server
from mcpcap.rules.load import RulesError
from mcpcap.runtime.runtime import Runtime, keep_house
from mcpcap.stdio.relay import relay


def serve(
    child: Child, name: str | None, command: list[str], rules_file: Path, store_folder: Path, *, is_bridge: bool
) -> int:
    """Stands in for the server until it ends, and gives its exit status."""
    logging.basicConfig(stream=sys.stderr, level=logging.INFO, format="%(message)s")
    try:
        wrapped = wrapped_server(name, command, is_bridge=is_bridge)
        runtime = Runtime(rules_file, store_folder, scope=wrapped.scope)
    except (RulesError, ValueError) as cause:
        child.kill()
        return _refuse(str(cause))
    runtime.beside_client = True
    server = Server(wrapped.identity, lambda: wrapped.rule(runtime.watcher.rules), runtime)

    stopping = threading.Event()
    threading.Thread(target=keep_house, args=(lambda: runtime, stopping), daemon=True).start()
    try:
        return relay(child, Conversation(server))
    finally:
        stopping.set()
        runtime.close()


def _refuse(cause: str) -> int:
    """Gives the cause as the answer to every request, until the client leaves.

    Of a server that only exits, clients show no more than "connection closed". They do show the error of a handshake.
    """
    status = fail(cause)
    if sys.stdin.isatty():
        return status
    while line := sys.stdin.buffer.readline(MAX_REQUEST):
        request = parse_request(line)
        for message in request.messages if request else ():
            if isinstance(message, dict) and "method" in message and "id" in message:
                # Codex shows the error of `initialize` only if `server/discover` seemed to be unknown.
                code = METHOD_NOT_FOUND if message["method"] == "server/discover" else INTERNAL_ERROR
                sys.stdout.buffer.write(error(message["id"], code, f"mcpcap: {cause}") + b"\n")
                sys.stdout.buffer.flush()
    return status
