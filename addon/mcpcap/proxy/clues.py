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
    if request.method == "GET":
        return _EVENT_STREAM in accept or has_mcp_header(request)
    if request.method == "POST":
        return (_EVENT_STREAM in accept and "application/json" in accept) or has_mcp_header(request)
    return False


def may_hold_calls(request: http.Request) -> bool:
    if request.method != "POST":
        return False
    content_type = request.headers.get("content-type")
    is_json = content_type is None or _JSON.search(content_type) is not None
    return is_json or 0 < content_length(request) <= SHORT_BODY or looks_like_mcp(request)


def is_read(request: http.Request) -> bool:
    """Whether to hold a request's body and read it. If one of unknown length grows too long, mitmproxy streams it."""
    if "content-length" in request.headers:
        return may_hold_calls(request) and content_length(request) <= MAX_REQUEST
    # A body of unknown length may be a long upload, or one half of a gRPC dialogue. So holding it takes a clearer sign.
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
