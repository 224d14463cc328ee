"""A bridge is `mcp-remote` under `mcpcap stdio --bridge`: a stdio server that stands for a remote one."""

from collections.abc import Mapping, Sequence

# A bridge sends this header when it goes through a proxy. If that proxy is mcpcap's, it leaves the call alone: the
# wrapper would otherwise cut a cut, and keep that as the original.
BRIDGE_HEADER = "mcpcap-bridge"

# Node reads only the first. Some clients keep some of these from their servers: Gemini CLI, all with CERT in the name.
CA_VARIABLES = ("NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")


def ca_file(environ: Mapping[str, str]) -> str | None:
    """The file of private CAs that the environment names."""
    for variable in CA_VARIABLES:
        if environ.get(variable):
            return environ[variable]
    return None


def bridged_url(command: Sequence[str]) -> str | None:
    """The remote server's URL, among the words that start `mcp-remote`."""
    for word in command:
        if word.lower().startswith(("http://", "https://")):
            return word
    return None
