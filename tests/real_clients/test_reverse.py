"""In reverse mode, any header that a client changes between its calls would cost it the reader."""

import pytest

from mcpcap.protocol.identity import http_identity
from tests.real_clients.clients import CLIENTS
from tests.real_clients.model import SERVER, Model, follow
from tests.support.build_log import MIDDLE_LINE, build_log
from tests.support.certificates import PrivateCA
from tests.support.processes import Service, free_port
from tests.support.proxy import Proxy


@pytest.fixture(scope="module")
def reverse(tmp_path_factory):
    """The URL and the reader of a server that has no sessions, so that only the credentials can open an original."""
    folder, port = tmp_path_factory.mktemp("reverse"), free_port()
    ca = PrivateCA(folder)
    with (
        Service(folder, [*SERVER, port, ca.server_file], port),
        Proxy(folder, reverse=f"https://localhost:{port}", env={"SSL_CERT_FILE": ca.ca_file}) as proxy,
    ):
        yield f"{proxy.url}/mcp?key=secret", http_identity("localhost", port, "/mcp").reader


@pytest.mark.parametrize("client", CLIENTS, ids=repr)
def test_a_client_reads_its_own_original(client, reverse, save, tmp_path):
    url, reader = reverse
    client.install(tmp_path, {"team": url}, [("team", "read"), ("team", reader)])
    with Model(client, tmp_path) as model:
        _, handle = follow(model.call("team", "read", path=save(build_log(300_000))))
        assert MIDDLE_LINE in model.call("team", reader, handle=handle, pattern="artifact")
