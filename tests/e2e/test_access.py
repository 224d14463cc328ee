"""Who may read an original through a proxy that may serve several people."""

import contextlib
import json

import httpx2
import pytest
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from tests.e2e.links import POST_HEADERS, JsonLink, LegacyLink, ResumedLink, SseLink, StdioLink
from tests.e2e.messages import (
    call,
    compact,
    failure_of,
    handle_in,
    reader_call,
    reader_in,
    reply,
    result_of,
    stateless_meta,
    text_of,
    text_reply,
)
from tests.support.build_log import FIRST_LINE, MIDDLE_LINE
from tests.support.proxy import Proxy
from tests.support.sdk import SDK_PATHS, call_tool

ALICE = {"authorization": "Bearer alices-secret"}
BOB = {"authorization": "Bearer bobs-secret"}
UNKNOWN = "mcpcap:" + "a" * 20


@pytest.fixture(scope="module")
def reverse(tmp_path_factory, server):
    with Proxy(tmp_path_factory.mktemp("reverse"), reverse=server.url) as proxy:
        yield proxy
    assert "Traceback" not in proxy.log(), proxy.log()[-8000:]
    assert "secret" not in proxy.log()
    assert not any(b"secret" in path.read_bytes() for path in proxy.store.rglob("*") if path.is_file())


class Gate:
    """A server without sessions behind the proxy. `refuse` may answer a request in its place."""

    def __init__(self, proxy, server):
        self.refuse = lambda exchange: False
        self.methods = []
        self.url = server.route(self._serve).replace(server.url, proxy.url)
        self._proxy = proxy

    def post(self, message, headers=(), query=""):
        with self._proxy.client() as client:
            return client.post(self.url + query, content=compact(message), headers=POST_HEADERS | dict(headers))

    def fetch(self, *who):
        return text_of(result_of(self.post(call(), *who).content))

    def opens(self, cut, *who):
        """A page and a search go different ways in the reader, and must agree."""
        page = self.post(reader_call(cut), *who).text
        found = self.post(reader_call(cut, pattern="zebra"), *who).text
        assert (FIRST_LINE in page) == (MIDDLE_LINE in found)
        return FIRST_LINE in page

    def _serve(self, exchange):
        message = exchange.json()
        self.methods.append(message["method"])
        if not self.refuse(exchange):
            is_call = message["method"] == "tools/call"
            exchange.respond(text_reply(id=message["id"]) if is_call else reply({}, message["id"]))


@pytest.fixture
def gate(reverse, server):
    return Gate(reverse, server)


CREDENTIALS = {
    "authorization": lambda secret: ({"Authorization": f"Bearer {secret}"}, ""),
    "a cookie": lambda secret: ({"Cookie": f"theme=dark; sid={secret}"}, ""),
    "a cookie with no name": lambda secret: ({"Cookie": secret}, ""),
    "a usual header": lambda secret: ({"X-Api-Key": secret}, ""),
    "a header that nobody has heard of": lambda secret: ({"Acme-Who": secret}, ""),
    "a gateway's header beside a common key": lambda secret: (ALICE | {"X-Forwarded-User": secret}, ""),
    "the query": lambda secret: ({}, f"?v=1&key={secret}"),
    "a query with no name": lambda secret: ({}, f"?{secret}"),
}


@pytest.mark.parametrize("place", CREDENTIALS)
def test_an_original_opens_only_with_the_credential_that_fetched_it(gate, place):
    present = CREDENTIALS[place]
    cut = gate.fetch(*present("one-secret"))
    assert gate.opens(cut, *present("one-secret"))
    assert not gate.opens(cut, *present("another-secret"))
    assert not gate.opens(cut)
    assert gate.methods.count("tools/call") == 1


def test_what_changes_between_a_callers_requests_is_no_credential(gate):
    def headers(n):
        varying = ["traceparent", "X-Request-Id", "X-Amzn-Trace-Id", "CF-Ray", "X-Forwarded-For", "Mcp-Param-Region"]
        return ALICE | dict.fromkeys(varying, n) | {"User-Agent": f"client/{n}", "Cookie": f"AWSALB={n}; sid=same"}

    assert gate.opens(gate.fetch(headers("1")), headers("2") | {"X-New": "1"})


def test_the_log_names_the_header_that_differed(gate, reverse):
    assert not gate.opens(gate.fetch({"X-Nonce": "first-secret"}), {"X-Nonce": "second-secret"})
    assert reverse.wait_for_log("another header x-nonce")


def test_a_token_may_be_renewed_within_a_session(gate):
    cut = gate.fetch(ALICE | {"mcp-session-id": "secret-1"})
    assert gate.opens(cut, {"authorization": "Bearer renewed", "mcp-session-id": "secret-1"})
    assert gate.opens(cut, ALICE | {"mcp-session-id": "secret-2"})
    assert not gate.opens(cut, BOB | {"mcp-session-id": "secret-2"})


def test_what_was_fetched_with_no_credential_opens_for_whomever_its_own_server_admits(gate, reverse, server):
    cut = gate.fetch()
    assert gate.opens(cut, BOB)
    other = Gate(reverse, server)
    through_other = call(reader_in(other.fetch()), {"handle": handle_in(cut)})
    assert "another server" in failure_of(other.post(through_other).content)


def test_anothers_handle_gets_the_words_of_an_unknown_one(gate):
    cut = gate.fetch(ALICE)
    foreign = failure_of(gate.post(reader_call(cut), BOB).content)
    unknown = failure_of(gate.post(reader_call(cut, handle=UNKNOWN), BOB).content)
    assert foreign.replace(handle_in(cut), UNKNOWN) == unknown


REFUSALS = {
    "401": (401, "application/json", b'{"error":"invalid_token"}'),
    "an ended session": (404, "application/json", b'{"jsonrpc":"2.0","error":{"code":-32601,"message":"none"}}'),
    "a redirect": (302, "text/html", b""),
    "a login page": (200, "text/html", b"<html>Sign in</html>"),
    "a JSON-RPC error": (200, "application/json", b'{"jsonrpc":"2.0","id":2,"error":{"code":-32001,"message":"no"}}'),
    "an error as an event": (200, "text/event-stream", b'data: {"jsonrpc":"2.0","id":2,"error":{"code":401}}\n\n'),
}


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_caller_whom_the_server_no_longer_admits_gets_its_refusal(gate, refusal):
    status, content_type, body = REFUSALS[refusal]
    cut = gate.fetch(ALICE)

    def refuse(exchange):
        exchange.respond(body, content_type, status=status, headers={"www-authenticate": "Bearer"})
        return True

    gate.refuse = refuse
    response = gate.post(reader_call(cut), ALICE)
    assert (response.status_code, response.content) == (status, body)
    assert response.headers["www-authenticate"] == "Bearer"


def test_a_server_that_lacks_ping_has_admitted_the_caller(gate):
    cut = gate.fetch(ALICE)
    lacking = compact({"jsonrpc": "2.0", "id": 2, "error": {"code": -32601, "message": "Method not found"}})
    gate.refuse = lambda exchange: exchange.respond(lacking) or True
    assert gate.opens(cut, ALICE)


def test_2026_07_28_is_asked_by_discovery(gate):
    search = reader_call(gate.fetch(ALICE), pattern="zebra")
    search["params"]["_meta"] = stateless_meta()
    assert MIDDLE_LINE in gate.post(search, ALICE).text
    assert gate.methods == ["tools/call", "server/discover"]


def test_what_an_earlier_release_stored_opens_for_whomever_the_server_admits(gate, reverse):
    cut = gate.fetch(ALICE)
    old = reverse.store / "mcpcap-v1" / f"{'b' * 20}.txt"
    old.write_text("from before\n")
    read = reader_call(cut, handle=f"mcpcap:{old.stem}")
    assert text_of(result_of(gate.post(read, BOB).content)) == "from before\n"
    gate.refuse = lambda exchange: exchange.respond(b"{}", status=401) or True
    assert gate.post(read, BOB).content == b"{}"


def test_what_a_stdio_server_left_in_the_same_store_is_not_served(gate, reverse, tmp_path):
    cut = gate.fetch(ALICE)
    with StdioLink(tmp_path, "--store", reverse.store) as link:
        local = text_of(result_of(link.ask(call(), text_reply())))
        assert "unknown" in failure_of(gate.post(reader_call(cut, handle=handle_in(local))).content)
        # The user who owns the store can read all of it anyway.
        assert FIRST_LINE in text_of(result_of(link.ask(reader_call(local, handle=handle_in(cut)))))


@pytest.mark.parametrize("make_link", [JsonLink, SseLink, ResumedLink, LegacyLink])
def test_each_transport_knows_its_caller(reverse, server, make_link):
    with (
        reverse.client(headers=ALICE) as client,
        make_link(client, server, through=lambda url: url.replace(server.url, reverse.url)) as link,
    ):
        cut = text_of(result_of(link.ask(call(), text_reply())))
        assert FIRST_LINE in text_of(result_of(link.ask(reader_call(cut))))
        client.headers.update(BOB)
        opens = FIRST_LINE.encode() in link.ask(reader_call(cut, id=3))
    # Those two are sessions.
    assert opens == (make_link in (ResumedLink, LegacyLink))


@contextlib.asynccontextmanager
async def signed_in(url, mode, headers):
    """On the 2024-11-05 transport it sends its headers only with the POSTs, as some clients do."""

    async def sign(request):
        if request.method == "POST" or not url.endswith("/sse"):
            request.headers.update(headers)

    def http(**given):
        return httpx2.AsyncClient(**given | {"trust_env": False, "timeout": 60, "event_hooks": {"request": [sign]}})

    async with contextlib.AsyncExitStack() as stack:
        if url.endswith("/sse"):
            transport = sse_client(url, httpx_client_factory=http)
        else:
            transport = streamable_http_client(url, http_client=await stack.enter_async_context(http()))
        yield await stack.enter_async_context(Client(transport, mode=mode))


@pytest.mark.anyio
async def test_the_sdks_clients_read_their_own_originals_and_no_others(tmp_path, sdk_server):
    ways = [(path, "legacy") for path in SDK_PATHS.values()] + [(SDK_PATHS["json"], "2026-07-28")]
    with Proxy(tmp_path, reverse=sdk_server.url) as proxy:
        for path, mode in ways:
            async with signed_in(proxy.url + path, mode, ALICE) as client:
                cut = text_of(await call_tool(client, "get_log", size=300_000))
            for who in ALICE, BOB, {}:
                async with signed_in(proxy.url + path, mode, who) as client:
                    found = await call_tool(client, reader_in(cut), handle=handle_in(cut), pattern="zebra")
                assert (MIDDLE_LINE in json.dumps(found)) == (who is ALICE), (path, mode, who)


def test_on_one_users_machine_the_handle_is_enough(proxy, server):
    gate = Gate(proxy, server)
    gate.url = gate.url.replace(proxy.url, server.url)
    assert gate.opens(gate.fetch(ALICE), BOB)
    assert gate.methods == ["tools/call"]
