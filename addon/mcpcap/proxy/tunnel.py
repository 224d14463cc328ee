"""Decides what the proxy reads: TLS to the hosts that the rules name, and plain HTTP. The rest is tunnelled unread."""

import re
from collections.abc import Callable

from mitmproxy import ctx, http, tcp
from mitmproxy.exceptions import AddonHalt
from mitmproxy.net.tls import starts_like_tls_record
from mitmproxy.proxy.layer import NextLayer
from mitmproxy.proxy.layers import TCPLayer, UDPLayer
from mitmproxy.proxy.mode_specs import ProxyMode, ReverseMode, UpstreamMode

from mcpcap.runtime import Runtime

_REQUEST_LINE = re.compile(rb"[A-Z]{3,} \S+ HTTP/1\.[01]\r?\n")
# How MCP and TLS begin. Anything else is not waited for, since its server may be meant to speak next.
_OPENINGS = (b"GET /", b"POST /", b"DELETE /", b"\x16\x03")
MAX_REQUEST_LINE = 64 * 1024


class Tunnel:
    name = "mcpcap.tunnel"

    def __init__(self, get_runtime: Callable[[], Runtime]) -> None:
        self._get_runtime = get_runtime

    def next_layer(self, nextlayer: NextLayer) -> None:
        context = nextlayer.context
        server = context.server
        # No address: the client is still talking to the proxy itself. TLS: we have chosen to decrypt already.
        if nextlayer.layer or not server.address or server.tls or isinstance(context.client.proxy_mode, ReverseMode):
            return
        if context.client.transport_protocol == "udp":
            nextlayer.layer = UDPLayer(context, ignore=True)
            return
        data = nextlayer.data_client()
        if starts_like_tls_record(data):
            if self._get_runtime().watcher.rules.decrypts(*server.address[:2]):
                return
        elif _REQUEST_LINE.match(data):
            # Node sends CONNECT even for http:// URLs.
            return
        elif _is_unfinished_opening(data):
            # Keeps mitmproxy from guessing. It asks again when more has come.
            raise AddonHalt
        nextlayer.layer = TCPLayer(context, ignore=True)

    def http_connected(self, flow: http.HTTPFlow) -> None:
        # In upstream mode mitmproxy adds `upstream_auth` to every plain request, even to one inside a tunnel, which
        # the company's proxy hands to the server as it is.
        if isinstance(flow.client_conn.proxy_mode, UpstreamMode):
            flow.client_conn.proxy_mode = ProxyMode.parse("regular")

    def websocket_message(self, flow: http.HTTPFlow) -> None:
        assert flow.websocket
        _forget_earlier(flow.websocket.messages)

    def tcp_message(self, flow: tcp.TCPFlow) -> None:
        _forget_earlier(flow.messages)


def _is_unfinished_opening(data: bytes) -> bool:
    if not data or b"\n" in data or len(data) > MAX_REQUEST_LINE:
        return False
    return any(opening.startswith(data[: len(opening)]) for opening in _OPENINGS)


def _forget_earlier[Message](messages: list[Message]) -> None:
    """mitmproxy keeps every message of an upgraded connection in memory, which is of use only if it shows or saves."""
    if not ctx.master.addons.get("view") and not ctx.options.save_stream_file:
        del messages[:-1]
