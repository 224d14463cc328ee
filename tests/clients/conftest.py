import json
import os
import re
import sysconfig

import pytest

from mcpcap.cli.main import main
from mcpcap.clients.formats import read_config
from mcpcap.clients.places import Places
from mcpcap.common.bridge import CA_VARIABLES


class Machine:
    """A home folder and a git project in it, with the command run from that project."""

    def __init__(self, root, capsys):
        self.home = root / "home"
        self.project = self.home / "project"
        self.rules = self.home / ".mitmproxy/mcpcap/rules.yaml"
        self.hosts = self.rules.with_name("rules.d")
        self._capsys = capsys
        (self.project / ".git").mkdir(parents=True)

    def write(self, name, content):
        file = self.home / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return file

    def read(self, name):
        return read_config(self.home / name)

    def snapshot(self):
        """Every folder and file but mcpcap's own."""
        paths = (path for path in self.home.rglob("*") if ".mitmproxy" not in path.parts)
        return {path: path.is_file() and path.read_bytes() for path in paths}

    def places(self, platform="linux", **environ):
        return Places(self.home, self.project, environ, platform)

    def mcpcap(self, *arguments, status=0):
        assert main([str(argument) for argument in arguments]) == status
        return "".join(self._capsys.readouterr())


@pytest.fixture
def machine(tmp_path, monkeypatch, capsys):
    machine = Machine(tmp_path, capsys)
    for name in list(os.environ):
        if (
            re.match("(XDG|CLAUDE|CLINE|CODEX|COPILOT|CRUSH|GEMINI|GIT|OPENCODE|QWEN)_|NO_PROXY", name.upper())
            or name in CA_VARIABLES
        ):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(machine.home))
    for name in ("PROGRAMDATA", "PROGRAMFILES"):
        monkeypatch.setenv(name, str(tmp_path / "etc"))
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    # `init` only looks for it.
    machine.npx = machine.write("../node/npx.cmd" if os.name == "nt" else "../node/npx", "").resolve()
    machine.npx.chmod(0o755)
    monkeypatch.setenv("PATH", str(machine.npx.parent), prepend=os.pathsep)
    monkeypatch.setattr("mcpcap.clients.places.SYSTEM_ROOT", tmp_path)
    monkeypatch.chdir(machine.project)
    return machine
