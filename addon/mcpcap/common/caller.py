"""Who sent a request to a proxy that may serve several people."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True, repr=False)
class Caller:
    """It holds secrets, so it has no `repr`. Where mcpcap serves one user, None stands in its place."""

    server: str
    """The server that the request is for."""
    credentials: Mapping[str, str]
    """All that the server may know the caller by. The keys, such as the name of a header, are no secret."""
    session: str | None = None
