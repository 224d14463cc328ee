"""Under `mcpcap run`, sends each request on by the route that the client would have taken without us."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import unquote_to_bytes, urlsplit

from mitmproxy import http
from mitmproxy.connection import Server
from mitmproxy.exceptions import AddonHalt

from mcpcap.common.hosts import authority, covers_loopback, host_of, is_loopback, no_proxy_entries
from mcpcap.common.startup import StartupError
from mcpcap.proxy.internals import NextLayer, bypass_upstream_proxy
from mcpcap.proxy.tunnel import MAX_REQUEST_LINE

_CONNECT = re.compile(rb"CONNECT (?P<host>\S+):(?P<port>\d{1,5}) ")


@dataclass(frozen=True)
class Hop:
    """A proxy that the environment names."""

    scheme: Literal["http", "https"]
    address: tuple[str, int]
    authorization: str | None = field(repr=False)

    @property
    def url(self) -> str:
        return f"{self.scheme}://{authority(*self.address)}"


class Routes:
    """What HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY say. Raises StartupError for a proxy that we can't use."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        skipped = no_proxy_entries(environ.get("no_proxy") or environ.get("NO_PROXY", ""))
        self._skips_loopback = any(map(covers_loopback, skipped))
        self.plain = None if "*" in skipped else _hop(environ, "http_proxy")
        self.secure = None if "*" in skipped else _hop(environ, "https_proxy")

    def hop(self, host: str, *, secure: bool) -> Hop | None:
        """The proxy to go through, or None to go direct."""
        # The rest of NO_PROXY needs no check here: the client keeps it, and so never sends us those hosts.
        hop = self.secure if secure else self.plain
        if hop is None or not is_loopback(host):
            return hop
        # To a proxy on another machine, loopback is that machine.
        if self._skips_loopback or not is_loopback(hop.address[0]):
            return None
        return hop


class Chain:
    """For a listener in upstream mode, which by itself would send everything to one proxy."""

    name = "mcpcap.chain"

    def __init__(self, routes: Routes) -> None:
        self._routes = routes

    def next_layer(self, nextlayer: NextLayer) -> None:
        if nextlayer.context.server.address:
            return
        data = nextlayer.data_client()
        is_unfinished_request_line = data[:1].isalpha() and b"\n" not in data and len(data) < MAX_REQUEST_LINE
        if is_unfinished_request_line:
            # mitmproxy asks again when more of the line has come.
            raise AddonHalt
        # Once it is read in upstream mode, a CONNECT can no longer go direct.
        if connect := _CONNECT.match(data):
            host = host_of(connect["host"].decode("latin-1")) or ""
            if self._tunnel_hop(host, int(connect["port"])) is None:
                bypass_upstream_proxy(nextlayer)

    def http_connect(self, flow: http.HTTPFlow) -> None:
        if hop := self._tunnel_hop(flow.request.host, flow.request.port):
            flow.server_conn.via = (hop.scheme, hop.address)

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        for hop in (self._routes.secure, self._routes.plain):
            if hop and hop.address == flow.server_conn.address:
                _authorize(flow.request, hop)
                return

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        # Inside a tunnel, the route is settled.
        if flow.server_conn.address:
            return
        hop = self._routes.hop(request.host, secure=request.scheme == "https")
        via = (hop.scheme, hop.address) if hop else None
        flow.server_conn = Server(address=(request.host, request.port), via=via)
        if hop and request.scheme == "http":
            _authorize(request, hop)
        else:
            # The server itself reads this request, and only a proxy expects a whole URL in it.
            request.authority = ""

    def _tunnel_hop(self, host: str, port: int) -> Hop | None:
        # A tunnel to port 80 is Node's way of making a plain request.
        return self._routes.hop(host, secure=port != 80)


def _authorize(request: http.Request, hop: Hop) -> None:
    if hop.authorization:
        request.headers["Proxy-Authorization"] = hop.authorization


def _hop(environ: Mapping[str, str], variable: str) -> Hop | None:
    """The proxy in the first of a variable's spellings that is set, or else in ALL_PROXY."""
    names = (variable, variable.upper(), "all_proxy", "ALL_PROXY")
    name = next((name for name in names if environ.get(name)), None)
    if name is None:
        return None
    value = environ[name].strip()
    # The messages leave out the value, which may hold a password.
    not_a_url = StartupError(f"{name} is not a URL such as http://proxy.example.com:3128")
    try:
        url = urlsplit(value if "://" in value else f"http://{value}")
        port = url.port
    except ValueError:
        raise not_a_url from None
    if not url.hostname:
        raise not_a_url
    if url.scheme not in ("http", "https"):
        raise StartupError(f"{name} names a {url.scheme} proxy, and mcpcap can chain only to an http or https one")
    authorization = None
    if url.username:
        credentials = unquote_to_bytes(f"{url.username}:{url.password or ''}")
        authorization = f"Basic {base64.b64encode(credentials).decode()}"
    if url.scheme == "https":
        return Hop("https", (url.hostname, port or 443), authorization)
    return Hop("http", (url.hostname, port or 80), authorization)
