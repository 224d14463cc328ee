"""The proxy of `mcpcap run`: it takes a free port, prints nothing, and goes on through the environment's proxy."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from mitmproxy import connection
from mitmproxy.exceptions import OptionsError
from mitmproxy.options import Options

from mcpcap.common.startup import StartupError
from mcpcap.proxy import internals, trust
from mcpcap.proxy.chain import Chain, Routes
from mcpcap.proxy.listener import listen_addresses
from mcpcap.proxy.master import Master


@dataclass(frozen=True)
class PrivateProxy:
    url: str
    trust_variables: dict[str, str]
    """They make a client trust this proxy."""
    idle_seconds: Callable[[], float]


class _IdleClock:
    """It goes by the wall clock, since the monotonic one stands still while a laptop sleeps."""

    name = "mcpcap.idle"

    def __init__(self) -> None:
        self._clients: set[str] = set()
        self._last_use = time.time()

    def client_connected(self, client: connection.Client) -> None:
        self._clients.add(client.id)

    def client_disconnected(self, client: connection.Client) -> None:
        self._clients.discard(client.id)
        self._last_use = time.time()

    def idle_seconds(self) -> float:
        return 0 if self._clients else time.time() - self._last_use


@contextlib.asynccontextmanager
async def private_proxy(settings: list[str]) -> AsyncIterator[PrivateProxy]:
    """`settings` are as for `--set`. Raises StartupError."""
    master, clock = _configured_master(settings), _IdleClock()
    master.addons.add(clock)
    serving = asyncio.create_task(master.run())
    started = asyncio.create_task(master.started.wait())
    try:
        await asyncio.wait([serving, started], return_when=asyncio.FIRST_COMPLETED)
        if serving.done():
            # This raises the reason why it didn't start.
            serving.result()
        addresses = listen_addresses()
        if not addresses:
            raise StartupError("with these options the proxy has no port, so the client can't use it")
        master.mcpcap.runtime().beside_client = True
        trust_variables = dict.fromkeys(trust.BUNDLE_VARIABLES, str(trust.client_bundle()))
        yield PrivateProxy(f"http://{addresses[0]}", trust_variables, clock.idle_seconds)
    finally:
        master.shutdown()  # type: ignore[no-untyped-call]
        await serving


def _configured_master(settings: list[str]) -> Master:
    routes = Routes(os.environ)
    master = Master(Options(), terminal=False)
    master.options.update(listen_port=0)
    if hop := routes.secure or routes.plain:
        master.options.update(mode=[f"upstream:{hop.url}"])
        internals.add_as_script(master, Chain(routes))
    try:
        master.options.set(*settings)
    except OptionsError as error:
        raise StartupError(str(error)) from error
    return master
