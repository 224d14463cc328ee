import subprocess
import sys

import pytest
from mitmproxy.proxy.mode_specs import ProxyMode
from mitmproxy.test import taddons, tflow

from mcpcap.proxy.listener import Listener
from tests.support.namespace import UNAVAILABLE
from tests.support.processes import PATIENCE, REPO

# 127.0.0.2 answers only if the proxy listens on every interface.
PROBE = """
import socket, sys
from tests.support.proxy import Proxy
with Proxy(sys.argv[1], listen_host=None, options=sys.argv[2:]) as proxy:
    print(*(socket.socket().connect_ex((host, proxy.port)) == 0 for host in ("127.0.0.1", "127.0.0.2")))
"""


@pytest.mark.parametrize(("options", "answers"), [([], "True False"), (["--listen-host", "0.0.0.0"], "True True")])
def test_bare_mitmdump_stays_on_loopback_unless_told_otherwise(tmp_path, options, answers):
    command = [sys.executable, "-m", "tests.support.namespace", sys.executable, "-c", PROBE, tmp_path, *options]
    done = subprocess.run(command, cwd=REPO, capture_output=True, text=True, timeout=PATIENCE)
    if done.returncode == UNAVAILABLE:
        pytest.skip(done.stderr)
    assert done.stdout.strip() == answers, done.stderr


@pytest.mark.parametrize(
    ("peer", "mode", "listen_host", "refused"),
    [
        ("192.0.2.7", "regular", "127.0.0.1", True),
        ("::ffff:192.0.2.7", "reverse:http://localhost:3000", "127.0.0.1", True),
        ("::ffff:127.0.0.1", "regular", "127.0.0.1", False),
        ("192.0.2.7", "regular", "0.0.0.0", False),
        ("192.0.2.7", "regular@192.0.2.1:8080", "127.0.0.1", False),
    ],
)
def test_a_peer_that_got_in_before_the_move(peer, mode, listen_host, refused):
    client = tflow.tclient_conn()
    client.peername, client.proxy_mode = (peer, 50000), ProxyMode.parse(mode)
    with taddons.context() as context:
        context.options.listen_host = listen_host
        Listener().client_connected(client)
    assert bool(client.error) == refused
