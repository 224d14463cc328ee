"""Which server, conversation and client a flow belongs to.

HTTP has three ways to tie requests together. A session has an id in a header. On the 2024-11-05 transport, called
legacy here, an event stream names the URL for its POSTs. With neither, each POST is a conversation of its own, and
`callers.py` tells which client sent it.
"""

from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit, urlunsplit

from mitmproxy import http
from mitmproxy.proxy.mode_specs import ReverseMode

from mcpcap.common.hosts import authority, normal_host
from mcpcap.common.recent import Recent
from mcpcap.protocol.identity import http_identity
from mcpcap.protocol.server import Conversation, Server
from mcpcap.proxy.callers import Callers, Introduction, caller_of
from mcpcap.rules.address import DEFAULT_PORTS
from mcpcap.runtime.runtime import Runtime

# From this revision on, each request describes its client. Revisions are dates, so they compare as text.
_FIRST_WITHOUT_HANDSHAKE = "2026-07-28"


class _Location(NamedTuple):
    host: str
    port: int
    path: str


class _SessionKey(NamedTuple):
    server: _Location
    id: str


class Directory:
    def __init__(self, get_runtime: Callable[[], Runtime]) -> None:
        self._get_runtime = get_runtime
        self._servers: Recent[_Location, Server] = Recent()
        self._sessions: Recent[_SessionKey, Conversation] = Recent()
        self._endpoints: dict[_Location, Conversation] = {}
        """The legacy conversations, by the URL that takes their POSTs."""
        self._endpoint_of_flow: dict[str, _Location] = {}
        """That URL, by the id of the flow that carries the event stream."""
        self._callers = Callers()

    def is_named(self, flow: http.HTTPFlow) -> bool:
        """Whether the rules name the flow's host."""
        return self._get_runtime().watcher.rules.decrypts(flow.request.host, flow.request.port)

    def conversation(self, flow: http.HTTPFlow) -> Conversation:
        """That of the request's session, or for a request with no session a new one."""
        key = _session_key(flow, flow.request)
        if key is None:
            return self._conversation_without_session(flow)
        conversation = self._sessions.get(key)
        if conversation is None:
            # The session began before this proxy did, so we missed its handshake.
            conversation = Conversation(self._server(flow.request), client=self._client_in_user_agent(flow))
        return self._sessions.add(key, conversation)

    def _conversation_without_session(self, flow: http.HTTPFlow) -> Conversation:
        introduction = Introduction()
        if flow.request.headers.get("mcp-protocol-version", "") < _FIRST_WITHOUT_HANDSHAKE:
            introduction = self._callers.introduction(flow)
        return Conversation(
            self._server(flow.request),
            client=introduction.name or self._client_in_user_agent(flow),
            runs_widgets=introduction.runs_widgets,
            origin=caller_of(flow),
        )

    def _client_in_user_agent(self, flow: http.HTTPFlow) -> str | None:
        """The name before the version, as in `opencode/1.19.5`, if the rules have an entry for it.

        Many clients name only their HTTP library there, such as `undici`, which must not pass for a client's name.
        """
        name: str = flow.request.headers.get("user-agent", "").partition("/")[0].strip()
        if name and self._get_runtime().watcher.rules.has_client(name):
            return name
        return None

    def _server(self, request: http.Request) -> Server:
        location = _server_location(request)
        runtime = self._get_runtime()
        server = self._servers.get(location)
        # A change of mitmproxy's options replaces the runtime.
        if server is None or server.services is not runtime:
            server = Server(
                identity=http_identity(*location),
                rule=lambda: runtime.watcher.rules.server(*location),
                services=runtime,
            )
        return self._servers.add(location, server)

    def remember_session(self, flow: http.HTTPFlow, conversation: Conversation) -> None:
        """If the response begins a session, later requests with its id belong to this conversation."""
        key = _session_key(flow, flow.response)
        if key is not None and key not in self._sessions:
            self._sessions.add(key, conversation)

    def end_session(self, flow: http.HTTPFlow) -> None:
        key = _session_key(flow, flow.request)
        if key is not None and key in self._sessions:
            self._sessions.pop(key).stop_reading()

    def remember_client(self, handshake: http.HTTPFlow, conversation: Conversation) -> None:
        """A handshake that begins a session says nothing of the requests that have none, so it is left out."""
        if handshake.response is not None and _session_key(handshake, handshake.response) is None:
            self._callers.remember(handshake, Introduction(conversation.client, conversation.runs_widgets))

    def open_legacy(self, flow: http.HTTPFlow, conversation: Conversation, endpoint: bytes) -> bytes | None:
        """Note where a legacy stream takes its POSTs. Gives the endpoint to send in its place, if that differs."""
        request = flow.request
        written = endpoint.decode(errors="replace").strip()
        # mitmproxy's `request.url` has no brackets around an IPv6 address.
        stream_url = f"{request.scheme}://{authority(request.host, request.port)}{request.path}"
        try:
            url = urlsplit(urljoin(stream_url, written))
            host = url.hostname or ""
            port = url.port or DEFAULT_PORTS.get(url.scheme, 0)
        except ValueError:
            return None
        path = urlunsplit(("", "", url.path or "/", url.query, ""))

        is_reverse = isinstance(flow.client_conn.proxy_mode, ReverseMode)
        if is_reverse:
            # Whatever host the server names, the POSTs come to us and go on to the same upstream.
            host, port = request.host, request.port
        location = _endpoint_location(host, port, path)
        self._endpoints[location] = conversation
        self._endpoint_of_flow[flow.id] = location

        # Clients refuse an endpoint on another origin than the stream's, which in reverse mode is ours.
        if is_reverse and urlsplit(written).netloc:
            return path.encode()
        return None

    def legacy_conversation(self, flow: http.HTTPFlow) -> Conversation | None:
        """The one whose POSTs go to this flow's URL, if any."""
        if not self._endpoints:
            return None
        request = flow.request
        return self._endpoints.get(_endpoint_location(request.host, request.port, request.path))

    def close_legacy(self, flow: http.HTTPFlow) -> None:
        """The flow has ended. If it carried a legacy stream, so has that stream's conversation."""
        location = self._endpoint_of_flow.pop(flow.id, None)
        if location is not None and location in self._endpoints:
            self._endpoints.pop(location).stop_reading()


def _server_location(request: http.Request) -> _Location:
    return _Location(request.host, request.port, path=request.path.partition("?")[0])


def _session_key(flow: http.HTTPFlow, message: http.Message | None) -> _SessionKey | None:
    """`message` is the flow's request or its response. None if it names no session."""
    if message is None or not message.headers.get("mcp-session-id"):
        return None
    return _SessionKey(_server_location(flow.request), id=message.headers["mcp-session-id"])


def _endpoint_location(host: str, port: int, path_and_query: str) -> _Location:
    """The path is decoded, since clients differ in what they percent-encode."""
    return _Location(normal_host(host), port, unquote(path_and_query))
