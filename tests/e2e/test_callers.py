"""On a server without sessions, only the handshake names the client, and clients open new connections."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e.links import JsonLink
from tests.e2e.messages import (
    CAP,
    KB,
    assert_cut_log,
    call,
    initialize,
    initialized,
    reply,
    request,
    result_of,
    shown_bytes,
    stateless_meta,
    text_reply,
    text_result,
)
from tests.support.processes import PATIENCE

FRUGAL = 8 * KB


@pytest.fixture
def link(server):
    return JsonLink(None, server)


@pytest.fixture
def send(proxy, link):
    """Sends each message on a connection of its own."""

    def send(message, answer, headers):
        with proxy.client(headers=headers) as link.client:
            return result_of(link.ask(message, answer))

    return send


@pytest.fixture
def shake_hands(send):
    return lambda name, headers=None: send(initialize(client=name), initialized(), headers)


@pytest.fixture
def assert_cap(send):
    return lambda cap, headers=None: assert_cut_log(send(call(), text_reply(), headers), cap=cap)


def test_a_ceiling_outlives_the_connection_of_its_handshake_and_a_restart_of_the_client(shake_hands, assert_cap):
    for _ in range(2):
        shake_hands("frugal")
        assert_cap(FRUGAL)


@pytest.mark.parametrize(
    "difference",
    [
        {"user-agent": "another/1"},
        {"x-forwarded-for": "192.0.2.7"},
        {"mcp-session-id": "from-before-the-proxy-began"},
        {"mcp-protocol-version": "2026-07-28"},
    ],
    ids=lambda headers: next(iter(headers)),
)
def test_a_ceiling_does_not_land_on_a_client_that_differs(shake_hands, assert_cap, difference):
    shake_hands("frugal")
    assert_cap(CAP, difference)
    assert_cap(FRUGAL)


def test_two_clients_that_differ_share_a_connection(client, link):
    link.client = client
    for name in "frugal", "another":
        link.headers["user-agent"] = name
        link.ask(initialize(client=name), initialized())
    for name, cap in ("frugal", FRUGAL), ("another", CAP):
        link.headers["user-agent"] = name
        assert_cut_log(result_of(link.ask(call(), text_reply())), cap=cap)


@pytest.mark.parametrize("others_name", ["another", None])
def test_of_two_clients_that_look_alike_only_the_connection_tells(client, link, shake_hands, assert_cap, others_name):
    shake_hands(others_name)
    link.client = client
    link.ask(initialize(client="frugal"), initialized())

    assert_cut_log(result_of(link.ask(call(), text_reply())), cap=FRUGAL)
    assert_cap(CAP)


def test_a_handshake_holds_for_its_own_server_only(client, server, link):
    link.client = client
    link.ask(initialize(client="frugal"), initialized())
    assert_cut_log(result_of(JsonLink(client, server).ask(call(), text_reply())))


def test_a_handshake_that_began_a_session_names_no_request_outside_it(link, shake_hands, assert_cap):
    link.reply_headers = {"mcp-session-id": "own"}
    shake_hands("frugal")
    link.reply_headers = {}
    assert_cap(CAP)
    assert_cap(FRUGAL, {"mcp-session-id": "own"})


@pytest.mark.parametrize("session", [{}, {"mcp-session-id": "from-before-the-restart"}], ids=["sessionless", "session"])
@pytest.mark.parametrize(("agent", "cap"), [("Frugal/2.1 (cli)", FRUGAL), ("undici", CAP), ("frugality/1", CAP)])
def test_with_no_handshake_seen_the_user_agent_may_name_the_client(assert_cap, session, agent, cap):
    assert_cap(cap, {"user-agent": agent} | session)


def test_the_handshake_counts_for_more_than_the_user_agent(shake_hands, assert_cap):
    headers = {"user-agent": "frugal/1"}
    shake_hands("another", headers)
    assert_cap(CAP, headers)


@pytest.mark.parametrize("has_apps", [True, False])
def test_the_handshake_says_whether_a_widgets_own_tool_passes_whole(send, has_apps):
    handshake = initialize(client="a-host")
    if has_apps:
        handshake["params"]["capabilities"] = {"extensions": {"io.modelcontextprotocol/ui": {}}}
    send(handshake, initialized(), None)
    tool = {"name": "get_log", "inputSchema": {"type": "object"}, "_meta": {"ui": {"visibility": ["app"]}}}
    send(request("tools/list"), reply({"tools": [tool]}), None)
    assert (send(call(), text_reply(), None) == text_result()) is has_apps


@pytest.mark.parametrize("named_in", ["handshake", "each request"])
def test_one_clients_calls_share_a_turn_across_connections(proxy, server, named_in):
    began, finished = threading.Event(), threading.Event()
    meta = stateless_meta("crush") if named_in == "each request" else None

    def serve(exchange):
        if exchange.json()["params"].get("name") == "holds_the_turn_open":
            began.set()
            finished.wait(PATIENCE)
        exchange.respond(text_reply() if exchange.json()["id"] else initialized())

    def post(message, agent="crush/1"):
        with proxy.client(headers={"user-agent": agent}) as client:
            return client.post(url, json=message).json()["result"]

    url = server.route(serve)
    for agent in ("crush/1", "crush/2") if named_in == "handshake" else ():
        post(initialize(client="crush"), agent)
    with ThreadPoolExecutor() as pool:
        pool.submit(post, call("holds_the_turn_open", meta=meta))
        began.wait(PATIENCE)
        sizes = [shown_bytes(post(call(meta=meta), agent)) for agent in ("crush/1",) * 3 + ("crush/2",)]
        finished.set()
    assert sizes[2] <= 16 * KB < 0.8 * CAP < min(sizes[0], sizes[3])
