"""`GET /mcpcap/health` on the proxy's own port. It says that this process serves, and nothing about any server."""

import re

from mitmproxy import connection, http
from mitmproxy.proxy.mode_specs import RegularMode, ReverseMode, UpstreamMode

from mcpcap.proxy.internals import NextLayer, answer_and_close, connect_on_demand

PATH = "/mcpcap/health"

_REQUEST_LINE = re.compile(rb"(GET|HEAD) %b[ ?]" % PATH.encode())
_RESPONSE = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n"


class Health:
    name = "mcpcap.health"

    def client_connected(self, client: connection.Client) -> None:
        # Else mitmproxy connects to the server first, and hangs up unasked if that is down.
        if isinstance(client.proxy_mode, ReverseMode) and client.proxy_mode.scheme in ("http", "https"):
            connect_on_demand(client)

    def next_layer(self, nextlayer: NextLayer) -> None:
        """The usual probe is a connection's first bytes. A forward proxy that parsed it would go to its `Host`."""
        context = nextlayer.context
        mode = context.client.proxy_mode
        is_in_tunnel = context.server.address is not None and not isinstance(mode, ReverseMode)
        if is_in_tunnel or not isinstance(mode, RegularMode | UpstreamMode | ReverseMode):
            return
        if _REQUEST_LINE.match(nextlayer.data_client()):
            answer_and_close(nextlayer, _RESPONSE)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        """In reverse mode, a probe may also come over TLS, or after other requests."""
        if isinstance(flow.client_conn.proxy_mode, ReverseMode) and is_probe(flow.request):
            flow.response = healthy()


def is_probe(request: http.Request) -> bool:
    return request.path.partition("?")[0] == PATH and request.method in ("GET", "HEAD")


def healthy() -> http.Response:
    return http.Response.make(200, b"", {"Cache-Control": "no-store"})
