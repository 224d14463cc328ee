import re
import sys

import pytest

from mcpcap.cli.check import coverage
from mcpcap.rules.load import load_rules


@pytest.mark.parametrize(
    ("command", "target"),
    [
        (["mcpcap", "stdio", "--name", "fs", "--", "npx"], "stdio:fs"),
        ([sys.executable, "-m", "mcpcap", "--store", "s", "stdio", "--name=fs", "npx"], "stdio:fs"),
        (["${UVX}", "--from", "/src/mcpcap", "mcpcap", "stdio", "--", "/bin/db", "--name", "x"], "stdio:db"),
    ],
)
def test_ways_to_wrap_a_server(machine, command, target):
    machine.write(".claude.json", {"mcpServers": {"a": {"command": command[0], "args": command[1:]}}})
    assert f"a ({target}): capped" in machine.mcpcap("check")


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ("defaults: {dry_run: true}", "NOT capped\n.*see dry_run at"),
        ("defaults: {max_tool_result_bytes: off}", "NOT capped\n.*turn it off"),
        ("x", "WON'T START\n.*rules at ~/own.yaml are bad"),
    ],
)
def test_a_wrapped_server_is_judged_by_its_own_rules(machine, rules, cause):
    machine.write("own.yaml", rules)
    server = {"command": "mcpcap", "args": ["stdio", "--rules", "~/own.yaml", "--", "db"]}
    machine.write(".claude.json", {"mcpServers": {"a": server}})
    assert re.search(cause, machine.mcpcap("check"))


def test_coverage_counts_only_what_the_proxy_will_cap(machine, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "localhost,.corp.test")
    capped = {
        "named": {"url": "https://mcp.a.test/"},
        "plain": {"url": "http://a.test/"},
        "loopback": {"url": "http://localhost:1/"},
        "wrapped": {"command": "mcpcap", "args": ["stdio", "--", "db"]},
    }
    uncapped = {
        "unnamed": {"url": "https://a.test/"},
        "bypassed": {"url": "https://mcp.corp.test/"},
        "bare": {"command": "db"},
    }
    elsewhere = {"/other": {"mcpServers": uncapped}}
    machine.write(".claude.json", {"mcpServers": capped | uncapped, "projects": elsewhere})
    machine.write("project/crush.json", {"mcp": capped | {"off": {"command": "db", "disabled": True}}})
    rules = load_rules(machine.rules)
    assert coverage(rules, "/usr/bin/claude") == (
        "4 of 7 configured servers are capped; the reader isn't permitted for 4; "
        "not capped: unnamed, bypassed, bare (see `mcpcap check`)"
    )
    assert coverage(rules, "crush").startswith("3 of 4 ")
    assert coverage(rules, "python").startswith("7 of 11 ")
    assert coverage(rules, "codex").startswith("found no configured servers")


def test_coverage_admits_what_it_could_not_read(machine):
    machine.write("project/crushrc", "")
    assert "1 of the configs could not be read" in coverage(load_rules(machine.rules))


def test_check_writes_nothing_and_points_out_misnamed_files(machine):
    machine.write(machine.rules.with_suffix(".yml"), "")
    machine.write(machine.hosts / "a.test.yaml.txt", "")
    before = sorted(machine.home.rglob("*"))
    assert re.findall(r"([\w.]+): ignored", machine.mcpcap("check")) == ["a.test.yaml.txt", "rules.yml"]
    assert sorted(machine.home.rglob("*")) == before


@pytest.mark.parametrize("command", ["check", "init"])
def test_bad_rules_fail_with_one_line(machine, command):
    machine.write(machine.rules, "defaults:\n  cutto: 2KB")
    expected = f"mcpcap: {machine.rules}:2: defaults > cutto: unknown key; did you mean cut_to?\n"
    assert machine.mcpcap(command, status=1) == expected


def test_each_kind_of_client_is_led_to_one_way(machine):
    remote = {"mcpServers": {"a": {"url": "https://mcp.a.test/mcp"}}}
    machine.write(".claude.json", remote)
    machine.write(".cursor/mcp.json", remote)
    machine.write(".kiro/settings/mcp.json", remote)
    machine.write("project/.vscode/mcp.json", {"servers": {"a": {"url": "https://mcp.a.test/?key=1"}}})
    claude, cursor, kiro, vs_code, summary = machine.mcpcap("check").split("\n\n")[1:]
    assert "start it with: mcpcap run -- claude" in claude and "bridge" not in claude
    assert sys.platform == "win32" or "alias claude='mcpcap run -- claude'" in claude
    for name, part in (("cursor", cursor), ("kiro", kiro)):
        assert f"mcpcap init --apply --bridge {name}" in part and "mcpcap run" not in part and "serve " not in part
    assert "can't be bridged" in vs_code and '"http.proxy"' in vs_code and "--bridge" not in vs_code
    assert "0 of 4 configured servers are capped, and 3 more only through the proxy" in summary


@pytest.mark.parametrize(
    ("no_proxy", "host", "capped"),
    [
        ("*.corp.test", "a.corp.test", 0),
        ("x, Corp.test:80", "a.corp.test", 0),
        ("corp.test:81", "a.corp.test", 1),
        ("orp.test", "a.corp.test", 1),
        ("192.0.2.0/24", "192.0.2.7", 0),
        ("*", "a.corp.test", 1),
    ],
)
def test_coverage_follows_no_proxy_as_run_leaves_it(machine, monkeypatch, no_proxy, host, capped):
    monkeypatch.setenv("no_proxy", no_proxy)
    machine.write(".claude.json", {"mcpServers": {"a": {"url": f"http://{host}/"}}})
    assert coverage(load_rules(machine.rules)).startswith(f"{capped} of 1 ")


def test_the_settings_for_a_url_come_with_a_warning_if_the_named_rules_are_missing(machine):
    assert "typo.yaml (no such file" in machine.mcpcap("check", "--rules", "typo.yaml", "https://mcp.a.test")


def test_a_loopback_server_of_opencode_goes_through_the_proxy(machine):
    machine.write("project/opencode.json", {"mcp": {"a": {"type": "remote", "url": "http://localhost:3000/mcp"}}})
    assert coverage(load_rules(machine.rules), "opencode") == "1 of 1 configured servers are capped"
