"""A wrapper whose rules are bad can't start, and the client's user gets to see why."""

import os
import subprocess

import pytest

from tests.real_clients.clients import ClaudeCode, Codex
from tests.real_clients.model import PATIENCE, SERVER
from tests.support.processes import MCPCAP, free_port


@pytest.mark.parametrize("client", [ClaudeCode(), Codex()], ids=repr)
def test_the_client_shows_the_cause(tmp_path, client):
    rules = tmp_path / "rules.yaml"
    rules.write_text("defaults: {cutto: 1KB}")
    client.install(tmp_path, {"files": [*MCPCAP, "stdio", "--rules", str(rules), "--", *SERVER]}, [])
    no_model = f"http://127.0.0.1:{free_port()}"
    command = ["claude", "mcp", "list"] if client.name == "claude" else client.command(no_model)
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), **client.environment(no_model)}
    done = subprocess.run(
        command, cwd=tmp_path, env=environment, input="", capture_output=True, text=True, timeout=PATIENCE
    )
    assert "did you mean cut_to?" in done.stdout + done.stderr
