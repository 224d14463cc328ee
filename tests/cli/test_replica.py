"""What an operator needs of `mcpcap serve`: a health check, a gentle stop, and a read-only home."""

import contextlib
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.e2e.links import POST_HEADERS, SSE, LegacyLink
from tests.e2e.messages import assert_cut_log, call, result_of, text_reply
from tests.support.certificates import PrivateCA
from tests.support.processes import (
    MCPCAP,
    PATIENCE,
    Service,
    accepts,
    clean_environment,
    free_port,
    wait_until,
)
from tests.support.raw_server import RawServer
from tests.support.routing import CALL, big_result, echo, is_capped

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")
PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Shared, so that mitmproxy makes its CA once."""
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def server():
    with RawServer() as server:
        yield server


@pytest.fixture
def client():
    with httpx2.Client(trust_env=False, timeout=PATIENCE, verify=False) as client:
        yield client


@contextlib.contextmanager
def serve(home, *options, mcpcap=MCPCAP, env=None):
    port = free_port()
    with Service(home, [*mcpcap, "serve", "-p", port, *options], port, env) as proxy:
        proxy.wait_for_log("mcpcap: rules")
        yield proxy


def probe(port, request):
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as sock, sock.makefile("rb") as reply:
        sock.sendall(request)
        return reply.read()


@pytest.mark.parametrize("mode", ["regular", "reverse:http://{}", "reverse:https://{}", "upstream:http://{}"])
def test_health_needs_neither_a_host_nor_a_server(home, client, mode):
    with serve(home, "--mode", mode.format(f"127.0.0.1:{free_port()}")) as proxy:
        for head in (b"HTTP/1.0", b"HTTP/1.1\r\nHost: pod.test:8080", b"HTTP/1.1\r\nHost: 127.0.0.1:%d" % proxy.port):
            reply = probe(proxy.port, b"GET /mcpcap/health %b\r\n\r\n" % head)
            assert reply.startswith(b"HTTP/1.1 200 ") and reply.endswith(b"\r\n\r\n")
        assert "can't connect" not in proxy.log()


def test_health_is_answered_after_other_requests_and_over_tls(home, server, client):
    with serve(home, "--mode", f"reverse:{server.url}") as proxy:
        for url in (proxy.url, proxy.url.replace("http", "https")):
            assert client.get(f"{url}/other").status_code == 404
            reply = client.get(f"{url}/mcpcap/health", headers={"host": "pod.test"})
            assert (reply.status_code, reply.content) == (200, b"")


def test_that_path_on_another_server_is_its_own(home, server):
    with serve(home) as proxy:
        assert "target" in httpx2.get(server.route_at("/mcpcap/health", echo), proxy=proxy.url).json()


def held_call(server, proxy):
    """The URL of a call that the server answers only when told to, and the two events of that."""
    arrived, release = threading.Event(), threading.Event()

    def slow(exchange):
        arrived.set()
        release.wait(PATIENCE)
        exchange.respond(text_reply())

    return server.route(slow).replace(server.url, proxy.url), arrived, release


def begin_to_stop(proxy):
    proxy.process.terminate()
    wait_until(lambda: not accepts(proxy.port), "the port to close")
    with pytest.raises(subprocess.TimeoutExpired):
        proxy.process.wait(1)


@posix
def test_sigterm_waits_for_a_call_and_not_for_idle_streams(home, server, client):
    def quiet(exchange):
        exchange.start(headers=SSE)
        exchange.socket.recv(1)

    listen = {"jsonrpc": "2.0", "id": 9, "method": "subscriptions/listen", "params": {}}
    with serve(home, "--mode", f"reverse:{server.url}") as proxy, ThreadPoolExecutor() as pool:
        stream = server.route(quiet).replace(server.url, proxy.url)
        url, arrived, release = held_call(server, proxy)
        headers = POST_HEADERS | {"mcp-session-id": "one"}
        with client.stream("GET", stream, headers=headers), client.stream("POST", stream, json=listen):
            reply = pool.submit(client.post, url, json=call(), headers=headers)
            assert arrived.wait(PATIENCE)
            begin_to_stop(proxy)
            release.set()
            assert_cut_log(result_of(reply.result().content))
            assert reply.result().headers["connection"] == "close"
            assert proxy.process.wait(PATIENCE) == 0
    assert "gave up" not in proxy.log() and "Traceback" not in proxy.log()


@posix
def test_sigterm_waits_for_a_result_that_comes_on_the_stream(home, server, client):
    with (
        serve(home, "--mode", f"reverse:{server.url}") as proxy,
        LegacyLink(client, server, through=lambda url: url.replace(server.url, proxy.url)) as link,
    ):
        link.send(call())
        begin_to_stop(proxy)
        link.emit(text_reply())
        assert_cut_log(result_of(link.receive()))
        assert proxy.process.wait(PATIENCE) == 0
    assert "gave up" not in proxy.log()


@posix
@pytest.mark.parametrize("seconds", [3, 600])
def test_a_call_that_never_ends_is_given_up_in_time_or_at_a_second_signal(home, server, client, seconds):
    program = f"import mcpcap.proxy.drain as drain; drain.MAX_SECONDS = {seconds}; import mcpcap.__main__"
    with (
        serve(home, "--mode", f"reverse:{server.url}", mcpcap=[sys.executable, "-c", program]) as proxy,
        ThreadPoolExecutor() as pool,
    ):
        url, arrived, release = held_call(server, proxy)
        reply = pool.submit(client.post, url, json=call())
        assert arrived.wait(PATIENCE)
        proxy.process.terminate()
        if seconds > PATIENCE:
            proxy.wait_for_log("stopping")
            proxy.process.terminate()
        assert proxy.process.wait(PATIENCE) == 0
        release.set()
        assert isinstance(reply.exception(), httpx2.TransportError)
    assert ("gave up" in proxy.log()) == (seconds < PATIENCE)


def bound_by_permissions():
    """The words that start mcpcap so that even root can't write to a read-only folder."""
    drop = f"import ctypes, os, sys; ctypes.CDLL(None).prctl({PR_CAPBSET_DROP}, {CAP_DAC_OVERRIDE}, 0, 0, 0)"
    return [sys.executable, "-c", f"{drop}; os.execv(sys.argv[1], sys.argv[1:])", *MCPCAP]


@pytest.fixture
def read_only_home(tmp_path):
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    (tmp_path / "home").mkdir(0o500)
    return tmp_path / "home"


@pytest.mark.parametrize("option", ["--store={}", "--set=confdir={}"])
def test_it_starts_with_a_read_only_home_if_told_where_to_write(tmp_path, read_only_home, client, option):
    ca = PrivateCA(tmp_path)
    env = {"HOME": read_only_home, "SSL_CERT_FILE": ca.ca_file}
    with RawServer(ca.server_context()) as server:
        options = ["--mode", f"reverse:{server.url}", option.format(tmp_path / "state")]
        with serve(tmp_path, *options, mcpcap=bound_by_permissions(), env=env) as proxy:
            reply = client.post(server.route(big_result).replace(server.url, proxy.url), json=CALL)
    assert is_capped(reply.content) and b"mcpcap_read_" in reply.content
    assert list(read_only_home.iterdir()) == []


def test_else_it_says_what_to_do(read_only_home):
    command = [*bound_by_permissions(), "serve", "-p", "0"]
    done = subprocess.run(command, env=clean_environment(read_only_home), capture_output=True, timeout=PATIENCE)
    (line,) = done.stderr.decode().splitlines()
    assert done.returncode == 1
    assert line.startswith("mcpcap: can't write to") and "--store" in line
    assert b"Traceback" not in done.stdout
