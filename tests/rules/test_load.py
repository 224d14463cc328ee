import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mcpcap.common.limits import Limits
from mcpcap.rules.load import RulesError, load_rules, shipped_file
from mcpcap.rules.settings import Settings, StoreLimits

ROOT = Path(__file__).parents[2]
SAMPLE = "# café\nservers:\n  ci.example.com:\n    max_tool_result_bytes: 32KB # less\n    retrieval: off\n"


def ci(rules, tool=None):
    return rules.server("ci.example.com", 443, "/mcp").settings(tool)


def test_the_shipped_rules_agree_with_the_defaults_in_the_code(load):
    rules = load()
    assert (ci(rules), rules.store) == (Settings(), StoreLimits())
    assert rules.host_patterns() == ["*-mcp.*", "*.mcp.*", "mcp.*"]


@pytest.mark.parametrize(
    ("client", "limits"),
    [
        ("claude-code", Limits(131_072, chars=50_000)),
        ("opencode", Limits(51_150, lines=1995)),
        ("qwen-cli-mcp-client-files", Limits(131_072, chars=27_950)),
        ("@cline/core", Limits(131_072, json_chars=8000)),
    ],
)
def test_the_shipped_limits_are_in_the_clients_own_units(load, client, limits):
    assert load().stdio("any").settings(client=client).limits() == limits


def test_the_shipped_examples_work_once_uncommented(load):
    rules = load(re.sub(r"(?m)^  # (?= *[\w.]+:)", "  ", shipped_file().read_text()))
    assert (ci(rules).max_tool_result_bytes, ci(rules).cut_to) == (32768, 16384)
    assert ci(rules, "read_file").max_tool_result_bytes is None


def test_the_shipped_rules_are_found_inside_an_installed_package(tmp_path):
    shutil.copytree(ROOT / "addon/mcpcap", tmp_path / "mcpcap")
    (tmp_path / "mcpcap/rules.yaml").write_text("store: {ttl: 7s}")
    code = "from mcpcap.rules.load import *; import pathlib; print(load_rules(pathlib.Path('none')).store.ttl)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "7.0\n"


def test_a_short_file_overrides_key_by_key(load):
    rules = load("clients:\n  claude-code:\n    cut_to: off\nservers:\nstore: {ttl: 1h}\n")
    assert rules.decrypts("mcp.example.com", 443)
    shipped = load("").stdio("x").settings(client="claude-code")
    assert shipped.cut_to and rules.stdio("x").settings(client="claude-code") == replace(shipped, cut_to=None)
    assert rules.store == StoreLimits(ttl=3600)


def test_a_host_file_overrides_the_rules_file_key_by_key(load):
    text = "servers:\n  CI.example.com: {cut_to: 2KB, head_ratio: 0.5, tools: {a: {hint: A, dry_run: true}}}"
    rules = load(text, {"ci.example.com.yml": "cut_to: 4KB\ntools: {a: {hint: B}}"})
    assert ci(rules, "a") == Settings(cut_to=4096, head_ratio=0.5, hint="B", dry_run=True)


def test_host_files_need_no_rules_file_and_may_be_empty(load):
    junk = dict.fromkeys([".#a.yaml", "._a.yaml", "a.yaml~", "README.md"], "{")
    rules = load(None, {"a.test.yaml": "", "b.test%3A81%2Fx.yaml": "# none", "stdio%3Afs.yaml": "cut_to: 2KB"} | junk)
    assert rules.decrypts("a.test", 443)
    assert rules.server("b.test", 81, "/x").key == "b.test:81/x"
    assert rules.stdio("fs").settings().cut_to == 2048


@pytest.mark.parametrize(
    "content",
    [
        SAMPLE.encode("utf-8-sig"),
        SAMPLE.encode("utf-16"),
        SAMPLE.replace("\n", "\r\n"),
        SAMPLE.replace(" ", "\N{NO-BREAK SPACE}"),
        SAMPLE.replace(": ", ":\t").replace("\n", "\t\n\t\n"),
        SAMPLE.replace("ci.example.com", "https://CI.Example.com./mcp/"),
        f"---\n{SAMPLE}...\n",
        '{"servers": {"ci.example.com": {"max_tool_result_bytes": 32768, "retrieval": false}}}',
        "servers:\n  a: &a {retrieval: off, max_tool_result_bytes: 2KB}\n"
        "  ci.example.com: {max_tool_result_bytes: 032768, <<: *a}",
    ],
)
def test_files_as_people_save_them(load, content):
    assert ci(load(content)) == Settings(32768, retrieval="off")


@pytest.mark.parametrize("tool", ["off", "no", "1.10", "hint", "null"])
def test_any_word_can_name_a_tool(load, tool):
    assert ci(load(None, {"ci.example.com.yaml": f"tools:\n  {tool}: {{cut_to: 2KB}}"}), tool).cut_to == 2048


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("defaults:\n  max_tool_results_bytes: 2KB", ":2: defaults > max_tool_results_bytes: unknown key; did you"),
        ("defaults:\n  dryRun: true", "did you mean dry_run?"),
        ("defaults:\n  max_result_bytes: 2KB", "did you mean max_tool_result_bytes?"),
        ("server: {}", ":1: server: unknown key; did you mean servers?"),
        ("zzz: 1", "the keys here are defaults, servers, clients, store"),
        ("\ncut_to: 2KB", ":2: cut_to: unknown key; it belongs under `defaults`"),
        ("defaults:\n  tools: {}", "it belongs under a server"),
        ("clients:\n  x: {head_ratio: 1}", ":2: clients > x > head_ratio: unknown key"),
        ("defaults:\n  cut_to: 2KB\n  cut_to: 4KB", ":3: defaults > cut_to: duplicate key, first on line 2"),
        ("servers:\n  a.test: {}\n  A.test.: {}", ":3: servers > A.test.: duplicate key"),
        ("servers:\n  a:\n    tools:\n      t: {cut_to: 12}", ":4: servers > a > tools > t > cut_to: must be at least"),
        ("defaults:\n  cut_to:", "has no value"),
        ("defaults:\n  cut_to: [2KB]", "takes one value"),
        ("defaults:\n  cut_to:2KB", ":1: defaults: must hold keys and values"),
        ("servers:\n  - a.test", ":1: servers: must hold keys and values such as `ci.example.com: {}`, not a list"),
        ("servers:\n  a.test: off", "such as `max_tool_result_bytes: off`"),
        ("servers:\n  a.test:\n  cut_to: 2KB", ":3: servers > cut_to: stands where a name should"),
        ("servers:\n  a.test:\n  tools: {}", ":3: servers > tools: stands where a name should"),
        ("servers:\n  a:\n    tools:\n      x, y: {}", "one name or glob"),
        ("servers:\n  a.test:99999: {}", "the port must be"),
        ("servers:\n  a.test/mcp/*: {}", "a path takes no glob"),
        ("servers:\n  .a.test: {}", "`*.example.com`"),
        ("servers:\n  'a\"b': {}", "is not a host"),
        ("servers:\n  'stdio:': {}", "needs the server's name"),
        ("servers:\n  *.a.test: {}", "starts with * in quotes"),
        ("defaults:\n\tcut_to: 2KB", "spaces, not tabs"),
        ("defaults:\n  hint: Pass limit: 10", ":2: not valid YAML"),
        ("defaults:\n  hint: 'open\n\n\n", ":2: not valid YAML"),
        ("defaults: {}\n---\nstore: {}", ":2: not valid YAML"),
        (r'defaults: {hint: "\U99999999"}', "names no character"),
        ("defaults: &a {<<: *a}", "refers to itself"),
        pytest.param("defaults: " + "[" * 600, "nested too deeply", id="deep"),
        pytest.param("#" * 2**21, "at most 1 MB", id="huge"),
        ("\n\n# café".encode("cp1252"), ":3: not UTF-8"),
        ("\n#\x1b", ":2: holds the control character \\x1b"),
        ('"a\\nb": 1', "a\\nb: unknown key"),
    ],
)
def test_an_error_names_file_line_key_and_cause(load, tmp_path, content, message):
    with pytest.raises(RulesError) as caught:
        load(content)
    assert str(caught.value).startswith(str(tmp_path / "rules.yaml"))
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("hosts", "message"),
    [
        ({"a.test.yaml": "\ndefaults: {}"}, "a.test.yaml:2: defaults: unknown key; it belongs at the top level"),
        ({"a.test copy.yaml": ""}, "a.test copy.yaml:1: the file's name: is not a host"),
        ({"a.test.yaml": "", "a.test.yml": ""}, "names the same server as a.test.yaml"),
    ],
)
def test_a_bad_host_file(load, hosts, message):
    with pytest.raises(RulesError, match=message):
        load(None, hosts)


def test_a_folder_is_not_a_rules_file(tmp_path):
    with pytest.raises(RulesError, match="can't be read"):
        load_rules(tmp_path)


PIECES = ["servers", "defaults", "tools", "cut_to", "hint", "ttl", "store", "<<", "&a ", "*a", "!!set ", "? ", "- "]
PIECES += [": ", ":\n  ", "\n", "\n    ", "{", "}", "[", "]", ",", '"', "\\U", "9" * 8, "2KB", "é", "\t", "%", "::1"]


@settings(derandomize=True, database=None, max_examples=200, suppress_health_check=list(HealthCheck), deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_file_loads_or_gives_one_line(load, text):
    try:
        assert load(text).store.ttl > 0
    except RulesError as error:
        assert re.search(r"rules\.yaml:\d+: ", str(error))
        assert str(error).isprintable()


def test_null_unsets_a_setting_that_has_no_default(load):
    rules = load("clients: {claude-code: {cut_to: null, max_error_bytes: ~}}")
    settings = rules.stdio("x").settings(client="claude-code")
    assert (settings.cut_to, settings.max_error_bytes) == (None, None)
    with pytest.raises(RulesError, match="or off, not `null`"):
        load("defaults: {max_tool_result_bytes: null}")


def test_stdio_without_a_name_is_not_taken_for_a_host(load):
    with pytest.raises(RulesError, match=r"2: servers > stdio: .* write `stdio:\*`"):
        load("servers:\n  stdio:\n    cut_to: 2KB")
