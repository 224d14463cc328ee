import socket
import subprocess

import httpx2
import pytest

from tests.support.certificates import PrivateCA
from tests.support.processes import MCPCAP, PATIENCE, Service, clean_environment, free_port
from tests.support.raw_server import RawServer
from tests.support.routing import CALL, big_result, connect, is_capped, issuer


def refusal(home, *arguments):
    command = [*MCPCAP, "serve", *map(str, arguments)]
    done = subprocess.run(command, env=clean_environment(home), capture_output=True, text=True, timeout=PATIENCE)
    (line,) = (done.stdout + done.stderr).splitlines()
    assert done.returncode == 1
    return line


def test_it_caps_tunnels_and_never_listens_beyond_loopback(tmp_path):
    port, ca = free_port(), PrivateCA(tmp_path)
    command = [*MCPCAP, "serve", "--store", "kept", "-p", port]
    with Service(tmp_path, command, port) as proxy, RawServer() as plain, RawServer(ca.server_context()) as secure:
        proxy.wait_for_log(f"store {tmp_path / 'kept'}, listening on 127.0.0.1:{port}")
        assert is_capped(httpx2.post(plain.route(big_result), json=CALL, proxy=proxy.url).content)
        assert issuer(connect(port, f"localhost:{secure.port}"), "localhost", ca.ca_file) == "mcpcap tests"
        proxy.process.terminate()
        assert proxy.process.wait(PATIENCE) == 0
    assert "*:" not in proxy.log()


def test_a_port_in_use_is_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port} is in use" in refusal(tmp_path, "-p", port)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--bogus"], "--bogus"),
        (["http://localhost:3000"], "--mode reverse:URL"),
        (["--mode", "reverse:http://localhost:3000/mcp"], "use --mode reverse:http://localhost:3000,"),
        (["--set", "mcpcap_rule=x"], "unknown option mcpcap_rule;"),
    ],
)
def test_a_mistake_is_one_line(tmp_path, arguments, cause):
    assert cause in refusal(tmp_path, *arguments)
