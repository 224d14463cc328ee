"""mitmdump with the addon built in, for the `mcpcap` command. Unlike a script, it is in place before the bind."""

import argparse
import asyncio
import errno
import logging
import re
import signal
import sys
from collections.abc import Sequence
from functools import partial
from typing import NoReturn

from mitmproxy import ctx
from mitmproxy.options import Options
from mitmproxy.tools import cmdline, main
from mitmproxy.tools.dump import DumpMaster

from mcpcap.common.startup import StartupError
from mcpcap.proxy import internals
from mcpcap.proxy.addon import Mcpcap


class Master(DumpMaster):
    def __init__(self, options: Options, terminal: bool = True) -> None:
        """With no `terminal`, it prints nothing and leaves the log to its caller."""
        super().__init__(options, with_termlog=terminal, with_dumper=terminal)
        self.mcpcap = Mcpcap()
        internals.add_as_script(self, self.mcpcap)
        self.started = internals.StartupCheck(self, _fail_in_one_line).passed
        if terminal:
            internals.filter_terminal_log(self, self._is_for_the_log)

    async def run(self) -> None:
        # Bad rules are reported before a port is taken or a line is printed.
        self.mcpcap.check()
        await super().run()

    def _is_for_the_log(self, record: logging.LogRecord) -> bool:
        """An error during start-up is kept back, since `_fail_in_one_line` reports it."""
        # A traceback helps with a bug, and not with a folder that can't be written.
        is_bug = isinstance(record.exc_info, tuple) and not isinstance(record.exc_info[1], OSError | StartupError)
        return self.started.is_set() or record.levelno < logging.ERROR or is_bug


class _DrainingMaster(Master):
    """On SIGTERM it lets the calls in flight finish. Ctrl-C, or a second SIGTERM, still ends it at once."""

    async def run(self) -> None:
        self.addons.add(self.mcpcap.drain)
        self._draining: asyncio.Task[None] | None = None
        if sys.platform != "win32":
            self.event_loop.add_signal_handler(signal.SIGTERM, self._on_sigterm)
        await super().run()

    def _on_sigterm(self) -> None:
        if self.started.is_set() and self._draining is None:
            self._draining = asyncio.create_task(self.mcpcap.drain.drain())
            self._draining.add_done_callback(lambda _: self.should_exit.set())
        else:
            self.should_exit.set()


def _fail_in_one_line(errors: list[logging.LogRecord]) -> None:
    """For an error during start-up, where mitmproxy prints three."""
    for server in internals.servers():
        if getattr(server.last_exception, "errno", None) == errno.EADDRINUSE:
            port = server.mode.listen_port(ctx.options.listen_port)
            raise StartupError(f"port {port} is in use. Stop what has it, or choose another with --listen-port.")
    if errors:
        first_line = errors[0].getMessage().partition("\n")[0]
        raise StartupError(first_line.removeprefix("mcpcap: ").removeprefix("Addon error: "))


def serve(arguments: Sequence[str]) -> None:
    """Runs until it is interrupted. Raises StartupError."""
    for argument in arguments:
        # The commonest slip, which mitmproxy calls only an "invalid server specification".
        if match := re.search(r"(reverse:https?://[^/]+)/[^@]", argument):
            raise StartupError(f"reverse mode takes no path: use --mode {match[1]}, and keep the path in the client")
    main.run(_DrainingMaster, partial(_checked_parser, arguments), arguments)


def _checked_parser(arguments: Sequence[str], options: Options) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = cmdline.mitmdump(options)
    parser.error = _refuse  # type: ignore[method-assign]
    # mitmdump takes any stray word for a filter on the flows that it prints, and we print none.
    if stray := parser.parse_args(arguments).filter_args:
        _refuse(f"unexpected argument {stray[0]!r}; to stand in for a server, use --mode reverse:URL")
    return parser


def _refuse(message: str) -> NoReturn:
    raise StartupError(f"{message} (see `mcpcap serve --help`)")
