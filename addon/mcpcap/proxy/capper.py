"""The HTTP hooks: find the MCP traffic, hand its responses to the core, and stream everything else."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from mitmproxy import connection, http
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from mcpcap.protocol.calls import Call, Kind
from mcpcap.protocol.http import GetStream, Response, post_framing
from mcpcap.protocol.reply import lowest_cap
from mcpcap.protocol.requests import MAX_REQUEST, admit, parse_request
from mcpcap.protocol.server import Conversation
from mcpcap.protocol.stream import Stream
from mcpcap.proxy.directory import Directory
from mcpcap.proxy.pace import LARGEST_ENCODED_READ, paced
from mcpcap.runtime import Runtime
from mcpcap.wire.encoding import narrowed

_EVENT_STREAM = "text/event-stream"
_MCP_HEADERS = ("mcp-session-id", "mcp-protocol-version", "mcp-method")


@dataclass(slots=True)
class _Exchange:
    """A flow that is MCP, or a GET that may turn out to be."""

    flow: http.HTTPFlow
    conversation: Conversation
    calls: list[Call] = field(default_factory=list)
    answers_elsewhere: bool = False
    """On the 2024-11-05 transport, results come on the event stream."""
    unsure: bool = False
    """Nothing in the request said that it is MCP."""
    response: Response | None = None


class Capper:
    def __init__(self, get_runtime: Callable[[], Runtime]) -> None:
        self._directory = Directory(get_runtime)
        self._exchanges: dict[str, dict[str, _Exchange]] = {}
        """By client connection, then by flow: some aborted flows fire no hook of their own."""

    def server_connected(self, data: ServerConnectionHookData) -> None:
        paced(data.client, data.server)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        if flow.response is not None:
            return
        if request.method == "GET" and (_EVENT_STREAM in request.headers.get("accept", "") or _says_mcp(request)):
            self._begin(flow, self._directory.conversation(flow))
        elif request.method == "DELETE":
            self._directory.end_session(flow)
        elif request.method == "POST" and (_may_be_json(request) or _says_mcp(request)):
            # mitmproxy itself starts to stream a body of unknown length once it passes `stream_large_bodies`.
            request.stream = _content_length(request) > MAX_REQUEST
            if _says_mcp(request) and (request.stream or "content-length" not in request.headers):
                self._begin(flow, self._directory.conversation(flow))
            return
        request.stream = True

    async def request(self, flow: http.HTTPFlow) -> None:
        if flow.request.method != "POST" or flow.request.stream or flow.response is not None:
            return
        request = parse_request(flow.request.get_content(strict=False) or b"")
        if request is None:
            # A request that we can't read may still be one that the server can.
            if _has_mcp_header(flow.request):
                self._begin(flow, self._directory.conversation(flow))
            else:
                self._end(flow)
            return
        legacy = self._directory.legacy_conversation(flow)
        exchange = self._begin(flow, legacy or self._directory.conversation(flow))
        admit(request, exchange.conversation)
        self._directory.remember_client(flow, exchange.conversation)
        exchange.calls, exchange.answers_elsewhere = request.calls, legacy is not None
        if not request.ours:
            return
        await asyncio.to_thread(request.answer_ours)
        if legacy or request.is_batch:
            flow.request.content = request.with_pings()
        else:
            self._settle(exchange)
            self._end(flow)
            flow.response = http.Response.make(
                200, request.calls[0].answer or b"", {"content-type": "application/json"}
            )

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        response = flow.response
        assert response is not None
        if response.raw_content is not None:
            return
        response.stream = True
        exchange = self._exchanges.get(flow.client_conn.id, {}).get(flow.id)
        if exchange is None and _may_hold_results(flow.request, response):
            exchange = self._track(flow, self._directory.conversation(flow))
            exchange.unsure = True
        if exchange is None:
            return
        self._directory.remember_session(flow, exchange.conversation)
        if flow.request.method == "GET":
            self._filter_get(exchange, response)
        else:
            self._filter_post(exchange, response)

    def _filter_post(self, exchange: _Exchange, response: http.Response) -> None:
        failed = response.status_code >= 300
        if exchange.answers_elsewhere and not failed:
            return
        is_events = _is_event_stream(response)
        calls = exchange.calls
        rewrites = any(call.lists_tools or call.answer for call in calls)
        listens = is_events and any(call.kind is Kind.LISTEN for call in calls)
        if failed or not is_events or not (rewrites or any(call.kind is Kind.TOOL for call in calls)):
            # Only a stream of ours that ends early is resumed with a need to know its call.
            self._settle(exchange)
        if calls and not (rewrites or listens or any(call.is_capped for call in calls)):
            return
        if response.status_code in (204, 304) or response.headers.get("content-length") == "0":
            return
        stream = Stream(exchange.conversation, calls, partial(setattr, exchange.flow, "comment"))
        stream.http_error, stream.unsure = failed and not is_events, exchange.unsure
        filtered = Response(stream, post_framing(stream, is_events), _encoding(response))
        unchanged = not (rewrites or is_events) and 0 < _content_length(response) <= lowest_cap(stream.suspects())
        if not (exchange.unsure and filtered.refusal):
            self._install(exchange, filtered, unchanged)

    def _filter_get(self, exchange: _Exchange, response: http.Response) -> None:
        flow = exchange.flow
        if response.status_code != 200 or not _is_event_stream(response):
            return
        stream = Stream(exchange.conversation, None, partial(setattr, flow, "comment"))
        stream.unsure = not _has_mcp_header(flow.request)
        # In 2025-03-26, a resumed stream need not have any header of MCP's own.
        may_be_mcp = not stream.unsure or "last-event-id" in flow.request.headers
        events = GetStream(stream, may_be_mcp, partial(self._directory.open_legacy, flow, exchange.conversation)).events
        filtered = Response(stream, events, _encoding(response))
        if filtered.refusal is None:
            self._install(exchange, filtered, unchanged=False)
        elif not stream.unsure or (not exchange.unsure and self._directory.is_named(flow)):
            stream.fail(filtered.refusal)
            _refuse(flow, response, flow.comment)

    def _install(self, exchange: _Exchange, filtered: Response, unchanged: bool) -> None:
        flow, response = exchange.flow, exchange.flow.response
        assert response is not None
        exchange.response = filtered
        # An empty piece would end a chunked body.
        response.stream = lambda chunk: [piece for piece in filtered.feed(chunk) if piece]
        if filtered.decoder is not None:
            del response.headers["content-encoding"]
            if pace := paced(flow.client_conn, flow.server_conn):
                pace.largest = LARGEST_ENCODED_READ
        if filtered.decoder is not None or not unchanged:
            response.headers.pop("content-length", None)
            if flow.request.is_http11 and not response.is_http10:
                response.headers["transfer-encoding"] = "chunked"

    def response(self, flow: http.HTTPFlow) -> None:
        self._end(flow)
        if pace := paced(flow.client_conn, flow.server_conn):
            pace.restart()

    def error(self, flow: http.HTTPFlow) -> None:
        self._end(flow)

    def client_disconnected(self, client: connection.Client) -> None:
        for exchange in list(self._exchanges.get(client.id, {}).values()):
            self._end(exchange.flow)
        self._exchanges.pop(client.id, None)
        self._directory.forget_client(client)

    def done(self) -> None:
        for exchanges in self._exchanges.values():
            for exchange in list(exchanges.values()):
                self._end(exchange.flow)

    def _begin(self, flow: http.HTTPFlow, conversation: Conversation) -> _Exchange:
        flow.request.headers["accept-encoding"] = narrowed(flow.request.headers.get("accept-encoding"))
        return self._track(flow, conversation)

    def _track(self, flow: http.HTTPFlow, conversation: Conversation) -> _Exchange:
        exchange = self._exchanges.setdefault(flow.client_conn.id, {})[flow.id] = _Exchange(flow, conversation)
        return exchange

    def _settle(self, exchange: _Exchange) -> None:
        for call in exchange.calls:
            exchange.conversation.settle(call)

    def _end(self, flow: http.HTTPFlow) -> None:
        exchange = self._exchanges.get(flow.client_conn.id, {}).pop(flow.id, None)
        if exchange is None:
            return
        self._directory.close_legacy(flow)
        if exchange.response is not None and flow.response is not None:
            exchange.response.close()
            flow.response.stream = _drop if flow.live else True


def _drop(chunk: bytes) -> list[bytes]:
    return []


def _refuse(flow: http.HTTPFlow, response: http.Response, text: str) -> None:
    """The headers have not gone yet, so the client can still be told by the status."""
    pieces = [text.encode()]
    made = http.Response.make(502, text, {"content-type": "text/plain", "connection": "close"})
    response.status_code, response.reason, response.headers = made.status_code, made.reason, made.headers
    if not flow.request.is_http11:
        del response.headers["connection"]
    response.stream = lambda chunk: [pieces.pop()] if pieces else []


def _says_mcp(request: http.Request) -> bool:
    """Streamable HTTP clients have to accept both kinds of reply."""
    accept = request.headers.get("accept", "")
    both = _EVENT_STREAM in accept and "application/json" in accept
    return both or _has_mcp_header(request)


def _has_mcp_header(request: http.Request) -> bool:
    return any(name in request.headers for name in _MCP_HEADERS)


def _may_hold_results(request: http.Request, response: http.Response) -> bool:
    """For a request that gave no sign of MCP: any event stream, and the reply to JSON that was too long to read."""
    if request.method == "GET":
        return _is_event_stream(response)
    return request.method == "POST" and bool(request.stream) and _may_be_json(request) and response.status_code == 200


def _is_event_stream(response: http.Response) -> bool:
    return _EVENT_STREAM in response.headers.get("content-type", "").lower()


def _may_be_json(request: http.Request) -> bool:
    return "json" in request.headers.get("content-type", "json").lower()


def _content_length(message: http.Message) -> int:
    length = message.headers.get("content-length", "")
    return int(length) if length.isdecimal() else 0


def _encoding(response: http.Response) -> str:
    return str(response.headers.get("content-encoding", ""))
