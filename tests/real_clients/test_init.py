"""From a home with an ordinary stdio server, `init --apply` is all that it takes, and `--undo` takes it back."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.real_clients.apis import ToolCall
from tests.real_clients.clients import CLIENTS, Opencode, QwenCode, write
from tests.real_clients.model import SERVER, Model, follow
from tests.support.build_log import MIDDLE_LINE, build_log
from tests.support.processes import REPO


def install_mcpcap(folder):
    """Its command, in an environment that the test can delete. The code and its dependencies are borrowed."""
    venv.create(folder, symlinks=True)
    packages = sysconfig.get_path("purelib", "venv", {"base": folder})
    Path(packages, "borrowed.pth").write_text(f"{REPO / 'addon'}\n{sysconfig.get_path('purelib')}")
    script = Path(sys.executable).with_name("mcpcap").read_text().partition("\n")[2]
    command = folder / "bin/mcpcap"
    command.write_text(f"#!{folder / 'bin/python'}\n{script}")
    command.chmod(0o755)
    return command


@pytest.mark.parametrize("client", CLIENTS, ids=repr)
def test_apply_then_undo(client, tmp_path, save):
    home, command = tmp_path / "home", install_mcpcap(tmp_path / "installed")
    client.install(home, {"files": SERVER}, [("files", "read")])
    if isinstance(client, Opencode):
        # Else it would allow the reader with no help.
        file = home / ".config/opencode/opencode.json"
        write(file, json.loads(file.read_text()) | {"permission": {"*": "deny", "files_read": "allow"}})

    def init(option):
        return subprocess.check_output([command, "init", option], cwd=home, env={"HOME": str(home)}, text=True)

    output = init("--apply")
    assert str(command.parent) in output and "files (stdio:files): capped\n" in output
    with Model(client, home) as model:
        reader, handle = follow(model.call("files", "read", path=save(build_log(300_000))))
        assert MIDDLE_LINE in model.call("files", reader, handle=handle, pattern="artifact")

    init("--undo")
    shutil.rmtree(tmp_path / "installed")
    with Model(client, home) as model:
        assert "plain words" in model.call("files", "read", path=save("plain words"))
        assert not any(reader in tool for tool in model.tools())


def test_qwen_code_takes_the_reader_of_a_server_whose_name_it_has_to_change(tmp_path, save):
    client, home, command = QwenCode(), tmp_path / "home", install_mcpcap(tmp_path / "installed")
    client.install(home, {"my.files": SERVER}, [("my.files", "read")])
    subprocess.check_output([command, "init", "--apply"], cwd=home, env={"HOME": str(home)})
    with Model(client, home) as model:
        model.tools()
        listed = set(re.findall(r"mcp__my_files__\w+", json.dumps(model.request)))

        def call(tool, **arguments):
            (name,) = [name for name in listed if re.fullmatch(rf"mcp__my_files__{tool}_[a-z0-9]{{7}}", name)]
            return model.turn(ToolCall("tool_call", {"name": name, "arguments": arguments}))[0]

        reader, handle = follow(call("read", path=save(build_log(300_000))))
        assert MIDDLE_LINE in call(reader, handle=handle, pattern="artifact")
