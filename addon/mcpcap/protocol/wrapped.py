"""Which server a wrapper stands in for. The wrapper asks this, and so does `mcpcap check`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mcpcap.common.bridge import bridged_url
from mcpcap.protocol.identity import Identity, stdio_identity, stdio_name
from mcpcap.protocol.url import Url, parse_url
from mcpcap.rules.address import Address
from mcpcap.rules.load import Scope, stdio_server
from mcpcap.rules.match import Rules, ServerRule


class WrappedServer(NamedTuple):
    identity: Identity
    scope: Scope
    """The host files that concern it."""
    rule: Callable[[Rules], ServerRule]
    url: Url | None = None
    """Set for a bridge."""


def wrapped_server(name: str | None, command: Sequence[str], *, is_bridge: bool) -> WrappedServer:
    """A bridge has the same rules and the same reader as its server has through the proxy. Raises ValueError."""
    if not is_bridge:
        rule_name = stdio_name(name, command)
        return WrappedServer(
            identity=stdio_identity(name, command),
            scope=stdio_server(rule_name),
            rule=lambda rules: rules.stdio(rule_name),
        )
    try:
        url = parse_url(bridged_url(command) or "")
    except ValueError as cause:
        raise ValueError(f"the bridge's URL can't be used: {cause}") from None
    return WrappedServer(
        identity=url.identity,
        scope=lambda server: isinstance(server, Address) and server.covers(url.host, url.port),
        rule=lambda rules: rules.server(url.host, url.port, url.path),
        url=url,
    )
