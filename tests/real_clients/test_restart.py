"""The proxy restarts in the middle of a session. A client that names itself in User-Agent keeps its ceiling.

Claude Code would keep it here in any case: with this server it speaks 2026-07-28, where each request names the client.
"""

import contextlib
import re

import pytest

from tests.real_clients.clients import Codex, Opencode
from tests.real_clients.model import SERVER, Model, follow
from tests.support.build_log import build_log
from tests.support.processes import Service, free_port
from tests.support.proxy import Proxy


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    port = free_port()
    with Service(tmp_path_factory.mktemp("server"), [*SERVER, port], port):
        yield f"http://127.0.0.1:{port}"


@pytest.mark.parametrize("client", [Codex(), Opencode()], ids=repr)
def test_the_client_does_not_cut_our_cut_after_a_restart(client, upstream, tmp_path, tmp_path_factory, save):
    port = free_port()
    client.install(tmp_path, {"files": f"http://127.0.0.1:{port}/mcp"}, [("files", "read")])

    def new_proxy():
        return Proxy(tmp_path_factory.mktemp("proxy"), reverse=upstream, port=port)

    with contextlib.ExitStack() as running:
        running.enter_context(new_proxy())
        with Model(client, tmp_path) as model:
            before = model.call("files", "read", path=save(build_log(300_000)))
            running.close()
            running.enter_context(new_proxy())
            after = model.call("files", "read", path=save(build_log(300_000)))
    assert follow(after) and not re.search(client.own_cut, after)
    assert len(after) == pytest.approx(len(before), rel=0.05)
