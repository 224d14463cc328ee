"""The core on its own: a real runtime and real framing, with bytes handed in and taken out directly."""

import json
import re

from mcpcap.protocol.batch import ReplyOrBatch
from mcpcap.protocol.http import post_framing
from mcpcap.protocol.identity import http_identity
from mcpcap.protocol.requests import admit, parse_request
from mcpcap.protocol.server import Conversation, Server
from mcpcap.protocol.stream import Stream
from mcpcap.runtime.runtime import Runtime
from mcpcap.wire.lines import Lines

CAP = 131_072
HANDLE = re.compile(r"mcpcap:[a-z0-9]+")
FULL_MARKER = re.compile(r"\[\.\.\. ([\d.]+ [KMG]?B) truncated \(returned .*? do not write it back\. \.\.\.\]")


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def text(value):
    return {"type": "text", "text": value}


def reply(result, id=1):
    return compact({"jsonrpc": "2.0", "id": id, "result": result}).encode()


def shown(result):
    """What the cap bounds, worked out the plain way."""

    def size(value):
        return len(compact(value).encode())

    def long_fields(fields, *known):
        return sum(size(value) for key, value in fields.items() if key not in (*known, "_meta") and size(value) > 1024)

    total = size(result["structuredContent"]) if "structuredContent" in result else 0
    total += long_fields(result, "content", "structuredContent")
    for block in result.get("content", []):
        resource = block.get("resource", {})
        if block["type"] not in ("text", "image", "audio", "resource"):
            total += size(block)
        elif not resource.get("uri", "").startswith("ui://"):
            total += len((block.get("text", "") + resource.get("text", "")).encode())
            total += long_fields(block, "text", "data", "resource") + long_fields(resource, "text", "blob")
    return total


def pieces(data, random):
    """`data` split at random places, at a random scale."""
    scale = random.choice([max(2, len(data) // 2000), max(2, len(data) // 20), len(data) + 1])
    at = 0
    while at < len(data):
        size = random.randint(1, scale)
        yield data[at : at + size]
        at += size


def pump(framing, data, random=None):
    chunks = pieces(data, random) if random else (data[at : at + 65_535] for at in range(0, len(data), 65_535))
    try:
        return b"".join([piece for chunk in chunks for piece in framing.feed(chunk)] + framing.end())
    finally:
        framing.close()


class Core:
    def __init__(self, folder, rules=""):
        folder.mkdir(exist_ok=True)
        (folder / "rules.yaml").write_text(rules)
        self.runtime = Runtime(folder / "rules.yaml", folder / "store")
        place = ("server.test", 80, "/mcp")
        self.server = Server(http_identity(*place), lambda: self.runtime.watcher.rules.server(*place), self.runtime)
        self.conversation = Conversation(self.server)

    def send(self, method="tools/call", id=1, **params):
        if method == "tools/call":
            params = {"name": "tool", "arguments": {"path": "x"}, **params}
        return self.send_raw(compact({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).encode())

    def send_raw(self, body):
        request = parse_request(body)
        admit(request, self.conversation)
        return request

    def answer(self, **params):
        """The result of a call that mcpcap answers itself."""
        request = self.send(**params)
        request.answer_ours()
        return json.loads(request.calls[0].answer)["result"]

    def post(self, body, random=None, events=False, request=None, http_error=False):
        stream = Stream(self.conversation, (request or self.send()).calls)
        stream.http_error = http_error
        return pump(post_framing(stream, events), body, random)

    def lines(self):
        stream = Stream(self.conversation)
        return Lines(lambda: ReplyOrBatch(stream), self.runtime.store.spool)

    def cut(self, result, **params):
        """The result as a client gets it. It is parsed strictly: no lone surrogate would encode again."""
        message = json.loads(self.post(reply(result), request=self.send(**params)).decode())
        compact(message).encode()
        assert "result" in message, message
        return message["result"]

    def original(self, handle):
        return self.runtime.store.find(handle).read_bytes()

    def stored(self):
        """The files that hold results, whole or in part."""
        files = [path for path in self.runtime.store.folder.rglob("*") if path.is_file()]
        return [path for path in files if path.suffix not in (".owner", ".jsonl")]
