"""A proxy for one client, inside this process: it takes a free port, prints nothing, and can't outlive us."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from mitmproxy.exceptions import OptionsError
from mitmproxy.options import Options

from mcpcap.common.startup import StartupError
from mcpcap.proxy import internals, trust
from mcpcap.proxy.chain import Chain, Routes
from mcpcap.proxy.listener import listen_addresses
from mcpcap.proxy.master import Master
from mcpcap.rules.match import Rules


@dataclass(frozen=True)
class PrivateProxy:
    url: str
    bundle: Path
    rules: Rules


@contextlib.asynccontextmanager
async def private_proxy(settings: list[str], routes: Routes) -> AsyncIterator[PrivateProxy]:
    """`settings` are as for `--set`. Raises StartupError or RulesError."""
    master = Master(Options(), terminal=False)
    master.options.update(listen_port=0)
    if hop := routes.secure or routes.plain:
        master.options.update(mode=[f"upstream:{hop.url}"])
        internals.add_as_script(master, Chain(routes))
    try:
        master.options.set(*settings)
    except OptionsError as error:
        raise StartupError(str(error)) from error
    serving = asyncio.create_task(master.run())
    started = asyncio.create_task(master.started.wait())
    try:
        await asyncio.wait([serving, started], return_when=asyncio.FIRST_COMPLETED)
        if serving.done():
            serving.result()
        if not (addresses := listen_addresses()):
            raise StartupError("with these options the proxy has no port, so the client can't use it")
        master.mcpcap.runtime().beside_client = True
        rules = master.mcpcap.runtime().watcher.rules
        yield PrivateProxy(f"http://{addresses[0]}", trust.client_bundle(), rules)
    finally:
        master.shutdown()  # type: ignore[no-untyped-call]
        await serving
