"""The host files that `init` writes. The proxy decrypts only the hosts that the rules name, and a file names one."""

import sys
from fnmatch import fnmatchcase
from pathlib import Path

from mcpcap.clients.places import Places
from mcpcap.protocol.url import Url
from mcpcap.rules.match import Rules

_HOST_FILE = """\
# The settings for {key}. While this file exists, mcpcap decrypts TLS to that host.
# With none set, the defaults apply. `mcpcap check {origin}` shows them.

# max_tool_result_bytes: 32KB
# hint: Pass a smaller limit to get less.
# tools:
#   read_file: {{max_tool_result_bytes: off}}
"""

_OTHER_TRAFFIC = {
    "api.githubcopilot.com": "Copilot's model requests",
    "gitlab.com": "git and GitLab's API",
    "huggingface.co": "model downloads and the Hub's API",
    "learn.microsoft.com": "a web site",
    "*.googleapis.com": "Google's other APIs",
}


def write_host_file(url: Url, rules: Rules, folder: Path, places: Places) -> list[str]:
    """Write the host's file unless the user has settled that host already. Returns lines that say which it was."""
    key = url.server_key
    # Only one rule applies to a server, so an empty file would displace the settings of a glob.
    for rule in rules.naming(url.host, url.port):
        if rule.key == key or rule.has_settings:
            return [f"Kept the rule for {key} at {rule.place}"]
    name = key.replace(":", "%3A") if sys.platform == "win32" else key
    file = folder / f"{name}.yaml"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with file.open("x", encoding="utf-8") as stream:
            stream.write(_HOST_FILE.format(key=key, origin=url.origin))
    except FileExistsError:
        # Another `init` has just written it.
        return [f"Kept {places.short(file)}"]
    lines = [f"Wrote {places.short(file)}"]
    if carries := _other_traffic(url):
        lines.append(f"  This host {carries}. The proxy decrypts that too and passes it on.")
        lines.append("  Delete the file to stop that.")
    return lines


def _other_traffic(url: Url) -> str | None:
    for glob, what in _OTHER_TRAFFIC.items():
        if fnmatchcase(url.host, glob):
            return f"also carries other traffic ({what})"
    if url.is_loopback or "mcp" in url.host:
        return None
    return "may also carry other traffic"
