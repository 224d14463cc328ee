"""Starts the server, and each contender in front of it."""

import ssl
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import certifi
import psutil

from mcpcap.store import files as store_files
from scripts.benchmark.client import Client, HttpClient, LegacyClient, StdioClient
from scripts.benchmark.shapes import catalogue
from tests.support.certificates import PrivateCA
from tests.support.processes import MCPCAP, REPO, Service, clean_environment, free_port
from tests.support.proxy import MITMDUMP, Proxy

TRANSPORTS = ("json", "sse", "gzip", "https", "stdio")
# The contenders that are mcpcap: by default, for a client that calls itself Claude Code, and under a limit in tokens.
# Besides these there are `fastmcp`, `bare`, a mitmdump that only streams, and `direct`, the server alone.
RULES = {"mcpcap": "", "claude-code": "", "tokens": "defaults: {max_tool_result_tokens: 8000}"}
# Within a contender's folder: the default place for a Proxy.
STORE = Path("mcpcap", "store")
PEER = str(Path(__file__).with_name("peer.py"))
PEER_ENV = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_TELEMETRY_MODE": "off", "FASTMCP_LOG_LEVEL": "ERROR"}


def original(store: Path, handle: str) -> Path:
    name = handle.removeprefix(store_files.HANDLE_PREFIX)
    return next(path for path in store.rglob(f"{name}.*") if path.suffix in store_files.KEPT.values())


def drafts(store: Path) -> list[Path]:
    return list(store.rglob(f"*{store_files.DRAFT}"))


@dataclass
class Contender:
    name: str
    client: Client
    process: psutil.Process | None
    store: Path
    # Opens one more client; over stdio there is only the one.
    connect: Callable[[], Client] | None = None

    def __post_init__(self) -> None:
        self.client.name = self.name


class Rig(ExitStack):
    """Whatever it starts is stopped, and its files are deleted, when the `with` block ends."""

    def __init__(self, logs: Path | None = None, files: Sequence[Path] = (), peer_python: str | None = None) -> None:
        super().__init__()
        self.shapes = catalogue(logs, tuple(files))
        self.peer_python = peer_python
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="mcpcap-bench-")))
        self._env = {"PYTHONPATH": f"{REPO / 'addon'}:{REPO}"}
        self._server = [sys.executable, "-m", "scripts.benchmark.server", *(f"--file={path}" for path in files)]
        self._server += [f"--logs={logs}"] if logs else []
        self._upstreams: dict[bool, str] = {}

    @cached_property
    def ca(self) -> PrivateCA:
        return PrivateCA(self.folder)

    @cached_property
    def roots(self) -> Path:
        """The public roots and the private CA, as a user with such a server would have them."""
        bundle = self.folder / "roots.pem"
        bundle.write_bytes(Path(certifi.where()).read_bytes() + self.ca.ca_file.read_bytes())
        return bundle

    def upstream(self, tls: bool = False) -> str:
        """The server's URL."""
        if tls not in self._upstreams:
            command = [*self._server, "--http", *([f"--certificate={self.ca.server_file}"] if tls else [])]
            env = clean_environment(self.folder, **self._env)
            process = self.enter_context(subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True))
            self.callback(process.kill)
            self._upstreams[tls] = process.stdout.readline().strip()
        return self._upstreams[tls]

    def connect(self, origin: str, transport: str) -> Client:
        if transport == "https":
            return HttpClient(f"{origin}/json", self._tls)
        return (LegacyClient if transport == "legacy" else HttpClient)(f"{origin}/{transport}")

    def start(self, name: str, transport: str, stack: ExitStack) -> Contender:
        """A new process with an empty store, which lives as long as `stack`."""
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self.folder)))
        if transport == "stdio":
            client = stack.enter_context(closing(self.stdio_client(name, folder)))
            return Contender(name, client, psutil.Process(client.process.pid), folder / STORE)
        tls = transport == "https"
        origin, process = self.upstream(tls), None
        if name != "direct":
            service = stack.enter_context(self._service(name, transport, folder))
            origin, process = f"{'https' if tls else 'http'}://localhost:{service.port}", service.process

        def connect() -> Client:
            # FastMCP has one path, whatever the server's is.
            client = HttpClient(f"{origin}/mcp", self._tls) if name == "fastmcp" else self.connect(origin, transport)
            return stack.enter_context(closing(client))

        return Contender(name, connect(), psutil.Process(process.pid) if process else None, folder / STORE, connect)

    def stdio_client(self, name: str, folder: Path) -> StdioClient:
        prefix = []
        if name in RULES:
            rules = folder / "stdio-rules.yaml"
            rules.write_text(RULES[name])
            prefix = [*MCPCAP, "stdio", "--rules", str(rules), "--store", str(folder / STORE), "--"]
        elif name == "fastmcp":
            prefix = [self.peer_python, "-P", PEER, "stdio"]
        return StdioClient([*prefix, *self._server], clean_environment(folder, **self._env, **PEER_ENV))

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.ca.ca_file)

    def _service(self, name: str, transport: str, folder: Path) -> Service:
        """All are reverse proxies, as FastMCP can be nothing else. Over HTTPS both legs have TLS."""
        tls = transport == "https"
        upstream, port = self.upstream(tls), free_port()
        env = {"SSL_CERT_FILE": self.roots} if tls else {}
        certificate = [self.ca.server_file] if tls else []
        if name == "fastmcp":
            url = f"{upstream}/{'json' if tls else transport}"
            command = [self.peer_python, "-P", PEER, "http", port, url, *certificate]
            return Service(folder, command, port, env | PEER_ENV)
        options = [f"--certs={path}" for path in certificate]
        if name in RULES:
            return Proxy(folder, RULES[name] or None, reverse=upstream, options=options, env=env, port=port)
        settings = [f"confdir={folder}", "stream_large_bodies=1", "flow_detail=0", "tcp_timeout=3600"]
        settings += [f"ssl_verify_upstream_trusted_ca={self.roots}"] if tls else []
        options += [f"--mode=reverse:{upstream}@127.0.0.1:{port}", *(f"--set={setting}" for setting in settings)]
        return Service(folder, [*MITMDUMP, *options], port)
