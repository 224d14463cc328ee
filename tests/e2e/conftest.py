"""One proxy serves most tests. They choose their settings by the path of their server, or its name on stdio."""

import contextlib

import pytest
import yaml

from tests.e2e.links import JsonLink, LegacyLink, ResumedLink, SseLink, StdioLink
from tests.support.certificates import PrivateCA
from tests.support.proxy import Proxy
from tests.support.raw_server import RawServer
from tests.support.sdk import sdk_service

PROFILES = {
    "default": {},
    "small": {
        "max_tool_result_bytes": "16KB",
        "hint": "Pass tail_lines to get less.",
        "tools": {"read_file": {"max_tool_result_bytes": "off"}, "list_*": {"max_tool_result_bytes": "4KB"}},
    },
    "uncapped": {"max_tool_result_bytes": "off"},
    "dry-run": {"dry_run": True},
    "preview": {"cut_to": "8KB"},
    "short-errors": {"max_error_bytes": "4KB"},
    "to-file": {"retrieval": "file"},
    "forgetful": {"retrieval": "off"},
    "unguarded": {"write_guard": False},
}
CLIENTS = {"frugal": {"max_tool_result_bytes": "8KB", "max_error_bytes": "4KB"}}
HTTP_LINKS = {"json": JsonLink, "sse": SseLink, "resumed": ResumedLink, "legacy": LegacyLink}


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def ca(tmp_path_factory):
    return PrivateCA(tmp_path_factory.mktemp("ca"))


@pytest.fixture(scope="session")
def server():
    with RawServer() as server:
        yield server


@pytest.fixture(scope="session")
def sdk_server(tmp_path_factory):
    with sdk_service(tmp_path_factory.mktemp("sdk")) as service:
        yield service


@pytest.fixture(scope="session")
def proxy(tmp_path_factory, server, ca):
    servers = {"localhost": {}}
    for name, settings in PROFILES.items():
        servers[f"127.0.0.1:{server.port}/{name}"] = servers[f"stdio:{name}"] = settings
    rules = yaml.safe_dump({"servers": servers, "clients": CLIENTS})
    with Proxy(tmp_path_factory.mktemp("proxy"), rules, env={"SSL_CERT_FILE": ca.ca_file}) as proxy:
        yield proxy
    # mitmproxy logs an exception in a hook and carries on, so a test could pass in spite of one.
    assert "Traceback" not in proxy.log(), proxy.log()[-8000:]


@pytest.fixture
def client(proxy):
    with proxy.client() as client:
        yield client


@pytest.fixture(params=[*HTTP_LINKS, "stdio"])
def transport(request):
    """Runs a test on every transport, unless the test names its own."""
    return request.param


@pytest.fixture
def connect(transport, proxy, client, server, tmp_path):
    """Opens a link to a new server that has the settings of a profile."""
    with contextlib.ExitStack() as links:

        def connect(profile="default"):
            if transport == "stdio":
                link = StdioLink(tmp_path, "--name", profile, "--rules", proxy.rules_file, "--store", proxy.store)
            else:
                link = HTTP_LINKS[transport](client, server, f"/{profile}")
            return links.enter_context(link)

        yield connect


@pytest.fixture
def link(connect):
    return connect()
