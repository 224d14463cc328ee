"""Build MCP messages, and judge what comes back. This uses none of the product's code, so it can disagree with it."""

import json
import re

from tests.support.build_log import FIRST_LINE, LAST_LINE, build_log

KB = 1024
MB = 1024 * KB
CAP = 128 * KB
LOG = build_log(400 * KB)
HANDLE = re.compile("mcpcap:[a-z0-9]+")
MARKER = re.compile(r"\[\.\.\. ([\d.]+) (B|KB|MB) truncated \(.*? \.\.\.\]", re.DOTALL)


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def request(method, params=None, id=1):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params or {}}


def call(name="get_log", arguments=None, id=1, meta=None):
    return request("tools/call", {"name": name, "arguments": arguments or {}} | ({"_meta": meta} if meta else {}), id)


def initialize(revision="2025-11-25", client="tests"):
    info = {"name": client, "version": "1"}
    return request("initialize", {"protocolVersion": revision, "capabilities": {}, "clientInfo": info}, id=0)


def initialized(revision="2025-11-25"):
    info = {"name": "scripted", "version": "1"}
    return reply({"protocolVersion": revision, "capabilities": {"tools": {}}, "serverInfo": info}, id=0)


def stateless_meta(client="tests"):
    """What every request carries on 2026-07-28."""
    return {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": client, "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    }


def reply(result, id=1):
    # The id comes last, as TypeScript servers write it. That is the hard order for a proxy.
    return compact({"result": result, "jsonrpc": "2.0", "id": id})


def text_result(text=LOG, **more):
    return {"content": [{"type": "text", "text": text}], **more}


def text_reply(text=LOG, id=1, **more):
    return reply(text_result(text, **more), id)


def progress(step):
    params = {"progressToken": "p", "progress": step}
    return compact({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})


def result_of(message):
    parsed = json.loads(message)
    assert "result" in parsed, parsed
    return parsed["result"]


def text_of(result):
    return result["content"][0]["text"]


def failure_of(message):
    """The words of a failed call, be it a JSON-RPC error or a tool error."""
    parsed = json.loads(message)
    if "error" in parsed:
        return parsed["error"]["message"]
    assert parsed["result"].get("isError") is True
    return text_of(parsed["result"])


def shown_bytes(result):
    """What the cap bounds: everything in a result that a model can be shown, media aside."""
    size = len(compact(result["structuredContent"])) if "structuredContent" in result else 0
    for block in result["content"]:
        if block["type"] == "resource_link":
            size += len(compact(block))
        else:
            size += len(block.get("resource", block).get("text", "").encode())
    return size


def handle_in(text):
    return HANDLE.search(text)[0]


def reader_in(text):
    return re.search(r"mcpcap_read_\w+", text)[0]


def reader_call(cut_text, id=2, **arguments):
    """The call that a model would make after reading the marker in `cut_text`."""
    return call(reader_in(cut_text), {"handle": handle_in(cut_text), **arguments}, id)


def assert_cut_text(text, original=LOG):
    """The log's first and last lines are there, around one marker that gives the true amount."""
    assert text.startswith(FIRST_LINE + "\n")
    assert text.endswith("\n" + LAST_LINE)
    (marker,) = MARKER.finditer(text)
    unit = {"B": 1, "KB": KB, "MB": MB}[marker[2]]
    dropped = len(original) - (len(text) - len(marker[0]))
    # The amount has one decimal, and the marker may bring its own line ends.
    assert abs(float(marker[1]) * unit - dropped) <= 0.05 * unit + 2


def assert_cut_log(result, original=LOG, cap=CAP):
    assert 0.8 * cap <= shown_bytes(result) <= cap
    assert_cut_text(text_of(result), original)
