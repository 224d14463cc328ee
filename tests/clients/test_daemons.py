"""Which commands of Codex and Claude Code are changed. tests/real_clients/test_daemons.py runs the real ones."""

import json
import os
from pathlib import Path

import pytest

from mcpcap.clients.daemons import launch
from mcpcap.clients.places import Places

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the stand-ins are shell scripts")

RUNNING = "echo --no-daemon"
STOPPED = 'echo --no-daemon; [ "$1" = --help ]'
OLD = '[ "$1" = --help ]'


@pytest.fixture
def launched(tmp_path):
    def launched(line, script):
        name, *arguments = line.split()
        program = tmp_path / name
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o700)
        places = Places(tmp_path, tmp_path, {}, "linux")
        command, caveat = launch([str(program), *arguments], Path("FILE"), ["HTTPS_PROXY"], places)
        return " ".join([name, *command[1:]]), caveat

    return launched


@pytest.mark.parametrize(
    ("line", "changed"),
    [
        ("codex", "codex --no-daemon"),
        ("codex resume --last", "codex --no-daemon resume --last"),
        ("codex resume --no-daemon", None),
        ("claude", "claude --settings FILE"),
        ("claude go --bg", "claude --settings FILE go --bg"),
        ("claude agents --all", "claude agents --settings FILE --all"),
        ("claude -p go", None),
        ("claude stop 1f2e", None),
        ("claude daemon status", None),
        ("gemini", None),
    ],
)
def test_sessions_are_kept_on_the_proxy(launched, line, changed):
    assert launched(line, RUNNING) == (changed or line, None)


def test_an_older_codex_is_not_given_the_option(launched):
    assert launched("codex", OLD) == ("codex", None)


@pytest.mark.parametrize("line", ["codex agents", "codex queue --thread 1", "claude --bg go --settings=own.json"])
def test_it_says_when_a_running_daemon_is_out_of_reach(launched, line):
    assert launched(line, STOPPED) == (line, None)
    command, caveat = launched(line, RUNNING)
    assert command == line and "NOT capped" in caveat


def test_it_makes_no_claim_for_a_session_that_was_started_elsewhere(launched):
    command, caveat = launched("claude attach 1f2e", RUNNING)
    assert command == "claude attach 1f2e" and "only if it was started under" in caveat


def test_a_remote_codex_is_left_alone(launched):
    command, caveat = launched("codex --remote unix://", STOPPED)
    assert command == "codex --remote unix://" and "NOT capped" in caveat


def test_a_proxy_in_claude_codes_own_settings_stands(launched, tmp_path):
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude" / "settings.json").write_text(json.dumps({"env": {"HTTPS_PROXY": "http://me:secret@proxy"}}))
    command, caveat = launched("claude", RUNNING)
    assert command == "claude"
    assert "~/.claude/settings.json sets HTTPS_PROXY" in caveat and "secret" not in caveat
