"""The HTTP hooks: find the MCP traffic, hand its responses to the core, and stream everything else."""

import asyncio
from collections.abc import Callable
from functools import partial

from mitmproxy import connection, http
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from mcpcap.common.bridge import BRIDGE_HEADER
from mcpcap.common.limits import MAX_REQUEST
from mcpcap.protocol.bulk import LONG
from mcpcap.protocol.exact import dig
from mcpcap.protocol.requests import Request, admit, parse_request
from mcpcap.protocol.server import Conversation
from mcpcap.proxy import clues
from mcpcap.proxy.directory import Directory
from mcpcap.proxy.exchange import Exchange
from mcpcap.proxy.internals import hang_up, hold_requests_up_to, wrap_read
from mcpcap.proxy.pace import PacedRead
from mcpcap.runtime.runtime import Runtime
from mcpcap.wire.encoding import narrowed


class Flows:
    def __init__(self, get_runtime: Callable[[], Runtime]) -> None:
        self._directory = Directory(get_runtime)
        self._exchanges: dict[str, dict[str, Exchange]] = {}
        """By client connection, then by flow: some aborted flows fire no hook of their own."""

    def client_connected(self, client: connection.Client) -> None:
        # Whatever the user has set: all but a possible call streams anyway, and a call that streams gets no reader.
        hold_requests_up_to(client, MAX_REQUEST)

    def server_connected(self, data: ServerConnectionHookData) -> None:
        wrap_read(data.client, data.server, partial(PacedRead, partial(self._newest, data.client.id)))

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        if flow.response is not None:
            return
        if BRIDGE_HEADER in request.headers:
            request.stream = True
            return
        request.stream = not clues.is_read(request)
        # Over HTTP/2, the size would hold for other requests too.
        if not (request.stream or request.is_http2):
            is_likely = "content-length" in request.headers or clues.looks_like_mcp(request)
            is_likely = is_likely or self._directory.legacy_conversation(flow) is not None
            hold_requests_up_to(flow.client_conn, MAX_REQUEST if is_likely else clues.SHORT_BODY)
        if request.method == "DELETE":
            self._directory.end_session(flow)
        elif (request.stream or "content-length" not in request.headers) and clues.looks_like_mcp(request):
            # Its headers may leave before its body is seen.
            self._begin(flow)

    async def request(self, flow: http.HTTPFlow) -> None:
        if flow.request.stream or flow.response is not None:
            return
        request = await _parsed(flow.request)
        if request is None:
            # A request that we can't read may still be one that the server can.
            if clues.has_mcp_header(flow.request):
                self._begin(flow)
            else:
                self._end(flow)
            return
        legacy = self._directory.legacy_conversation(flow)
        exchange = self._begin(flow, legacy)
        exchange.is_handshake = any(dig(message, "method") == "initialize" for message in request.messages)
        if exchange.is_handshake:
            exchange.conversation.client = None
        admit(request, exchange.conversation)
        exchange.calls, exchange.answers_elsewhere = request.calls, legacy is not None
        if not request.ours:
            return
        await asyncio.to_thread(request.answer_ours)
        # Only the server knows which web pages may read its replies, so for a page our answer goes under its headers.
        if legacy or request.is_batch or "origin" in flow.request.headers:
            flow.request.content = request.with_pings()
            if "mcp-method" in flow.request.headers:
                flow.request.headers["mcp-method"] = request.messages[0]["method"]
                flow.request.headers.pop("mcp-name", None)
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
        if BRIDGE_HEADER in flow.request.headers:
            return
        exchange = self._exchanges.get(flow.client_conn.id, {}).get(flow.id)
        if exchange is None and clues.may_hold_results(flow.request, response):
            exchange = self._track(flow)
        if exchange is None:
            return
        self._directory.remember_session(flow, exchange.conversation)
        if exchange.is_handshake and not exchange.answers_elsewhere:
            self._directory.remember_client(flow, exchange.conversation)
        if flow.request.method == "GET":
            exchange.filter_get(response, self._directory)
        else:
            exchange.filter_post(response)

    def response(self, flow: http.HTTPFlow) -> None:
        self._end(flow)

    def error(self, flow: http.HTTPFlow) -> None:
        self._end(flow)

    def client_disconnected(self, client: connection.Client) -> None:
        for exchange in list(self._exchanges.get(client.id, {}).values()):
            self._end(exchange.flow)

    def break_all(self) -> None:
        """Without our hooks, a call in flight would pass uncapped, and a stream would fall silent."""
        for flow in [exchange.flow for exchanges in self._exchanges.values() for exchange in exchanges.values()]:
            self._end(flow)
            if flow.killable:
                flow.kill()
            hang_up(flow.client_conn)

    def _newest(self, client: str) -> Exchange | None:
        return next(reversed(self._exchanges.get(client, {}).values()), None)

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


async def _parsed(request: http.Request) -> Request | None:
    def parse() -> Request | None:
        return parse_request(request.get_content(strict=False) or b"")

    # On a thread, so that other flows keep their turn, unless that would cost more than the parse.
    is_quick = len(request.raw_content or b"") <= LONG and "content-encoding" not in request.headers
    return parse() if is_quick else await asyncio.to_thread(parse)
