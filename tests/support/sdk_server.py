"""A server written with the official Python SDK: `python sdk_server.py PORT`, or with no port for stdio."""

import contextlib
import sys

import uvicorn
from build_log import build_log
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.streamable_http import EventMessage, EventStore
from starlette.applications import Starlette
from starlette.routing import Mount


class Replay(EventStore):
    def __init__(self):
        self.events = []

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events))

    async def replay_events_after(self, last_event_id, send_callback):
        last = int(last_event_id)
        wanted = self.events[last - 1][0]
        for number, (stream_id, message) in enumerate(self.events[last:], last + 1):
            if stream_id == wanted and message:
                await send_callback(EventMessage(message, str(number)))
        return wanted


def make_server():
    calls = []

    async def record(ctx, call_next):
        if ctx.method == "tools/call":
            calls.append(ctx.params["name"])
        return await call_next(ctx)

    server = MCPServer("builds", log_level="WARNING", middleware=[record])

    @server.tool()
    async def get_log(size: int, ctx: Context) -> str:
        """The log of the last build."""
        # Where the stream can be resumed, this makes the result come on a GET. Elsewhere it does nothing.
        await ctx.close_sse_stream()
        return build_log(size)

    @server.tool()
    def run_build(size: int) -> str:
        """Fails, with the log as its message."""
        raise ToolError(build_log(size))

    @server.tool()
    def write_file(text: str) -> int:
        """Says how long the text was."""
        return len(text)

    @server.tool()
    def take_calls() -> list[str]:
        """The tools that were called since this one last was, known or not."""
        taken = calls[:-1]
        calls.clear()
        return taken

    return server


def make_app():
    """Serves /json/mcp, /sse/mcp, /resumed/mcp and /legacy/sse."""
    options = {"json": {"json_response": True}, "sse": {}, "resumed": {"event_store": Replay(), "retry_interval": 10}}
    servers = {name: make_server() for name in options}
    routes = [Mount(f"/{name}", servers[name].streamable_http_app(**options[name])) for name in options]

    @contextlib.asynccontextmanager
    async def lifespan(_):
        async with contextlib.AsyncExitStack() as stack:
            for server in servers.values():
                await stack.enter_async_context(server.session_manager.run())
            yield

    return Starlette(routes=[*routes, Mount("/legacy", make_server().sse_app())], lifespan=lifespan)


if __name__ == "__main__":
    if sys.argv[1:]:
        uvicorn.run(make_app(), host="127.0.0.1", port=int(sys.argv[1]), log_level="error", timeout_graceful_shutdown=1)
    else:
        make_server().run()
