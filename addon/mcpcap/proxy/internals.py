"""All that reaches past mitmproxy's documented API. Check this file against each new release of mitmproxy.

The first part is what mcpcap can run without: there, an internal that has gone costs what the docstring says.
"""

import asyncio
import inspect
import logging
import re
import select
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

from mitmproxy import certs, connection, ctx, optmanager
from mitmproxy.addons.errorcheck import ErrorCheck
from mitmproxy.addons.proxyserver import Proxyserver
from mitmproxy.master import Master
from mitmproxy.options import Options
from mitmproxy.proxy import commands, events, layers
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layer import CommandGenerator, Layer, NextLayer
from mitmproxy.proxy.layers.http import HTTPMode
from mitmproxy.proxy.mode_servers import ServerInstance
from mitmproxy.proxy.mode_specs import ProxyMode

__all__ = ["NextLayer"]

logger = logging.getLogger("mcpcap")

type Read = Callable[[int], Awaitable[bytes]]

_GONE = (AttributeError, ImportError, KeyError)
# 101 is the last word in HTTP, so it is not among them.
_INTERIM_STATUS = re.compile(rb"HTTP/1\.\d +(?!101)1\d\d\b")


def wrap_read(client: connection.Client, server: connection.Server, wrap: Callable[[Read], Read]) -> None:
    """Has `wrap(read)` do the reading from a server. Without it, flows take longer turns."""
    with suppress(*_GONE):
        reader = _proxyserver().connections[client.id].transports[server].reader
        if isinstance(reader, asyncio.StreamReader):
            vars(reader)["read"] = wrap(reader.read)


def hang_up(client: connection.Client) -> None:
    """Closes a connection between hooks. Without it, the connection lasts until one of its ends closes it."""
    with suppress(*_GONE):
        _proxyserver().connections[client.id].close_connection(client)


def hold_requests_up_to(client: connection.Client, size: int) -> None:
    """Sets `stream_large_bodies` for one connection, the first time as it opens. Without it, the option applies."""
    with suppress(*_GONE):
        _set_own_option(_proxyserver().connections[client.id].layer.context, "stream_large_bodies", str(size))


def connect_on_demand(client: connection.Client) -> None:
    """In reverse mode, puts off connecting to the server until the client has spoken. Call it as the client connects.

    Without it, the health check fails while the server is down.
    """
    with suppress(*_GONE):
        _set_own_option(_proxyserver().connections[client.id].layer.context, "connection_strategy", "lazy")


def has_unsent_bytes() -> bool:
    """Whether a slow client has yet to take the end of a response. Without it, a proxy that drains may cut that off."""
    with suppress(*_GONE):
        for handler in _proxyserver().connections.values():
            io = handler.transports.get(handler.client)
            if io and isinstance(io.writer, asyncio.StreamWriter) and io.writer.transport.get_write_buffer_size():
                return True
    return False


def _has_waiting_connections() -> bool:
    """Whether the system has completed a connection that we have yet to accept. Without it, that one is reset."""
    with suppress(*_GONE):
        listeners = [listener for server in servers() for listener in cast(Any, server)._servers]
        sockets = [each for listener in listeners for each in listener.sockets]
        return bool(select.select(sockets, [], [], 0)[0])
    return False


def load_ca_within(turn: Callable[[], AbstractContextManager[Path]]) -> None:
    """Has mitmproxy load or make its CA inside `turn()`, and in the folder that this gives.

    Without it, two first starts at once can end up with different CAs, and a read-only `confdir` stops the start.
    """

    def from_store(path: object, *arguments: Any, **options: Any) -> object:
        with turn() as folder:
            return original(folder, *arguments, **options)

    with suppress(*_GONE):
        original = certs.CertStore.from_store
        if original.__module__ != __name__:
            cast(Any, certs.CertStore).from_store = staticmethod(from_store)


def separate_directions(client: connection.Client) -> None:
    """After each read, mitmproxy waits until it can write to both ends. So it won't read from a server that has
    stopped reading in order to write. Without this, heavy traffic both ways at once can lock a connection up."""

    async def drain_the_others() -> None:
        for io in list(handler.transports.values()):
            if io.writer is not None and io.handler is not asyncio.current_task():
                try:
                    await io.writer.drain()
                except OSError as error:
                    if io.handler is not None:
                        io.handler.cancel(str(error))

    with suppress(*_GONE):
        handler = _proxyserver().connections[client.id]
        if isinstance(handler.transports[client].writer, asyncio.StreamWriter):
            vars(handler)["drain_writers"] = drain_the_others


def skip_interim_responses_and_trailers() -> None:
    """Over HTTP/1.1, mitmproxy takes a 1xx response for the final one, and hangs on trailers. No hook sees either."""
    try:
        from mitmproxy.proxy.layers.http import _http1

        http1: Any = _http1
        buffer, chunked = http1.ReceiveBuffer, http1.ChunkedReader
        next_head, next_event = buffer.maybe_extract_lines, chunked.__call__
    except _GONE:
        logger.warning("mcpcap: with this mitmproxy, 1xx responses and trailers may break a call")
        return

    def final_head(self: object) -> list[bytearray] | None:
        while (lines := next_head(self)) and _INTERIM_STATUS.match(lines[0]):
            pass
        return cast(list[bytearray] | None, lines)

    def event_without_trailers(self: object, data: object) -> object:
        event = next_event(self, data)
        return type(event)() if getattr(event, "headers", None) else event

    # Subclasses, since the classes are h11's, which others in this process may use too.
    if next_head.__module__ != __name__:
        http1.ReceiveBuffer = type("FinalHeads", (buffer,), {"maybe_extract_lines": final_head})
        http1.ChunkedReader = type("NoTrailers", (chunked,), {"__call__": event_without_trailers})


def relay_upgrades_unread() -> None:
    """After a 101 response, as in a tunnel. Without it, each read goes through the hooks, and mitmweb keeps it."""
    with suppress(*_GONE):
        http_layers = vars(layers.http)
        if inspect.ismodule(tcp := http_layers["tcp"]):
            http_layers["tcp"] = SimpleNamespace(**vars(tcp) | {"TCPLayer": partial(tcp.TCPLayer, ignore=True)})


def unknown_options() -> Iterable[str]:
    """The names in `--set` that no addon has taken. Without it, a misspelt option is not reported."""
    return getattr(ctx.options, "deferred", ())


def connection_log() -> logging.Logger:
    return logging.getLogger("mitmproxy.proxy.server")


# What mcpcap can't run without.


def options_left_alone() -> set[str]:
    """`has_changed` can't tell an option that was left alone from one that was set to mitmproxy's default."""
    return {name for name, option in ctx.options.items() if option.value is optmanager.unset}


def servers() -> Iterable[ServerInstance[Any]]:
    """One for each mode."""
    return _proxyserver().servers


async def stop_listening() -> None:
    """Closes the ports when no connection is half accepted, since nginx won't repeat a call that it has sent."""
    quiet_turns, deadline = 0, time.monotonic() + 1
    # asyncio takes a few turns of its loop to set up a connection that it has accepted.
    while quiet_turns < 4 and time.monotonic() < deadline:
        await asyncio.sleep(0)
        quiet_turns = 0 if _has_waiting_connections() else quiet_turns + 1
    for server in servers():
        if server.is_running:
            await server.stop()


def answer_and_close(nextlayer: NextLayer, response: bytes) -> None:
    nextlayer.layer = _FixedResponse(nextlayer.context, response)


class _FixedResponse(Layer):
    def __init__(self, context: Context, response: bytes) -> None:
        super().__init__(context)
        self._response = response

    def _handle_event(self, event: events.Event) -> CommandGenerator[None]:
        if isinstance(event, events.Start):
            yield commands.SendData(self.context.client, self._response)
            yield commands.CloseConnection(self.context.client)


def relay_unread(nextlayer: NextLayer) -> None:
    context = nextlayer.context
    relay = layers.UDPLayer if context.client.transport_protocol == "udp" else layers.TCPLayer
    nextlayer.layer = relay(context, ignore=True)


def bypass_upstream_proxy(nextlayer: NextLayer) -> None:
    nextlayer.layer = layers.HttpLayer(nextlayer.context, HTTPMode.regular)


def withhold_upstream_auth(client: connection.Client) -> None:
    """mitmproxy goes by the mode of each request's connection."""
    client.proxy_mode = ProxyMode.parse("regular")


def keep_host_header(context: Context) -> None:
    """For one connection. The real option would change the name that TLS asks for, and mitmweb would save it."""
    _set_own_option(context, "keep_host_header", True)


def _set_own_option(context: Context, name: str, value: object) -> None:
    if not isinstance(context.options, _OwnOptions):
        context.options = cast(Options, _OwnOptions(context.options))
    setattr(context.options, name, value)


class _OwnOptions:
    """The options as one connection sees them: its own attributes first."""

    def __init__(self, shared: Options) -> None:
        self._shared = shared

    def __getattr__(self, name: str) -> object:
        return getattr(self._shared, name)

    def __contains__(self, name: str) -> bool:
        return name in self._shared


def add_as_script(master: Master, addon: object) -> None:
    """Puts an addon where scripts go: ahead of the addon that picks each connection's next layer."""
    chain = master.addons.chain
    chain.insert(chain.index(master.addons.get("nextlayer")), master.addons.register(addon))


class StartupCheck(ErrorCheck):
    """Takes the place of mitmproxy's own. At each step of the start, `check` gets the errors logged so far."""

    name = "errorcheck"

    def __init__(self, master: Master, check: Callable[[list[logging.LogRecord]], None]) -> None:
        theirs = master.addons.get(self.name)
        theirs.finish()
        master.addons.remove(theirs)
        super().__init__()
        self.passed = asyncio.Event()
        self._check = check
        master.addons.add(self)

    def finish(self) -> None:
        super().finish()  # type: ignore[no-untyped-call]
        self.passed.set()

    async def shutdown_if_errored(self) -> None:
        # Gives the user's own scripts their turn to load, as mitmproxy's check does.
        await asyncio.sleep(0)
        self._check(self.logger.has_errored)


def filter_terminal_log(master: Master, is_shown: Callable[[logging.LogRecord], bool]) -> None:
    master.addons.get("termlog").logger.addFilter(is_shown)


def _proxyserver() -> Proxyserver:
    addon: Proxyserver = ctx.master.addons.get("proxyserver")
    return addon
