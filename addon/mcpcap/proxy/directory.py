"""Which server, session and client a flow belongs to."""

from collections.abc import Callable
from urllib.parse import unquote, urljoin, urlsplit, urlunsplit

from mitmproxy import http
from mitmproxy.proxy.mode_specs import ReverseMode

from mcpcap.common.hosts import authority, normal_host
from mcpcap.common.recent import Recent
from mcpcap.protocol.identity import http_identity
from mcpcap.protocol.server import Conversation, Server
from mcpcap.proxy.callers import Callers, caller_of
from mcpcap.rules.address import DEFAULT_PORTS
from mcpcap.runtime.runtime import Runtime

type _Location = tuple[str, int, str]

_FIRST_WITHOUT_HANDSHAKE = "2026-07-28"


class Directory:
    def __init__(self, get_runtime: Callable[[], Runtime]) -> None:
        self._get_runtime = get_runtime
        self._servers: Recent[_Location, Server] = Recent()
        self._sessions: Recent[_Location, Conversation] = Recent()
        self._endpoints: dict[_Location, Conversation] = {}
        self._endpoint_of_flow: dict[str, _Location] = {}
        self._callers = Callers()

    def is_named(self, flow: http.HTTPFlow) -> bool:
        return self._get_runtime().watcher.rules.decrypts(flow.request.host, flow.request.port)

    def conversation(self, flow: http.HTTPFlow) -> Conversation:
        """That of the request's session, which may have begun before this proxy did; else a new one."""
        if key := _session_key(flow, flow.request):
            return self._sessions.add(key, self._sessions.get(key) or Conversation(self._server(flow.request)))
        conversation = Conversation(self._server(flow.request), origin=caller_of(flow))
        if flow.request.headers.get("mcp-protocol-version", "") < _FIRST_WITHOUT_HANDSHAKE:
            conversation.client = self._callers.name(flow)
        return conversation

    def _server(self, request: http.Request) -> Server:
        place, runtime = (request.host, request.port, request.path.partition("?")[0]), self._get_runtime()
        server = self._servers.get(place)
        if server is None or server.services is not runtime:
            server = Server(http_identity(*place), lambda: runtime.watcher.rules.server(*place), runtime)
        return self._servers.add(place, server)

    def remember_session(self, flow: http.HTTPFlow, conversation: Conversation) -> None:
        if flow.response and (key := _session_key(flow, flow.response)) and key not in self._sessions:
            self._sessions.add(key, conversation)

    def end_session(self, flow: http.HTTPFlow) -> None:
        key = _session_key(flow, flow.request)
        if key and (conversation := self._sessions.pop(key, None)):
            conversation.stop_reading()

    def remember_client(self, flow: http.HTTPFlow, conversation: Conversation) -> None:
        """`flow` is a handshake. One that begins a session says nothing of the requests that have none."""
        if flow.response and not _session_key(flow, flow.response):
            self._callers.remember(flow, conversation.client)

    def open_legacy(self, flow: http.HTTPFlow, conversation: Conversation, endpoint: bytes) -> bytes | None:
        """Note where a 2024-11-05 stream takes its POSTs. Gives the endpoint to send in its place, if that differs."""
        request, text = flow.request, endpoint.decode(errors="replace").strip()
        try:
            # mitmproxy's `request.url` has no brackets around an IPv6 address.
            url = urlsplit(urljoin(f"{request.scheme}://{authority(request.host, request.port)}{request.path}", text))
            host, port = url.hostname or "", url.port or DEFAULT_PORTS.get(url.scheme, 0)
        except ValueError:
            return None
        path = urlunsplit(("", "", url.path or "/", url.query, ""))
        reverse = isinstance(flow.client_conn.proxy_mode, ReverseMode)
        place = _endpoint_key(request.host, request.port, path) if reverse else _endpoint_key(host, port, path)
        self._endpoints[place], self._endpoint_of_flow[flow.id] = conversation, place
        # Clients refuse an endpoint on another origin than the stream's, which in reverse mode is ours.
        return path.encode() if reverse and urlsplit(text).netloc else None

    def legacy_conversation(self, flow: http.HTTPFlow) -> Conversation | None:
        request = flow.request
        return self._endpoints.get(_endpoint_key(request.host, request.port, request.path)) if self._endpoints else None

    def close_legacy(self, flow: http.HTTPFlow) -> None:
        place = self._endpoint_of_flow.pop(flow.id, None)
        if place and (conversation := self._endpoints.pop(place, None)):
            conversation.stop_reading()


def _session_key(flow: http.HTTPFlow, message: http.Message) -> _Location | None:
    session = message.headers.get("mcp-session-id")
    return (
        (flow.request.host, flow.request.port, f"{flow.request.path.partition('?')[0]} {session}") if session else None
    )


def _endpoint_key(host: str, port: int, path: str) -> _Location:
    """Clients differ in what they percent-encode."""
    return normal_host(host), port, unquote(path)
