"""Reverse mode: checks `Host` and `Origin`, and keeps the client from being redirected around the proxy."""

import logging
from fnmatch import fnmatchcase
from functools import lru_cache

from mitmproxy import ctx, http
from mitmproxy.exceptions import OptionsError
from mitmproxy.proxy.mode_specs import ReverseMode

from mcpcap.common.hosts import authority, host_of, is_loopback, no_proxy_entries, normal_host
from mcpcap.common.printable import printable
from mcpcap.proxy.internals import NextLayer, keep_host_header
from mcpcap.rules.address import DEFAULT_PORTS

logger = logging.getLogger("mcpcap")


class Reverse:
    """mitmproxy accepts any `Host` and rewrites it, which defeats the server's own check against DNS rebinding."""

    name = "mcpcap.reverse"

    def __init__(self) -> None:
        # Copies, since each read of an option makes a deep copy.
        self._allowed: tuple[str, ...] = ()
        self._listen_host = ""
        self._keep_host = False

    def configure(self, updated: set[str]) -> None:
        if updated & {"mcpcap_allowed_hosts", "listen_host", "keep_host_header"}:
            self._allowed = parse_allowed_hosts(ctx.options.mcpcap_allowed_hosts)
            self._listen_host = ctx.options.listen_host
            self._keep_host = ctx.options.keep_host_header

    def next_layer(self, nextlayer: NextLayer) -> None:
        context = nextlayer.context
        if isinstance(context.client.proxy_mode, ReverseMode):
            # So that `Host` reaches our hook as the client wrote it.
            keep_host_header(context)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        client, request = flow.client_conn, flow.request
        if flow.response is not None or not isinstance(client.proxy_mode, ReverseMode):
            return
        own = (client.sockname[0], normal_host(client.proxy_mode.listen_host(self._listen_host)))
        host, origin = request.host_header or "", request.headers.get("Origin")
        if not is_allowed(host, own, self._allowed):
            _refuse(flow, "Host", host)
        elif origin is not None and not is_allowed(origin, own, self._allowed):
            _refuse(flow, "Origin", origin)
        elif not self._keep_host:
            request.host_header = _usual_authority(request)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        """Servers redirect `/mcp` to `/mcp/` by their own address; a client that followed would go uncapped."""
        request, response = flow.request, flow.response
        assert response
        is_redirect = 300 <= response.status_code < 400
        if not is_redirect or not isinstance(flow.client_conn.proxy_mode, ReverseMode):
            return
        location = response.headers.get("Location", "")
        for name in (authority(request.host, request.port), _usual_authority(request)):
            path = location.removeprefix(f"{request.scheme}://{name}")
            # A path that starts with two slashes would be read as another host.
            if path != location and path.startswith("/") and not path.startswith(("//", "/\\")):
                response.headers["Location"] = path


def _usual_authority(request: http.Request) -> str:
    """The server's name as a URL usually has it: without the port, if that is the scheme's own."""
    if request.port == DEFAULT_PORTS.get(request.scheme):
        return authority(request.host)
    return authority(request.host, request.port)


def parse_allowed_hosts(entries: list[str]) -> tuple[str, ...]:
    """Each may be a list, written as in NO_PROXY."""
    hosts = []
    for entry in no_proxy_entries(",".join(entries)):
        host = host_of(entry)
        if host is None:
            raise OptionsError(f"mcpcap_allowed_hosts: {entry!r} is not a host name, a glob or an origin")
        hosts.append(host)
    return tuple(hosts)


@lru_cache(256)
def is_allowed(header: str, own: tuple[str, ...], allowed: tuple[str, ...]) -> bool:
    """`own` has the proxy's own addresses, and `allowed` the globs of the option."""
    host = host_of(header)
    if not host:
        return False
    return is_loopback(host) or host in own or any(fnmatchcase(host, glob) for glob in allowed)


def _refuse(flow: http.HTTPFlow, header: str, value: str) -> None:
    shown = printable(host_of(value) or "(not a host)")
    reason = f"mcpcap: refused {header} {shown}. If it is yours, add it to the option mcpcap_allowed_hosts."
    logger.warning("%s", reason)
    flow.response = http.Response.make(403, reason + "\n", {"Content-Type": "text/plain; charset=utf-8"})
    if flow.request.stream and flow.killable:
        # mitmproxy can't answer a request that is large enough to stream.
        flow.kill()
