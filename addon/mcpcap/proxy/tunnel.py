"""Decides what the proxy reads: TLS to the hosts that the rules name, and plain HTTP. The rest is tunnelled unread."""

import asyncio
import logging
import re
from collections.abc import Callable

from mitmproxy import connection, ctx, http, tcp
from mitmproxy.exceptions import AddonHalt
from mitmproxy.proxy.mode_specs import ReverseMode, UpstreamMode

from mcpcap.common.hosts import authority
from mcpcap.common.printable import printable
from mcpcap.proxy.internals import NextLayer, hang_up, relay_unread, separate_directions, withhold_upstream_auth
from mcpcap.runtime.runtime import TICK_SECONDS, Runtime

logger = logging.getLogger("mcpcap")

_TLS_RECORD = re.compile(rb"\x16\x03[\x00-\x03]")
_REQUEST_LINE = re.compile(rb"[A-Z]{3,} \S+ HTTP/1\.[01]\r?\n")
# The first bytes of MCP and of TLS. We wait for the rest of these only: in another protocol, the server may speak next.
_OPENINGS = (b"GET /", b"POST /", b"DELETE /", b"\x16\x03")
MAX_REQUEST_LINE = 64 * 1024


class Tunnel:
    name = "mcpcap.tunnel"

    def __init__(self, get_runtime: Callable[[], Runtime]) -> None:
        self._get_runtime = get_runtime
        self._unread_tls: dict[connection.Client, tuple[str, int]] = {}
        """The host and port of each TLS connection that is being tunnelled."""

    def next_layer(self, nextlayer: NextLayer) -> None:
        """Where this chooses nothing, mitmproxy goes on to read the connection."""
        context = nextlayer.context
        server = context.server
        if nextlayer.layer or isinstance(context.client.proxy_mode, ReverseMode):
            return
        # With no address, the client is still talking to the proxy itself. With TLS, we have chosen to decrypt already.
        if not server.address or server.tls:
            return
        if context.client.transport_protocol == "udp":
            relay_unread(nextlayer)
            return
        data = nextlayer.data_client()
        if _TLS_RECORD.match(data):
            if self._get_runtime().watcher.rules.decrypts(*server.address[:2]):
                return
            self._unread_tls[context.client] = server.address[:2]
        elif _REQUEST_LINE.match(data):
            # Node sends CONNECT even for http:// URLs.
            return
        elif _is_unfinished_opening(data):
            # Keeps mitmproxy from guessing. It asks again when more has come.
            raise AddonHalt
        relay_unread(nextlayer)

    def client_connected(self, client: connection.Client) -> None:
        separate_directions(client)

    def client_disconnected(self, client: connection.Client) -> None:
        self._unread_tls.pop(client, None)

    async def follow_rules(self) -> None:
        """Closes a tunnel once its host is named. Its client could else keep it, uncapped, for days."""
        seen = None
        while True:
            await asyncio.sleep(TICK_SECONDS)
            rules = self._get_runtime().watcher.rules
            if rules is seen:
                continue
            seen = rules
            for client, server in list(self._unread_tls.items()):
                if rules.decrypts(*server):
                    logger.info("mcpcap: closing a tunnel to %s, which is now named", printable(authority(*server)))
                    hang_up(client)

    def http_connected(self, flow: http.HTTPFlow) -> None:
        # In upstream mode mitmproxy adds `upstream_auth` to every plain request, even to one inside a tunnel, which
        # the company's proxy hands to the server as it is.
        if isinstance(flow.client_conn.proxy_mode, UpstreamMode):
            withhold_upstream_auth(flow.client_conn)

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
