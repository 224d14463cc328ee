"""`mcpcap check NAME [TOOL]`."""

import os
import re

import pytest

from mcpcap.clients.catalog import CLIENTS
from mcpcap.rules.load import load_rules

FILES = {"mcpServers": {"files": {"command": "db"}}}


def suggested_rule(output):
    return re.search(r"^ +((?:servers|clients|tools): \{.*)", output, re.MULTILINE)[1]


def test_a_name_leads_with_the_limit_in_each_client_that_has_the_server(machine):
    machine.write(".claude.json", FILES)
    machine.write(".cursor/mcp.json", FILES)
    machine.write(".gemini/settings.json", {"mcpServers": {"other": {"command": "db"}}})
    machine.mcpcap("init", "--apply", "claude")
    output = machine.mcpcap("check", "Files", "read")
    claude, cursor, settings = output.split("\n\n")
    assert claude.startswith(
        f"Claude Code, ~{os.sep}.claude.json\n"
        "  files (stdio:files): capped\n"
        "    Limit: a result of read over 50,000 characters is cut to 16 KB.\n"
    )
    assert "files (stdio): NOT capped" in cursor
    assert "Limit, once it passes through mcpcap: a result of read over 128 KB is cut to fit." in cursor
    assert re.search(r"max_tool_result_bytes: +131072 .*rules.yaml:\d+\n", settings)
    assert "Gemini" not in output and len(output.splitlines()) < 32


@pytest.mark.parametrize(
    ("config", "client", "key"),
    [
        (".claude.json", "claude-code", "max_tool_result_chars"),
        (".gemini/settings.json", "gemini-cli-mcp-client", "max_tool_result_chars"),
        (".copilot/mcp-config.json", "copilot-cli", "max_tool_result_bytes"),
        (".cursor/mcp.json", None, "max_tool_result_bytes"),
    ],
)
def test_the_rule_that_it_suggests_raises_the_limit(machine, config, client, key):
    def limit():
        return getattr(load_rules(machine.rules).stdio("files").settings("read", client), key)

    machine.write(config, FILES)
    before = limit()
    machine.write(machine.rules, suggested_rule(machine.mcpcap("check", "files", "read")))
    assert limit() == 2 * before


def test_a_url_gets_its_settings_and_a_rule_that_displaces_none(machine):
    machine.write(machine.rules, "defaults:\n  head_ratio: 0.5")
    host = machine.write(machine.hosts / "ci.test.yaml", "cut_to: 8KB\nmax_tool_result_bytes: 40000\n")
    output = machine.mcpcap("check", "https://ci.test/mcp?key=hunter", "get_log")
    assert "a result of get_log over 40,000 bytes is cut to 8 KB." in output
    assert re.search(r"That is max_tool_result_bytes, at .*ci.test.yaml:2\.\n", output)
    assert re.search(r"head_ratio: +0.5 .*mcpcap.rules.yaml:2\n", output)
    assert "in the rule for ci.test" in output and "hunter" not in output and "capped" not in output
    machine.write(host, host.read_text() + suggested_rule(output))
    assert "over 80,000 bytes is cut to 8 KB." in machine.mcpcap("check", "ci.test", "get_log")


def test_a_url_finds_the_clients_that_have_it(machine):
    machine.write(".claude.json", {"mcpServers": {name: {"url": f"https://mcp.a.test/{name}"} for name in "ab"}})
    output = machine.mcpcap("check", "https://mcp.a.test/a")
    assert re.findall(r"(\w+) \(https://mcp.a.test\): capped only through the proxy", output) == ["a"]
    assert "mcpcap run -- claude" in output and "over 50,000 characters" in output
    assert machine.mcpcap("check", "mcp.a.test").count("Claude Code, ") == 2


@pytest.mark.parametrize(
    ("target", "status", "words"),
    [
        ("https://a.test", 0, "would NOT cap it"),
        ("http://a.test", 0, "here.\n  Limit, once it passes through mcpcap"),
        ("mcp.a.test/mcp", 0, "Rule: mcp.*"),
        ("localhost:3000", 0, "localhost:3000 is in none of the clients' configs"),
        ("intranet", 0, "Rule: intranet"),
        ("stdio:db", 0, "The rules turn the cap off"),
        ("https://a.test:8443", 0, "add a.test to `servers`"),
        ("STDIO:dry", 0, "only log what would be cut"),
        ("stdio:", 2, "needs the server's name"),
        ("ftp://a.test", 2, "expected a server's name, a URL or stdio:NAME"),
        ("fiels", 2, "The configured servers are: files"),
        ("my files", 2, "The configured servers are: files"),
    ],
)
def test_kinds_of_target(machine, target, status, words):
    machine.write(".claude.json", FILES)
    rules = "servers: {stdio:db: {max_tool_result_bytes: off}, stdio:dry: {dry_run: true}, intranet: {}}"
    machine.write(machine.rules, rules)
    assert words in machine.mcpcap("check", target, status=status)


def test_each_name_that_a_client_reports_has_a_shipped_entry(machine):
    rule = load_rules(machine.rules).stdio("any")
    names = [client.reports_as for client in CLIENTS if client.reports_as]
    assert [name for name in names if rule.settings(None, name) == rule.settings()] == []
