"""Lets `mcpcap serve` end without failing a call: it takes no new connection, and waits for those in flight."""

import asyncio
import logging
import time
from collections.abc import Callable

from mitmproxy import connection, http

from mcpcap.protocol.calls import Kind
from mcpcap.proxy import clues
from mcpcap.proxy.exchange import Exchange
from mcpcap.proxy.internals import has_unsent_bytes, stop_listening

logger = logging.getLogger("mcpcap")

# Kubernetes kills a process 30 seconds after its SIGTERM.
MAX_SECONDS = 25
# A new connection is given this long to make its first request.
FIRST_REQUEST_SECONDS = 2
POLL_SECONDS = 0.1


class Drain:
    name = "mcpcap.drain"

    def __init__(self, exchange_of: Callable[[http.HTTPFlow], Exchange | None]) -> None:
        self._exchange_of = exchange_of
        self._is_draining = False
        self._connected_at: dict[str, float] = {}
        """For each connection that has made no request yet."""
        self._flows: dict[str, dict[str, http.HTTPFlow]] = {}
        """By client connection, then by flow: some aborted flows fire no hook of their own."""

    async def drain(self) -> None:
        self._is_draining = True
        deadline = time.monotonic() + MAX_SECONDS
        logger.info("mcpcap: stopping, once the calls in flight have finished")
        await stop_listening()
        # A flow ends a moment before its last bytes are written, so it takes two quiet looks in a row.
        quiet_looks = 0
        while quiet_looks < 2:
            if time.monotonic() > deadline:
                logger.warning("mcpcap: gave up on the calls still in flight after %d seconds", MAX_SECONDS)
                return
            await asyncio.sleep(POLL_SECONDS)
            quiet_looks = 0 if self._is_busy() else quiet_looks + 1

    def client_connected(self, client: connection.Client) -> None:
        self._connected_at[client.id] = time.monotonic()

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        self._connected_at.pop(flow.client_conn.id, None)
        self._flows.setdefault(flow.client_conn.id, {})[flow.id] = flow

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        # The client's next request then goes to another replica.
        if self._is_draining and flow.response and flow.request.is_http11 and flow.response.status_code != 101:
            flow.response.headers["connection"] = "close"

    def response(self, flow: http.HTTPFlow) -> None:
        self._flows.get(flow.client_conn.id, {}).pop(flow.id, None)

    error = response

    def client_disconnected(self, client: connection.Client) -> None:
        self._connected_at.pop(client.id, None)
        self._flows.pop(client.id, None)

    def _is_busy(self) -> bool:
        if any(time.monotonic() - since < FIRST_REQUEST_SECONDS for since in self._connected_at.values()):
            return True
        flows = [flow for of_client in self._flows.values() for flow in of_client.values()]
        return has_unsent_bytes() or not all(map(self._is_idle_stream, flows))

    def _is_idle_stream(self, flow: http.HTTPFlow) -> bool:
        """Whether the flow only waits for notifications, and so would never end by itself."""
        request, exchange = flow.request, self._exchange_of(flow)
        if request.method != "GET":
            calls = exchange.calls if exchange else []
            return bool(calls) and all(call.kind is Kind.LISTEN for call in calls)
        if flow.response is None:
            # Some servers send a stream's headers only with its first event.
            return clues.looks_like_mcp(request)
        if not clues.is_event_stream(flow.response):
            return False
        # Results come on a stream of the 2024-11-05 transport, which has no session id, and on one that was resumed.
        brings_results = "mcp-session-id" not in request.headers or "last-event-id" in request.headers
        return not (brings_results and exchange and exchange.conversation.pending)
