"""What traffic that isn't MCP pays for passing through a host that the rules name."""

import socket
import ssl
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
import psutil

from mcpcap.common.sizes import human
from scripts.benchmark.checks import require
from scripts.benchmark.measure import medians, memory, peak_memory
from scripts.benchmark.report import Figure, Row
from scripts.benchmark.rig import Rig
from scripts.benchmark.shapes import GB, MB
from tests.support.bulk import BLOCK, STALL_SECONDS, accept_websocket, frame, open_websocket
from tests.support.proxy import Proxy
from tests.support.raw_server import RawServer
from tests.support.routing import connect

MESSAGE = 50 * MB
UPLOADS = {
    "upload": {"content-type": "application/octet-stream", "content-length": str(GB)},
    "upload with no length": {},
    # It may be a call, so its start is held.
    "upload of JSON with no length": {"content-type": "application/json"},
}


def stalled(bench: Any) -> Iterator[tuple[str, Callable[[str], Row]]]:
    """A transfer of 1 GB whose receiver stops reading"""
    for name in "download", *UPLOADS:
        yield name, partial(_stalled, bench.rig)


def websocket(bench: Any) -> Iterator[tuple[str, Callable[[str], Row]]]:
    """One WebSocket message of 50 MB"""
    for scheme in "ws", "wss":
        yield scheme, partial(_websocket, bench.rig, bench.seconds)


def _proxy(rig: Rig, stack: ExitStack) -> Proxy:
    """A forward proxy that decrypts `localhost`, and tunnels 127.0.0.1."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=rig.folder)))
    return stack.enter_context(Proxy(folder, "servers: {localhost: {}}", env={"SSL_CERT_FILE": rig.roots}))


def _stalled(rig: Rig, name: str) -> Row:
    """Both ends offer HTTP/2."""
    moved = 0

    def blocks() -> Iterator[bytes]:
        nonlocal moved
        while moved < GB:
            yield BLOCK
            moved += len(BLOCK)

    def serve(exchange: Any) -> None:
        exchange.start(headers={"content-length": str(GB)})
        for block in blocks():
            exchange.send(block)

    def download() -> None:
        with client.stream("GET", server.route(serve)):
            before = -1
            while moved != before:
                before = moved
                time.sleep(STALL_SECONDS)

    def upload() -> None:
        deaf = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        threading.Thread(
            target=lambda: stack.enter_context(tls.wrap_socket(deaf.accept()[0], server_side=True)), daemon=True
        ).start()
        with suppress(httpx2.WriteTimeout, httpx2.ReadTimeout):
            url = f"https://localhost:{deaf.getsockname()[1]}"
            client.post(url, content=blocks(), headers=UPLOADS[name], timeout=3 * STALL_SECONDS)

    with ExitStack() as stack:
        proxy, tls = _proxy(rig, stack), rig.ca.server_context(http2=True)
        server, client = stack.enter_context(RawServer(tls)), stack.enter_context(proxy.client(http2=True))
        version = client.get(server.url).http_version
        process = psutil.Process(proxy.process.pid)
        idle = memory(process)
        peak, _ = peak_memory(process, download if name == "download" else upload)
        require(moved > 0, "nothing was sent")
    figures = {"sent": Figure(moved / MB, "MB"), "memory over idle": Figure((peak - idle) / MB, "MB", 30)}
    return Row({"Transfer": name, "Spoken": version}, figures)


def _websocket(rig: Rig, seconds: float, scheme: str) -> Row:
    message = frame(BLOCK * (MESSAGE // len(BLOCK)))

    def serve(exchange: Any) -> None:
        accept_websocket(exchange)
        exchange.socket.recv(1)
        exchange.socket.sendall(message)

    def timed(host: str) -> float:
        sock = connect(proxy.port, f"{host}:{server.port}")
        if scheme == "wss":
            trust = ssl.create_default_context(cafile=proxy.ca_file if host == "localhost" else rig.ca.ca_file)
            sock = trust.wrap_socket(sock, server_hostname=host)
        # Plain HTTP is read on any host. What the proxy doesn't take for HTTP is tunnelled.
        method = "get" if (scheme, host) == ("ws", "127.0.0.1") else "GET"
        with sock, open_websocket(sock, "/socket", method) as frames:
            started = time.perf_counter()
            sock.sendall(b"\0")
            arrived = frames.read(len(message))
            spent = time.perf_counter() - started
        require(arrived == message, "the message was damaged")
        return spent

    with ExitStack() as stack:
        proxy = _proxy(rig, stack)
        server = stack.enter_context(RawServer(rig.ca.server_context() if scheme == "wss" else None))
        server.route_at("/socket", serve)
        times = medians({"named host": partial(timed, "localhost"), "tunnel": partial(timed, "127.0.0.1")}, seconds)
    figures = {name: Figure(spent * 1000, "ms") for name, spent in times.items()}
    ratio = Figure(times["named host"] / times["tunnel"], "×", 2)
    return Row({"Scheme": scheme, "Size": human(MESSAGE)}, figures | {"÷ tunnel": ratio})
