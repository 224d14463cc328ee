"""The HTTP hooks: find the MCP traffic, hand its responses to the core, and stream everything else."""

import asyncio
from collections.abc import Callable

from mitmproxy import connection, http
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from mcpcap.protocol.requests import admit, parse_request
from mcpcap.protocol.server import Conversation
from mcpcap.proxy import clues
from mcpcap.proxy.directory import Directory
from mcpcap.proxy.exchange import Exchange
from mcpcap.proxy.pace import paced
from mcpcap.runtime import Runtime
from mcpcap.wire.encoding import narrowed


class Capper:
    def __init__(self, get_runtime: Callable[[], Runtime]) -> None:
        self._directory = Directory(get_runtime)
        self._exchanges: dict[str, dict[str, Exchange]] = {}
        """By client connection, then by flow: some aborted flows fire no hook of their own."""

    def server_connected(self, data: ServerConnectionHookData) -> None:
        paced(data.client, data.server)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        if flow.response is not None:
            return
        request.stream = not clues.is_read(request)
        if request.method == "DELETE":
            self._directory.end_session(flow)
        elif (request.stream or "content-length" not in request.headers) and clues.looks_like_mcp(request):
            # Its headers may leave before its body is seen.
            self._begin(flow)

    async def request(self, flow: http.HTTPFlow) -> None:
        if flow.request.stream or flow.response is not None:
            return
        request = parse_request(flow.request.get_content(strict=False) or b"")
        if request is None:
            # A request that we can't read may still be one that the server can.
            if clues.has_mcp_header(flow.request):
                self._begin(flow)
            else:
                self._end(flow)
            return
        legacy = self._directory.legacy_conversation(flow)
        exchange = self._begin(flow, legacy)
        admit(request, exchange.conversation)
        self._directory.remember_client(flow, exchange.conversation)
        exchange.calls, exchange.answers_elsewhere = request.calls, legacy is not None
        if not request.ours:
            return
        await asyncio.to_thread(request.answer_ours)
        if legacy or request.is_batch:
            flow.request.content = request.with_pings()
        else:
            exchange.settle()
            answer = request.calls[0].answer or b""
            flow.response = http.Response.make(200, answer, {"content-type": "application/json"})

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        response = flow.response
        assert response is not None
        if response.raw_content is not None:
            return
        response.stream = True
        exchange = self._exchanges.get(flow.client_conn.id, {}).get(flow.id)
        if exchange is None and clues.may_hold_results(flow.request, response):
            exchange = self._track(flow)
        if exchange is None:
            return
        self._directory.remember_session(flow, exchange.conversation)
        if flow.request.method == "GET":
            exchange.filter_get(response, self._directory)
        else:
            exchange.filter_post(response)

    def response(self, flow: http.HTTPFlow) -> None:
        self._end(flow)
        if pace := paced(flow.client_conn, flow.server_conn):
            pace.restart()

    def error(self, flow: http.HTTPFlow) -> None:
        self._end(flow)

    def client_disconnected(self, client: connection.Client) -> None:
        self._end_all(client.id)
        self._directory.forget_client(client)

    def done(self) -> None:
        for client in list(self._exchanges):
            self._end_all(client)

    def _begin(self, flow: http.HTTPFlow, conversation: Conversation | None = None) -> Exchange:
        flow.request.headers["accept-encoding"] = narrowed(flow.request.headers.get("accept-encoding"))
        return self._track(flow, conversation)

    def _track(self, flow: http.HTTPFlow, conversation: Conversation | None = None) -> Exchange:
        exchange = Exchange(flow, conversation or self._directory.conversation(flow))
        self._exchanges.setdefault(flow.client_conn.id, {})[flow.id] = exchange
        return exchange

    def _end(self, flow: http.HTTPFlow) -> None:
        exchanges = self._exchanges.get(flow.client_conn.id, {})
        if exchange := exchanges.pop(flow.id, None):
            self._directory.close_legacy(flow)
            exchange.close()
        if not exchanges:
            self._exchanges.pop(flow.client_conn.id, None)

    def _end_all(self, client: str) -> None:
        for exchange in list(self._exchanges.get(client, {}).values()):
            self._end(exchange.flow)
