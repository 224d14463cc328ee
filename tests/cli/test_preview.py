import subprocess
import sys

import pytest

from mcpcap import Capper
from tests.support.core import CAP, HANDLE
from tests.support.processes import PATIENCE, clean_environment

LOG = "".join(f"step {n} {'ERROR: disk full' if n == 15_000 else 'went wëll'}\r\n" for n in range(30_000))


@pytest.fixture
def preview(tmp_path):
    def run(*arguments, input=b""):
        command = [sys.executable, "-m", "mcpcap", "preview", *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, env=clean_environment(tmp_path), input=input, capture_output=True, timeout=PATIENCE
        )
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    return run


def test_a_file_standard_input_and_a_handle_are_shown_as_the_library_cuts_them(preview, tmp_path):
    (tmp_path / "build.log").write_bytes(LOG.encode("utf-8-sig"))
    capper = Capper(rules=tmp_path / "none.yaml", store=tmp_path / "store", server="preview")
    expected = capper.cap(LOG)
    capper.close()
    assert "ERROR: disk full" in expected and len(expected.encode()) <= CAP
    stored = sorted((tmp_path / "store").rglob("*"))
    for source in "build.log", "-", HANDLE.search(expected)[0]:
        status, shown, summary = preview(source, "--store", "store", input=LOG.encode())
        assert (status, HANDLE.sub("", shown)) == (0, HANDLE.sub("", expected))
        assert "would be cut to" in summary
    assert sorted((tmp_path / "store").rglob("*")) == stored


def test_a_small_text_passes_whole(preview):
    assert preview("-", input=b"a\r\nb") == (0, "a\r\nb", "mcpcap: 4 B would pass whole\n")


def test_the_rules_of_a_client_a_server_and_a_tool_apply(preview, tmp_path):
    (tmp_path / "rules.yaml").write_text("servers: {ci.example.com: {tools: {log: {max_tool_result_bytes: 3000}}}}")
    named = ["--rules", "rules.yaml", "--server", "https://ci.example.com/mcp", "--tool", "log"]
    assert 2000 < len(preview("-", *named, input=LOG.encode())[1].encode()) <= 3000
    assert 8192 < len(preview("-", "--client", "claude-code", input=LOG.encode())[1].encode()) <= 16_384


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.log"], "absent.log: No such file"),
        (["mcpcap:" + "a" * 20], "unknown or has expired"),
        (["-", "--server", "ftp://x"], "the server 'ftp://x'"),
        (["-", "--client", "claude"], "the rules have no client claude"),
    ],
)
def test_a_failure_is_one_line_with_its_cause(preview, arguments, cause):
    status, shown, message = preview(*arguments)
    assert (status, shown, message.count("\n")) == (1, "", 1) and cause in message
