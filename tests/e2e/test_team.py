"""Two replicas that share a store, behind a real nginx with the shipped configuration."""

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx2
import pytest

from tests.e2e.links import POST_HEADERS, LegacyLink, SseLink
from tests.e2e.messages import (
    KB,
    assert_cut_log,
    call,
    initialize,
    initialized,
    progress,
    reader_call,
    result_of,
    stateless_meta,
    text_of,
    text_reply,
)
from tests.support.build_log import MIDDLE_LINE
from tests.support.nginx import Nginx, needs_nginx
from tests.support.processes import MCPCAP, PATIENCE, REPO, Service, free_port, wait_until
from tests.support.proxy import Proxy

HOST = "mcp.team.test"
RULES = "clients: {frugal: {max_tool_result_bytes: 8KB}}"

pytestmark = needs_nginx


def nginx(folder, replicas):
    port = free_port()
    shipped = (REPO / "deploy" / "nginx.conf").read_text()
    for written, actual in (8080, port), (8081, replicas[0].port), (8082, replicas[1].port):
        shipped = shipped.replace(f"127.0.0.1:{written}", f"127.0.0.1:{actual}")
    return Nginx(folder, shipped, port)


@pytest.fixture
def team(tmp_path, server):
    options = {"reverse": server.url, "store": tmp_path / "store", "options": ["--set", f"mcpcap_allowed_hosts={HOST}"]}
    with contextlib.ExitStack() as stack:
        replicas = [stack.enter_context(Proxy(tmp_path / name, RULES, **options)) for name in "ab"]
        front = stack.enter_context(nginx(tmp_path, replicas))
        client = stack.enter_context(httpx2.Client(trust_env=False, timeout=PATIENCE, headers={"host": HOST}))

        def connect(make_link):
            return stack.enter_context(
                make_link(client, server, through=lambda url: url.replace(server.url, front.url))
            )

        yield SimpleNamespace(replicas=replicas, connect=connect)


def assert_finds(link, result, meta=None):
    search = reader_call(text_of(result), pattern="zebra")
    search["params"] |= {"_meta": meta} if meta else {}
    assert MIDDLE_LINE in text_of(result_of(link.ask(search)))


def test_stateless_calls_are_spread_and_a_handle_outlives_its_replica(team):
    link = team.connect(SseLink)
    link.headers["mcp-protocol-version"] = "2026-07-28"
    meta = stateless_meta()
    results = {f"tool_{n:02}": result_of(link.ask(call(f"tool_{n:02}", meta=meta), text_reply())) for n in range(30)}
    first, second = ([tool for tool in results if tool in replica.log()] for replica in team.replicas)
    assert first and second

    for result in results.values():
        assert_cut_log(result)
        assert_finds(link, result, meta)
    team.replicas[0].kill()
    for tool in first:
        assert_finds(link, results[tool], meta)


def test_earlier_revisions_stay_with_one_replica_until_it_dies(team):
    legacy, streamable = team.connect(LegacyLink), team.connect(SseLink)
    streamable.reply_headers = {"mcp-session-id": "one"}
    for link in legacy, streamable:
        link.ask(initialize(client="frugal"), initialized())
    streamable.headers |= {"mcp-session-id": "one", "mcp-protocol-version": "2025-11-25"}

    for link in [legacy, streamable] * 8:
        result = result_of(link.ask(call(), text_reply()))
        assert_cut_log(result, cap=8 * KB)
        assert_finds(link, result)
    legacy.emit(progress(1))
    assert legacy.receive() == progress(1)

    (busy,) = (replica for replica in team.replicas if "get_log" in replica.log())
    busy.kill()
    # The other replica never saw the handshake, so it caps without the client's ceiling.
    assert_cut_log(result_of(streamable.ask(call(), text_reply())))
    assert_finds(streamable, result)


def test_replicas_restart_in_turn_with_no_failed_call(tmp_path, server):
    def replica(port):
        return Service(tmp_path, [*MCPCAP, "serve", "--mode", f"reverse:{server.url}", "-p", port], port)

    def answer(exchange):
        time.sleep(exchange.json()["params"]["arguments"]["seconds"])
        exchange.respond(text_reply())

    def keep_calling(seconds, revision):
        headers = POST_HEADERS | {"mcp-protocol-version": revision}
        count = 0
        with httpx2.Client(trust_env=False, timeout=PATIENCE, headers=headers) as client:
            while not restarted.is_set():
                response = client.post(url, json=call(arguments={"seconds": seconds}))
                assert response.status_code == 200
                assert_cut_log(result_of(response.content))
                count += 1
        return count

    restarted = threading.Event()
    with contextlib.ExitStack() as stack:
        replicas = [stack.enter_context(replica(free_port())) for _ in range(2)]
        url = server.route(answer).replace(server.url, stack.enter_context(nginx(tmp_path, replicas)).url)
        pool = stack.enter_context(ThreadPoolExecutor(4))
        stack.callback(restarted.set)
        kinds = [(0.02, "2026-07-28"), (0.5, "2026-07-28"), (0.02, "2025-11-25"), (0.5, "2025-11-25")]
        callers = [pool.submit(keep_calling, *kind) for kind in kinds]
        for old in replicas:
            wait_until(lambda old=old: "get_log" in old.log(), "calls to reach the replica")
            old.process.terminate()
            assert old.process.wait(PATIENCE) == 0
            stack.enter_context(replica(old.port))
            assert httpx2.get(f"{old.url}/mcpcap/health", trust_env=False, timeout=PATIENCE).status_code == 200
        restarted.set()
        assert all(caller.result() > 1 for caller in callers)
