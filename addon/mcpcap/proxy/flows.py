"""The HTTP hooks: find the MCP traffic, hand its responses to the core, and stream everything else."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from mitmproxy import connection, http
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from mcpcap.common.bridge import BRIDGE_HEADER
from mcpcap.common.limits import MAX_REQUEST
from mcpcap.protocol.bulk import LONG
from mcpcap.protocol.exact import dig
from mcpcap.protocol.requests import Request, admit, parse_request
from mcpcap.protocol.server import Conversation
from mcpcap.proxy import clues, credentials
from mcpcap.proxy.directory import Directory
from mcpcap.proxy.exchange import Exchange
from mcpcap.proxy.internals import hang_up, hold_requests_up_to, wrap_read
from mcpcap.proxy.pace import PacedRead
from mcpcap.runtime.runtime import Runtime
from mcpcap.wire.encoding import narrowed

# Not asyncio's default pool, which has few threads and also resolves every host name. Most of these only wait, for the
# reader's workers, so there can be many. They start when they are needed.
_threads = ThreadPoolExecutor(256, "mcpcap-call")


class Flows:
    def __init__(self, get_runtime: Callable[[], Runtime]) -> None:
        self._directory = Directory(get_runtime)
        self._exchanges: dict[str, dict[str, Exchange]] = {}
        """By client connection, then by flow: some aborted flows fire no hook of their own."""
        self._serves_several = True

    def client_connected(self, client: connection.Client) -> None:
        # Not for each request, since to read an option takes a deep copy.
        self._serves_several = credentials.may_serve_several()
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
        if not request.stream and not request.is_http2:
            hold_requests_up_to(flow.client_conn, self._bytes_to_hold(flow))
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
        admit(request, exchange.conversation, exchange.caller)
        exchange.calls = request.calls
        exchange.answers_elsewhere = legacy is not None
        for key in request.cancelled:
            self._cancel_without_session(exchange, key)
        if request.ours:
            await self._answer(request, exchange)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        response = flow.response
        assert response is not None
        if response.raw_content is not None:
            return
        response.stream = True
        if BRIDGE_HEADER in flow.request.headers:
            return
        exchange = self.exchange_of(flow)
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
        for flow in [exchange.flow for exchange in self._in_flight()]:
            self._end(flow)
            if flow.killable:
                flow.kill()
            hang_up(flow.client_conn)

    def _bytes_to_hold(self, flow: http.HTTPFlow) -> int:
        """A body of unknown length is held for long only if there is a sign that it is MCP."""
        if "content-length" in flow.request.headers or clues.looks_like_mcp(flow.request):
            return MAX_REQUEST
        return MAX_REQUEST if self._directory.legacy_conversation(flow) else clues.SHORT_BODY

    async def _answer(self, request: Request, exchange: Exchange) -> None:
        """Work out the answers that are ours to give, and either send them or have the server send a ping's."""
        flow = exchange.flow
        if not flow.client_conn.connected:
            # It left before this flow was tracked, so no hook will tell us.
            exchange.stop_reading()
        await asyncio.get_running_loop().run_in_executor(_threads, request.answer_ours)
        # Only the server knows whom it admits, and which web pages may read its replies.
        needs_consent = exchange.caller is not None or "origin" in flow.request.headers
        if needs_consent or exchange.answers_elsewhere or request.is_batch:
            flow.request.content = request.with_pings()
            if "mcp-method" in flow.request.headers:
                flow.request.headers["mcp-method"] = request.messages[0]["method"]
                flow.request.headers.pop("mcp-name", None)
        else:
            exchange.settle()
            answer = request.calls[0].answer or b""
            flow.response = http.Response.make(200, answer, {"content-type": "application/json"})

    def _cancel_without_session(self, notice: Exchange, key: Hashable) -> None:
        """Each POST is then a conversation of its own. Clients can look alike, so a call must be the only match."""
        matches = [
            exchange.conversation
            for exchange in self._in_flight()
            if exchange.conversation.server is notice.conversation.server
            and exchange.conversation.origin == notice.conversation.origin
            and exchange.caller == notice.caller
            and key in exchange.conversation.pending
        ]
        if len(matches) == 1 and key in matches[0].readings:
            matches[0].readings[key].cancel()

    def _in_flight(self) -> list[Exchange]:
        return [exchange for exchanges in self._exchanges.values() for exchange in exchanges.values()]

    def exchange_of(self, flow: http.HTTPFlow) -> Exchange | None:
        return self._exchanges.get(flow.client_conn.id, {}).get(flow.id)

    def _newest(self, client: str) -> Exchange | None:
        return next(reversed(self._exchanges.get(client, {}).values()), None)

    def _begin(self, flow: http.HTTPFlow, conversation: Conversation | None = None) -> Exchange:
        flow.request.headers["accept-encoding"] = narrowed(flow.request.headers.get("accept-encoding"))
        return self._track(flow, conversation)

    def _track(self, flow: http.HTTPFlow, conversation: Conversation | None = None) -> Exchange:
        conversation = conversation or self._directory.conversation(flow)
        exchange = Exchange(flow, conversation)
        if conversation.caller is not None:
            conversation.caller = credentials.with_legacy_post(conversation.caller, flow.request)
            exchange.caller = conversation.caller
        elif self._serves_several:
            exchange.caller = credentials.identify(flow.request)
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

    # A thread lets other flows keep their turn, but for a short body it would cost more than the parse.
    if len(request.raw_content or b"") <= LONG and "content-encoding" not in request.headers:
        return parse()
    return await asyncio.get_running_loop().run_in_executor(_threads, parse)
