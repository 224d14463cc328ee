"""What a server is called: in logs, and in the name of its reader."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from mcpcap.common.hosts import authority, normal_host
from mcpcap.rules.address import STDIO


@dataclass(frozen=True, slots=True)
class Identity:
    label: str
    """For logs and statistics, so it holds no path, query or argument."""
    reader: str
    """The reader's tool name. It differs between servers, since some clients merge all tools and refuse duplicates."""


def http_identity(host: str, port: int, path: str) -> Identity:
    """The server at a URL. On the 2024-11-05 transport that is the URL of the event stream."""
    label = authority(normal_host(host), port)
    return Identity(label, _reader_name(label + path.partition("?")[0].rstrip("/")))


def stdio_name(name: str | None, command: Sequence[str]) -> str:
    return name or PurePath(command[0]).name


def stdio_identity(name: str | None, command: Sequence[str]) -> Identity:
    label = STDIO + stdio_name(name, command)
    # Many unnamed servers share a base name such as `npx`; their arguments tell them apart.
    return Identity(label, _reader_name(label if name else "\0".join(command)))


def _reader_name(seed: str) -> str:
    return "mcpcap_read_" + hashlib.sha256(seed.encode(errors="replace")).hexdigest()[:4]
