"""What isn't cut passes as it arrives. Each sender here waits for its receiver, so any buffering is a time-out."""

import gzip
import queue
import random
import zlib

import pytest

from tests.e2e.links import POST_HEADERS, SSE, event, events
from tests.e2e.messages import LOG, MB, assert_cut_log, call, compact, progress, reply, request, result_of, text_reply
from tests.support.processes import PATIENCE, wait_until
from tests.support.raw_server import RawServer

BLOCK = random.Random(0).randbytes(MB)


@pytest.fixture
def outgoing():
    """What is put here, `stream_of` sends."""
    pieces = queue.Queue()
    yield pieces
    pieces.put(None)


def stream_of(pieces, headers):
    def serve(exchange):
        exchange.start(headers=headers)
        while piece := pieces.get():
            exchange.send(piece)

    return serve


def assert_arrives(chunks, expected):
    arrived = b""
    while len(arrived) < len(expected):
        arrived += next(chunks)
    assert arrived == expected


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
@pytest.mark.parametrize("http2", [False, True])
def test_progress_and_keep_alives(proxy, ca, outgoing, http2, encoding):
    compressor = zlib.compressobj(wbits=31)

    def send(piece):
        outgoing.put(compressor.compress(piece) + compressor.flush(zlib.Z_SYNC_FLUSH) if encoding == "gzip" else piece)

    with RawServer(ca.server_context(http2)) as server, proxy.client(http2=http2) as client:
        url = server.route(stream_of(outgoing, SSE | {"content-encoding": encoding}))
        with client.stream("POST", url, json=call()) as response:
            chunks = response.iter_bytes()
            for piece in (
                event(progress(1)),
                b": keep-alive\n\n",
                b": bare\n",
                event(progress(2)).replace(b"\n", b"\r\n"),
            ):
                send(piece)
                assert_arrives(chunks, piece)
            # The stream stays open: the result must not wait for its end.
            send(event(text_reply()))
            assert_cut_log(result_of(next(events(chunks))["data"]))


def test_a_models_token_stream(client, server, outgoing):
    url = server.route(stream_of(outgoing, SSE))
    with client.stream("POST", url, json={"model": "m", "stream": True}) as response:
        chunks = response.iter_bytes()
        for piece in b'data: {"delta":', b'"Hel"}\n\n', event(text_reply()), b"data: [DONE]\n\n":
            outgoing.put(piece)
            assert_arrives(chunks, piece)


def test_an_event_stream_that_is_not_mcp(client, server, outgoing):
    url = server.route(stream_of(outgoing, SSE))
    with client.stream("GET", url, headers={"accept": "text/event-stream"}) as response:
        chunks = response.iter_bytes()
        for piece in b"event: price\ndata: 1\n\n", event(text_reply()):
            outgoing.put(piece)
            assert_arrives(chunks, piece)


def test_a_resource_passes_before_it_is_whole(client, server, outgoing):
    message = reply({"contents": [{"uri": "file:///a", "text": LOG}]})
    url = server.route(stream_of(outgoing, {"content-type": "application/json"}))
    with client.stream("POST", url, json=request("resources/read")) as response:
        chunks = response.iter_bytes()
        for piece in message[:-1000], message[-1000:]:
            outgoing.put(piece)
            assert_arrives(chunks, piece)


@pytest.mark.parametrize(
    "body",
    [None, compact(request("eth_getLogs")), compact({"method": "tools/call"}), b"{not json", b"[]"],
    ids=["GET", "other JSON-RPC", "not JSON-RPC", "not JSON", "empty batch"],
)
def test_other_traffic_is_untouched_even_if_its_reply_looks_like_a_tool_result(client, server, body):
    packed = gzip.compress(text_reply())
    arrived = []

    def serve(exchange):
        arrived.append(exchange.body)
        exchange.respond(packed, headers={"content-encoding": "gzip"})

    method = "POST" if body else "GET"
    with client.stream(method, server.route(serve), content=body, headers=POST_HEADERS) as response:
        assert b"".join(response.iter_raw()) == packed
    assert response.headers["content-length"] == str(len(packed))
    assert arrived == [body or b""]


def test_a_websocket(proxy, server):
    def greet(exchange):
        exchange.closes = exchange.aborted = True
        exchange.socket.sendall(b"HTTP/1.1 101 OK\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n\x81\x02hi")
        exchange.socket.recv(1)

    headers = {"connection": "upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
    with proxy.client() as client, client.stream("GET", server.route(greet), headers=headers) as response:
        assert response.status_code == 101
        assert response.extensions["network_stream"].read(4, PATIENCE) == b"\x81\x02hi"


def test_a_300_mb_download(client, server, outgoing):
    headers = {"content-type": "application/octet-stream", "content-length": str(300 * MB)}
    with client.stream("GET", server.route(stream_of(outgoing, headers))) as response:
        chunks = response.iter_raw()
        for _ in range(300):
            outgoing.put(BLOCK)
            assert_arrives(chunks, BLOCK)


@pytest.mark.parametrize(
    ("content_type", "megabytes", "held"), [("application/octet-stream", 300, 0), ("application/json", 40, 17)]
)
def test_a_large_upload(client, server, content_type, megabytes, held):
    """A JSON body might be a call, so its first 16 MB may be held."""
    before = server.bytes_uploaded

    def blocks():
        for number in range(megabytes):
            if number in (held + 1, megabytes - 1):
                wait_until(lambda: server.bytes_uploaded > before, "the upload to start arriving")
            yield BLOCK

    url = server.route(lambda exchange: exchange.respond(compact([len(exchange.body), exchange.body.count(BLOCK)])))
    response = client.post(url, content=blocks(), headers={"content-type": content_type})
    assert response.json() == [megabytes * MB, megabytes]
