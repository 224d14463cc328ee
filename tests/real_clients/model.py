"""The scripted model. A test plays it, one turn at a time, and sees what the client would show a real one.

client.install(home, {"files": SERVER}, [("files", "read")])
with Model(client, home) as model:
    shown = model.call("files", "read", path=path)
"""

import contextlib
import itertools
import json
import os
import queue
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from tests.real_clients.apis import event_stream
from tests.support.processes import wait_until
from tests.support.raw_server import RawServer

SERVER = [sys.executable, str(Path(__file__).with_name("server.py"))]
BYTES_PER_TOKEN = 4
# Only a failing test waits this long.
PATIENCE = 240


class TurnLost(Exception):
    """The prompt was larger than the model's window."""


def follow(shown):
    """The reader's name and the handle, which a model learns from a marker alone."""
    found = re.search(r'(mcpcap_read_\w+) \{\\*"handle\\*":\\*"(mcpcap:\w+)', shown)
    assert found, f"no marker in {len(shown):,} characters: {shown[:300]} … {shown[-300:]}"
    return found.groups()


class Model(RawServer):
    """Runs the client for the length of a `with`, behind `launcher` if there is one, and fails unless it ends well."""

    def __init__(self, client, home, launcher=(), environment=(), window=None):
        """A prompt of more than `window` tokens is refused."""
        super().__init__()
        self.client, self.home = client, home
        self.request = None
        """The one that awaits the model's next turn."""
        self.largest_prompt = 0
        """In tokens."""
        self._command = [*map(str, launcher), *client.command(self.url)]
        # None of the user's own settings or keys.
        self._environment = {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home), "DO_NOT_TRACK": "1"}
        self._environment |= client.environment(self.url) | dict(environment)
        self._window = window
        self._requests, self._replies = queue.Queue(), queue.Queue()
        self._ids = (f"call_{number:04}" for number in itertools.count())
        self._ending = threading.Event()

    def __enter__(self):
        super().__enter__()
        project = self.home / "project"
        project.mkdir(exist_ok=True)
        self.client.prepare(self.home, self.url)
        with (self.home / "output.log").open("wb") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self._process = subprocess.Popen(
                self._command, cwd=project, env=self._environment, start_new_session=True, **streams
            )
        return self

    def __exit__(self, failure, *_):
        try:
            self._ending.set()
            self._replies.put([])
            if not failure:
                assert self._process.wait(PATIENCE) == 0, self.output()
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            super().__exit__()

    def output(self):
        return (self.home / "output.log").read_text(errors="replace")[-4000:]

    def tools(self):
        """Those that the model can call now."""
        self.request = self.request or self._next_request()
        return self.client.api.tools(self.request)

    def call(self, server, tool, **arguments):
        """Gives what the next prompt shows. Where the client defers the tool, this searches for it first."""
        call = self.client.invoke(server, tool, arguments)
        if call.name not in self.tools() and (search := self.client.search(server)):
            self.turn(*search)
        return self.turn(call)[0]

    def turn(self, *calls):
        """Makes the calls at once, and gives what the next prompt shows for each."""
        offered = self.tools()
        for call in calls:
            assert call.name in offered, f"{self.client.name} offers only {offered}:\n{self.output()}"
            call.id = next(self._ids)
        time.sleep(self.client.thinking_seconds)
        self._replies.put(calls)
        self.request = self._next_request()
        results = self.client.api.results(self.request)
        # Gemini CLI puts the tool's name before the id.
        return [next(shown for id, shown in results.items() if id.endswith(call.id)) for call in calls]

    def _next_request(self):
        wait_until(lambda: self._requests.qsize() or self._process.poll() is not None, "a prompt", PATIENCE)
        assert self._requests.qsize(), f"{self.client.name} ended with {self._process.returncode}:\n{self.output()}"
        request = self._requests.get()
        if isinstance(request, TurnLost):
            raise request
        return request

    def handler_for(self, _path):
        return self._serve

    def _serve(self, exchange):
        tokens = len(exchange.body) // BYTES_PER_TOKEN
        if exchange.method != "POST":
            return exchange.respond(b"{}", status=404)
        if re.search("count_?tokens", exchange.target, re.IGNORECASE):
            return exchange.respond(json.dumps({"input_tokens": tokens, "totalTokens": tokens}).encode())
        self.largest_prompt = max(self.largest_prompt, tokens)
        if self._window and tokens > self._window:
            error = {"message": f"{tokens:,} tokens don't fit in {self._window:,}", "code": "context_length_exceeded"}
            self._requests.put(TurnLost(error["message"]))
            return exchange.respond(json.dumps({"error": error}).encode(), status=400)
        calls = []
        # A request with no tools is for a title or a summary.
        if self.client.api.tools(request := exchange.json()) and not self._ending.is_set():
            self._requests.put(request)
            calls = self._replies.get()
        exchange.respond(event_stream(self.client.api, calls), "text/event-stream")
