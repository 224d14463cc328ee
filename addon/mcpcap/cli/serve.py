"""`mcpcap serve`: mitmdump with the addon loaded."""

from mcpcap.proxy import master


def run(settings: list[str], mitmdump_arguments: list[str]) -> int:
    """`settings` are mitmproxy's options, as for `--set`. Returns when the proxy is interrupted."""
    master.serve([f"--set={setting}" for setting in settings] + mitmdump_arguments)
    return 0
