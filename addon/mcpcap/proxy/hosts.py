"""Questions about host names, as they come in headers, options and socket addresses."""

import ipaddress
import re
from functools import lru_cache

_AUTHORITY = re.compile(
    r"(?:[a-z][a-z0-9+.-]*://)?(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[\w.*?-]+))(?::\d*)?/?", re.ASCII
)


def host_of(text: str) -> str | None:
    """The lower-case host in `host`, `host:port` or `scheme://host:port`. None if the text is anything else."""
    text = text.strip().lower()
    if _address(text):
        return text
    match = _AUTHORITY.fullmatch(text)
    return (match["v6"] or match["name"].removesuffix(".")) if match else None


@lru_cache(256)
def is_loopback(host: str) -> bool:
    if address := _address(host):
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback
    # RFC 6761 reserves these names for loopback.
    return host == "localhost" or host.endswith(".localhost")


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
