"""The keys under `servers`: which servers each one names, and which of two wins."""

import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from mcpcap.common.hosts import authority, normal_host

STDIO = "stdio:"
DEFAULT_PORTS = {"http": 80, "https": 443}

_ADDRESS = r"(?:(?P<scheme>https?)://)?(?P<host>\[[0-9a-f:.]+\]|[\w.*?-]+)(?::(?P<port>\d{1,9}))?(?P<path>/\S*)?"


class Address(NamedTuple):
    host: str
    """A host or a glob, as `normal_host` spells it."""
    port: int | None = None
    path: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "/".join((authority(self.host, self.port), *self.path))

    def covers(self, host: str, port: int) -> bool:
        return self.port in (None, port) and fnmatchcase(host, self.host)

    def holds(self, path: tuple[str, ...]) -> bool:
        return path[: len(self.path)] == self.path

    def precedence(self) -> tuple[bool, int, bool, int]:
        return not is_glob(self.host), len(self.path), self.port is not None, len(self.host)


def parse_server(key: str) -> Address | str:
    """An address, or `stdio:NAME` as text. Raises ValueError with the cause."""
    # YAML takes the colon of a bare `stdio:` for its own.
    if f"{key}:".lower().startswith(STDIO):
        if not (name := key[len(STDIO) :].strip()):
            raise ValueError("`stdio:` needs the server's name after it; for all of them, write `stdio:*`")
        return STDIO + name
    if re.fullmatch(r"[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*", key, re.IGNORECASE):
        key = f"[{key}]"
    match = re.fullmatch(_ADDRESS, key, re.IGNORECASE)
    if not match:
        raise ValueError("is not a host, a glob, host:port, host:port/path or stdio:NAME")
    port = int(match["port"]) if match["port"] else DEFAULT_PORTS.get((match["scheme"] or "").lower())
    if port is not None and not 0 < port < 65536:
        raise ValueError("the port must be from 1 to 65535")
    path = match["path"] or ""
    if re.search("[*?#]", path):
        raise ValueError("a path takes no glob or query: it covers everything below it")
    host = normal_host(match["host"])
    if not host.isascii() or "" in host.split("."):
        raise ValueError("is not a host name; for all of a domain's hosts, write it like `*.example.com`")
    return Address(host, port, segments(path))


def segments(path: str) -> tuple[str, ...]:
    return tuple(filter(None, path.partition("?")[0].split("/")))


def is_glob(pattern: str) -> bool:
    return any(mark in pattern for mark in "*?[")
