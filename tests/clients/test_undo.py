"""`mcpcap init --undo`, after things have moved, and after an `--apply` that was killed, raced or is old."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from mcpcap.protocol.identity import stdio_identity
from tests.support.processes import MCPCAP, PATIENCE, clean_environment

STDIO = {"command": "db", "env": {"TOKEN": "hunter"}}
REMOTE = {"url": "https://a.test/mcp", "headers": {"Authorization": "hunter"}}
KIRO = "project/.kiro/settings/mcp.json"


def servers(**entries):
    return {"mcpServers": entries}


def journal(machine):
    return machine.rules.with_name("applied.json")


@pytest.mark.parametrize("server", [STDIO, REMOTE], ids=["wrapped", "bridged"])
class TestMoves:
    @pytest.fixture(autouse=True)
    def _applied(self, machine, server, monkeypatch):
        # Named, since on a machine without git a project's file counts as tracked.
        machine.mcpcap("init", "--apply", "--bridge", machine.write(KIRO, servers(a=server)))
        assert machine.read(KIRO)["mcpServers"]["a"]["autoApprove"]
        monkeypatch.chdir(machine.home)

    def test_a_renamed_server(self, machine, server):
        machine.write(KIRO, (machine.home / KIRO).read_text().replace('"a": {', '"b": {'))
        machine.mcpcap("init", "--undo")
        assert (machine.home / KIRO).read_text() == json.dumps(servers(b=server))
        assert not journal(machine).exists()

    def test_a_server_that_was_copied_within_its_file_and_to_another(self, machine, server):
        changed = machine.read(KIRO)["mcpServers"]["a"]
        machine.write(KIRO, servers(a=changed, twin=changed))
        machine.write(".kiro/settings/mcp.json", servers(c=changed))
        machine.mcpcap("init", "--undo")
        assert machine.read(KIRO) == servers(a=server, twin=server)
        assert machine.read(".kiro/settings/mcp.json") == servers(c=server)

    def test_a_renamed_folder_is_found_from_anywhere(self, machine, server):
        machine.project.rename(machine.home / "renamed")
        machine.mcpcap("init", "--undo")
        assert (machine.home / "renamed/.kiro/settings/mcp.json").read_text() == json.dumps(servers(a=server))
        assert not journal(machine).exists()

    def test_a_folder_that_has_moved_away_keeps_its_record_until_it_is_found(self, machine, server, monkeypatch):
        moved = machine.home / "far/far/away"
        os.renames(machine.project, moved)
        file = moved / ".kiro/settings/mcp.json"
        machine.write(file, file.read_text().replace('"a": {', '"b": {'))
        assert "so its record stays" in machine.mcpcap("init", "--undo")
        monkeypatch.chdir(moved)
        assert "record" not in machine.mcpcap("init", "--undo")
        assert machine.read(file) == servers(b=server)
        assert not journal(machine).exists()

    def test_a_deleted_file_is_forgotten_when_it_is_named(self, machine):
        shutil.rmtree(machine.project)
        assert "drop the record: mcpcap init --undo " in machine.mcpcap("init", "--undo")
        machine.mcpcap("init", "--undo", machine.home / KIRO)
        assert not journal(machine).exists()


def test_a_project_that_has_a_new_key_in_claude_codes_file(machine):
    machine.write(".claude.json", {"projects": {"/old": servers(a=STDIO)}})
    machine.mcpcap("init", "--apply")
    machine.write(".claude.json", {"projects": {"/new": machine.read(".claude.json")["projects"]["/old"]}})
    machine.mcpcap("init", "--undo")
    assert machine.read(".claude.json") == {"projects": {"/new": servers(a=STDIO)}}


def test_a_hand_written_wrapper_of_the_same_name_stays(machine):
    by_hand = servers(a={"command": "mcpcap", "args": ["stdio", "--name", "a", "--", "db"]})
    machine.write(".cursor/mcp.json", by_hand)
    machine.write(KIRO, servers(a=STDIO))
    machine.mcpcap("init", "--apply")
    assert "Left a in" in machine.mcpcap("init", "--undo")
    assert machine.read(".cursor/mcp.json") == by_hand


@pytest.mark.parametrize("name", ["files", "renamed"])
def test_the_record_of_the_last_release(machine, name):
    """It wrapped with the `mcpcap` command itself, and here it has also followed that command to a new place."""
    old, new = str(machine.home / "old/mcpcap"), shutil.which("mcpcap")
    own_words, reader = ["stdio", "--name", "files", "--"], stdio_identity("files", []).reader
    entry = {"command": new, "args": [*own_words, "db"], "autoApprove": [reader]}
    file = str(machine.write(KIRO, servers(**{name: entry})))
    keys = ["mcpServers", "files"]
    at = {"client": "Kiro", "server": "files", "server_file": file, "file": file, "keys": keys}
    changes = [
        ["Wrap", at | {"words": [old, *own_words], "in_one_string": False}],
        ["Allow", at | {"keys": [*keys, "autoApprove"], "entry": reader, "value": None}],
        ["Repoint", at | {"old": old, "new": new}],
    ]
    made_keys = [[*keys, "args"], [*keys, "autoApprove"]]
    machine.write(journal(machine), {file: {"changes": changes, "made_keys": made_keys, "made_paths": []}})
    output = machine.mcpcap("init", "--apply")
    assert "(stdio:files): capped\n" in output and "No config was changed" in output
    machine.mcpcap("init", "--undo")
    assert machine.read(KIRO) == servers(**{name: {"command": "db"}})


# Runs `init --apply`, and sends itself a signal once the draft of the config has been written.
INTERRUPTED = """
import os, sys
from mcpcap.cli.main import main
from mcpcap.clients import drafts
from pathlib import Path
if sys.argv[2] == "named":
    drafts._OPEN_FILES = Path("/none")
syncs = []
def fsync(descriptor):
    syncs.append(descriptor)
    if len(syncs) == 2:
        os.kill(os.getpid(), int(sys.argv[1]))
os.fsync = fsync
main(["init", "--apply"])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's files with no name")
@pytest.mark.parametrize("draft", ["unnamed", "named"])
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_an_interrupted_apply_leaves_no_copy(machine, name, draft):
    file = machine.write(".cursor/mcp.json", servers(a=STDIO))
    before = machine.snapshot()
    command = [sys.executable, "-c", INTERRUPTED, str(signal.Signals[name].value), draft]
    done = subprocess.run(command, env=clean_environment(machine.home), capture_output=True, text=True)
    assert "Restart" not in done.stdout and journal(machine).exists()
    # Only on a system where a draft must have a name does `kill -9` leave it, until the next run.
    assert len(os.listdir(file.parent)) == (2 if (name, draft) == ("SIGKILL", "named") else 1)
    machine.mcpcap("init", "--undo")
    assert machine.snapshot() == before


# Runs `init`, slowly enough for others to read the record before this one has saved it.
SLOW = """
import os, sys, time
from mcpcap.cli.main import main
os.fsync = lambda descriptor: time.sleep(0.3)
sys.exit(main(sys.argv[1:]))
"""


def test_several_at_once_lose_no_record(machine):
    files = [machine.write(f"agent-{number}.json", servers(**{f"a{number}": STDIO})) for number in range(4)]
    before, env = machine.snapshot(), clean_environment(machine.home)
    running = [subprocess.Popen([sys.executable, "-c", SLOW, "init", "--apply", file], env=env) for file in files]
    assert [process.wait(PATIENCE) for process in running] == [0] * 4
    assert all("stdio" in file.read_text() for file in files)
    subprocess.run([*MCPCAP, "init", "--undo"], env=env, check=True)
    assert machine.snapshot() == before
