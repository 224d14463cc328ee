"""Host names as they come in rules, headers, options, socket addresses and NO_PROXY."""

import re
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

_AUTHORITY = re.compile(r"(?:[a-z][a-z0-9+.-]*://)?(\[[0-9a-f:.]+\]|[\w.*?-]+)(?::\d*)?/?", re.ASCII | re.IGNORECASE)


def normal_host(host: str) -> str:
    """One spelling for each host: lower case, ASCII, no final dot, and IPv6 compressed and without brackets."""
    host = host.lower().strip("[]").removesuffix(".")
    try:
        if ":" in host:
            return str(IPv6Address(host))
        return host if host.isascii() else host.encode("idna").decode()
    except ValueError:
        return host


def authority(host: str, port: int | None = None) -> str:
    """As a URL writes them, with an IPv6 address in brackets."""
    name = f"[{host}]" if ":" in host else host
    return name if port is None else f"{name}:{port}"


def host_of(text: str) -> str | None:
    """The normal host in `host`, `host:port` or `scheme://host:port`. None if the text is anything else."""
    text = text.strip()
    if _address(text):
        return normal_host(text)
    match = _AUTHORITY.fullmatch(text)
    return normal_host(match[1]) if match else None


@lru_cache(256)
def is_loopback(host: str) -> bool:
    host = normal_host(host)
    if address := _address(host):
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback
    # RFC 6761 reserves these names for loopback.
    return host == "localhost" or host.endswith(".localhost")


def no_proxy_entries(value: str) -> list[str]:
    return value.replace(",", " ").split()


def covers_loopback(entry: str) -> bool:
    """Whether an entry of NO_PROXY, in any runtime's spelling, would send loopback past the proxy."""
    if entry in ("*", "<local>") or (entry.startswith("127.") and "*" in entry):
        return True
    return is_loopback(host_of(entry.partition("/")[0].lstrip("*.")) or "")


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
