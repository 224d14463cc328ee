"""What one client does in a way of its own: scripts, deferred tools, extra arguments and saved files."""

import json
import re
from pathlib import Path

import pytest

from tests.real_clients.apis import ToolCall
from tests.real_clients.clients import ClaudeCode, Codex, GeminiCli, Goose, Opencode, Pi, QwenCode, write
from tests.real_clients.model import follow
from tests.real_clients.texts import CAP
from tests.support.build_log import MIDDLE_LINE, build_log

SERVERS = ["stdio", "https"]
LOG = build_log(300_000)
ROWS = [{"id": id, "name": f"the customer numbered {id}", "total": id % 97} for id in range(5303)]
SUM = "rows.length + ' rows, sum ' + rows.reduce((sum, row) => sum + row.total, 0)"
RIGHT_SUM = f"5303 rows, sum {sum(row['total'] for row in ROWS)}"


@pytest.mark.parametrize("capped", [False, True])
def test_a_codex_script_computes_on_the_whole_result(start, save, capped):
    with start(Codex("gpt-6.2-sol"), capped) as model:
        for server in SERVERS:
            call = f"tools.mcp__{server}__read({json.dumps({'path': save(json.dumps(ROWS))})})"
            script = f"const rows = JSON.parse((await {call}).content[0].text); text({SUM});"
            assert RIGHT_SUM in model.turn(ToolCall("functions.exec", script))[0]


def test_and_so_does_one_of_opencode(start, save):
    with start(Opencode(), capped=True, environment={"OPENCODE_EXPERIMENTAL_CODE_MODE": "1"}) as model:
        for server in SERVERS:
            call = f"tools.{server}.read({json.dumps({'path': save(json.dumps(ROWS))})})"
            script = f"const r = await {call}; const rows = typeof r == 'string' ? JSON.parse(r) : r; return {SUM};"
            assert RIGHT_SUM in model.turn(ToolCall("execute", {"code": script}))[0]


def test_and_one_of_pi(start, save):
    with start(Pi(), capped=True) as model:
        for server in SERVERS:
            call = f"tools.mcp__{server}__read({json.dumps({'path': save(json.dumps(ROWS))})})"
            script = f"const rows = JSON.parse((await {call}).content[0].text); return {SUM};"
            assert RIGHT_SUM in model.turn(ToolCall("codemode", {"code": script}))[0]


@pytest.mark.parametrize("exposure", ["codemode", "direct"])
def test_what_pi_shows_its_model_stays_within_the_cap(start, save, exposure):
    client = Pi(exposure)
    with start(client, capped=True) as model:
        if exposure == "direct":
            shown = model.call("stdio", "read", path=save(LOG))
        else:
            script = f"return (await tools.mcp__stdio__read({json.dumps({'path': save(LOG)})})).content[0].text"
            (shown,) = model.turn(ToolCall("codemode", {"code": script}))
    assert re.search(client.own_cut, shown) and len(shown) < 50_000


def test_a_user_of_pi_who_has_no_scripts_can_have_our_cut_in_place_of_its_own(start, save):
    client = Pi("direct")
    model = start(client, capped=True)
    write(model.home / ".mitmproxy/mcpcap/rules.yaml", "clients: {pi: {always_scripts: off}}")
    with model:
        for server in SERVERS:
            shown = model.call(server, "read_twice", path=save(LOG))
            reader, handle = follow(shown)
            page = model.call(server, reader, handle=handle, limit=10**6)
            assert all(len(each) > 17_000 and not re.search(client.own_cut, each) for each in (shown, page))


def test_a_script_in_gooses_code_mode_computes_on_the_whole_result(start, save):
    with start(Goose(code_mode=True), capped=True) as model:
        for server in SERVERS:
            call = f"{server.title()}.read({json.dumps({'path': save(json.dumps(ROWS))})})"
            script = f"async function run() {{ const rows: any[] = await {call}; return {SUM}; }}"
            assert RIGHT_SUM in model.turn(ToolCall("execute_typescript", {"code": script}))[0]


def test_without_that_mode_goose_is_capped(start, save):
    with start(Goose(), capped=True) as model:
        for server in SERVERS:
            shown = model.call(server, "read_twice", path=save(LOG))
            assert 100_000 < len(shown.encode()) <= CAP
            reader, handle = follow(shown)
            assert MIDDLE_LINE in model.call(server, reader, handle=handle, pattern="artifact")


def test_a_script_in_qwen_codes_code_mode_is_never_handed_our_cut(start, save):
    """It gets Qwen Code's own preview, as it does directly. That is no JSON, so no count comes out wrong."""
    with start(QwenCode(code_mode=True), capped=True) as model:
        for server in SERVERS:
            call = f"tools.mcp__{server}__read({json.dumps({'path': save(json.dumps(ROWS))})})"
            (shown,) = model.turn(ToolCall("exec", {"source": f"text((await {call}).output.slice(0, 100))"}))
            assert shown.startswith("<persisted-output>")


def test_the_reader_tolerates_the_argument_that_gemini_adds(start, save):
    with start(GeminiCli(), capped=True) as model:
        for server in SERVERS:
            reader, handle = follow(model.call(server, "read", path=save(LOG)))
            shown = model.call(server, reader, handle=handle, pattern="artifact", wait_for_previous=True)
            assert MIDDLE_LINE in shown and "wait_for_previous" in shown


def test_claude_code_loads_the_reader_although_it_defers_tools(start, save):
    client = ClaudeCode(defers_tools=True)
    with start(client, capped=True) as model:
        for server in SERVERS:
            tool = client.tool(server, "read")
            assert tool not in model.tools()
            model.turn(ToolCall("ToolSearch", {"query": f"select:{tool}"}))
            reader, handle = follow(model.call(server, "read", path=save(LOG)))
            assert MIDDLE_LINE in model.call(server, reader, handle=handle, pattern="artifact")


def test_codex_finds_the_reader_by_the_name_in_the_marker(start, save):
    client = Codex()
    with start(client, capped=True) as model:
        for server in SERVERS:
            model.turn(ToolCall("tool_search", {"query": f"{server} read Gives the file as text", "limit": 1}))
            reader, handle = follow(model.turn(ToolCall(client.tool(server, "read"), {"path": save(LOG)}))[0])
            assert client.tool(server, reader) not in model.tools()
            model.turn(ToolCall("tool_search", {"query": reader, "limit": 1}))
            (shown,) = model.turn(ToolCall(client.tool(server, reader), {"handle": handle, "pattern": "artifact"}))
            assert MIDDLE_LINE in shown


def test_claude_codes_marker_names_the_file_too(start, save):
    with start(ClaudeCode(), capped=True) as model:
        for server in SERVERS:
            shown = model.call(server, "read", path=save(LOG))
            assert follow(shown)
            (file,) = re.findall(rf"{re.escape(str(model.home))}[\w./-]*\w", shown)
            assert Path(file).read_text() == LOG
