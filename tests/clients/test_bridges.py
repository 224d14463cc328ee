"""What `mcpcap init --apply --bridge` writes. tests/real_clients/test_bridge.py runs it."""

import random
import re
import subprocess
import sys

import pytest

from mcpcap.clients.bridges import MCP_REMOTE
from mcpcap.clients.commands import launcher
from mcpcap.clients.configs import Survey
from mcpcap.clients.formats import read_config
from mcpcap.protocol.identity import http_identity
from tests.clients.test_round_trip import COMMENT, NAMES, Writer
from tests.support.processes import MCPCAP, REPO, clean_environment

URL = "https://ci.test/v1/mcp"
CLAUDE, CODEX = ".claude.json", ".codex/config.toml"


def test_the_entry_of_a_bridge(machine):
    headers = {"Authorization": "Bearer hunter", "X-Team": "${TEAM}"}
    machine.write(CLAUDE, {"mcpServers": {"ci": {"type": "sse", "url": URL, "headers": headers, "timeout": 5}}})
    assert "To make the changes above: mcpcap init --apply --bridge" in machine.mcpcap("init", "--bridge")
    output = machine.mcpcap("init", "--apply", "--bridge", "claude")
    assert machine.read(CLAUDE)["mcpServers"]["ci"] == {
        "type": "stdio",
        "command": launcher()[0],
        "args": [
            *(*launcher()[1:], "stdio", "--bridge"),
            *("--header", "Authorization=MCPCAP_HEADER_AUTHORIZATION", "--header", "X-Team=MCPCAP_HEADER_X_TEAM"),
            *("--", str(machine.npx), "-y", MCP_REMOTE, URL, "--transport", "sse-only", "--no-oauth"),
        ],
        "env": {"MCPCAP_HEADER_AUTHORIZATION": "Bearer hunter", "MCPCAP_HEADER_X_TEAM": "${TEAM}"},
        "timeout": 5,
    }
    reader = http_identity("ci.test", 443, "/v1/mcp").reader
    assert machine.read(".claude/settings.json") == {"permissions": {"allow": [f"mcp__ci__{reader}"]}}
    assert "ci (https://ci.test, bridged): capped\n" in output and "login" not in output
    kept = machine.rules.with_name("applied.json").read_text()
    assert "hunter" not in output + kept and "/v1" not in output + kept
    assert not machine.hosts.exists()


def test_it_tells_of_the_login_and_keeps_to_the_hosts_rules(machine):
    machine.write(CLAUDE, {"mcpServers": {"ci": {"url": URL}, "off": {"url": "https://off.test/mcp"}}})
    machine.write(machine.hosts / "ci.test.yaml", "max_tool_result_bytes: 4KB")
    machine.write(machine.hosts / "off.test.yaml", "max_tool_result_bytes: off")
    output = machine.mcpcap("init", "--apply", "--bridge")
    assert "needs a new login" in output and "~/.mcp-auth" in output
    assert machine.read(CLAUDE)["mcpServers"]["off"] == {"url": "https://off.test/mcp"}
    assert "Limit: a result over 4 KB" in machine.mcpcap("check", "ci")
    assert "still in ~/.mcp-auth" in machine.mcpcap("init", "--undo")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"oauth": {"clientId": "hunter"}}, "OAuth settings of its own"),
        ({"headersHelper": "hunter"}, "can't take over its `headersHelper`"),
        ({"authProviderType": "google_credentials"}, "can't take over its `authProviderType`"),
        ({"env": {"A": "hunter"}}, "can't take over its `env`"),
        ({"httpUrl": URL}, "can't take over its `url`"),
        ({"type": "ws"}, "doesn't speak its `type`"),
        ({"headers": {"a.b": "hunter"}}, "can't send one of its headers"),
        ({"headers": {"a-b": "1", "A_B": "2"}}, "nearly the same name"),
        ({"headers": ["hunter"]}, "aren't a table"),
        ({"bearer_token_env_var": "sk-hunter"}, "the name of a variable"),
        ({"url": f"{URL}?key=hunter"}, "may hold a secret"),
        ({"url": "https://me:hunter@ci.test/mcp"}, "may hold a secret"),
        ({"url": "https://ci.test/s/hunter4711/mcp"}, "may hold a secret"),
        ({"url": "https://ci.test/0a1b2c3d-1111-2222-3333-444455556666/mcp"}, "may hold a secret"),
        ({"url": "https://ci.test/${TOKEN}"}, "may hold a secret or a variable"),
        ({"url": "https://${HOST:-ci.test}/mcp"}, "may hold a secret or a variable"),
    ],
)
def test_what_it_cannot_carry_over_whole_and_safely_is_left(machine, fields, reason):
    config = machine.write(CLAUDE, {"mcpServers": {"ci": {"url": URL} | fields}})
    before = config.read_bytes()
    output = machine.mcpcap("init", "--apply", "--bridge")
    assert reason in output and "mcpcap run -- claude" in output and "hunter" not in output
    assert config.read_bytes() == before


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({CLAUDE: {"mcpServers": {"work": {"url": URL}, "home": {"url": URL}}}}, "would share one login"),
        (
            {CLAUDE: {"mcpServers": {"ci": {"url": URL}}}}
            | {".claude/settings.json": {"allowedMcpServers": [{"serverUrl": "https://*.test"}]}},
            "since `allowedMcpServers` in",
        ),
        (
            {CLAUDE: {"mcpServers": {"ci": {"url": URL}}}}
            | {".claude/settings.json": {"deniedMcpServers": [{"serverUrl": "https://CI.test/v1/*"}]}},
            "blocked by a policy",
        ),
        (
            {CODEX: f'mcp_servers.ci.url = "{URL}"', f"project/{CODEX}": 'mcp_servers.ci.http_headers.A = "b"'},
            "merged from two files",
        ),
    ],
)
def test_and_so_is_one_that_its_surroundings_rule_out(machine, files, reason):
    config, *_ = [machine.write(name, content) for name, content in files.items()]
    before = config.read_bytes()
    assert reason in machine.mcpcap("init", "--apply", "--bridge")
    assert config.read_bytes() == before


def test_without_npx_nothing_is_bridged(machine, monkeypatch):
    machine.write(CLAUDE, {"mcpServers": {"ci": {"url": URL}}})
    monkeypatch.setenv("PATH", str(machine.home))
    assert "there is no `npx`" in machine.mcpcap("init", "--apply", "--bridge")
    assert machine.read(CLAUDE) == {"mcpServers": {"ci": {"url": URL}}}


def test_undo_keeps_a_new_token_and_url_and_sends_no_variable_as_a_header(machine):
    machine.write(CLAUDE, {"mcpServers": {"ci": {"url": URL, "headers": {"Key": "old"}}}})
    machine.mcpcap("init", "--apply", "--bridge")
    entry = machine.read(CLAUDE)["mcpServers"]["ci"]
    entry["args"][-1] = "https://new.test/mcp"
    entry["env"] = {"MCPCAP_HEADER_KEY": "new", "MINE": "hunter"}
    machine.write(CLAUDE, {"mcpServers": {"ci": entry}})
    assert "has gained the variable MINE" in machine.mcpcap("init", "--undo", status=1)
    del entry["env"]["MINE"]
    machine.write(CLAUDE, {"mcpServers": {"ci": entry}})
    machine.mcpcap("init", "--undo")
    assert machine.read(CLAUDE) == {"mcpServers": {"ci": {"url": "https://new.test/mcp", "headers": {"Key": "new"}}}}


def test_a_client_with_a_short_start_gets_time_for_the_login_unless_the_user_has_set_one(machine):
    machine.write(CODEX, f'[mcp_servers]\na.url = "{URL}/a"\nb = {{url = "{URL}/b", startup_timeout_sec = 5}}')
    machine.mcpcap("init", "--apply", "--bridge")
    assert [server["startup_timeout_sec"] for server in machine.read(CODEX)["mcp_servers"].values()] == [120, 5]


def test_codex_gets_no_field_that_it_would_warn_of_and_its_own_back(machine):
    text = f'[mcp_servers.ci]\nurl = "{URL}"\nbearer_token_env_var = "TOKEN"\nenv_http_headers = {{ X-Org = "ORG" }}\n'
    file = machine.write(CODEX, text)
    machine.mcpcap("init", "--apply", "--bridge")
    entry = machine.read(CODEX)["mcp_servers"]["ci"]
    assert list(entry) == ["command", "args", "env_vars", "startup_timeout_sec"]
    assert entry["env_vars"][:2] == ["TOKEN", "ORG"]
    machine.mcpcap("init", "--undo")
    assert file.read_text() == text


def random_remote_configs(rng):
    def some(**fields):
        return {key: fields[key] for key in rng.sample(list(fields), rng.randint(0, len(fields)))}

    def headers():
        return some(**{"Authorization": "Bearer \"' # hunter", "X-Api-Key": "${KEY}", "url": "hunter"})

    def servers(url_field, optional):
        def server(number):
            fields = {url_field: f"https://ci.test/{number}/mcp"} | some(**optional())
            return dict(rng.sample(list(fields.items()), len(fields)))

        return {name: server(number) for number, name in enumerate(rng.sample(NAMES, rng.randint(1, 3)))}

    def usual():
        return {"headers": headers(), "type": rng.choice(["http", "sse"]), "timeout": 9}

    def codex():
        variables = {"bearer_token_env_var": "TOKEN", "env_http_headers": {"X-Org": "ORG"}}
        return variables | {"http_headers": headers(), "enabled_tools": ["a"], "tools": {"a": {"url": "x"}}}

    return {
        CLAUDE: {"mcpServers": servers("url", usual)},
        CODEX: {"mcp_servers": servers("url", codex)},
        ".gemini/settings.json": {"mcpServers": servers("httpUrl", usual)},
        ".config/opencode/opencode.jsonc": {"mcp": servers("url", lambda: usual() | {"oauth": False})},
        ".cline/data/settings/cline_mcp_settings.json": {
            "mcpServers": {name: {"transport": each} for name, each in servers("url", usual).items()}
        },
    }


@pytest.mark.parametrize("seed", range(12))
def test_however_a_config_is_laid_out_undo_gives_back_the_same_bytes(machine, seed):
    rng = random.Random(seed)
    configs = random_remote_configs(rng)
    files = [machine.write(name, Writer(rng).file(name, value)) for name, value in configs.items()]
    before, remote = machine.snapshot(), Survey(machine.places()).servers
    machine.mcpcap("init", "--apply", "--bridge")

    for old, new in zip(remote, Survey(machine.places()).servers, strict=True):
        assert new.url_field is None and old.fields[old.url_field] in new.command
        headers = old.fields.get("headers", old.fields.get("http_headers", {}))
        assert list(new.fields.get(new.client.stdio_form.env, {}).values()) == list(headers.values())
        assert "hunter" not in str(new.command)
    assert "hunter" not in machine.rules.with_name("applied.json").read_text()
    applied = machine.snapshot()
    assert all(applied[file].count(COMMENT.encode()) == before[file].count(COMMENT.encode()) for file in files)
    machine.mcpcap("init", "--apply", "--bridge")
    assert machine.snapshot() == applied

    if seed % 3:
        machine.mcpcap("init", "--undo")
        # A field that was set aside comes back at the end of its entry.
        exact = [file for file in files if not re.search(rb"env_var|env_http|oauth", before[file])]
        assert [file for file in exact if file.read_bytes() != before[file]] == []
    else:
        for file in files:
            machine.write(file, Writer(rng, odds=0).file(file.name, read_config(file)))
        machine.mcpcap("init", "--undo")
    assert {name: machine.read(name) for name in configs} == configs


@pytest.mark.skipif(sys.platform == "win32", reason="has a shell script")
def test_a_bridge_whose_node_is_gone_looks_for_another(machine):
    machine.npx.write_text('#!/bin/sh\necho "started in $PWD" >&2')
    command = [*MCPCAP, "stdio", "--bridge", "--", machine.home / "gone/npx", URL]
    done = subprocess.run(command, input="", capture_output=True, text=True, env=clean_environment(machine.home))
    assert (done.returncode, done.stderr) == (0, f"started in {machine.home}\n")


def test_the_pinned_version_is_the_one_that_is_tested():
    name, version = MCP_REMOTE.split("@")
    assert read_config(REPO / "tests/real_clients/bridge/package.json")["dependencies"] == {name: version}
