import json

import pytest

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
    assert rule.settings("t", "crush") == rule.settings("t") == Settings()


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
