"""Completes the command and the environment of `mcp-remote`, for `mcpcap stdio --bridge`.

A client's config holds only what differs between servers. The rest is added here, where no client expands it.
"""

import os
from collections.abc import Mapping

from mcpcap.common.bridge import BRIDGE_HEADER, bridged_url, ca_file
from mcpcap.common.startup import EXIT_USAGE, StartupError

# Its own timeouts would end a slow call or a quiet stream after five minutes. The client says how long to wait.
_NO_TIMEOUTS = ("--headers-timeout", "0", "--body-timeout", "0")
_DEFAULT_ENVIRONMENT = {
    # Once npx has the pinned version, a start needs no registry.
    "npm_config_prefer_offline": "true",
    "npm_config_update_notifier": "false",
    # Most clients trust the system's CAs, and Node by itself doesn't.
    "NODE_USE_SYSTEM_CA": "1",
}


def complete(
    command: list[str], environ: Mapping[str, str], *, headers: list[str], bearer: str | None, ca: str | None
) -> tuple[list[str], dict[str, str]]:
    """Raises StartupError.

    Each of `headers` is NAME=VARIABLE, and `bearer` is the variable that holds a token. `ca` is the file of private CAs
    for when the environment names none.
    """
    url = bridged_url(command)
    if url is None:
        raise StartupError("--bridge needs a command of mcp-remote, with the server's URL", EXIT_USAGE)
    program, *arguments = command
    environment = _DEFAULT_ENVIRONMENT | dict(environ)
    if trusted := ca_file(environ) or ca:
        environment["NODE_EXTRA_CA_CERTS"] = trusted

    if os.path.isabs(program) and os.path.exists(program):
        # npx needs the `node` beside it, and desktop apps start their servers with a short PATH.
        environment["PATH"] = os.path.dirname(program) + os.pathsep + environ.get("PATH", os.defpath)
    elif os.path.isabs(program):
        # A version manager has removed that Node. There may be another on the PATH.
        program = os.path.basename(program)

    arguments += _NO_TIMEOUTS
    if url.lower().startswith("http://"):
        arguments.append("--allow-http")
    if any(value for name, value in environ.items() if name.lower() in ("http_proxy", "https_proxy")):
        # A header from a command isn't part of the key under which mcp-remote keeps a login, as one from `--header` is.
        arguments += ["--enable-proxy", "--header-command", f"echo {BRIDGE_HEADER}:1"]

    # mcp-remote fills in ${VARIABLE} itself, so no header's value is ever in a command line.
    for header in headers:
        name, _, variable = header.partition("=")
        if environ.get(variable):
            arguments += ["--header", f"{name}:${{{variable}}}"]
    if bearer and environ.get(bearer):
        arguments += ["--header", f"Authorization:Bearer ${{{bearer}}}"]
    return [program, *arguments], environment
