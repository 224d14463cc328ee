"""One flow that is MCP, or may turn out to be: put the core between its response and the client."""

from dataclasses import dataclass, field
from functools import partial

from mitmproxy import http

from mcpcap.common.caller import Caller
from mcpcap.protocol.calls import Call, Kind
from mcpcap.protocol.http import GetStream, Response, post_framing
from mcpcap.protocol.server import Conversation
from mcpcap.protocol.smallness import lowest_cap
from mcpcap.protocol.stream import Stream
from mcpcap.proxy import clues, credentials
from mcpcap.proxy.directory import Directory
from mcpcap.proxy.display import Display


@dataclass(slots=True)
class Exchange:
    flow: http.HTTPFlow
    conversation: Conversation
    caller: Caller | None = None
    """Only where the proxy may serve several people."""
    calls: list[Call] = field(default_factory=list)
    answers_elsewhere: bool = False
    """On the 2024-11-05 transport, results come on the event stream."""
    is_handshake: bool = False
    _filtered: Response | None = None
    _is_fed: bool = False
    _display: Display = field(init=False)

    def __post_init__(self) -> None:
        self._display = Display(self.flow)

    @property
    def has_begun(self) -> bool:
        return self._is_fed or (self.flow.response is not None and self.flow.response.stream is True)

    @property
    def is_encoded(self) -> bool:
        return self._filtered is not None and self._filtered.decoder is not None

    def filter_post(self, response: http.Response) -> None:
        failed = response.status_code >= 300
        if self.answers_elsewhere and not failed:
            return
        if failed:
            # The server refused what we sent in the calls' place, and would have refused the calls.
            for call in self.calls:
                call.answer = None
        is_events = clues.is_event_stream(response) and not failed
        rewrites = any(call.lists_tools or call.answer for call in self.calls)
        may_change = rewrites or any(call.kind is Kind.TOOL for call in self.calls)
        if not (is_events and may_change):
            # Only a stream that may be resumed, and whose result may change, needs its calls remembered.
            self.settle()
        if _is_empty(response):
            return
        if self.calls and not rewrites and not any(map(_may_bring_result, self.calls)):
            return

        stream = self._stream(self.calls)
        stream.http_error = failed
        filtered = Response(stream, post_framing(stream, is_events), _encoding(response))
        cut = [call for call in stream.candidate_calls() if call.is_cut]
        must_be_read = rewrites or (cut and not stream.unsure)
        if filtered.refusal is None or must_be_read:
            fits = not cut or 0 < clues.content_length(response) <= lowest_cap(cut)
            self._install(response, filtered, unchanged=fits and not rewrites and not is_events)

    def filter_get(self, response: http.Response, directory: Directory) -> None:
        request = self.flow.request
        if response.status_code != 200 or not clues.is_event_stream(response):
            return
        stream = self._stream(None)
        # In 2025-03-26, a resumed stream need not have any header of MCP's own.
        may_be_mcp = not stream.unsure or "last-event-id" in request.headers
        events = GetStream(stream, may_be_mcp, partial(self._open_legacy, directory)).events
        filtered = Response(stream, events, _encoding(response))
        if filtered.refusal is None:
            self._install(response, filtered, unchanged=False)
        elif not stream.unsure or (clues.looks_like_mcp(request) and directory.is_named(self.flow)):
            stream.fail(filtered.refusal)
            self._refuse(response)

    def settle(self) -> None:
        for call in self.calls:
            self.conversation.settle(call)

    def stop_reading(self) -> None:
        for call in self.calls:
            if call.cancellation is not None:
                call.cancellation.cancel()

    def close(self) -> None:
        self.stop_reading()
        if not self.answers_elsewhere:
            for call in self.calls:
                call.end()
        if self._filtered is not None and self.flow.response is not None:
            self._filtered.close()
            self.flow.response.stream = _drop
        self._display.close()

    def _open_legacy(self, directory: Directory, endpoint: bytes) -> bytes | None:
        if self.caller is not None:
            self.conversation.caller = credentials.of_legacy_stream(self.caller)
        return directory.open_legacy(self.flow, self.conversation, endpoint)

    def _stream(self, calls: list[Call] | None) -> Stream:
        stream = Stream(self.conversation, calls, comment=self._display.comment, caller=self.caller)
        stream.unsure = not calls and not clues.has_mcp_header(self.flow.request)
        return stream

    def _install(self, response: http.Response, filtered: Response, unchanged: bool) -> None:
        self._filtered = filtered
        response.stream = partial(self._feed, filtered)
        if filtered.decoder is not None:
            del response.headers["content-encoding"]
        if filtered.decoder is not None or not unchanged:
            response.headers.pop("content-length", None)
            if self.flow.request.is_http11 and not response.is_http10:
                response.headers["transfer-encoding"] = "chunked"

    def _feed(self, filtered: Response, chunk: bytes) -> list[bytes]:
        self._is_fed = True
        # An empty piece would end a chunked body.
        pieces = [piece for piece in filtered.feed(chunk) if piece]
        if filtered.broke_off and self.flow.killable:
            self.flow.kill()
        self._display.add_sent(pieces)
        return pieces

    def _refuse(self, response: http.Response) -> None:
        """The headers have not gone yet, so the client can still be told by the status."""
        pieces = [self.flow.comment.encode()]
        cors = {name: value for name, value in response.headers.items() if name.lower().startswith("access-control-")}
        made = http.Response.make(502, pieces[0], {"content-type": "text/plain", **cors})
        response.status_code, response.reason, response.headers = made.status_code, made.reason, made.headers
        if self.flow.request.is_http11:
            response.headers["connection"] = "close"
        response.stream = lambda chunk: [pieces.pop()] if pieces else []


def _is_empty(response: http.Response) -> bool:
    return response.status_code in (204, 304) or response.headers.get("content-length") == "0"


def _may_bring_result(call: Call) -> bool:
    """Whether its answer may hold a result to cut, or name a task whose result comes later."""
    return call.is_capped or call.may_begin_task or call.kind is Kind.LISTEN


def _drop(chunk: bytes) -> list[bytes]:
    return []


def _encoding(response: http.Response) -> str:
    return str(response.headers.get("content-encoding", ""))
