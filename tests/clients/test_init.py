import re

import pytest

from mcpcap.protocol.identity import http_identity
from mcpcap.rules.load import load_rules

COMMAND = ["npx", "-y", "@modelcontextprotocol/server-filesystem", "/srv/my files"]
FILES = {"command": COMMAND[0], "args": COMMAND[1:]}


def configure(machine, **servers):
    entries = {name: {"url": each} if isinstance(each, str) else each for name, each in servers.items()}
    return machine.write(".claude.json", {"mcpServers": entries})


def host_files(machine):
    return sorted(file.name.replace("%3A", ":") for file in machine.hosts.glob("*"))


def test_it_names_each_host_and_edits_no_config(machine):
    config = configure(machine, a="https://CI.test/a", b="https://ci.test/b", c="http://localhost:3000/mcp", d=FILES)
    before = config.read_bytes()
    assert "ci.test): NOT capped" in machine.mcpcap("check")
    assert "ci.test): capped only through the proxy" in machine.mcpcap("init")
    assert host_files(machine) == ["ci.test.yaml", "localhost:3000.yaml"]
    assert load_rules(machine.rules).decrypts("ci.test", 443)
    assert config.read_bytes() == before


def test_it_overwrites_nothing_and_displaces_no_rule(machine):
    configure(
        machine, a="https://ci.test/mcp", b="https://x.corp.test/mcp", c={"url": "https://c.test", "disabled": True}
    )
    machine.write(machine.rules, 'servers: {"*.corp.test": {max_tool_result_bytes: off}}')
    mine = machine.write(machine.hosts / "ci.test.yml", "# mine")
    output = machine.mcpcap("init")
    assert (host_files(machine), mine.read_text()) == (["ci.test.yml"], "# mine")
    assert "The rules turn it off" in output


def test_the_examples_in_a_host_file_work_once_uncommented(machine):
    configure(machine, a="https://ci.test/mcp")
    machine.mcpcap("init")
    file = machine.hosts / "ci.test.yaml"
    file.write_text(re.sub(r"(?m)^# ", "", file.read_text().partition("\n\n")[2]))
    rule = load_rules(machine.rules).server("ci.test", 443, "/")
    assert [each.max_tool_result_bytes for each in rule.every_settings()] == [32768, None]


@pytest.mark.parametrize(
    ("host", "warning"),
    [("api.githubcopilot.com", "also carries"), ("a.googleapis.com", "also carries"), ("api.test", "may also carry")],
)
def test_it_says_when_a_host_carries_other_traffic(machine, host, warning):
    configure(machine, a=f"https://{host}/mcp", b="https://mcp.test/mcp")
    assert re.findall("This host (.*) other traffic", machine.mcpcap("init")) == [warning]


@pytest.mark.parametrize(
    "server",
    [
        "https://me:hunter@ci.test/s/hunter/mcp?key=hunter#hunter",
        "http://me:hunter@localhost:3000/hunter?hunter",
        "https://ci.test:hunter/",
        "https://ci.test/${MY_VARIABLE}",
        {"url": "https://ci.test", "headers": {"Authorization": "hunter"}},
        {"command": "db", "env": {"A": "hunter"}, "args": ["hunter"]},
        {"command": "db", "args": ["-phunter"]},
        {"command": "db", "args": ["--x=hunter"]},
        {"command": "db", "args": ["--api-key", "/hunter"]},
        {"command": "db", "args": ["/hunter/aB3dE5fG7hI9kL1mN"]},
        {"command": "db", "args": ["postgres://me:hunter@server/db"]},
        {"command": "/bin/db --x hunter"},
        {"command": "A=hunter db"},
    ],
)
def test_it_copies_no_secret(machine, monkeypatch, server):
    monkeypatch.setenv("MY_VARIABLE", "hunter")
    configure(machine, mine=server)
    output = "".join(machine.mcpcap(*words.split()) for words in ("init", "check", "init --apply", "check"))
    kept = "".join(file.name + file.read_text() for file in machine.rules.parent.rglob("*.*") if file.is_file())
    assert "mine (" in output
    assert "hunter" not in output + kept + machine.mcpcap("init", "--undo")


@pytest.mark.parametrize(
    "url", ["https://*/", "https://../x", "https://a%2Fb/", "unix:///run/s", "https://${NOT_SET}/"]
)
def test_a_url_without_a_plain_host_names_nothing(machine, url):
    configure(machine, **{"a\x1b[2J\nb": url})
    assert r"a\x1b[2J\nb (unknown host): NOT capped" in machine.mcpcap("init")
    assert host_files(machine) == []


def test_the_change_for_a_loopback_server_is_recognised_once_made(machine):
    def use(origin):
        machine.write("project/crush.json", {"mcp": {"dev": {"type": "http", "url": f"{origin}/mcp"}}})
        return machine.mcpcap("init")

    output = use("http://localhost:3000")
    [port] = re.findall(r"mcpcap serve --mode reverse:http://localhost:3000 -p (\d+)", output)
    assert f"replace http://localhost:3000 with http://127.0.0.1:{port}" in output
    assert "NOT capped" in output

    output = use(f"http://127.0.0.1:{port}")
    assert "dev (http://localhost:3000): capped while its reverse proxy runs" in output
    assert f'"mcp_dev_{http_identity("localhost", 3000, "/mcp").reader}"' in output
    assert host_files(machine) == ["localhost:3000.yaml"]


def test_it_runs_no_script_and_says_so(machine):
    machine.write("project/crushrc", "touch ran")
    machine.write("project/crush.json", {"mcp": {"a": {"type": "http", "url": "$(touch ran)"}}})
    output = machine.mcpcap("init")
    assert "crushrc: it is a script" in output
    assert "Only the client can fill in its URL" in output
    assert not (machine.project / "ran").exists()
