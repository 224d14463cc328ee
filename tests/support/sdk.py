"""The official Python SDK's client, and how to start the server in sdk_server.py."""

import contextlib
import sys
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from tests.support.processes import PATIENCE, Service, free_port

SDK_SERVER = [sys.executable, str(Path(__file__).with_name("sdk_server.py"))]
SDK_PATHS = {"json": "/json/mcp", "sse": "/sse/mcp", "resumed": "/resumed/mcp", "legacy": "/legacy/sse"}


def sdk_service(folder):
    port = free_port()
    return Service(folder, [*SDK_SERVER, port], port)


@contextlib.asynccontextmanager
async def sdk_client(url, proxy=None, mode="legacy"):
    """A connected client. `mode` is "legacy" for the handshake of 2025-11-25, or a later revision."""
    options = proxy.client_options() if proxy else {"trust_env": False, "timeout": PATIENCE}
    async with contextlib.AsyncExitStack() as stack:
        if url.endswith("/sse"):
            transport = sse_client(url, httpx_client_factory=lambda **given: httpx2.AsyncClient(**given | options))
        else:
            http = await stack.enter_async_context(httpx2.AsyncClient(**options))
            transport = streamable_http_client(url, http_client=http)
        yield await stack.enter_async_context(Client(transport, mode=mode, read_timeout_seconds=PATIENCE))


async def call_tool(client, name, **arguments):
    """The result as it was on the wire, once the client has validated it."""
    result = await client.call_tool(name, arguments)
    return result.model_dump(mode="json", by_alias=True, exclude_none=True)
