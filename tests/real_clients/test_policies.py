"""Claude Code's own verdict on its allow and deny lists is the one that `init --apply` expects."""

import json
import subprocess

import pytest

from tests.real_clients.clients import ClaudeCode, write
from tests.real_clients.model import SERVER, Model
from tests.support.processes import MCPCAP

BY_COMMAND, BY_NAME = {"serverCommand": SERVER}, {"serverName": "files"}


@pytest.mark.parametrize(
    ("policy", "verdict"),
    [
        ({"allowedMcpServers": [BY_COMMAND, BY_NAME]}, "NOT capped"),
        ({"allowedMcpServers": [BY_NAME]}, "capped"),
        ({"allowedMcpServers": [{"serverCommand": ["other"]}, BY_NAME]}, "blocked by a policy"),
        ({"deniedMcpServers": [BY_COMMAND]}, "blocked by a policy"),
    ],
)
def test_apply_makes_no_server_vanish_and_lets_none_in(tmp_path, policy, verdict):
    client, settings = ClaudeCode(), tmp_path / ".claude/settings.json"
    client.install(tmp_path, {"files": SERVER}, [("files", "read")])
    write(settings, json.loads(settings.read_text()) | policy)
    output = subprocess.check_output([*MCPCAP, "init", "--apply"], cwd=tmp_path, env={"HOME": str(tmp_path)}, text=True)
    assert f"): {verdict}\n" in output
    with Model(client, tmp_path) as model:
        tools = model.tools()
    assert ("mcp__files__read" in tools) == (verdict != "blocked by a policy")
    assert any("mcpcap_read_" in tool for tool in tools) == (verdict == "capped")
