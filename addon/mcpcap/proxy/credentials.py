"""Who a request comes from, for a proxy that may serve several people.

A server may know its callers by any header. So every header counts as a credential, but for those that are known to be
none. A mistake in that list one way costs a caller the reader, and the other way would give away another's data.
"""

import re
import secrets
from collections import defaultdict
from dataclasses import replace

from mitmproxy import ctx, http
from mitmproxy.proxy.mode_specs import ProxyMode, ReverseMode

from mcpcap.common.caller import Caller
from mcpcap.common.hosts import authority, host_of, is_loopback, normal_host

# Headers that describe the message, the connection or the client's software.
_OF_THE_MESSAGE = (
    r"accept(-charset|-encoding|-language)?|content-(digest|encoding|length|md5|type)|transfer-encoding|te|expect|host"
    r"|connection|proxy-connection|keep-alive|cache-control|pragma|priority|date|origin|referer|user-agent|dnt"
    r"|sec-(ch|fetch|gpc)\b.*|x-stainless-.*|last-event-id|mcp-(method|name|param-.*|protocol-version|session-id)"
)
# Those that load balancers add about the way that it came.
_OF_THE_ROUTE = (
    r"via|forwarded|x-(original-)?forwarded-(for|host|port|proto|scheme|server)|x-real-ip|true-client-ip|x-scheme"
    r"|cdn-loop|cf-(connecting-ip|ipcountry|ray|visitor)|x-envoy-(attempt-count|expected-rq-timeout-ms|external-address)"
)
# Those that are new with each request: its id, its trace, and a proof that goes with a token in another header.
_OF_ONE_REQUEST = (
    r"(.*-)?(request|correlation|invocation|trace|span)-?id|x-request-start|idempotency-key"
    r"|traceparent|tracestate|baggage|b3|x-b3-.*|sentry-trace|x-cloud-trace-context|x-datadog-.*|newrelic|dpop"
)
_NO_CREDENTIAL = re.compile(f"{_OF_THE_MESSAGE}|{_OF_THE_ROUTE}|{_OF_ONE_REQUEST}")
# The cookies of load balancers, which renew them as they please.
_ROUTING_COOKIE = re.compile(r"AWSALB(TG)?(CORS)?|GCLB|ARRAffinity(SameSite)?|__cf_bm|__cflb|_cfuvid")

_QUERY = "query in its URL"


def may_serve_several() -> bool:
    """Whether any of this proxy's ports is in reverse mode, or listens beyond loopback."""
    modes = map(ProxyMode.parse, ctx.options.mode)
    default_host = ctx.options.listen_host
    return any(isinstance(mode, ReverseMode) or not is_loopback(mode.listen_host(default_host)) for mode in modes)


def identify(request: http.Request) -> Caller:
    path, _, query = request.path.partition("?")
    credentials = _in_headers(request)
    if query:
        credentials[_QUERY] = query
    address = authority(normal_host(request.host), request.port)
    # One address may have several servers behind it, which `Host` chooses from.
    server = f"{request.scheme}://{address}{path.rstrip('/')} {host_of(request.host_header or '')}"
    return Caller(server, credentials, session=request.headers.get("mcp-session-id") or None)


def of_legacy_stream(opener: Caller) -> Caller:
    """An event stream of 2024-11-05 is a session, which lasts as long as it does."""
    return replace(opener, session=secrets.token_hex())


def with_legacy_post(of_stream: Caller, post: http.Request) -> Caller:
    """Some clients send their credentials only with the POSTs. The URL of those is the server's, and holds none."""
    return replace(of_stream, credentials={**of_stream.credentials, **_in_headers(post)})


def _in_headers(request: http.Request) -> dict[str, str]:
    found = defaultdict(list)
    for name, value in request.headers.items(multi=True):
        name = name.lower()
        if name == "cookie":
            for cookie in map(str.strip, value.split(";")):
                cookie_name, equals, _ = cookie.partition("=")
                if not _ROUTING_COOKIE.fullmatch(cookie_name):
                    # A cookie that has no name is all secret.
                    found[f"cookie {cookie_name}" if equals else "cookie"].append(cookie)
        elif not _NO_CREDENTIAL.fullmatch(name):
            found[f"header {name}"].append(value)
    return {place: "\n".join(values) for place, values in found.items()}
