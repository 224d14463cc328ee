"""Keeps the proxy's ports on loopback, unless the user has named another address."""

from mitmproxy import connection, ctx
from mitmproxy.proxy.mode_specs import ProxyMode

from mcpcap.common.hosts import authority, is_loopback
from mcpcap.proxy.internals import servers

_DIALLED_MODES = {"regular", "upstream", "reverse", "socks5"}


class Listener:
    """mitmdump binds every interface before it loads a script, so a script can only move the port afterwards."""

    name = "mcpcap.listener"

    async def move_to_loopback(self) -> None:
        for server in servers():
            if _meant_for_loopback(server.mode) and not all(is_loopback(host) for host, *_ in server.listen_addrs):
                await server.stop()
                await server.start()

    def client_connected(self, client: connection.Client) -> None:
        """Refuses a peer from another machine that got in before the move."""
        mode = client.proxy_mode
        # In the modes that capture traffic, such as `local`, this machine's own programs have other addresses.
        if mode.type_name not in _DIALLED_MODES:
            return
        if _meant_for_loopback(mode) and not is_loopback(client.peername[0]):
            client.error = "mcpcap listens on loopback only"


def listen_addresses() -> list[str]:
    addresses = [authority(host, port) for server in servers() for host, port, *_ in server.listen_addrs]
    return list(dict.fromkeys(addresses))


def _meant_for_loopback(mode: ProxyMode) -> bool:
    return is_loopback(mode.listen_host(ctx.options.listen_host))
