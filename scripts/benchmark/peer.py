"""FastMCP's proxy with its limiter. This runs in FastMCP's own environment.

peer.py http PORT URL [CERTIFICATE]
peer.py stdio COMMAND...
"""

import os
import sys

from fastmcp.client.transports import StdioTransport, StreamableHttpTransport
from fastmcp.server import create_proxy
from fastmcp.server.middleware.response_limiting import ResponseLimitingMiddleware


def limited(transport):
    proxy = create_proxy(transport)
    proxy.add_middleware(ResponseLimitingMiddleware(max_size=131_072))
    return proxy


match sys.argv[1:]:
    case ["stdio", program, *arguments]:
        limited(StdioTransport(program, arguments, env=dict(os.environ), keep_alive=True)).run(show_banner=False)
    case ["http", port, url, *certificate]:
        # By default it fails on an event over 1 MiB.
        limited(StreamableHttpTransport(url, max_sse_event_size=None)).run(
            "http",
            show_banner=False,
            host="127.0.0.1",
            port=int(port),
            json_response=True,
            uvicorn_config={
                "access_log": False,
                "timeout_keep_alive": 3600,
                "ssl_certfile": next(iter(certificate), None),
            },
        )
