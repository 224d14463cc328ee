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
        "4 of 7 configured servers are capped; the reader isn't permitted for 4 (see `mcpcap check`)"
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


def test_a_url_gets_its_settings_and_where_each_comes_from(machine):
    machine.write(machine.rules, "defaults:\n  head_ratio: 0.5")
    machine.write(machine.hosts / "ci.test.yaml", "cut_to: 8KB\ntools:\n  get_*:\n    max_tool_result_bytes: 40000")
    output = machine.mcpcap("check", "https://ci.test/mcp?key=hunter", "get_log")
    assert output.startswith("ci.test:443, tool get_log: capped through the proxy\n")
    assert re.search(r"max_tool_result_bytes: +40000 .*ci.test.yaml:4\n", output)
    assert re.search(r"cut_to: +8192 .*ci.test.yaml:1\n", output)
    assert re.search(r"head_ratio: +0.5 .*mcpcap.rules.yaml:2\n", output)
    assert re.search(r"claude-code\n +max_tool_result_chars: +50000 .*rules.yaml:\d+\n", output)
    assert output.count("max_tool_result_bytes") == 3, "of the clients' ceilings, only two are lower"
    assert "hunter" not in output


@pytest.mark.parametrize(
    ("target", "status", "words"),
    [
        ("https://a.test", 0, "NOT capped through the proxy"),
        ("http://a.test", 0, ": capped through the proxy"),
        ("mcp.a.test/mcp", 0, "Rule: mcp.*"),
        ("localhost:3000", 0, "localhost:3000: capped through the proxy"),
        ("stdio:db", 0, "NOT capped: the rules turn it off"),
        ("https://a.test:8443", 0, "add a.test to `servers`"),
        ("STDIO:dry", 0, "stdio:dry: NOT capped: dry_run"),
        ("stdio:", 2, "needs the server's name"),
        ("ftp://a.test", 2, "expected a URL or stdio:NAME"),
    ],
)
def test_kinds_of_target(machine, target, status, words):
    machine.write(machine.rules, "servers: {stdio:db: {max_tool_result_bytes: off}, stdio:dry: {dry_run: true}}")
    assert words in machine.mcpcap("check", target, status=status)


def test_an_editor_is_not_sent_to_mcpcap_run(machine):
    machine.write("project/.vscode/mcp.json", {"servers": {"a": {"url": "https://mcp.a.test"}}})
    output = machine.mcpcap("check")
    assert '"http.proxy"' in output
    assert "mcpcap run" not in output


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
