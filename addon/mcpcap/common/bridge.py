"""A bridge is `mcp-remote` under `mcpcap stdio --bridge`: a stdio server that stands for a remote one."""

from collections.abc import Sequence

# A bridge sends this header when it goes through a proxy. If that proxy is mcpcap's, it leaves the call alone: the
# wrapper would otherwise cut a cut, and keep that as the original.
BRIDGE_HEADER = "mcpcap-bridge"


def bridged_url(command: Sequence[str]) -> str | None:
    """The remote server's URL, among the words that start `mcp-remote`."""
    for word in command:
        if word.lower().startswith(("http://", "https://")):
            return word
    return None
