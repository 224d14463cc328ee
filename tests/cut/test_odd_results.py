"""Results that are untidy, or that lose less than it seems."""

import base64
import json
from random import Random

import pytest

from mcpcap.common.marker import COMPLETE, is_marked
from tests.support.core import FULL_MARKER, HANDLE, compact, reply, shown, text

CAP = 16 * 1024
LOG = "".join(f"[{n:05}] compiling unit {n}\n" for n in range(3000))
DATA = base64.b64encode(Random(1).randbytes(30_000)).decode()


@pytest.fixture
def core(make_core):
    return make_core("defaults: {max_tool_result_bytes: 16KB}")


@pytest.mark.parametrize("stray", ["", LOG], ids=["empty", "long"])
@pytest.mark.parametrize("kind", ["image", "audio", "resource"])
def test_a_stray_text_never_costs_a_medium(core, kind, stray):
    if kind == "resource":
        block = {"type": kind, "resource": {"text": stray, "uri": "x:a", "blob": DATA}}
    else:
        block = {"type": kind, "text": stray, "mimeType": "a/b", "data": DATA}
    result = core.cut({"content": [text(LOG), block]})
    assert DATA in compact(result["content"][1]) and shown(result) <= CAP


@pytest.mark.parametrize(
    "block",
    [
        {"type": "resource_link", "text": "", "uri": "x:log", "name": "log", "description": LOG},
        {"type": "widget", "text": "hello", "body": {"log": LOG * 40}},
        {"type": "widget", "text": LOG, "data": DATA},
        {"type": "text", "text": "hello", "data": DATA},
    ],
    ids=["link", "unknown", "unknown with text", "text with data"],
)
def test_a_block_that_cannot_be_cut_becomes_a_note_with_all_of_it_kept(core, block):
    [note] = core.cut({"content": [block]})["content"]
    assert json.loads(core.original(HANDLE.search(note["text"])[0])) == block


@pytest.mark.parametrize(
    "result",
    [
        {"content": [], "output": LOG * 40},
        {"output": {"lines": LOG.splitlines()}},
        {"content": [{**text("hello"), "output": LOG * 40}]},
        {"content": [{"type": "resource", "resource": {"uri": "data:text/plain," + "a%20" * 10**6, "text": ""}}]},
        LOG,
        LOG.splitlines(),
    ],
    ids=["beside content", "alone", "in a block", "uri", "string", "list"],
)
def test_fields_that_we_do_not_know_are_capped(core, result):
    output = core.post(reply(result))
    assert len(output) < 1.1 * CAP and FULL_MARKER.search(output.decode())
    assert type(json.loads(output)["result"]) is type(result)


@pytest.mark.parametrize("first", [LOG, LOG * 30, 'a"\udce9\n' * 9000], ids=["in memory", "on disk", "escapes"])
def test_the_handle_for_many_blocks_holds_them_all(core, first):
    blocks = [text(first), {"type": "image", "data": DATA}, *(text(f"note {n} \udce8 " * 20) for n in range(500))]
    result = json.loads(core.post(json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"content": blocks}}).encode()))
    marker = FULL_MARKER.search(compact(result))[0]
    assert json.loads(core.original(HANDLE.search(marker)[0])) == blocks


def test_a_handle_is_named_only_beside_what_it_holds(core):
    values = [f"block {n}\n{DATA}\n" + LOG * n for n in range(3)]
    for value, block in zip(values, core.cut({"content": [text(value) for value in values]})["content"], strict=True):
        assert [core.original(handle) for handle in HANDLE.findall(block["text"])] == [value.encode()]


def test_lone_surrogates_stay_apart_in_the_original(core):
    value = LOG + "caf\udce9\ncaf\udce8\n" + LOG
    output = core.post(json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"content": [text(value)]}}).encode())
    assert core.original(HANDLE.search(output.decode())[0]).decode(errors="surrogatepass") == value


@pytest.mark.parametrize("count", [1200, 1850])
def test_json_that_lost_only_white_space_is_complete(core, count):
    rows = [[n, 1] for n in range(count)]
    result = core.cut({"content": [text(json.dumps(rows, indent=4))]})
    assert result == {"content": [text(compact(rows)), text(COMPLETE.decode())]}
    assert not is_marked(compact(result)) and core.stored() == []
    in_string = core.cut({"structuredContent": {"result": json.dumps(rows, indent=4)}})
    assert in_string == {"structuredContent": {"result": compact(rows)}}


def test_an_original_that_cannot_be_kept_is_not_offered(make_core):
    core = make_core("{defaults: {max_tool_result_bytes: 16KB}, store: {max_bytes: 100KB}}")
    result = core.cut({"content": [text(LOG), text(DATA + "\n" + LOG * 2)]})
    assert [len(HANDLE.findall(block["text"])) for block in result["content"]] == [1, 0]
    assert [core.original(handle) for handle in result["_meta"]["mcpcap/truncated"]["handles"]] == [LOG.encode()]


def test_a_page_passes_whatever_else_its_block_holds(core):
    body = reply({"content": [{"output": LOG, "type": "resource", "resource": {"uri": "ui://app", "text": "<p>"}}]})
    assert core.post(body) == body
