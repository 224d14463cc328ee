"""The addon that mitmproxy loads: its options, the life of its runtime, and the order of its parts."""

import asyncio
import logging
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from mitmproxy import ctx
from mitmproxy.addonmanager import Loader
from mitmproxy.exceptions import OptionsError

from mcpcap.common.limits import MAX_REQUEST
from mcpcap.common.startup import NO_RULES_FILE, StartupError
from mcpcap.proxy import internals, trust
from mcpcap.proxy.drain import Drain
from mcpcap.proxy.failures import FailedFlows
from mcpcap.proxy.flows import Flows
from mcpcap.proxy.folders import turn_at_ca
from mcpcap.proxy.handshake import Handshake
from mcpcap.proxy.health import Health
from mcpcap.proxy.listener import Listener, listen_addresses
from mcpcap.proxy.logs import Logs
from mcpcap.proxy.pac import Pac
from mcpcap.proxy.reverse import Reverse
from mcpcap.proxy.tunnel import Tunnel
from mcpcap.rules.load import RulesError, http_servers
from mcpcap.runtime.runtime import Runtime, keep_house, rules_path, store_path

logger = logging.getLogger("mcpcap")

OPTIONS: dict[str, tuple[type, object, str]] = {
    "mcpcap_rules": (str, "", "The rules file. By default mcpcap/rules.yaml in confdir."),
    "mcpcap_store": (str, "", "The folder for originals. By default mcpcap/store in confdir."),
    "mcpcap_allowed_hosts": (
        Sequence[str],
        [],
        "Names or globs that Host and Origin may have in reverse mode, besides loopback and the listen address.",
    ),
}

# Our values for mitmproxy's own options, unless the user has set them.
DEFAULTS = {
    # mitmproxy's default, every interface, is an open proxy for the local network.
    "listen_host": "127.0.0.1",
    # The default, ten minutes, kills quiet event streams.
    "tcp_timeout": 24 * 3600,
    # Any more prints URLs, and their queries hold tokens.
    "flow_detail": 0,
    # Requests are read up to this size, and stream beyond it.
    "stream_large_bodies": str(MAX_REQUEST),
    # handshake.py says why.
    "http2": False,
    # No MCP revision uses WebSockets, and mitmproxy would hold and copy each message whole.
    "websocket": False,
}


class Mcpcap:
    name = "mcpcap"

    def __init__(self) -> None:
        self._runtime: Runtime | None = None
        self._listener = Listener()
        self._tunnel = Tunnel(self.runtime)
        self._flows = Flows(self.runtime)
        self.drain = Drain(self._flows.exchange_of)
        """`mcpcap serve` adds this to the addons. Other programs that load us have their own way to end."""
        self._background: ExitStack | None = None
        # Hooks run in this order. Flows is last, so that it never sees a request that another part has answered.
        self.addons = [
            Logs(),
            self._listener,
            Handshake(),
            Health(),
            self._tunnel,
            Reverse(),
            Pac(self.runtime),
            FailedFlows(),
            self._flows,
        ]

    def runtime(self) -> Runtime:
        """Made on first use, since a request can arrive before `running`. Raises RulesError."""
        if self._runtime is None:
            self._runtime = Runtime(*_paths(), scope=http_servers)
        return self._runtime

    def check(self) -> None:
        """Raises StartupError if the options or the rules are bad."""
        # mitmproxy accepts an unknown `--set` in silence, which would leave the user's rules unread.
        for name in internals.unknown_options():
            if name.startswith("mcpcap"):
                raise StartupError(f"unknown option {name}; the options are {', '.join(OPTIONS)}")
        self.runtime()

    def load(self, loader: Loader) -> None:
        for name, (kind, default, meaning) in OPTIONS.items():
            loader.add_option(name, kind, default, meaning)
        unset = internals.options_left_alone()
        ctx.options.update(**{name: value for name, value in DEFAULTS.items() if name in unset})
        internals.skip_interim_responses_and_trailers()
        internals.relay_upgrades_unread()
        internals.load_ca_within(turn_at_ca)

    def configure(self, updated: set[str]) -> None:
        old = self._runtime
        if old is None or not updated & {"mcpcap_rules", "mcpcap_store", "confdir"}:
            return
        if _paths() != (old.watcher.path, old.store.folder):
            try:
                self._runtime = Runtime(*_paths(), scope=http_servers)
            except RulesError as error:
                raise OptionsError(str(error)) from error
            old.close()
            self._announce()

    def running(self) -> asyncio.Task[None]:
        # Not `async def`, which mitmproxy refuses when it reloads a script. At start-up it awaits the task.
        self._starting = asyncio.create_task(self._start())
        return self._starting

    def done(self) -> None:
        if self._is_loaded():
            self._close()
        else:
            # mitmproxy has taken the script out. If that is to reload it, we are back before the loop's next turn.
            asyncio.get_running_loop().call_soon(self._close_unless_reloaded)

    def _close_unless_reloaded(self) -> None:
        if not self._is_loaded():
            self._close()

    def _is_loaded(self) -> bool:
        return ctx.master.addons.get(self.name) is self

    def _close(self) -> None:
        self._flows.break_all()
        if self._background is not None:
            self._background.close()
        if self._runtime is not None:
            self._runtime.close()
        self._background = self._runtime = None

    async def _start(self) -> None:
        if self._background is not None:
            logger.info("mcpcap: carrying on. To run new code, restart mitmproxy.")
            return
        try:
            await self._listener.move_to_loopback()
            self.check()
        except (OSError, StartupError) as error:
            # During start-up, this makes mitmproxy exit.
            logger.error("mcpcap: %s", error)
            return
        trust.trust_inherited_roots()
        self._background = self._start_background()
        self._announce()

    def _start_background(self) -> ExitStack:
        """Closing the result stops it all."""
        stopping, stack = threading.Event(), ExitStack()
        ticker = threading.Thread(
            target=keep_house, args=(self.runtime, stopping), name="mcpcap housekeeping", daemon=True
        )
        ticker.start()
        stack.callback(ticker.join)
        stack.callback(stopping.set)
        stack.callback(asyncio.create_task(self._tunnel.follow_rules()).cancel)
        return stack

    def _announce(self) -> None:
        rules, store = _paths()
        note, level = "", logging.INFO
        if not rules.exists():
            note = f" {NO_RULES_FILE}"
            # A file that the user has named is meant to exist.
            if ctx.options.mcpcap_rules:
                level = logging.WARNING
        addresses = " and ".join(listen_addresses()) or "no port"
        logger.log(level, "mcpcap: rules %s%s, store %s, listening on %s", rules, note, store, addresses)


def _paths() -> tuple[Path, Path]:
    options = ctx.options
    return rules_path(options.mcpcap_rules, options.confdir), store_path(options.mcpcap_store, options.confdir)
