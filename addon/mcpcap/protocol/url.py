"""A server's URL, reduced to what the rules match."""

import re
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import NamedTuple
from urllib.parse import urlsplit

from mcpcap.common.hosts import is_loopback, no_proxy_entries, normal_host
from mcpcap.protocol.identity import Identity, http_identity
from mcpcap.rules.address import DEFAULT_PORTS, Address
from mcpcap.rules.match import Rules

# The host becomes a file's name and a rule, so it may be neither a path nor a glob.
_HOST = re.compile(r"(?=.{1,240}$)[a-z0-9_-]+(\.[a-z0-9_-]+)*|[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*")


class Url(NamedTuple):
    scheme: str
    host: str
    port: int
    path: str
    """Some servers keep a token here, so it is for matching and not for showing."""

    @property
    def origin(self) -> str:
        port = None if self.port == DEFAULT_PORTS[self.scheme] else self.port
        return f"{self.scheme}://{Address(self.host, port)}"

    @property
    def identity(self) -> Identity:
        return http_identity(self.host, self.port, self.path)

    @property
    def is_loopback(self) -> bool:
        # People copy the address that a server says it listens on.
        return is_loopback(self.host) or self.host in ("0.0.0.0", "::")

    def is_read(self, rules: Rules) -> bool:
        """Whether the forward proxy sees inside its traffic."""
        return self.scheme == "http" or rules.decrypts(self.host, self.port)

    def is_listed(self, no_proxy: str) -> bool:
        """Whether NO_PROXY names this host or its domain or network, in any runtime's spelling."""
        for entry in no_proxy_entries(no_proxy.lower()):
            domain = re.sub(rf"^[*.]+|:{self.port}$", "", entry)
            if f".{self.host}".endswith(f".{domain}"):
                return True
            with suppress(ValueError):
                if ip_address(self.host) in ip_network(entry, strict=False):
                    return True
        return False

    @property
    def server_key(self) -> str:
        """What to name it by in the rules. Loopback is everyone's host, so there the port counts."""
        return str(Address(self.host, self.port if self.is_loopback else None))


def parse_url(text: str) -> Url:
    """Raises ValueError with a cause that doesn't quote the URL."""
    try:
        parts = urlsplit(text.strip())
        host, port = normal_host(parts.hostname or ""), parts.port
    except ValueError:
        raise ValueError("its host or port isn't valid") from None
    if parts.scheme not in DEFAULT_PORTS:
        raise ValueError("it doesn't start with http:// or https://")
    if port == 0 or not _HOST.fullmatch(host):
        raise ValueError("its host or port isn't valid")
    return Url(parts.scheme, host, port or DEFAULT_PORTS[parts.scheme], parts.path)
