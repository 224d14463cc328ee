"""A server of files, written with the official Python SDK: `python server.py` for stdio, or `PORT PEM` for HTTPS.

Over HTTPS it has no sessions, so only a client's handshake says which client it is. With `PORT` alone it speaks plain
HTTP, and has sessions.
"""

import sys
from pathlib import Path

import uvicorn
from mcp.server import MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import CallToolResult, TextContent

server = MCPServer("files", log_level="WARNING")


@server.tool(structured_output=False)
def read(path: str) -> str:
    """Gives the file as text."""
    return Path(path).read_text(encoding="utf-8")


@server.tool()
def read_twice(path: str) -> str:
    """Gives the file as text, and again in structuredContent."""
    return read(path)


@server.tool(structured_output=False)
def read_lines(path: str) -> list[str]:
    """Gives each line of the file as a block of its own."""
    return read(path).splitlines()


@server.tool(structured_output=False)
def fail(path: str) -> CallToolResult:
    """Fails, with the file as its message."""
    return CallToolResult(content=[TextContent(type="text", text=read(path))], is_error=True)


@server.resource("files://{+path}")
def resource(path: str) -> str:
    return read(f"/{path}")


if __name__ == "__main__":
    if sys.argv[1:]:
        any_host = TransportSecuritySettings(enable_dns_rebinding_protection=False)
        # As JSON, since crush drops a large SSE event before its model is asked.
        pem = sys.argv[2] if sys.argv[2:] else None
        app = server.streamable_http_app(json_response=True, stateless_http=bool(pem), transport_security=any_host)
        uvicorn.run(app, port=int(sys.argv[1]), ssl_certfile=pem, log_level="error", timeout_graceful_shutdown=1)
    else:
        server.run()
