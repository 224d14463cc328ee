"""What a flow's headers say about whether it is MCP, before any body has been read."""

import re

from mitmproxy import http

from mcpcap.common.limits import MAX_REQUEST

_EVENT_STREAM = "text/event-stream"
_MCP_HEADERS = ("mcp-session-id", "mcp-protocol-version", "mcp-method")
_JSON = re.compile(r"[/+]json\s*(;|$)", re.IGNORECASE)
# Hand-written clients send JSON under any type. A body this short is read whatever it claims to be.
SHORT_BODY = 1024**2


def has_mcp_header(request: http.Request) -> bool:
    return any(name in request.headers for name in _MCP_HEADERS)


def looks_like_mcp(request: http.Request) -> bool:
    """Every MCP client accepts event streams. With a POST it accepts JSON as well, unlike a model's client."""
    accept = request.headers.get("accept", "")
    accepts = _EVENT_STREAM in accept and (request.method == "GET" or "application/json" in accept)
    return request.method in ("GET", "POST") and (accepts or has_mcp_header(request))


def may_hold_calls(request: http.Request) -> bool:
    if request.method != "POST":
        return False
    is_json = _JSON.search(request.headers.get("content-type", "/json")) is not None
    return is_json or 0 < content_length(request) <= SHORT_BODY or looks_like_mcp(request)


def is_read(request: http.Request) -> bool:
    """mitmproxy itself starts to stream a body of unknown length once it has held enough of it."""
    if "content-length" in request.headers:
        return may_hold_calls(request) and content_length(request) <= MAX_REQUEST
    # It may be a long upload, or one half of a dialogue, as in gRPC. So this takes a clearer sign.
    is_json = request.headers.get("content-type", "").partition(";")[0].strip().lower() == "application/json"
    return request.method == "POST" and (is_json or looks_like_mcp(request))


def may_hold_results(request: http.Request, response: http.Response) -> bool:
    """For a request that gave no sign of MCP: any event stream, and the reply to JSON that was too long to read."""
    if request.method == "GET":
        return is_event_stream(response)
    return bool(request.stream) and may_hold_calls(request)


def is_event_stream(response: http.Response) -> bool:
    return _EVENT_STREAM in response.headers.get("content-type", "").lower()


def content_length(message: http.Message) -> int:
    length = message.headers.get("content-length", "")
    return int(length) if length.isdecimal() else 0
