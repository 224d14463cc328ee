import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest

from mcpcap.cli.run.background import proxy_variables
from tests.support.build_log import FIRST_LINE, LAST_LINE
from tests.support.certificates import PrivateCA
from tests.support.company_proxy import PASSWORD, USER, CompanyProxy
from tests.support.node import node_command, node_environment
from tests.support.processes import MCPCAP, PATIENCE, REPO, Service, accepts, clean_environment, free_port
from tests.support.raw_server import RawServer
from tests.support.routing import CALL, big_result, echo, is_capped

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")

# Each is told nothing about the proxy or the CA, except by its environment.
PYTHON_CLIENT = """
import asyncio, sys, mcp
async def main():
    async with mcp.Client(sys.argv[1]) as client:
        return (await client.call_tool("get_log", {"size": 2_000_000})).content[0].text
print(asyncio.run(main()), end="")
"""
FETCH = """
import json, sys, httpx2
print(json.dumps([httpx2.post(url, json=json.loads(sys.argv[1])).text for url in sys.argv[2:]]))
"""
SIGNER = """
import httpx2, sys
for url in sys.argv[1:]:
    with httpx2.stream("GET", url.replace("/mcp", "/")) as reply:
        print(reply.extensions["network_stream"].get_extra_info("ssl_object").getpeercert()["issuer"])
"""


@pytest.fixture(scope="module")
def ca(tmp_path_factory):
    return PrivateCA(tmp_path_factory.mktemp("ca"))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Shared, so that mitmproxy makes its CA once."""
    home = tmp_path_factory.mktemp("home")
    (home / "rules.yaml").write_text("servers: {localhost: {}}")
    return home


@pytest.fixture(scope="module")
def https_server(tmp_path_factory, ca):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "--factory", "sdk_server:make_app", "--app-dir", REPO / "tests/support"]
    with Service(tmp_path_factory.mktemp("server"), [*command, "--port", port, "--ssl-certfile", ca.server_file], port):
        yield f"https://localhost:{port}/sse/mcp"


def start(home, command, env=(), **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [*MCPCAP, "run", "--rules", "rules.yaml", "--", *command]
    return subprocess.Popen(command, cwd=home, env=clean_environment(home, **dict(env)), text=True, **pipes | options)


def run(home, command, env=(), stdin=""):
    process = start(home, command, env)
    out, err = process.communicate(stdin, PATIENCE)
    return process.returncode, out, err


def output(home, command, env):
    status, out, err = run(home, command, env)
    assert status == 0, err
    return out


def python(code, *arguments):
    return [sys.executable, "-c", code, *arguments]


def assert_cut(text):
    assert len(text.encode()) <= 131072
    assert text.startswith(FIRST_LINE) and "truncated" in text and text.endswith(LAST_LINE)


def test_the_python_sdk_gets_capped_results_from_a_server_with_a_private_ca(home, ca, https_server):
    env = {"SSL_CERT_FILE": ca.ca_file, "NO_PROXY": "localhost,127.0.0.1"}
    assert_cut(output(home, python(PYTHON_CLIENT, https_server), env))


def test_and_so_does_the_typescript_sdk(home, ca, https_server):
    calls = json.dumps({"log": ["get_log", {"size": 2_000_000}]})
    command = node_command(REPO / "tests" / "e2e" / "client.cjs", 2, https_server, calls)
    results = json.loads(output(home, command, {"SSL_CERT_FILE": ca.ca_file, "no_proxy": "*", **node_environment()}))
    assert_cut(results["log"]["content"][0]["text"])


def test_a_host_that_is_not_named_shows_its_own_certificate(home, ca, https_server):
    unnamed = https_server.replace("localhost", "127.0.0.1")
    signers = output(home, python(SIGNER, https_server, unnamed), {"SSL_CERT_FILE": ca.ca_file}).splitlines()
    assert ["mitmproxy" in signer for signer in signers] == [True, False]
    assert "mcpcap test CA" in signers[1]


def test_the_client_has_the_streams_and_the_status_and_nothing_is_left(home):
    (home / ".mcp.json").write_text('{"mcpServers": {"a": {"url": "https://mcp.a.example"}, "b": {"command": "b"}}}')
    code = "import os, sys; print(input(), os.environ['HTTPS_PROXY']); print('own', file=sys.stderr); sys.exit(7)"
    status, out, err = run(home, python(code), stdin="typed\n")
    typed, proxy = out.split()
    coverage, own = err.splitlines()
    assert (status, typed, own) == (7, "typed", "own")
    assert "1 of 2 configured servers are capped" in coverage and "not capped: b (see" in coverage
    assert f"listening on {urlsplit(proxy).netloc}" in Path(coverage.partition("Log: ")[2]).read_text()
    assert not accepts(urlsplit(proxy).port)


@posix
def test_signals_reach_the_client_and_its_death_by_one_is_reported(home):
    code = """
import os, signal, time, urllib.request
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
signal.signal(signal.SIGINT, lambda *_: print(direct.open(os.environ["HTTP_PROXY"] + "/proxy.pac").status))
print("ready")
time.sleep(60)
"""
    with start(home, python(code)) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "200\n"
        process.terminate()
        assert process.wait(PATIENCE) == 128 + signal.SIGTERM


@pytest.mark.parametrize("no_proxy", ["", "localhost"])
def test_a_proxy_that_was_already_set_is_honoured(home, ca, no_proxy):
    with CompanyProxy() as company, RawServer() as plain, RawServer(ca.server_context()) as secure:
        address = f"http://{USER}:{quote(PASSWORD)}@{company.address}"
        env = {"HTTP_PROXY": address, "HTTPS_PROXY": address, "NO_PROXY": no_proxy, "SSL_CERT_FILE": ca.ca_file}
        remote = plain.route(big_result).replace("127.0.0.1", "builds.example")
        urls = [remote, secure.route(big_result), plain.route_at("/echo", echo)]
        *results, seen = json.loads(output(home, python(FETCH, json.dumps(CALL), *urls), env))
    assert all(map(is_capped, results))
    assert json.loads(seen)["target"] == "/echo"
    assert "proxy-authorization" not in json.loads(seen)
    loopback = [] if no_proxy else [f"CONNECT localhost:{secure.port}", f"POST {urls[2]}"]
    assert company.seen == [f"POST {remote}", *loopback]
    assert PASSWORD not in (home / ".mitmproxy" / "mcpcap" / "run.log").read_text()


@pytest.mark.parametrize(
    ("program", "status", "cause"), [("no-such-client", 127, "not found"), ("./rules.yaml", 126, "Permission denied")]
)
def test_a_client_that_cannot_start_is_one_line(home, program, status, cause):
    found, _, err = run(home, [program])
    (line,) = err.splitlines()
    assert found == status
    assert program in line and cause in line


def test_no_proxy_loses_only_loopback():
    variables = proxy_variables("http://127.0.0.1:1", {"NO_PROXY": "localhost, .corp.example,127.0.0.0/8,::1"})
    assert variables["NO_PROXY"] == ".corp.example"
