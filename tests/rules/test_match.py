import json

import pytest

from mcpcap.common.limits import Limits
from mcpcap.rules.settings import Settings

OFF = {"max_tool_result_bytes": "off"}
KEYS = ["*", "*.a.test", "*.b.a.test", "*.a.test:81", "*.a.test/x", "c.a.test", "c.a.test:81", "c.a.test/x"]
KEYS += ["c.a.test/x/y", "[::1]:81", "xn--bcher-kva.test"]


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize(
    ("host", "port", "path", "key"),
    [
        ("other.test", 443, "/", "*"),
        ("a.test", 443, "/", "*"),
        ("mcp.other.test", 443, "/", "mcp.*"),
        ("z.a.test", 443, "/", "*.a.test"),
        ("z.b.a.test", 443, "/", "*.b.a.test"),
        ("z.b.a.test", 81, "/", "*.a.test:81"),
        ("z.b.a.test", 81, "/x", "*.a.test/x"),
        ("C.A.test.", 443, "/", "c.a.test"),
        ("c.a.test", 81, "/xy", "c.a.test:81"),
        ("c.a.test", 81, "/x?to=/y", "c.a.test/x"),
        ("c.a.test", 81, "/x/y/z", "c.a.test/x/y"),
        ("0:0::1", 81, "/", "[::1]:81"),
        ("bücher.test", 443, "/", "xn--bcher-kva.test"),
    ],
)
def test_which_server_matches(load, order, host, port, path, key):
    assert load(json.dumps({"servers": dict.fromkeys(order(KEYS))})).server(host, port, path).key == key


def test_an_exact_host_beats_a_glob_with_a_path_and_inherits_nothing_from_it(load):
    rules = load('servers: {"*.test/x": {cut_to: 2KB}, a.test: {head_ratio: 1}}')
    assert rules.server("a.test", 443, "/x").settings() == Settings(head_ratio=1)


def test_of_equally_long_globs_the_users_wins(load):
    assert load('servers: {"*.dev": {}}').server("mcp.x.dev", 443, "/").key == "*.dev"


def test_stdio_servers_match_only_stdio_keys(load):
    rules = load('servers: {"*": {}, "stdio:git*": {}, "stdio:github": {}}')
    assert [rules.stdio(name).key for name in ("github", "gitlab", "files")] == ["stdio:github", "stdio:git*", None]


def test_a_tool_takes_its_name_before_the_longest_glob(load):
    rule = load("""
        defaults: {head_ratio: 0.5, cut_to: 9KB}
        servers:
          stdio:x:
            cut_to: 8KB
            tools: {"*_*": {hint: short}, "read_*": {hint: long}, read_a: {hint: exact, cut_to: 2KB}}
    """).stdio("x")
    hints = [rule.settings(tool).hint for tool in ("read_a", "read_b", "get_b", "ls", None)]
    assert hints == ["exact", "long", "short", None, None]
    assert rule.settings("read_a") == Settings(head_ratio=0.5, cut_to=2048, hint="exact")
    assert [each.cut_to for each in rule.every_settings()] == [8192, 8192, 8192, 2048]


@pytest.mark.parametrize(
    ("own", "ceilings", "expected"),
    [
        ({}, {"max_tool_result_bytes": 4096}, Settings(4096)),
        ({"max_tool_result_bytes": 2048}, {"max_tool_result_bytes": 4096}, Settings(2048)),
        ({}, OFF, Settings()),
        ({"cut_to": 2048}, {"cut_to": 4096, "max_error_bytes": 4096}, Settings(cut_to=2048, max_error_bytes=4096)),
        ({"max_media_bytes": 0}, {"max_media_bytes": 4096}, Settings(max_media_bytes=0)),
        (OFF, {"max_tool_result_bytes": 4096, "max_error_bytes": 4096, "cut_to": 4096}, Settings(None)),
    ],
)
def test_a_ceiling_only_lowers(load, own, ceilings, expected):
    rules = load(json.dumps({"servers": {"stdio:x": {"tools": {"t": own}}}, "clients": {"My-*": ceilings}}))
    assert rules.stdio("x").settings("t", "my-Agent") == expected


def test_a_ceiling_leaves_other_clients_alone(load):
    rule = load().stdio("x")
    assert rule.settings("t", "claude-code") != Settings()
    assert rule.settings("t", "some-program") == rule.settings("t") == Settings()


def entry(client, text):
    return f'clients: {{"{client}": {{{text}}}}}'


@pytest.mark.parametrize(
    ("rules", "client", "expected"),
    [
        # Bytes for a client replace its shipped limits in other units, and nothing else does.
        (entry("claude-code", "max_tool_result_bytes: 100KB"), "claude-code", Limits(102_400)),
        (entry("claude-code", "max_tool_result_bytes: off"), "claude-code", Limits(131_072)),
        (
            entry("opencode", "max_tool_result_bytes: 64KB, max_tool_result_lines: 99"),
            "opencode",
            Limits(65_536, lines=99),
        ),
        (entry("opencode", "max_tool_result_lines: 5k"), "opencode", Limits(51_150, lines=5000)),
        ("defaults: {max_tool_result_bytes: 1MB}", "opencode", Limits(51_150, lines=1995)),
        (entry("qwen-cli-mcp-client-a", "max_tool_result_bytes: 64KB"), "qwen-cli-mcp-client-a", Limits(65_536)),
        (entry("@cline/core", "max_tool_result_bytes: 64KB"), "@cline/core", Limits(65_536)),
        # A client keeps its entries behind mcp-remote, which adds to its name.
        ("", "opencode (via mcp-remote 0.1.0)", Limits(51_150, lines=1995)),
        (entry("opencode", "max_tool_result_bytes: 64KB"), "opencode (via mcp-remote 0.1.0)", Limits(65_536)),
        (entry("* (via *", "max_tool_result_bytes: 20KB"), "zed (via mcp-remote 0.1.0)", Limits(20_480)),
        # A key that is wider than the shipped one only adds to it.
        (entry("*", "max_tool_result_bytes: 20KB"), "crush", Limits(20_480)),
        (entry("*", "max_tool_result_bytes: 100KB"), "opencode", Limits(51_150, lines=1995)),
        ("defaults: {max_tool_result_tokens: 8k}", "claude-code", Limits(131_072, 50_000, tokens=8000)),
    ],
)
def test_the_users_limits_and_the_shipped_ones(load, rules, client, expected):
    assert load(rules).stdio("x").settings("t", client).limits() == expected


@pytest.mark.parametrize(
    "place",
    ["defaults: {%s}", 'servers: {"stdio:x": {%s}}', 'servers: {"stdio:x": {tools: {t: {%s}}}}', entry("c*", "%s")],
)
@pytest.mark.parametrize(
    ("client", "key", "shipped", "text", "own"),
    [
        ("claude-code", "retrieval", "both", "tool", "tool"),
        ("crush", "cut_resources", True, "false", False),
        ("crush", "max_turn_bytes", 262_144, "off", None),
        ("crush", "max_turn_bytes", 262_144, "1MB", 1024**2),
    ],
)
def test_the_users_own_value_beats_a_shipped_entry(load, place, client, key, shipped, text, own):
    assert getattr(load().stdio("x").settings("t", client), key) == shipped
    assert getattr(load(place % f"{key}: {text}").stdio("x").settings("t", client), key) == own


@pytest.mark.parametrize(("retrieval", "listed"), [("tool", True), ("both", True), ("file", False), ("off", False)])
def test_no_client_turns_the_reader_on(load, retrieval, listed):
    rule = load(f"defaults: {{retrieval: {retrieval}}}\n" + entry("a", "retrieval: both")).stdio("x")
    assert rule.lists_reader is listed
    assert rule.settings("t", "a").retrieval == ("both" if listed else retrieval)


@pytest.mark.parametrize(
    ("rules", "client", "declared", "expected"),
    [
        ("", "claude-code", 100_000, Limits(131_072, 100_000)),
        ("", "claude-code", 2000, Limits(131_072, 50_000)),
        ("", "gemini-cli-mcp-client", 100_000, None),
        (
            "defaults: {max_tool_result_chars: 70k, max_tool_result_tokens: 40k}",
            "claude-code",
            100_000,
            Limits(131_072, 70_000, tokens=40_000),
        ),
        (entry("claude-code", "max_tool_result_bytes: 60000"), "claude-code", 100_000, Limits(60_000)),
    ],
)
def test_a_declared_size_lifts_only_the_limit_of_a_client_that_obeys_it(load, rules, client, declared, expected):
    rule = load(rules).stdio("x")
    assert rule.lifted("t", client, declared).limits() == (expected or rule.settings("t", client).limits())


@pytest.mark.parametrize(
    ("servers", "decrypts"),
    [
        ({}, False),
        ({"*": {}}, True),
        ({"a.test": {"dry_run": True}}, True),
        ({"a.test:444": {}}, False),
        ({"a.test/mcp": {}}, True),
        ({"a.test": OFF}, False),
        ({"a.test": OFF, "*": {}}, False),
        ({"a.test": OFF, "*.test/mcp": {}}, False),
        ({"a.test/mcp": OFF, "*": {}}, True),
        ({"a.test": OFF, "a.test/mcp": {}}, True),
        ({"a.test": OFF | {"tools": {"t": {"max_tool_result_bytes": 2048}}}}, True),
    ],
)
def test_what_is_decrypted(load, servers, decrypts):
    assert load(json.dumps({"servers": servers})).decrypts("a.test", 443) is decrypts


def test_host_patterns_leave_out_what_is_off(load):
    servers = {"A.test:81/x": {"max_tool_result_bytes": 2048}, "b.test": {}, "stdio:x": {"max_tool_result_bytes": 2048}}
    assert load(json.dumps({"defaults": OFF, "servers": servers})).host_patterns() == ["a.test"]


def test_a_set_of_characters_makes_a_tool_name_a_glob(load):
    rule = load('servers: {"stdio:*": {tools: {"get_[ab]": {hint: set}}}}').stdio("x")
    assert [rule.settings(tool).hint for tool in ("get_a", "get_c", "get_[ab]")] == ["set", None, "set"]
