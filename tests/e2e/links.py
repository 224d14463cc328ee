"""A client and a scripted server with mcpcap between them, on each transport. A test holds both ends.

`link.ask(request, reply)` sends a request, has the server answer with the bytes of `reply`, and returns the bytes that
reach the client. `link.seen` lists what reached the server.
"""

import contextlib
import json
import queue
import socket
import subprocess
import sys
import threading
import uuid
from pathlib import Path
from urllib.parse import urljoin

from tests.e2e.messages import compact, reply
from tests.support.processes import MCPCAP, PATIENCE, clean_environment

SSE = {"content-type": "text/event-stream"}
POST_HEADERS = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
RELAY = [sys.executable, "-I", "-S", str(Path(__file__).with_name("relay.py"))]


def event(data, id=None):
    return (b"id: %b\n" % id.encode() if id else b"") + b"event: message\ndata: " + data + b"\n\n"


def events(chunks):
    """Yields the fields of each whole event that has data."""
    pending, fields = b"", {}
    for chunk in chunks:
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            name, _, value = line.removesuffix(b"\r").partition(b":")
            value = value.removeprefix(b" ")
            if name == b"data" and "data" in fields:
                fields["data"] += b"\n" + value
            elif name:
                fields[name.decode()] = value
            elif not line.strip():
                if "data" in fields:
                    yield fields
                fields = {}


def only_message(response):
    """The one message in a reply to a POST, which a client must take as JSON or as a stream."""
    if "event-stream" not in response.headers["content-type"].lower():
        return response.content
    (found,) = (fields["data"] for fields in events([response.content]) if fields["data"])
    return found


class Link(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self.seen = []
        self._reply = None

    def ask(self, request, reply=None):
        self._reply = reply
        return self._round_trip(request)

    def tools_called(self):
        messages = [message for sent in self.seen for message in (sent if isinstance(sent, list) else [sent])]
        return [message["params"]["name"] for message in messages if message.get("method") == "tools/call"]

    def _answer(self, body):
        """What the server says to a request or a batch: the scripted reply, once. It always answers a ping."""
        sent = json.loads(body)
        self.seen.append(sent)
        if isinstance(sent, dict) and sent.get("method") in ("ping", "server/discover"):
            return reply({}, sent["id"])
        answer, self._reply = self._reply, None
        if isinstance(sent, list):
            pongs = [reply({}, message["id"]) for message in sent if message["method"] == "ping"]
            answer = b"[%b]" % b",".join([*pongs, answer[1:-1]])
        return answer


class JsonLink(Link):
    """Streamable HTTP, answered with JSON. `through` turns the server's URL into the one that the client uses."""

    def __init__(self, client, server, under="", through=str):
        super().__init__()
        self.client = client
        self.headers = dict(POST_HEADERS)
        self.reply_headers = {}
        self.url = through(server.route(self._serve, under))

    def _post(self, request):
        return self.client.post(self.url, content=compact(request), headers=self.headers)

    def _round_trip(self, request):
        return only_message(self._post(request))

    def _serve(self, exchange):
        exchange.respond(self._answer(exchange.body) or b"", headers=self.reply_headers)


class SseLink(JsonLink):
    """Streamable HTTP, answered with an event stream."""

    def _serve(self, exchange):
        answer = self._answer(exchange.body)
        exchange.start(headers=SSE | self.reply_headers)
        exchange.send(answer and event(answer))


class ResumedLink(JsonLink):
    """The POST's stream closes after its priming event, and the reply comes on a GET."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.headers |= {"mcp-protocol-version": "2025-11-25", "mcp-session-id": uuid.uuid4().hex}

    def _round_trip(self, request):
        response = self._post(request)
        if response.content == b"id: primed\ndata:\n\n":
            headers = self.headers | {"accept": "text/event-stream", "last-event-id": "primed"}
            del headers["content-type"]
            response = self.client.get(self.url, headers=headers)
        return only_message(response)

    def _serve(self, exchange):
        if exchange.method == "POST":
            self._owed = self._answer(exchange.body)
            body = b"id: primed\ndata:\n\n"
        else:
            body = self._owed and event(self._owed, id="answered")
        exchange.start(headers=SSE | self.reply_headers)
        exchange.send(body)


class SharedLink(Link):
    """One stream carries every reply. The client can `send` and `receive`, and the server `emit`, in any order."""

    def _round_trip(self, request):
        self.send(request)
        return self.receive()

    def _take(self, body):
        if answer := self._answer(body):
            self.emit(answer)


class LegacyLink(SharedLink):
    """HTTP+SSE, of 2024-11-05."""

    def __init__(self, client, server, under="", through=str, announce="{path}?session=1"):
        """`announce` is how the server spells its endpoint, given its `url` or `path`."""
        super().__init__()
        self.client = client
        self._outgoing = queue.Queue()
        # The endpoint is not below `under`: calls must take the rule of their stream.
        endpoint = server.route(self._serve_post, "/messages")
        self._announced = announce.format(url=endpoint, path=endpoint.removeprefix(server.url))
        url = through(server.route(self._serve_stream, under))
        stream = self.enter_context(client.stream("GET", url, headers={"accept": "text/event-stream"}))
        self.callback(self._outgoing.put, None)
        self._events = events(stream.iter_bytes())
        self.endpoint = urljoin(url, self.receive().decode())

    def send(self, request):
        assert self.client.post(self.endpoint, content=compact(request), headers=POST_HEADERS).is_success

    def receive(self):
        return next(self._events)["data"]

    def emit(self, message):
        self._outgoing.put(event(message))

    def _serve_stream(self, exchange):
        exchange.start(headers=SSE)
        exchange.send(f"event: endpoint\ndata: {self._announced}\n\n".encode())
        while data := self._outgoing.get():
            exchange.send(data)

    def _serve_post(self, exchange):
        self._take(exchange.body)
        exchange.respond(b"Accepted", "text/plain", status=202)


class StdioLink(SharedLink):
    """`mcpcap stdio`, with `home` as its home folder."""

    def __init__(self, home, *options):
        super().__init__()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(PATIENCE)
            command = stdio_command([*RELAY, listener.getsockname()[1]], *options)
            self.process = self.enter_context(running(command, home, stderr=None))
            self.server_end = self.enter_context(listener.accept()[0])
        threading.Thread(target=self._serve, daemon=True).start()

    def send(self, request):
        self.process.stdin.write(compact(request) + b"\n")
        self.process.stdin.flush()

    def receive(self):
        line = self.process.stdout.readline()
        assert line.endswith(b"\n"), f"mcpcap stdio ended after {line[:200]}"
        return line[:-1]

    def emit(self, message):
        self.server_end.sendall(message + b"\n")

    def _serve(self):
        with contextlib.suppress(OSError), self.server_end.makefile("rb") as lines:
            for line in lines:
                self._take(line)
            self.server_end.shutdown(socket.SHUT_RDWR)


def stdio_command(server, *options):
    return [*MCPCAP, "stdio", *map(str, options), "--", *map(str, server)]


@contextlib.contextmanager
def running(command, home, stderr=subprocess.PIPE, **env):
    """A process on pipes. It is killed if it outlasts our patience, so that no read from it can hang a test."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
    process = subprocess.Popen(command, env=clean_environment(home, **env), **pipes)
    watchdog = threading.Timer(PATIENCE, process.kill)
    watchdog.start()
    try:
        with process:
            yield process
    finally:
        watchdog.cancel()
