import json
from random import Random

import pytest

from mcpcap.protocol import programs
from tests.support.core import CAP, HANDLE, pump, reply, shown, text

RESULT = {"content": [text("a row\n" * 100_000)]}


@pytest.fixture(autouse=True)
def fresh(monkeypatch):
    programs._warn_once.cache_clear()
    for name in ("OPENCODE_EXPERIMENTAL", "OPENCODE_EXPERIMENTAL_CODE_MODE"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("meta", "whole", "warnings"),
    [({"callId": "exec-5d1c"}, True, 0), ({"callId": "call_9"}, False, 0), ({}, True, 1), ({"callId": 5}, True, 1)],
)
def test_codex_is_capped_only_where_a_model_made_the_call(core, caplog, meta, whole, warnings):
    core.conversation.client = "codex-mcp-client"
    for _ in range(2):
        assert (core.cut(RESULT, _meta=meta) == RESULT) is whole
    assert caplog.text.count("pass whole") == warnings


def test_another_client_with_the_same_meta_is_capped(core):
    assert core.cut(RESULT, _meta={"callId": "exec-5d1c"}) != RESULT


def test_a_user_can_cap_scripts(make_core):
    core = make_core("clients: {codex-mcp-client: {script_meta: off}}")
    core.conversation.client = "codex-mcp-client"
    assert core.cut(RESULT, _meta={"callId": "exec-5d1c"}) != RESULT


def test_a_script_is_still_guarded_and_its_reader_still_pages(core):
    core.conversation.client, script = "codex-mcp-client", {"callId": "exec-5d1c"}
    cut = core.cut(RESULT, _meta={"callId": "call_9"})["content"][0]["text"]
    assert core.answer(arguments={"content": cut}, _meta=script)["isError"]
    arguments = {"handle": HANDLE.search(cut)[0], "limit": 10**6}
    assert 30_000 < shown(core.answer(name=core.server.identity.reader, arguments=arguments, _meta=script)) <= 48_000


@pytest.mark.parametrize(
    ("code_mode", "experimental", "whole"),
    [("", "", False), ("1", "", True), ("", "true", True), ("false", "1", False)],
)
def test_opencodes_code_mode_is_known_by_the_environment(core, monkeypatch, code_mode, experimental, whole):
    monkeypatch.setenv("OPENCODE_EXPERIMENTAL_CODE_MODE", code_mode)
    monkeypatch.setenv("OPENCODE_EXPERIMENTAL", experimental)
    core.conversation.client = "opencode"
    assert (core.cut(RESULT) == RESULT) is whole


def test_every_call_of_pi_passes_whole_and_that_is_logged_once(core, caplog):
    core.conversation.client = "pi"
    assert core.cut(RESULT) == core.cut(RESULT) == RESULT
    assert caplog.text.count("always_scripts: off") == 1


def test_so_does_a_result_of_pi_whose_call_we_never_saw(core):
    core.conversation.client = "pi"
    line = reply(RESULT, id=77) + b"\n"
    assert pump(core.lines(), line) == line
    assert json.loads(core.post(reply(RESULT), request=core.send("tasks/result", taskId="old")))["result"] == RESULT


def test_a_user_of_pi_who_has_no_scripts_gets_a_cut_within_its_limit(make_core):
    core = make_core("clients: {pi: {always_scripts: off}}")
    core.conversation.client = "pi"
    assert 18_000 < shown(core.cut(RESULT)) <= 20 * 1024


APPS = {"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}}
ROWS = {"rows": [{"id": id, "name": f"the customer numbered {id}"} for id in range(12_000)]}


def connect(core, name, capabilities, tool_meta):
    core.send("initialize", id=0, clientInfo={"name": name}, capabilities=capabilities)
    core.post(reply({"tools": [{"name": "tool", "_meta": tool_meta}]}), request=core.send("tools/list"))


@pytest.mark.parametrize(
    ("capabilities", "visibility", "whole"),
    [
        (APPS, ["app"], True),
        (APPS, ["model", "app"], False),
        (APPS, None, False),
        (APPS, "app", False),
        ({}, ["app"], False),
        ({"extensions": {"another": {}}}, ["app"], False),
    ],
)
def test_a_widgets_own_tool_passes_whole_only_where_no_model_can_call_it(core, capabilities, visibility, whole):
    connect(core, "a-host", capabilities, {"ui": {"visibility": visibility}})
    assert (core.cut(RESULT) == RESULT) is whole


@pytest.mark.parametrize(("capabilities", "whole"), [(APPS, True), ({}, False)])
def test_from_2026_on_each_request_declares_the_extension(core, capabilities, whole):
    connect(core, "a-host", {} if whole else APPS, {"ui": {"visibility": ["app"]}})
    assert (core.cut(RESULT, _meta={"io.modelcontextprotocol/clientCapabilities": capabilities}) == RESULT) is whole


WIDGET = {"ui": {"resourceUri": "ui://table"}}


@pytest.mark.parametrize("tool_meta", [WIDGET, {"ui/resourceUri": "ui://table"}])
@pytest.mark.parametrize("keys", [("content", "structuredContent"), ("structuredContent", "content")])
def test_a_widget_gets_its_data_whole_while_the_models_text_is_cut(core, tool_meta, keys):
    connect(core, "claude-ai", APPS, tool_meta)
    parts = {"content": [text(json.dumps(ROWS))], "structuredContent": ROWS}
    cut = core.cut({key: parts[key] for key in keys})
    assert cut["structuredContent"] == ROWS
    assert 0.8 * CAP < shown({"content": cut["content"]}) <= CAP


def test_beside_a_short_text_it_passes_byte_for_byte(core):
    connect(core, "claude-ai", APPS, WIDGET)
    body = reply({"content": [text("12,000 rows")], "structuredContent": ROWS})
    assert core.post(body, Random(1)) == body


def test_a_widgets_copy_of_the_same_text_is_whole_too(core):
    connect(core, "claude-ai", APPS, WIDGET)
    copy = {"result": "a row\n" * 50_000}
    assert core.cut({"content": [text(copy["result"])], "structuredContent": copy})["structuredContent"] == copy


def test_data_that_the_client_would_refuse_is_cut_to_the_cap(core):
    connect(core, "claude-ai", APPS, WIDGET)
    cut = core.cut({"content": [text("many rows")], "structuredContent": {"rows": ROWS["rows"] * 3}})
    assert shown(cut) <= CAP + len("many rows") and HANDLE.search(json.dumps(cut["structuredContent"]))


@pytest.mark.parametrize(
    ("name", "capabilities", "tool_meta"),
    [
        ("qwen-cli-mcp-client-x", APPS, WIDGET),
        ("a-host", APPS, WIDGET),
        ("claude-ai", {}, WIDGET),
        ("claude-ai", APPS, {}),
    ],
)
def test_structured_content_that_a_model_may_see_stays_capped(core, name, capabilities, tool_meta):
    connect(core, name, capabilities, tool_meta)
    assert shown(core.cut({"content": [text("12,000 rows")], "structuredContent": ROWS})) <= CAP


GOOSE = "extensions:\n  developer: {{enabled: true}}\n  code_execution:\n    type: platform\n    enabled: {}\n"
QWEN = '\ufeff{{\r\n\t// Mine\r\n\t"a": "https://b.test", // that\r\n\t"tools": {{"codeModeOnly":{}}}\r\n}}'


@pytest.mark.parametrize(
    ("client", "file", "template"),
    [("goose-cli", ".config/goose/config.yaml", GOOSE), ("qwen-cli-mcp-client-a", ".qwen/settings.json", QWEN)],
)
def test_a_code_mode_is_known_by_the_clients_own_config(core, tmp_path, monkeypatch, client, file, template):
    monkeypatch.setenv("HOME", str(tmp_path))
    core.conversation.client = client
    assert core.cut(RESULT) != RESULT
    config = tmp_path / file
    config.parent.mkdir(parents=True)
    for written, whole in ("true", True), ("false", False), ("[", False), ("true", True):
        config.write_text(template.format(written))
        assert (core.cut(RESULT) == RESULT) is whole
