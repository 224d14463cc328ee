"""The addon that mitmproxy loads: its options, the life of its runtime, and the order of its parts."""

import asyncio
import logging
import threading
from collections.abc import Sequence
from pathlib import Path

from mitmproxy import ctx, optmanager
from mitmproxy.addonmanager import Loader
from mitmproxy.exceptions import OptionsError

from mcpcap.proxy import trust
from mcpcap.proxy.capper import Capper
from mcpcap.proxy.listener import Listener, listen_addresses
from mcpcap.proxy.logs import Logs
from mcpcap.proxy.pac import Pac
from mcpcap.proxy.reverse import Reverse
from mcpcap.proxy.tunnel import Tunnel
from mcpcap.rules.load import RulesError
from mcpcap.runtime import Runtime, keep_house, rules_path, store_path
from mcpcap.startup import NO_RULES_FILE, StartupError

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
    "stream_large_bodies": "16m",
}


class Mcpcap:
    def __init__(self) -> None:
        self._runtime: Runtime | None = None
        self._listener = Listener()
        self._stopping = threading.Event()
        self._ticker = threading.Thread(
            target=keep_house, args=(self.runtime, self._stopping), name="mcpcap housekeeping", daemon=True
        )
        # Hooks run in this order. Capper is last, so that it never sees a request that another part has answered.
        self.addons = [
            Logs(),
            self._listener,
            Tunnel(self.runtime),
            Reverse(),
            Pac(self.runtime),
            Capper(self.runtime),
        ]

    def runtime(self) -> Runtime:
        """Made on first use, since a request can arrive before `running`. Raises RulesError."""
        if self._runtime is None:
            self._runtime = Runtime(*_paths())
        return self._runtime

    def check(self) -> None:
        """Raises StartupError or RulesError if the options or the rules are bad."""
        # mitmproxy accepts an unknown `--set` in silence, which would leave the user's rules unread.
        for name in ctx.options.deferred:
            if name.startswith("mcpcap"):
                raise StartupError(f"unknown option {name}; the options are {', '.join(OPTIONS)}")
        self.runtime()

    def load(self, loader: Loader) -> None:
        for name, (kind, default, meaning) in OPTIONS.items():
            loader.add_option(name, kind, default, meaning)
        # `has_changed` can't tell an option that was left alone from one that was set to mitmproxy's default.
        unset = {name for name, option in ctx.options.items() if option.value is optmanager.unset}
        ctx.options.update(**{name: value for name, value in DEFAULTS.items() if name in unset})

    def configure(self, updated: set[str]) -> None:
        old = self._runtime
        if old is None or not updated & {"mcpcap_rules", "mcpcap_store", "confdir"}:
            return
        if _paths() != (old.watcher.path, old.store.folder):
            try:
                self._runtime = Runtime(*_paths())
            except RulesError as error:
                raise OptionsError(str(error)) from error
            old.close()
            self._announce()

    def running(self) -> asyncio.Task[None]:
        # Not `async def`, which mitmproxy refuses when it reloads a script. At start-up it awaits the task.
        self._starting = asyncio.create_task(self._start())
        return self._starting

    def done(self) -> None:
        self._stopping.set()
        if self._ticker.is_alive():
            self._ticker.join()
        if self._runtime is not None:
            self._runtime.close()

    async def _start(self) -> None:
        try:
            await self._listener.move_to_loopback()
            self.check()
        except (OSError, RulesError, StartupError) as error:
            # During start-up, this makes mitmproxy exit.
            logger.error("mcpcap: %s", error)
            return
        trust.trust_inherited_roots()
        self._ticker.start()
        self._announce()

    def _announce(self) -> None:
        rules, store = _paths()
        note = "" if rules.exists() else f" {NO_RULES_FILE}"
        level = logging.WARNING if note and ctx.options.mcpcap_rules else logging.INFO
        addresses = " and ".join(listen_addresses()) or "no port"
        logger.log(level, "mcpcap: rules %s%s, store %s, listening on %s", rules, note, store, addresses)


def _paths() -> tuple[Path, Path]:
    options = ctx.options
    return rules_path(options.mcpcap_rules, options.confdir), store_path(options.mcpcap_store, options.confdir)
