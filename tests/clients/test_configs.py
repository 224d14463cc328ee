import json
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mcpcap.clients import variables
from mcpcap.clients.configs import Survey
from mcpcap.clients.formats import read_config

PAIR = {"files": {"command": "npx", "args": ["-y", "fs"]}, "ci": {"type": "http", "url": "https://ci.test/mcp"}}
COMMON = {"mcpServers": PAIR}
GEMINI = {"mcpServers": PAIR | {"ci": {"httpUrl": "https://ci.test/mcp", "url": "https://old.test/sse"}}}
CODEX = """model = "any"
[mcp_servers.files]
command = "npx"  # a comment
args = ['-y', "fs",]
[mcp_servers.files.env]
A = "b"
[mcp_servers."ci"]
url = "https://ci.test/mcp"
"""
OPENCODE = """\ufeff// mine
{"mcp": {
  "files": {"type": "local", "command": ["npx", "-y", "fs",], /* "url": "x" */ },
  "ci": {"type": "remote", "url": "https://ci.test/mcp"}, // "old": {
},}"""
NESTED = {"mcpServers": {name: {"transport": fields} for name, fields in PAIR.items()}}
WINDSURF = {"mcpServers": PAIR | {"ci": {"serverUrl": "https://ci.test/mcp"}}}
ROO = "User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json"
DESKTOP = "Claude/claude_desktop_config.json"


@pytest.mark.parametrize(
    ("client", "platform", "file", "content"),
    [
        ("Claude Code", "linux", ".claude.json", COMMON),
        ("Claude Code", "linux", "project/.mcp.json", COMMON),
        ("Claude Code", "linux", "../etc/claude-code/managed-mcp.json", COMMON),
        ("Claude Desktop", "darwin", f"Library/Application Support/{DESKTOP}", COMMON),
        ("Claude Desktop", "win32", f"AppData/Roaming/{DESKTOP}", COMMON),
        ("Claude Desktop", "win32", f"AppData/Local/Packages/Claude_x1/LocalCache/Roaming/{DESKTOP}", COMMON),
        ("Codex", "linux", ".codex/config.toml", CODEX),
        ("Codex", "win32", "project/.codex/config.toml", CODEX),
        ("Cursor", "darwin", ".cursor/mcp.json", COMMON),
        ("Cursor", "linux", "project/.cursor/mcp.json", {"mcpServers": PAIR | {"files": {"command": "npx -y fs"}}}),
        ("VS Code", "linux", ".config/Code/User/mcp.json", {"servers": PAIR, "inputs": []}),
        ("VS Code", "win32", "AppData/Roaming/Code - Insiders/User/profiles/1a/mcp.json", {"servers": PAIR}),
        ("VS Code", "darwin", "Library/Application Support/Code/User/settings.json", {"mcp": {"servers": PAIR}}),
        ("VS Code", "linux", "project/.vscode/mcp.json", {"servers": PAIR}),
        ("Gemini CLI", "linux", ".gemini/settings.json", GEMINI),
        ("Gemini CLI", "linux", "project/.gemini/settings.json", GEMINI),
        ("opencode", "darwin", ".config/opencode/opencode.jsonc", OPENCODE),
        ("opencode", "linux", "project/opencode.json", OPENCODE),
        ("crush", "darwin", ".config/crush/crush.json", {"mcp": PAIR}),
        ("crush", "win32", "AppData/Local/crush/crush.json", {"mcp": PAIR}),
        ("crush", "linux", "project/.crush.json", {"mcp": PAIR | {"//": "a comment"}}),
        ("crush", "linux", "project/.crush/crush.json", {"mcp": PAIR}),
        ("Claude Code", "linux", ".mcp.json", COMMON),
        ("opencode", "linux", ".config/opencode/config.json", OPENCODE),
        ("opencode", "linux", ".opencode/opencode.json", OPENCODE),
        ("Cline", "linux", ".cline/data/settings/cline_mcp_settings.json", NESTED),
        ("Copilot CLI", "linux", ".copilot/mcp-config.json", COMMON),
        ("Kiro", "darwin", "project/.kiro/settings/mcp.json", COMMON),
        ("LM Studio", "win32", ".lmstudio/mcp.json", COMMON),
        ("Qwen Code", "linux", ".qwen/settings.json", GEMINI),
        ("Roo Code", "linux", "project/.roo/mcp.json", COMMON),
        ("Roo Code", "linux", f".config/Cursor/{ROO}", COMMON),
        ("Roo Code", "linux", f".vscode-server/data/{ROO}", COMMON),
        ("Windsurf", "linux", ".codeium/windsurf/mcp_config.json", WINDSURF),
        ("Zed", "darwin", ".config/zed/settings.json", {"context_servers": PAIR}),
    ],
)
def test_each_clients_configs(machine, client, platform, file, content):
    machine.write(file, content)
    found = Survey(machine.places(platform))
    files, ci = found.servers
    assert (files.client.name, files.name, files.command) == (client, "files", ["npx", "-y", "fs"])
    assert ci.fields[ci.url_field] == "https://ci.test/mcp"
    assert found.skipped == []


@pytest.mark.parametrize(
    ("variable", "file", "content"),
    [
        ("CLAUDE_CONFIG_DIR", ".claude.json", COMMON),
        ("CLINE_DIR", "data/settings/cline_mcp_settings.json", NESTED),
        ("CLINE_DATA_DIR", "settings/cline_mcp_settings.json", NESTED),
        ("CODEX_HOME", "config.toml", CODEX),
        ("GEMINI_CLI_HOME", ".gemini/settings.json", GEMINI),
        ("OPENCODE_CONFIG_DIR", "opencode.json", OPENCODE),
        ("CRUSH_GLOBAL_CONFIG", "crush.json", {"mcp": PAIR}),
        ("XDG_CONFIG_HOME", "crush/crush.json", {"mcp": PAIR}),
    ],
)
def test_a_variable_moves_the_config(machine, variable, file, content):
    machine.write(f"moved/{file}", content)
    assert len(Survey(machine.places(**{variable: str(machine.home / "moved")})).servers) == 2


def test_the_project_is_found_from_a_subfolder_but_nothing_above_it(machine):
    machine.write("project/.mcp.json", COMMON)
    machine.write("crush.json", {"mcp": PAIR})
    found = Survey(replace(machine.places(), cwd=machine.project / "src/deep"))
    assert {server.client.name for server in found.servers} == {"Claude Code"}


def test_claude_codes_scopes(machine):
    def servers(scope, names):
        return {"mcpServers": {name: {"command": scope} for name in names}}

    projects = {str(machine.project): servers("local", "a"), "/other": servers("other", "a"), "/none": {}}
    machine.write(".claude.json", servers("user", "abc") | {"projects": projects})
    machine.write("project/.mcp.json", servers("project", "ab"))
    found = [(each.name, *each.command, each.applies_here) for each in Survey(machine.places()).servers]
    elsewhere = [("a", "other", False), ("a", "user", False), ("b", "user", False), ("a", "project", False)]
    assert found == [("a", "local", True), ("b", "project", True), ("c", "user", True), *elsewhere]


def test_vs_code_reads_claude_codes_project_file_if_it_is_there_at_all(machine):
    machine.write("project/.mcp.json", COMMON)
    assert {each.client.name for each in Survey(machine.places()).servers} == {"Claude Code"}
    machine.write(".config/Code/User/settings.json", {})
    assert {each.client.name for each in Survey(machine.places()).servers} == {"Claude Code", "VS Code"}


def test_servers_that_are_switched_off_outside_their_entries(machine):
    servers = {"mcpServers": {name: {"command": "db"} for name in ("on", "A", "b")}}
    projects = {machine.project.as_posix(): {"disabledMcpServers": ["A"]}, "/other": {"disabledMcpServers": ["on"]}}
    machine.write(".claude.json", servers | {"projects": projects})
    machine.write("project/.claude/settings.local.json", {"disabledMcpjsonServers": ["b"]})
    machine.write(".gemini/settings.json", servers | {"mcp": {"excluded": ["b"]}})
    machine.write(".gemini/mcp-server-enablement.json", {"a": {"enabled": False}, "on": {"enabled": True}})
    assert [each.name for each in Survey(machine.places()).servers if not each.disabled] == ["on", "on"]


def test_a_project_may_override_one_field(machine):
    user = machine.write(".config/opencode/opencode.json", OPENCODE)
    machine.write("project/opencode.json", {"mcp": {"files": {"enabled": False}}})
    files, _ = Survey(machine.places()).servers
    assert (files.disabled, files.file, files.command[0]) == (True, user, "npx")


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        (".cursor/mcp.json", '{/*\n*/\n"mcpServers" {}}', "not valid JSON on line 3"),
        (".cursor/mcp.json", "[]", "isn't a JSON object"),
        pytest.param(".cursor/mcp.json", "[" * 200_000, "nested too deeply", id="deep"),
        (".cursor/mcp.json", {"mcpServers": ["a"]}, "`mcpServers` must map"),
        (".cursor/mcp.json", {"mcpServers": {"a": {"command": 3, "url": []}}}, "`a` has no command or URL"),
        (".codex/config.toml", "[mcp_servers", "not valid TOML"),
        ("project/.crushrc", "touch ran", "it is a script"),
    ],
)
def test_what_cannot_be_read_is_named_and_the_rest_is_found(machine, file, content, cause):
    machine.write(".claude.json", COMMON)
    bad = machine.write(file, content)
    found = Survey(machine.places())
    assert len(found.servers) == 2
    [(file, why)] = found.skipped
    assert file == bad
    assert cause in why


@settings(derandomize=True, database=None, suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None)
@given(st.lists(st.text('/*,]}"\\ \n', max_size=6), min_size=1, max_size=4))
def test_comments_and_commas_inside_strings_stay(tmp_path, strings):
    items = "".join(f'{json.dumps(text)} /* " */, // "\n' for text in strings)
    (file := tmp_path / "config.json").write_text(f'{{"a": [{items}],}}')
    assert read_config(file) == {"a": strings}


@pytest.mark.parametrize(
    ("syntax", "text", "expected", "unset"),
    [
        (variables.BRACED, "${A}/${B:-b}/${A:-b}/$A/${B}", "a/b/a/$A/?", ["B"]),
        (variables.SHELL, "$A/${A}x/${B:-b}/${A:?need}/$B/$(cat f)", "a/ax/b/a/?/?", ["B"]),
        (variables.EDITOR, "${env:A}/${input:A}/${workspaceFolder}", "a/?/?", []),
        (variables.OPENCODE, "{env:A}/{file:~/x}/{env:B}", "a/?/?", ["B"]),
        (None, "${A}", "${A}", []),
    ],
)
def test_variables(syntax, text, expected, unset):
    assert variables.expand(text, syntax, {"A": "a"}) == (expected.replace("?", variables.UNKNOWN), unset)
