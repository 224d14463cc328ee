"""Requests to the forward proxy's own address: `/proxy.pac`, and those that would go round in a loop."""

import json
from collections.abc import Callable

from mitmproxy import http
from mitmproxy.connection import Address, Client
from mitmproxy.proxy.mode_specs import ProxyMode, RegularMode, UpstreamMode
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from mcpcap.common.hosts import authority, is_loopback, normal_host
from mcpcap.proxy.health import healthy, is_probe
from mcpcap.runtime.runtime import Runtime

# The oldest JavaScript will do: Windows evaluates this with JScript.
_SCRIPT = """\
function FindProxyForURL(url, host) {
  var named = %s;
  host = host.toLowerCase().replace(/^\\[|\\]$|\\.$/g, "");
  for (var i = 0; i < named.length; i++) {
    if (shExpMatch(host, named[i])) return %s;
  }
  return %s;
}
"""
_ADVICE = (
    "mcpcap: this is a forward proxy, and serves only /proxy.pac and /mcpcap/health itself. Set it as the client's "
    "proxy, or start it with --mode reverse:URL to stand in for one server.\n"
)


def pac_script(patterns: list[str], proxy: str, otherwise: str) -> str:
    # Named hosts get no fallback to DIRECT: with the proxy down, their results would pass uncapped and unnoticed.
    return _SCRIPT % (json.dumps(patterns), json.dumps(f"PROXY {proxy}"), json.dumps(otherwise))


class Pac:
    name = "mcpcap.pac"

    def __init__(self, get_runtime: Callable[[], Runtime]) -> None:
        self._get_runtime = get_runtime
        # Our own ends of connections to ourselves, made for a name that mitmproxy didn't know to be its own.
        self._looped: set[Address | None] = set()

    def server_connected(self, data: ServerConnectionHookData) -> None:
        if data.server.peername == data.client.sockname:
            self._looped.add(data.server.sockname)

    def server_disconnected(self, data: ServerConnectionHookData) -> None:
        self._looped.discard(data.server.sockname)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if not self._is_for_the_proxy(flow):
            return
        flow.request.stream = False
        if flow.request.path.partition("?")[0] == "/proxy.pac":
            flow.response = self._pac_file(flow.client_conn)
        elif is_probe(flow.request):
            flow.response = healthy()
        else:
            flow.response = http.Response.make(404, _ADVICE, {"Content-Type": "text/plain; charset=utf-8"})

    def _is_for_the_proxy(self, flow: http.HTTPFlow) -> bool:
        client, request = flow.client_conn, flow.request
        host, port = client.sockname[:2]
        if request.port != port or not isinstance(client.proxy_mode, RegularMode | UpstreamMode):
            return False
        # Another program may listen on 127.0.0.2:8080, so no loopback address but our own counts. `localhost` does.
        is_localhost = normal_host(request.host).endswith("localhost") and is_loopback(request.host)
        return request.host == host or is_localhost or client.peername in self._looped

    def _pac_file(self, client: Client) -> http.Response:
        script = pac_script(
            self._get_runtime().watcher.rules.host_patterns(),
            proxy=authority(*client.sockname[:2]),
            otherwise=_route_of_the_rest(client.proxy_mode),
        )
        headers = {"Content-Type": "application/x-ns-proxy-autoconfig", "Cache-Control": "no-cache"}
        return http.Response.make(200, script, headers)


def _route_of_the_rest(mode: ProxyMode) -> str:
    if isinstance(mode, UpstreamMode):
        return f"{'HTTPS' if mode.scheme == 'https' else 'PROXY'} {authority(*mode.address)}"
    return "DIRECT"
