"""`mcpcap init --apply` and `--undo`, on people's own files."""

import json
import os
import re
import shlex
import shutil
import stat
import subprocess
import sys

import pytest

from mcpcap.clients import drafts
from mcpcap.clients.commands import launcher
from mcpcap.protocol.identity import http_identity, stdio_identity

FILES = {"command": "npx", "args": ["-y", "fs", "1280x720"]}
READER = stdio_identity("files", []).reader
WRAPPER = [*launcher(), "stdio", "--name", "files", "--"]
WRAPPED = {"command": WRAPPER[0], "args": [*WRAPPER[1:], "npx", *FILES["args"]]}
CLAUDE, SETTINGS, CURSOR = ".claude.json", ".claude/settings.json", ".cursor/mcp.json"
OPENCODE, CODEX = ".config/opencode/opencode.json", ".codex/config.toml"
CODEX_FILES = '[mcp_servers.files]\ncommand = "npx"\nargs = ["-y"]\n'

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX's modes and links")
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def servers(**entries):
    return {"mcpServers": entries or {"files": FILES}}


def track(folder, name):
    for step in (["init", "-q"], ["add", name]):
        subprocess.run(["git", *step], cwd=folder, check=True)


def test_apply_wraps_and_allows_and_undo_leaves_no_trace(machine):
    machine.write(CLAUDE, servers(files=FILES, off=FILES | {"disabled": True}, ci={"url": "https://ci.test/mcp"}))
    before = machine.snapshot()
    output = machine.mcpcap("init", "--apply")
    assert machine.read(CLAUDE)["mcpServers"]["files"] == WRAPPED
    assert machine.read(CLAUDE)["mcpServers"]["off"]["command"] == "npx"
    remote = http_identity("ci.test", 443, "/mcp").reader
    assert machine.read(SETTINGS) == {"permissions": {"allow": [f"mcp__files__{READER}", f"mcp__ci__{remote}"]}}
    for words in ("files (stdio:files): capped\n", "1 of 2", "mcpcap run -- claude", "Restart Claude Code."):
        assert words in output
    applied = machine.snapshot()
    assert "No config was changed" in machine.mcpcap("init", "--apply")
    assert machine.snapshot() == applied
    assert "Restart Claude Code." in machine.mcpcap("init", "--undo")
    assert machine.snapshot() == before
    assert not machine.rules.with_name("applied.json").exists()
    assert "No config was changed" in machine.mcpcap("init", "--undo")


def test_what_init_prints_can_be_pasted(machine):
    machine.write(CLAUDE, servers())
    words = json.loads("[" + re.search("put (.*) in front of its command", machine.mcpcap("init"))[1] + "]")
    assert words == WRAPPER


def test_the_wrapper_shares_the_rules_and_the_store_from_any_folder(machine):
    machine.write(CLAUDE, servers())
    machine.mcpcap("init", "--apply", "--rules", "r.yaml", "--store", "s")
    options = ["--rules", str(machine.project / "r.yaml"), "--store", str(machine.project / "s")]
    assert machine.read(CLAUDE)["mcpServers"]["files"]["args"][len(WRAPPER) - 4 :][:4] == options
    machine.write(machine.rules, "bad")
    machine.mcpcap("init", "--undo")
    assert machine.read(CLAUDE) == servers()


def test_undo_leaves_what_the_user_has_changed_since(machine):
    by_hand = {"command": "mcpcap", "args": ["stdio", "--", "db"]}
    machine.write(CLAUDE, servers(files=FILES, gone=FILES, plain=FILES, mine=by_hand))
    machine.mcpcap("init", "--apply")
    config, settings = machine.read(CLAUDE), machine.read(SETTINGS)
    config["mcpServers"]["files"]["args"] = [*WRAPPER[1:-1], "--store", "s", "--", "uvx", "other"]
    config["mcpServers"]["plain"] = {"command": "new"}
    del config["mcpServers"]["gone"]
    settings["permissions"]["allow"].insert(1, "Bash(ls)")
    machine.write(CLAUDE, json.dumps(config, indent=2))
    machine.write(SETTINGS, settings)
    output = machine.mcpcap("init", "--undo")
    assert "Left mine in" in output and re.findall(r"(\w+): undid: put", output) == ["files"]
    files = {"command": "uvx", "args": ["other"]}
    assert machine.read(CLAUDE) == servers(files=files, plain={"command": "new"}, mine=by_hand)
    assert machine.read(SETTINGS) == {"permissions": {"allow": ["Bash(ls)"]}}


def test_clients_and_files_can_be_named(machine):
    machine.write(CLAUDE, servers())
    machine.write(CODEX, CODEX_FILES)
    other = machine.write("other/.mcp.json", servers(db=FILES))
    unknown = machine.write("agent.json", servers())
    before = machine.snapshot()

    def changed():
        return {path.name for path, content in machine.snapshot().items() if content and content != before.get(path)}

    machine.mcpcap("init", "--apply", "Codex")
    assert changed() == {"config.toml"}
    machine.mcpcap("init", "--apply", other, "../agent.json")
    assert changed() == {"config.toml", ".mcp.json", "settings.json", "agent.json"}
    machine.mcpcap("init", "--apply", "claude-code")
    machine.mcpcap("init", "--undo", other, "codex", unknown)
    assert changed() == {".claude.json", "settings.json"}
    assert machine.read(SETTINGS) == {"permissions": {"allow": [f"mcp__files__{READER}"]}}
    machine.mcpcap("init", "--undo", "claude")
    assert machine.snapshot() == before
    assert "neither a file nor one of these clients: claude-code, " in machine.mcpcap("init", "--apply", "x", status=2)


@needs_git
@pytest.mark.parametrize("shared", ["project/.mcp.json", "../etc/claude-code/managed-mcp.json"])
def test_a_shared_file_is_changed_only_when_it_is_named(machine, shared):
    file = machine.write(shared, servers())
    machine.write("project/.cursor/mcp.json", servers())
    track(machine.project, ".mcp.json" if file.parent == machine.project else ".git")
    machine.mcpcap("init", "--apply", "claude")
    output = machine.mcpcap("init", "--apply")
    assert (machine.read(shared), (machine.home / SETTINGS).exists()) == (servers(), False)
    assert machine.read("project/.cursor/mcp.json") == servers(files=WRAPPED)
    machine.mcpcap(*shlex.split(re.search("unless you name it.*: mcpcap (.*)", output)[1]))
    assert machine.read(shared) == servers(files=WRAPPED)


@posix
@needs_git
def test_a_link_into_a_repository_counts_as_tracked_and_stays_a_link(machine):
    machine.write(CLAUDE, servers())
    target = machine.write("dotfiles/settings.json", {})
    track(target.parent, target.name)
    (machine.home / ".claude").mkdir()
    (machine.home / SETTINGS).symlink_to(target)
    output = machine.mcpcap("init", "--apply")
    assert "capped, but its reader isn't permitted" in output
    machine.mcpcap(*shlex.split(re.search("unless you name it.*: mcpcap (.*)", output)[1]))
    assert (machine.home / SETTINGS).is_symlink()
    assert READER in target.read_text()


def test_a_client_with_a_hard_limit_on_tools_is_changed_only_when_it_is_named(machine):
    file = machine.write(".codeium/windsurf/mcp_config.json", servers())
    assert "at most 100 tools" in machine.mcpcap("init", "--apply")
    assert machine.read(file) == servers()
    machine.mcpcap("init", "--apply", "windsurf")
    assert machine.read(file) == servers(files=WRAPPED)


@posix
def test_modes_and_owners_stay_and_new_files_are_private(machine):
    file = machine.write(CLAUDE, servers())
    file.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(file, 1234, 1234)
    before = file.stat()
    machine.mcpcap("init", "--apply")
    assert (file.stat().st_mode, file.stat().st_uid, file.stat().st_gid) == (
        before.st_mode,
        before.st_uid,
        before.st_gid,
    )
    assert stat.S_IMODE(machine.rules.with_name("applied.json").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("content", "spoil", "cause"),
    [
        ('{"mcpServers": {', None, "not valid JSON"),
        ({"mcpServers": ["files"]}, None, "must map names"),
        (servers(a=FILES, b={"command": "db", "args": None}), None, "`args` isn't a list"),
        (servers(), lambda file: file.chmod(0o444), "it is read-only"),
        pytest.param(servers(), lambda file: os.link(file, file.with_name("twin")), "hard link", marks=posix),
    ],
)
def test_a_bad_config_is_left_and_named_and_the_others_go_on(machine, content, spoil, cause):
    machine.write(CODEX, CODEX_FILES)
    bad = machine.write(CLAUDE, content)
    if spoil:
        spoil(bad)
    before = machine.snapshot()
    assert re.search(rf"\.claude\.json: .*{cause}", machine.mcpcap("init", "--apply", status=1))
    assert [path.name for path, content in machine.snapshot().items() if content != before.get(path)] == ["config.toml"]
    assert ".claude.json" not in machine.mcpcap("init", "--undo")


def test_an_undo_that_fails_can_be_repeated(machine):
    file = machine.write(CLAUDE, servers())
    before = machine.snapshot()
    machine.mcpcap("init", "--apply")
    file.chmod(0o444)
    assert "it is read-only" in machine.mcpcap("init", "--undo", status=1)
    file.chmod(0o644)
    machine.mcpcap("init", "--undo")
    assert machine.snapshot() == before


def test_a_damaged_record_is_named(machine):
    machine.write(machine.rules.with_name("applied.json"), "[1]")
    assert "applied.json is damaged" in machine.mcpcap("init", "--undo", status=1)


@pytest.mark.parametrize(("writes", "status"), [(2, 0), (99, 1)])
def test_what_a_running_client_writes_meanwhile_is_kept(machine, monkeypatch, writes, status):
    file = machine.write(CURSOR, servers())
    written, copystat = [], shutil.copystat

    def client_writes_first(source, draft):
        if source == file and len(written) < writes:
            written.append(machine.write(CURSOR, servers() | {"count": len(written) + 1}))
        copystat(source, draft)

    monkeypatch.setattr(drafts.shutil, "copystat", client_writes_first)
    machine.mcpcap("init", "--apply", status=status)
    assert machine.read(CURSOR) == servers(files=FILES if status else WRAPPED) | {"count": len(written)}
    assert os.listdir(file.parent) == [file.name]


@posix
def test_a_command_line_in_one_string_stays_one(machine):
    machine.write(CURSOR, servers(files={"command": "npx -y fs"}))
    before = machine.snapshot()
    assert "files (stdio:files): capped" in machine.mcpcap("init", "--apply")
    assert machine.read(CURSOR) == servers(files={"command": " ".join([*WRAPPER, "npx -y fs"])})
    machine.mcpcap("init", "--undo")
    assert machine.snapshot() == before


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({CURSOR: servers(a={"command": "cd x && node y"})}, "a whole line"),
        ({CURSOR: servers(a={"command": "/bin/node server.js"})}, "a whole line"),
        ({".config/crush/crush.json": {"mcp": {"a": {"command": "$HOME/db"}}}}, "path in full"),
        ({CODEX: CODEX_FILES, f"project/{CODEX}": "mcp_servers.files.args = []"}, "keep it in one"),
        ({CLAUDE: servers(), ".mitmproxy/mcpcap/rules.yaml": "defaults: {max_tool_result_bytes: off}"}, "turn it off"),
    ],
)
def test_a_server_that_wrapping_might_break_is_left(machine, files, advice):
    for name, content in files.items():
        machine.write(name, content)
    before = machine.snapshot()
    assert advice in machine.mcpcap("init", "--apply")
    assert machine.snapshot() == before


def test_a_wrapper_whose_mcpcap_is_gone_is_reported_and_mended(machine):
    gone = str(machine.home / "old" / os.path.basename(WRAPPER[0]))
    machine.write(CLAUDE, servers(files=WRAPPED | {"command": gone}))
    before = machine.snapshot()
    assert re.search("WON'T START\n +The mcpcap in its command is gone", machine.mcpcap("check"))
    assert "files (stdio:files): capped\n" in machine.mcpcap("init", "--apply")
    assert machine.read(CLAUDE) == servers(files=WRAPPED)
    machine.mcpcap("init", "--undo")
    assert machine.snapshot() == before


def opencode(permission):
    return {"mcp": {"files": {"type": "local", "command": [*WRAPPER, "db"]}}, "permission": permission}


def claude(**permissions):
    return {CLAUDE: servers(files=WRAPPED), SETTINGS: {"permissions": permissions}}


@pytest.mark.parametrize(
    ("files", "keys", "expected"),
    [
        (claude(allow=["mcp__*", "Read"]), ("permissions", "allow"), ["mcp__*", "Read", f"mcp__files__{READER}"]),
        ({OPENCODE: opencode({"*": "deny"})}, ("permission",), {"*": "deny", f"files_{READER}": "allow"}),
        (
            {OPENCODE: opencode({"*": "allow"}), ".opencode/opencode.json": {"permission": {"files_*": "ask"}}},
            ("permission",),
            {"files_*": "ask", f"files_{READER}": "allow"},
        ),
        (
            {CURSOR: servers(files=WRAPPED), ".cursor/permissions.json": {"mcpAllowlist": ["a:*"]}},
            ("mcpAllowlist",),
            ["a:*", f"files:{READER}"],
        ),
        (
            {".copilot/mcp-config.json": servers(files=WRAPPED | {"tools": ["get"]})},
            ("mcpServers", "files", "tools"),
            ["get", READER],
        ),
        (
            {".cline/data/settings/cline_mcp_settings.json": servers(files={"transport": WRAPPED})},
            ("mcpServers", "files", "autoApprove"),
            [READER],
        ),
    ],
)
def test_check_says_that_the_reader_is_not_permitted_and_apply_allows_just_that(machine, files, keys, expected):
    *_, last = [machine.write(name, content) for name, content in files.items()]
    assert "capped, but its reader isn't permitted" in machine.mcpcap("check")
    assert "files (stdio:files): capped\n" in machine.mcpcap("init", "--apply")
    value = machine.read(last)
    for key in keys:
        value = value[key]
    assert json.dumps(value) == json.dumps(expected)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (claude(allow=["mcp__files"]), ": capped\n"),
        (claude(allow=["mcp__files__*"]), ": capped\n"),
        (claude(deny=["mcp__files"]), "`deny` in"),
        (claude() | {".mitmproxy/mcpcap/rules.yaml": "defaults: {retrieval: file}"}, ": capped\n"),
        ({CURSOR: servers(files=WRAPPED)}, "would replace the list in the app"),
        ({OPENCODE: opencode({"bash": "ask"})}, ": capped\n"),
        ({OPENCODE: opencode("ask")}, "`permission` in"),
        ({OPENCODE: opencode({f"files_{READER}": "deny"})}, "`permission` in"),
        ({".gemini/settings.json": servers(files=WRAPPED | {"trust": True})}, ": capped\n"),
        ({".copilot/mcp-config.json": servers(files=WRAPPED | {"tools": ["*"]})}, ": capped\n"),
        (
            {
                ".gemini/settings.json": servers(files=WRAPPED),
                ".gemini/policies/mcpcap.toml": (
                    f'[[rule]]\nmcpName = "files"\ntoolName = "{READER}"\ndecision = "allow"\npriority = 200'
                ),
            },
            ": capped\n",
        ),
    ],
)
def test_permissions_that_need_no_change_or_are_the_users_choice_stay(machine, files, words):
    for name, content in files.items():
        machine.write(name, content)
    before = machine.snapshot()
    assert words in machine.mcpcap("init", "--apply")
    assert machine.snapshot() == before


@pytest.mark.parametrize("in_one_list", [False, True])
def test_undo_keeps_what_the_user_has_put_in_front_of_the_wrapper(machine, in_one_list):
    file = ".config/opencode/opencode.json" if in_one_list else ".config/crush/crush.json"

    def config(words):
        return {"mcp": {"dev": {"command": words} if in_one_list else {"command": words[0], "args": words[1:]}}}

    machine.write(file, config(["node", "server.js"]))
    machine.mcpcap("init", "--apply")
    entry = machine.read(file)["mcp"]["dev"]
    wrapped = entry["command"] if in_one_list else [entry["command"], *entry["args"]]
    machine.write(file, config(["env", "TOKEN=1", *wrapped]))
    machine.mcpcap("init", "--undo")
    assert machine.read(file) == config(["env", "TOKEN=1", "node", "server.js"])
