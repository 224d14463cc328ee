"""mitmdump with the addon built in, for the `mcpcap` command. Unlike a script, it is in place before the bind."""

import argparse
import asyncio
import errno
import logging
import re
from collections.abc import Sequence
from functools import partial
from typing import NoReturn

from mitmproxy import ctx
from mitmproxy.addons.errorcheck import ErrorCheck
from mitmproxy.options import Options
from mitmproxy.tools import cmdline, main
from mitmproxy.tools.dump import DumpMaster

from mcpcap.proxy.addon import Mcpcap
from mcpcap.proxy.listener import proxyserver
from mcpcap.startup import StartupError


class Master(DumpMaster):
    def __init__(self, options: Options, terminal: bool = True) -> None:
        super().__init__(options, with_termlog=terminal, with_dumper=terminal)
        self.mcpcap = Mcpcap()
        self.add_as_script(self.mcpcap)

        theirs = self.addons.get("errorcheck")
        theirs.finish()
        self.addons.remove(theirs)
        check = _StartupCheck()
        self.addons.add(check)
        self.started = check.passed
        if terminal:
            self.addons.get("termlog").logger.addFilter(check.is_for_the_log)

    def add_as_script(self, addon: object) -> None:
        """Puts an addon where scripts go: ahead of the addon that picks each connection's next layer."""
        chain = self.addons.chain
        chain.insert(chain.index(self.addons.get("nextlayer")), self.addons.register(addon))

    async def run(self) -> None:
        # Before a port is taken, and a line printed.
        self.mcpcap.check()
        await super().run()


class _StartupCheck(ErrorCheck):
    """Turns an error during start-up into one line, where mitmproxy prints three."""

    name = "errorcheck"

    def __init__(self) -> None:
        super().__init__()
        self.passed = asyncio.Event()

    def is_for_the_log(self, record: logging.LogRecord) -> bool:
        # A traceback helps with a bug, and not with a folder that can't be written.
        is_bug = isinstance(record.exc_info, tuple) and not isinstance(record.exc_info[1], OSError)
        return self.passed.is_set() or record.levelno < logging.ERROR or is_bug

    def finish(self) -> None:
        super().finish()  # type: ignore[no-untyped-call]
        self.passed.set()

    async def shutdown_if_errored(self) -> None:
        # Gives the user's own scripts their turn to load, as mitmproxy's check does.
        await asyncio.sleep(0)
        for server in proxyserver().servers:
            if getattr(server.last_exception, "errno", None) == errno.EADDRINUSE:
                port = server.mode.listen_port(ctx.options.listen_port)
                raise StartupError(f"port {port} is in use. Stop what has it, or choose another with --listen-port.")
        if self.logger.has_errored:
            raise StartupError(self.logger.has_errored[0].getMessage().removeprefix("mcpcap: ").partition("\n")[0])


def serve(arguments: Sequence[str]) -> None:
    """Runs until it is interrupted. Raises StartupError or RulesError."""
    for argument in arguments:
        # The commonest slip, which mitmproxy calls only an "invalid server specification".
        if match := re.search(r"(reverse:https?://[^/]+)/[^@]", argument):
            raise StartupError(f"reverse mode takes no path: use --mode {match[1]}, and keep the path in the client")
    main.run(Master, partial(_checked_parser, arguments), arguments)


def _checked_parser(arguments: Sequence[str], options: Options) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = cmdline.mitmdump(options)
    parser.error = _refuse  # type: ignore[method-assign]
    # mitmdump takes any stray word for a filter on the flows that it prints, and we print none.
    if stray := parser.parse_args(arguments).filter_args:
        _refuse(f"unexpected argument {stray[0]!r}; to stand in for a server, use --mode reverse:URL")
    return parser


def _refuse(message: str) -> NoReturn:
    raise StartupError(f"{message} (see `mcpcap serve --help`)")
