"""A slow call of the reader holds up no other traffic, and stops when nobody waits for it."""

import contextlib
import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.e2e.links import POST_HEADERS, JsonLink, LegacyLink, StdioLink
from tests.e2e.messages import LOG, call, compact, failure_of, reader_call, result_of, text_of, text_reply
from tests.support.build_log import FIRST_LINE, MIDDLE_LINE
from tests.support.processes import PATIENCE, WINDOWS, alive, wait_until
from tests.support.proxy import Proxy

pytestmark = pytest.mark.skipif(WINDOWS, reason="needs signals, and the CPU time of other processes")

QUERY = {"sql": "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"}
PATTERN = {"pattern": "^(a|aa)+$"}
# Those would stop by themselves within seconds. With this they outlast a test's patience, so no test needs a clock.
LONG_BOUNDS = f"""
import functools, mcpcap.reader.reader as reader
reader.WorkBounds = functools.partial(reader.WorkBounds, **dict.fromkeys(("search", "stall", "query"), {2 * PATIENCE}))
"""


def patient_proxy(folder):
    proxy = Proxy(folder)
    proxy.command[2] = LONG_BOUNDS + proxy.command[2]
    return proxy


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with patient_proxy(tmp_path_factory.mktemp("stalls")) as proxy:
        yield proxy
    assert "Traceback" not in proxy.log() and "failed" not in proxy.log(), proxy.log()[-8000:]


@pytest.fixture
def stdio(tmp_path, monkeypatch):
    program = LONG_BOUNDS + "import runpy; runpy.run_module('mcpcap', run_name='__main__')"
    monkeypatch.setattr("tests.e2e.links.MCPCAP", [sys.executable, "-c", program])
    with StdioLink(tmp_path) as link:
        yield link


def cut_log(link):
    return text_of(result_of(link.ask(call(), text_reply(LOG + "\n" + "a" * 80 + "!"))))


def busy_workers(parent, count=1):
    """Waits until so many have computed for longer than it takes to start and to load a table."""

    def found():
        busy = []
        for child in psutil.Process(parent.pid).children():
            with contextlib.suppress(psutil.NoSuchProcess):
                if "mcpcap.reader.workers.worker" in " ".join(child.cmdline()) and child.cpu_times().user > 0.5:
                    busy.append(child.pid)
        return len(busy) >= count and busy

    return wait_until(found, "busy workers")


def assert_end(workers):
    wait_until(lambda: not any(map(alive, workers)), "the workers to end", PATIENCE / 2)


def cancellation(id):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}


def post_and_leave_open(proxy, url, message):
    body = compact(message)
    lines = [f"POST {url} HTTP/1.1", f"content-length: {len(body)}", *map(": ".join, POST_HEADERS.items()), "", ""]
    connection = socket.create_connection(("127.0.0.1", proxy.port))
    connection.sendall("\r\n".join(lines).encode() + body)
    return connection


def test_many_queries_hold_up_neither_a_name_nor_a_page_and_end_with_their_connections(proxy, client, server):
    link = JsonLink(client, server)
    cut = cut_log(link)
    with contextlib.ExitStack() as stack:
        # More than asyncio's default pool has threads on any machine.
        waiting = [
            stack.enter_context(post_and_leave_open(proxy, link.url, reader_call(cut, **QUERY))) for _ in range(33)
        ]
        workers = busy_workers(proxy.process, 4)

        elsewhere = server.route(lambda exchange: exchange.respond(b"hello")).replace("127.0.0.1", "other.test")
        assert client.get(elsewhere).text == "hello"
        assert FIRST_LINE in text_of(result_of(link.ask(reader_call(cut))))
        for connection in waiting:
            with pytest.raises(BlockingIOError):
                connection.recv(1, socket.MSG_DONTWAIT)
    assert_end(workers)
    # Those that waited for a worker have gone too, or they would now have them all.
    assert MIDDLE_LINE in text_of(result_of(link.ask(reader_call(cut, pattern="zebra"))))


@pytest.mark.parametrize("how", ["in a session", "without a session", "by ending the session"])
def test_a_cancelled_query_stops(proxy, client, server, how):
    link = JsonLink(client, server)
    if how != "without a session":
        link.headers["mcp-session-id"] = how.replace(" ", "-")
    cut = cut_log(link)
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(link.ask, reader_call(cut, id=7, **QUERY))
        workers = busy_workers(proxy.process)
        # Neither another call's cancellation stops it, nor another client's.
        link.ask(cancellation(8))
        client.post(link.url, content=compact(cancellation(7)), headers=POST_HEADERS | {"user-agent": "another"})
        assert MIDDLE_LINE in text_of(result_of(link.ask(reader_call(cut, pattern="zebra"))))
        assert not answer.done()
        if how == "by ending the session":
            client.request("DELETE", link.url, headers=link.headers, content=b"{}")
        else:
            link.ask(cancellation(7))
        assert "cancelled" in failure_of(answer.result(PATIENCE))
    assert_end(workers)


def test_a_query_ends_with_the_event_stream_that_its_answer_was_for(proxy, client, server):
    with LegacyLink(client, server) as link:
        connection = post_and_leave_open(proxy, link.endpoint, reader_call(cut_log(link), **QUERY))
        workers = busy_workers(proxy.process)
    with connection:
        assert_end(workers)


def test_on_stdio_a_cancelled_search_stops_and_gets_no_answer(stdio):
    cut = cut_log(stdio)
    stdio.send(reader_call(cut, id=7, **PATTERN))
    workers = busy_workers(stdio.process)
    stdio.send(cancellation(7))
    assert_end(workers)
    assert json.loads(stdio.ask(reader_call(cut, id=8, pattern="zebra")))["id"] == 8


@pytest.mark.parametrize("server_has_ended", [False, True])
def test_sigterm_ends_the_wrapper_without_waiting_for_queries(stdio, server_has_ended):
    cut = cut_log(stdio)
    for id in range(5):
        stdio.send(reader_call(cut, id=id, **QUERY))
    workers = busy_workers(stdio.process, 4)
    if server_has_ended:
        stdio.process.stdin.close()
        wait_until(lambda: len(psutil.Process(stdio.process.pid).children()) == 4, "the server to end")
    stdio.process.terminate()
    stdio.process.wait(PATIENCE / 2)
    assert_end(workers)


def test_sigterm_ends_mitmdump_without_waiting_for_queries(tmp_path, server):
    with patient_proxy(tmp_path) as proxy, proxy.client() as client, contextlib.ExitStack() as stack:
        link = JsonLink(client, server)
        query = reader_call(cut_log(link), **QUERY)
        for _ in range(5):
            stack.enter_context(post_and_leave_open(proxy, link.url, query))
        workers = busy_workers(proxy.process, 4)
        proxy.process.terminate()
        proxy.process.wait(PATIENCE / 3)
    assert_end(workers)


@pytest.mark.parametrize("work", [QUERY, PATTERN], ids=["query", "pattern"])
def test_a_busy_worker_does_not_outlive_kill_9(stdio, work):
    stdio.send(reader_call(cut_log(stdio), **work))
    workers = busy_workers(stdio.process)
    stdio.process.kill()
    assert_end(workers)
