import re
import shlex
import subprocess
import sys

import pytest

from mcpcap.cli import main
from tests.support.processes import PATIENCE, clean_environment

COMMANDS = ["serve", "run", "stdio", "init", "check", "show", "preview", "purge", "stats"]


def mcpcap(home, *arguments, before="", **env):
    command = [sys.executable, "-c", before + "import mcpcap.__main__", *arguments]
    return subprocess.run(
        command,
        cwd=home,
        env=clean_environment(home, **env),
        input="",
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_that_parse(command, capsys):
    with pytest.raises(SystemExit) as stopped:
        main.main([command, "--help"])
    assert stopped.value.code == 0
    examples = re.findall(r"^  mcpcap ([^|\n]*)", capsys.readouterr().out.partition("examples:")[2], re.MULTILINE)
    assert examples
    for example in examples:
        assert main.parse(shlex.split(example)).handler.__name__ == f"_{command}"


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("--rules r stdio --name n -- npx -y --rules x -- y", "npx -y --rules x -- y"),
        ("stdio --rules=r npx --help -- y", "npx --help -- y"),
        ("run --rules r -- claude --version", "claude --version"),
    ],
)
def test_the_command_keeps_its_own_options(line, command):
    arguments = main.parse(line.split())
    assert (arguments.rules, arguments.command) == ("r", command.split())


def test_serve_hands_the_rest_to_mitmdump_in_order():
    arguments = main.parse(["serve", "-s", "x.py", "--store", "s", "--set", "a=b", "-p", "1"])
    assert (arguments.store, arguments.unknown) == ("s", ["-s", "x.py", "--set", "a=b", "-p", "1"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("stdio --", "name the command"),
        ("stdio -- ''", "name the command"),
        ("stats --jsn", "--jsn"),
        ("sevre", "sevre"),
        ("show", "HANDLE"),
    ],
)
def test_a_mistake_in_the_arguments_is_one_line(line, cause, capsys):
    with pytest.raises(SystemExit) as stopped:
        main.main(shlex.split(line))
    (message,) = capsys.readouterr().err.splitlines()
    assert stopped.value.code == 2
    assert cause in message


@pytest.mark.parametrize("arguments", [["serve"], ["check"], ["stdio", "--", sys.executable]])
def test_missing_pyyaml_is_one_line(tmp_path, arguments):
    done = mcpcap(tmp_path, *arguments, before="import sys; sys.modules['yaml'] = None; ")
    (message,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert "PyYAML is not installed" in message


@pytest.mark.parametrize("arguments", [["serve"], ["check"], ["stdio", sys.executable], ["run", sys.executable]])
def test_bad_rules_are_one_line(tmp_path, arguments):
    (tmp_path / "bad.yaml").write_text("defaults:\n  head_ratio: most\n")
    done = mcpcap(tmp_path, "--rules", "bad.yaml", *arguments)
    (message,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert "bad.yaml:2" in message


def test_stdio_says_that_named_rules_are_missing(tmp_path):
    done = mcpcap(tmp_path, "stdio", "--rules", "absent.yaml", "--", sys.executable, "-c", "")
    assert (done.returncode, done.stdout) == (0, "")
    assert "absent.yaml (no such file" in done.stderr


def test_output_that_is_not_utf8_is_no_obstacle(tmp_path):
    done = mcpcap(tmp_path, "check", "--rules", "règles.yaml", PYTHONIOENCODING="ascii")
    assert done.returncode == 0
    assert r"r\xe8gles.yaml" in done.stdout


def test_a_confdir_that_cannot_be_made_gives_no_traceback(tmp_path):
    (tmp_path / "rules.yaml").touch()
    (tmp_path / "conf").symlink_to("unmounted/conf")
    done = mcpcap(tmp_path, "serve", "--rules", "rules.yaml", "-p", "0", "--set", "confdir=conf")
    assert done.returncode == 1
    assert "conf'" in done.stderr
    assert "Traceback" not in done.stdout + done.stderr


def test_run_refuses_options_that_leave_no_port(tmp_path):
    done = mcpcap(tmp_path, "run", "--set", "server=false", "--", sys.executable)
    (message,) = done.stderr.splitlines()
    assert done.returncode == 1 and "no port" in message
