import json

import pytest

from mcpcap.common.limits import Limits
from mcpcap.protocol.requests import parse_request
from tests.support.core import HANDLE, reply, text


def answer(request):
    request.answer_ours()
    return request.calls[0].answer and json.loads(request.calls[0].answer)["result"]


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"{", b'{"method":"tools/call"}', b'{"jsonrpc":"2.0","method":"eth_call"}', b"[" * 100_000]
)
def test_what_is_not_mcp(body):
    assert parse_request(body) is None


@pytest.mark.parametrize("method", ['"tools/call"', r'"tools\/call"', r'"tools\u002Fcall"', '\r\n\t "ping"'])
def test_a_method_is_found_however_it_is_written(method):
    assert parse_request(f'\ufeff{{"params":{{}},"method" :{method},"jsonrpc":"2.0"}}'.encode())


@pytest.mark.parametrize("body", [{"vector": [0.5]}, {"jsonrpc": "2.0", "method": "eth_call"}, {"method": "ping"}])
def test_other_json_is_not_parsed(body, monkeypatch):
    monkeypatch.setattr("mcpcap.protocol.exact.loads", pytest.fail)
    quoted = json.dumps({"jsonrpc": "2.0", "method": "tools/call"})
    assert parse_request(json.dumps(body | {"prompt": quoted}).encode()) is None


def test_every_marker_that_we_write_trips_the_write_guard(core):
    log = "line\n" * 100_000
    cut = core.cut({"content": [text(log), text(log)], "structuredContent": {"rows": [1] * 100_000, "log": log}})
    copies = [block["text"] for block in cut["content"]] + list(cut["structuredContent"].values())
    for copy in copies:
        assert "truncation marker" in answer(core.send(arguments={"edits": [{"new": copy}]}))["content"][0]["text"]
    harmless = f"[... 5 KB truncated ...] {HANDLE.search(copies[0])[0]}"
    assert answer(core.send(arguments={"content": harmless})) is None


@pytest.mark.parametrize("rules", ["write_guard: false", "dry_run: true", "max_tool_result_bytes: off"])
def test_the_guard_can_be_off(make_core, rules):
    core = make_core(f"defaults: {{{rules}}}")
    assert answer(core.send(arguments={"content": "[... 5 KB truncated by mcpcap ...]"})) is None


@pytest.mark.parametrize(("override", "cap"), [(200_000, 200_000), ("2 kb", 2048), ("off", None)])
def test_the_override_beats_the_clients_ceilings(core, override, cap):
    meta = {"io.modelcontextprotocol/clientInfo": {"name": "claude-code"}, "mcpcap/max_tool_result_bytes": override}
    settings = core.send(_meta=meta).calls[0].settings
    assert (settings.max_tool_result_bytes, settings.cut_to, settings.max_error_bytes) == (cap, None, None)
    assert cap is None or settings.limits() == Limits(cap)


@pytest.mark.parametrize("override", [5, "lots", [1], True])
def test_a_bad_override_is_refused_by_name(core, override):
    refusal = answer(core.send(_meta={"mcpcap/max_tool_result_bytes": override}))
    assert refusal["isError"] and "mcpcap/max_tool_result_bytes" in refusal["content"][0]["text"]


def test_our_answers_have_a_result_type_only_where_the_revision_has_one(core):
    name, meta = core.server.identity.reader, {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
    assert answer(core.send(name=name, _meta=meta))["resultType"] == "complete"
    assert "resultType" not in answer(core.send(name=name))


MARKED = "first\n[... 5 KB truncated by mcpcap ...]\nlast"


def list_tools(core, *tools):
    core.post(reply({"tools": list(tools)}), request=core.send("tools/list"))


@pytest.mark.parametrize(
    ("arguments", "passes"),
    [
        ({"edits": [{"oldText": MARKED, "newText": "whole"}]}, True),
        ({"old_string": MARKED, "new_string": ""}, True),
        ({"old_str": MARKED}, True),
        ({"search": [MARKED], "replace": ["whole"]}, True),
        ({"edits": [{"oldText": MARKED, "newText": MARKED}]}, False),
        ({"search": {"content": MARKED}}, False),
        ({"search": {MARKED: 1}}, False),
        ({"folder": MARKED}, False),
        ({"research": MARKED}, False),
        ([MARKED], False),
    ],
)
def test_a_marker_may_be_replaced_but_not_written(core, arguments, passes):
    assert (answer(core.send(arguments=arguments)) is None) is passes


def test_a_tool_passes_the_guard_for_as_long_as_it_is_listed_as_read_only(core):
    for hint, passes in ((True, True), (False, False), ("true", False)):
        list_tools(core, {"name": "grep", "annotations": {"readOnlyHint": hint}})
        assert (answer(core.send(name="grep", arguments={"query": MARKED})) is None) is passes
        assert answer(core.send(name="write", arguments={"query": MARKED}))["isError"]


def test_a_marker_that_is_quoted_as_the_refusal_says_passes(core):
    cut = core.cut({"content": [text("line\n" * 100_000)]})["content"][0]["text"]
    refusal = answer(core.send(arguments={"body": cut}))["content"][0]["text"]
    assert "leave out its square brackets" in refusal
    assert answer(core.send(arguments={"body": refusal + cut.replace("[", "").replace("]", "")})) is None


@pytest.mark.parametrize(
    ("declared", "chars"), [(90_000, 90_000), (9e4, 90_000), (10**200, 500_000), ("90000", 50_000), (True, 50_000)]
)
def test_a_tools_declared_size_lifts_claude_codes_limit(core, declared, chars):
    core.conversation.client = "claude-code"
    list_tools(core, {"name": "big", "_meta": {"anthropic/maxResultSizeChars": declared}}, {"name": "other"})
    limits = [core.send(name=name).calls[0].settings.limits() for name in ("big", "other")]
    assert [(each.size, each.chars) for each in limits] == [(131_072, chars), (131_072, 50_000)]


@pytest.mark.parametrize(
    ("name", "arguments", "ran"),
    [
        ("run_command", {"command": "make"}, True),
        ("start_process", {"command": "make", "timeout_ms": 5}, True),
        ("Bash", {"cmd": "make"}, True),
        ("execute_sql", {"sql": "select 1"}, False),
        ("str_replace_editor", {"command": "view"}, False),
        ("shell", None, False),
    ],
)
def test_whether_a_call_ran_a_command(core, name, arguments, ran):
    assert core.send(name=name, arguments=arguments).calls[0].ran_command is ran
