"""Where a wrapper would break a server, `--apply` mends the wrapper, or leaves the server and says why."""

import asyncio
import json
import os
import re
import shlex
import shutil
import sys
import venv

import pytest
from mcp import Client, StdioServerParameters

from mcpcap.clients.commands import launcher
from mcpcap.runtime.runtime import rules_path, store_path
from tests.support.processes import UNDER_WINE, clean_environment
from tests.support.sdk import SDK_SERVER

DB = {"command": "db", "args": ["x"]}
WRAPPED = [*launcher(), "stdio", "--name", "a", "--", "db", "x"]
CLAUDE = {".claude.json": {"mcpServers": {"a": DB}}}
VS_CODE = {".config/Code/User/mcp.json": {"servers": {"a": DB}}}
CODEX = {".codex/config.toml": '[mcp_servers.a]\ncommand = "db"\n'}
SETTINGS, MANAGED = ".claude/settings.json", "../etc/claude-code/managed-settings.json"
VS_CODE_SETTINGS, REQUIREMENTS = ".config/Code/User/settings.json", "../etc/codex/requirements.toml"
BY_COMMAND, BY_NAME = [{"serverCommand": ["db", "x"]}], [{"serverName": "a"}]
ALLOWED = {"allowedMcpServers": BY_COMMAND}

linux = pytest.mark.skipif(sys.platform != "linux", reason="has Linux's paths")


def entry(words):
    return {"command": words[0], "args": words[1:]}


def write_all(machine, files):
    for name, content in files.items():
        machine.write(name, content)


@linux
@pytest.mark.parametrize(
    ("files", "words"),
    [
        (CLAUDE | {SETTINGS: ALLOWED}, "NOT capped\n.*`allowedMcpServers` in ~/.claude/settings.json"),
        (CLAUDE | {MANAGED: {"allowedMcpServers": BY_COMMAND + BY_NAME}}, "NOT capped\n.*managed-settings.json"),
        (CLAUDE | {"../etc/claude-code/managed-settings.d/1.json": ALLOWED}, "NOT capped\n.*1.json"),
        (CLAUDE | {".claude/remote-settings.json": ALLOWED}, "NOT capped\n.*remote-settings.json"),
        (CLAUDE | {"project/.claude/settings.local.json": ALLOWED}, "NOT capped\n.*settings.local.json"),
        (CLAUDE | {MANAGED: ALLOWED, SETTINGS: {"allowedMcpServers": [{"serverCommand": WRAPPED}]}}, "NOT capped"),
        (CLAUDE | {MANAGED: {"allowedMcpServers": []}}, "blocked by a policy"),
        (CLAUDE | {MANAGED: {"deniedMcpServers": BY_COMMAND}}, "blocked by a policy\n.*`deniedMcpServers`"),
        (CLAUDE | {MANAGED: {"deniedMcpServers": [{"serverCommand": ["db", "${X:-x}"]}]}}, "blocked by a policy"),
        (VS_CODE | {VS_CODE_SETTINGS: {"chat.mcp.allowedServers": BY_COMMAND}}, "NOT capped\n.*allowedServers"),
        (VS_CODE | {VS_CODE_SETTINGS: {"chat.mcp.deniedServers": BY_COMMAND}}, "blocked by a policy"),
        (VS_CODE | {"../etc/vscode/policy.json": {"ChatAllowedMcpServers": json.dumps(BY_COMMAND)}}, "policy.json"),
        (VS_CODE | {"../etc/github-copilot/managed-settings.json": ALLOWED}, "NOT capped\n.*github-copilot"),
        (CODEX | {REQUIREMENTS: 'mcp_servers.a.identity.command = "db"'}, "NOT capped\n.*requirements.toml"),
        (CODEX | {REQUIREMENTS: 'mcp_servers.b.identity.command = "db"'}, "blocked by a policy"),
        ({"project/.vscode/mcp.json": {"servers": {"a": DB | {"sandboxEnabled": True}}}}, "`sandboxEnabled` would"),
        ({".gemini/settings.json": {"mcpServers": {"a": DB}, "tools": {"sandbox": "docker"}}}, "`tools.sandbox` in"),
        ({".codex/config.toml": CODEX[".codex/config.toml"] + 'environment_id = "box"'}, "`environment_id` would"),
    ],
)
def test_a_policy_or_a_sandbox_leaves_the_server_as_it_is(machine, files, words):
    write_all(machine, files)
    before = machine.snapshot()
    output = machine.mcpcap("init", "--apply")
    assert re.search(words, output) and "To do" not in output
    assert machine.snapshot() == before


@linux
@pytest.mark.parametrize(
    "files",
    [
        CLAUDE | {MANAGED: {"allowedMcpServers": [*BY_NAME, {"serverUrl": "https://a.test/*"}]}},
        CLAUDE | {MANAGED: {"allowedMcpServers": [*BY_COMMAND, {"serverCommand": WRAPPED}]}},
        CLAUDE | {MANAGED: {"deniedMcpServers": [{"serverCommand": ["db"]}, {"serverName": "b"}, "junk"]}},
        VS_CODE | {VS_CODE_SETTINGS: {"chat.mcp.allowedServers": BY_COMMAND + BY_NAME}},
        {".gemini/settings.json": {"mcpServers": {"a": DB}, "tools": {"sandbox": False}}},
    ],
)
def test_a_policy_that_admits_the_wrapper_is_no_hindrance(machine, files):
    write_all(machine, files)
    assert "a (stdio:a): capped\n" in machine.mcpcap("init", "--apply")


@linux
def test_the_policy_of_every_client_that_reads_the_file_counts(machine):
    write_all(machine, {"project/.mcp.json": CLAUDE[".claude.json"], VS_CODE_SETTINGS: {}, MANAGED: ALLOWED})
    before = machine.snapshot()
    assert "allowedMcpServers" in machine.mcpcap("init", "--apply", "vs-code")
    assert machine.snapshot() == before


def test_a_server_of_another_project_is_under_that_projects_policy(machine):
    machine.write(".claude.json", {"projects": {str(machine.home / "other"): {"mcpServers": {"a": DB}}}})
    machine.write("other/.claude/settings.json", ALLOWED)
    file = machine.write("other/.mcp.json", {"mcpServers": {"b": DB}})
    before = machine.snapshot()
    assert machine.mcpcap("init", "--apply", "claude", file).count("It is left as it is") == 2
    assert machine.snapshot() == before


@linux
@pytest.mark.parametrize(
    ("files", "later", "words"),
    [
        (CLAUDE, {MANAGED: ALLOWED}, "WON'T START\n.*blocked by `allowedMcpServers`"),
        (CLAUDE, {MANAGED: {"deniedMcpServers": BY_COMMAND}}, "SHOULD NOT be\n.*hides it from `deniedMcpServers`"),
        (
            {".gemini/settings.json": {"mcpServers": {"a": DB}}},
            {"project/.gemini/settings.json": {"tools": {"sandbox": True}}},
            "SHOULD NOT be\n.*`tools.sandbox`",
        ),
    ],
)
def test_check_does_not_call_a_hindered_wrapper_capped_and_its_advice_works(machine, files, later, words):
    write_all(machine, files)
    machine.mcpcap("init", "--apply")
    write_all(machine, later)
    output = machine.mcpcap("check")
    assert re.search(words, output) and "0 of 1 configured" in output
    for command in re.findall("`mcpcap (init --[a-z]+)`", output):
        machine.mcpcap(*command.split())
    assert {name: machine.read(name) for name in files} == files


@linux
@pytest.mark.parametrize(
    ("config", "sign"),
    [
        (".config/Code/User/mcp.json", ".config/Code/User/sync/mcp/lastSyncmcp.json"),
        (".config/Code/User/profiles/1a/mcp.json", ".config/Code/User/sync/1a/mcp/lastSyncmcp.json"),
        ("project/.vscode/mcp.json", "project/.stfolder/marker"),
    ],
)
def test_a_synced_file_is_changed_only_when_it_is_named(machine, config, sign):
    write_all(machine, {config: {"servers": {"a": DB}}, sign: ""})
    output = machine.mcpcap("init", "--apply")
    assert machine.read(config) == {"servers": {"a": DB}}
    machine.mcpcap(*shlex.split(re.search("unless you name it.* other machines.*: mcpcap (.*)", output)[1]))
    assert machine.read(config) == {"servers": {"a": entry(WRAPPED)}}


@linux
def test_so_is_a_link_into_a_synced_folder(machine):
    (machine.home / ".claude.json").symlink_to(machine.write("Dropbox/claude.json", CLAUDE[".claude.json"]))
    assert "as part of ~/Dropbox" in machine.mcpcap("init", "--apply")
    assert machine.read(".claude.json") == CLAUDE[".claude.json"]


async def tool_names(server):
    async with Client(server) as client:
        return [tool.name for tool in (await client.list_tools()).tools]


def test_a_servers_python_variables_and_folder_reach_the_server_but_not_mcpcap(machine):
    for module in ("yaml", "argparse", "mcpcap"):
        machine.write(f"theirs/{module}.py", "raise SystemExit('the wrong module')")
    theirs = str(machine.home / "theirs")
    env = {"PYTHONHOME": theirs, "PYTHONPATH": theirs}
    # It starts the real server only if it has been given both.
    program = (
        "import os, subprocess, sys; assert os.environ['PYTHONHOME'] == os.environ['PYTHONPATH'] == sys.argv[1];"
        "sys.exit(subprocess.call([sys.executable, '-E', sys.argv[2]]))"
    )
    server = entry([sys.executable, "-I", "-c", program, theirs, SDK_SERVER[1]]) | {"env": env, "cwd": theirs}
    machine.write(".cursor/mcp.json", {"mcpServers": {"a": server}})
    machine.mcpcap("init", "--apply")
    wrapped = machine.read(".cursor/mcp.json")["mcpServers"]["a"]
    parameters = StdioServerParameters(**wrapped | {"env": clean_environment(machine.home, **env)})
    assert any(name.startswith("mcpcap_read_") for name in asyncio.run(tool_names(parameters)))


@pytest.mark.parametrize(("variable", "words"), [("PYTHONHOME", "WON'T START"), ("PYTHONPATH", "may keep that from")])
def test_a_wrapper_that_obeys_those_variables_is_mended(machine, variable, words):
    by_script = entry([shutil.which("mcpcap"), *WRAPPED[len(launcher()) :]])
    machine.write(".cursor/mcp.json", {"mcpServers": {"a": by_script | {"env": {variable: "/theirs"}}}})
    before = machine.snapshot()
    assert words in machine.mcpcap("check")
    machine.mcpcap("init", "--apply")
    assert machine.read(".cursor/mcp.json")["mcpServers"]["a"] == entry(WRAPPED) | {"env": {variable: "/theirs"}}
    machine.mcpcap("init", "--undo")
    assert machine.snapshot() == before


def test_a_server_with_a_home_of_its_own_keeps_the_users_rules_and_store(machine):
    machine.write(".cursor/mcp.json", {"mcpServers": {"a": DB | {"env": {"HOME": "/elsewhere"}}}})
    machine.mcpcap("init", "--apply")
    args = machine.read(".cursor/mcp.json")["mcpServers"]["a"]["args"]
    assert args[args.index("--rules") :][:4] == ["--rules", str(rules_path(None)), "--store", str(store_path(None))]


@pytest.mark.skipif(UNDER_WINE, reason="Wine lacks the call with which venv copies Python")
def test_a_python_that_has_lost_its_mcpcap_is_noticed(machine):
    venv.create(machine.home / "old")
    python = shutil.which("python", path=machine.home / "old" / ("Scripts" if os.name == "nt" else "bin"))
    machine.write(".cursor/mcp.json", {"mcpServers": {"a": entry([python, *WRAPPED[1:]])}})
    assert "The mcpcap in its command is gone" in machine.mcpcap("check")
    machine.mcpcap("init", "--apply")
    assert machine.read(".cursor/mcp.json")["mcpServers"]["a"] == entry(WRAPPED)
