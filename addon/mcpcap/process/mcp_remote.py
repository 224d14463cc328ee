"""Starts `mcp-remote`, for `mcpcap stdio --bridge`.

A client's config holds only what differs between servers. The rest of the command and of its environment is added here,
where no client expands it.
"""

import contextlib
import os

from mcpcap.common.bridge import BRIDGE_HEADER, bridged_url, ca_file
from mcpcap.common.startup import EXIT_USAGE, StartupError
from mcpcap.process.child import Child

# Its own timeouts would end a slow call or a quiet stream after five minutes. The client says how long to wait.
_NO_TIMEOUTS = ("--headers-timeout", "0", "--body-timeout", "0")
_DEFAULT_ENVIRONMENT = {
    # Once npx has the pinned version, a start needs no registry.
    "npm_config_prefer_offline": "true",
    "npm_config_update_notifier": "false",
    # Most clients trust the system's CAs, and Node by itself doesn't.
    "NODE_USE_SYSTEM_CA": "1",
}


def start(command: list[str], *, headers: list[str], bearer: str | None, ca: str | None) -> Child:
    """Raises StartupError.

    Each of `headers` is NAME=VARIABLE, and `bearer` is the variable that holds a token. `ca` is the file of private CAs
    for when the environment names none.
    """
    url = bridged_url(command)
    if url is None:
        raise StartupError("--bridge needs a command of mcp-remote, with the server's URL", EXIT_USAGE)
    program, *arguments = command
    arguments += _connection_flags(url) + _header_flags(headers, bearer)
    environment = _DEFAULT_ENVIRONMENT | dict(os.environ)
    if trusted := ca_file(os.environ) or ca:
        environment["NODE_EXTRA_CA_CERTS"] = os.path.abspath(trusted)

    if os.path.isabs(program) and os.path.exists(program):
        # npx needs the `node` beside it, and desktop apps start their servers with a short PATH.
        environment["PATH"] = os.path.dirname(program) + os.pathsep + os.environ.get("PATH", os.defpath)
    elif os.path.isabs(program):
        # A version manager has removed that Node. There may be another on the PATH.
        program = os.path.basename(program)

    # In a project, npx would obey its `.npmrc` and `package.json`, and hand the user's tokens to its own packages.
    with contextlib.chdir(os.path.expanduser("~")):
        return Child([program, *arguments], environment, piped=True)


def _connection_flags(url: str) -> list[str]:
    flags = list(_NO_TIMEOUTS)
    if url.lower().startswith("http://"):
        flags.append("--allow-http")
    if any(value for name, value in os.environ.items() if name.lower() in ("http_proxy", "https_proxy")):
        # mcp-remote keeps a login for each set of `--header` flags. A header from a command leaves the login as it is.
        flags += ["--enable-proxy", "--header-command", f"echo {BRIDGE_HEADER}:1"]
    return flags


def _header_flags(headers: list[str], bearer: str | None) -> list[str]:
    """mcp-remote fills in ${VARIABLE} itself, so no header's value is ever in a command line."""
    flags = []
    for header in headers:
        name, _, variable = header.partition("=")
        if os.environ.get(variable):
            flags += ["--header", f"{name}:${{{variable}}}"]
    if bearer and os.environ.get(bearer):
        flags += ["--header", f"Authorization:Bearer ${{{bearer}}}"]
    return flags
