"""`mcpcap stdio` stands in for the server's process: its stderr, signals and exit status pass through."""

import json
import os
import shutil
import signal
import socket
import sys

import psutil
import pytest

from mcpcap.protocol.identity import stdio_identity
from tests.e2e.links import StdioLink, running, stdio_command
from tests.e2e.messages import MB, assert_cut_log, call, compact, initialize, result_of, text_reply
from tests.support.build_log import build_log
from tests.support.processes import PATIENCE, REPO, alive, wait_until


def wrapped(home, program, *options, **env):
    return running(stdio_command([sys.executable, "-c", program], *options), home, **env)


def test_stderr_and_the_exit_status_pass_and_stdout_is_only_protocol(tmp_path):
    (tmp_path / "reply").write_bytes(text_reply())
    program = "import os; input(); print(open(os.environ['REPLY']).read()); os.write(2, b'sorry\\n'); exit(7)"

    with wrapped(tmp_path, program, REPLY=tmp_path / "reply") as process:
        stdout, stderr = process.communicate(compact(call()) + b"\n")

    (line,) = stdout.splitlines()
    assert_cut_log(result_of(line))
    assert b"sorry\n" in stderr
    assert stderr.count(b"get_log") == 1
    assert process.returncode == 7


def test_it_ends_with_the_server_although_its_stdin_is_open(tmp_path):
    with wrapped(tmp_path, "exit(3)") as process:
        assert process.wait() == 3
        assert process.stdout.read() == b""
        assert b"Traceback" not in process.stderr.read()


def test_it_ends_with_the_server_although_a_helper_of_that_holds_the_pipe(tmp_path):
    helper = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    program = f"import subprocess; subprocess.Popen({helper}, stderr=subprocess.DEVNULL); print('last'); exit(3)"
    with wrapped(tmp_path, program) as process:
        assert process.wait() == 3
        assert process.stdout.read().splitlines() == [b"last"]


def test_lines_pass_byte_for_byte_in_both_directions(tmp_path):
    lines = b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\r\n\nnot JSON \xff\n{"no": "line end"}'
    with wrapped(tmp_path, "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())") as process:
        assert process.communicate(lines)[0] == lines
    assert process.returncode == 0


def test_a_closed_stdout_is_passed_on_while_the_server_lives(tmp_path):
    with wrapped(tmp_path, "import os; print('last'); os.close(1); os._exit(len(input()))") as process:
        assert process.stdout.read().splitlines() == [b"last"]
        process.stdin.write(b"abc\n")
        process.stdin.flush()
        assert process.wait() == 3


def test_a_closed_stdin_is_passed_on_while_the_server_lives(tmp_path):
    with wrapped(tmp_path, "import os, time; os.close(0); print('closed'); time.sleep(600)") as process:
        assert process.stdout.readline().strip() == b"closed"
        with pytest.raises(OSError):
            while True:
                os.write(process.stdin.fileno(), b"{}\n")
        assert process.poll() is None
        process.kill()


def test_the_reader_answers_a_client_that_has_closed_its_output(tmp_path):
    reader = stdio_identity("files", []).reader
    with wrapped(tmp_path, "import sys; sys.stdin.read()", "--name", "files") as process:
        stdout, _ = process.communicate(compact(call(reader, {"handle": "mcpcap:none"})) + b"\n")
    assert result_of(stdout)["isError"]


def test_noise_on_stdout_fails_nothing(tmp_path):
    noise = [b"debug " * MB, b'{"level":nullish}']
    (tmp_path / "output").write_bytes(b"\n".join([*noise, text_reply(), b""]))
    program = "import os, sys; input(); sys.stdout.buffer.write(open(os.environ['OUTPUT'], 'rb').read())"
    with wrapped(tmp_path, program, OUTPUT=tmp_path / "output") as process:
        *passed, reply = process.communicate(compact(call()) + b"\n")[0].splitlines()
    assert passed == noise
    assert_cut_log(result_of(reply))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux sizes pipes")
def test_a_pipe_that_cannot_be_widened_will_do(tmp_path):
    refuse = "import fcntl\ndef refuse(*_): raise PermissionError(1, 'Operation not permitted')\nfcntl.fcntl = refuse"
    main = f"{refuse}\nfrom mcpcap.cli.main import main\nexit(main(['stdio', '--', 'cat']))"
    with running([sys.executable, "-c", main], tmp_path) as process:
        assert process.communicate(b"{}\n") == (b"{}\n", b"")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_server_killed_by_a_signal_is_reported_so(tmp_path):
    with wrapped(tmp_path, "import os, signal; os.kill(os.getpid(), signal.SIGTERM)") as process:
        assert process.wait() in (-signal.SIGTERM, 128 + signal.SIGTERM)


def test_a_command_that_does_not_exist_is_one_clear_line(tmp_path):
    with running(stdio_command(["no-such-server"]), tmp_path) as process:
        stdout, stderr = process.communicate()
    assert process.returncode != 0
    assert stdout == b""
    assert b"no-such-server" in stderr.splitlines()[-1]
    assert b"Traceback" not in stderr


def test_mitmproxy_is_not_imported(tmp_path):
    with wrapped(tmp_path, "pass", PYTHONPROFILEIMPORTTIME=1) as process:
        _, imports = process.communicate()
    assert b"mcpcap.stdio.relay" in imports or b"mcpcap.runtime.runtime" in imports
    assert b"mitmproxy" not in imports.replace(b".mitmproxy", b"")


def test_both_directions_move_at_once(tmp_path):
    # The server reads nothing until its long line has been taken, while the client is writing one of its own.
    program = 'import sys; print(\'{"method":"m","params":[%s0]}\' % (\'1,\' * 10**6)); print(len(input()))'
    upload = compact(call("upload", {"data": "x" * 2 * MB}))
    with wrapped(tmp_path, program) as process:
        notification, length = process.communicate(upload + b"\n")[0].splitlines()
    assert notification.count(b"1,") == 10**6
    assert int(length) == len(upload)


def test_a_server_that_dies_in_mid_reply_leaks_none_of_it(tmp_path):
    with StdioLink(tmp_path, "--store", tmp_path / "store") as link:
        link.send(call())
        wait_until(lambda: link.seen, "the call")
        link.server_end.sendall(text_reply(build_log(8 * MB))[:-1000])
        link.server_end.shutdown(socket.SHUT_RDWR)
        assert b"compiled" not in link.process.stdout.read()
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) < 4096


def test_a_client_that_goes_away_leaves_no_process(tmp_path):
    program = "import os; print(os.getpid())\nwhile True: print('{}')"
    with wrapped(tmp_path, program) as process:
        server = int(process.stdout.readline())
        process.stdout.close()
        process.stdin.close()
        process.wait(PATIENCE / 2)
    wait_until(lambda: not alive(server), "the server to end")


def host_file(home, name, text):
    (home / "rules.d").mkdir(exist_ok=True)
    (home / "rules.d" / name).write_text(text)
    return "--rules", home / "rules.yaml", "--name", "files"


@pytest.mark.parametrize("name", ["ci.example.com.yaml", "stdio%3Aother.yaml", "stdio%3Ao%2A.yaml", "my notes.yaml"])
def test_a_mistake_in_the_file_of_another_server_stops_nothing(tmp_path, name):
    with wrapped(tmp_path, "print(input())", *host_file(tmp_path, name, "cutto: 1KB")) as process:
        stdout, stderr = process.communicate(b"{}\n")
    assert (process.returncode, stdout.strip()) == (0, b"{}")
    assert b"cutto" not in stderr


@pytest.mark.parametrize("name", ["stdio%3Afiles.yaml", "STDIO%3Afi%2A.yml"])
def test_a_mistake_in_its_own_file_is_the_answer_to_the_handshake(tmp_path, name):
    with wrapped(tmp_path, "import time; time.sleep(600)", *host_file(tmp_path, name, "cutto: 1KB")) as process:
        process.stdin.write(compact(initialize()) + b"\n")
        process.stdin.flush()
        answer = json.loads(process.stdout.readline())
        assert psutil.Process(process.pid).children() == []
        _, stderr = process.communicate()
    assert answer["id"] == initialize()["id"]
    assert f"{name}:1: cutto: unknown key; did you mean cut_to?" in answer["error"]["message"]
    assert answer["error"]["message"] in stderr.decode()
    assert process.returncode == 1


def test_the_server_is_started_before_the_core_is_loaded(tmp_path):
    spy = "lambda event, _: event == 'subprocess.Popen' and print(*sys.modules, file=sys.stderr)"
    arguments = ["stdio", "--", sys.executable, "-c", ""]
    main = f"import sys; sys.addaudithook({spy}); from mcpcap.cli.main import main; main({arguments})"
    with running([sys.executable, "-c", main], tmp_path) as process:
        loaded = set(process.communicate()[1].decode().split())
    assert {name.split(".")[1] for name in loaded if name.startswith("mcpcap.")} == {"cli", "common", "process"}
    assert not loaded & {"yaml", "logging", "dataclasses"}


def test_an_open_session_needs_no_file_of_the_package(tmp_path):
    package = shutil.copytree(REPO / "addon" / "mcpcap", tmp_path / "installed" / "mcpcap")
    shutil.copy(REPO / "rules.yaml", package)
    rows = [{"id": id, "status": "paid"} for id in range(20_000)]
    table = "id,status\n" + "".join(f"{id},paid\n" for id in range(40_000))
    source = "".join(f"def step_{number}():\n    return {number}\n\n\n" for number in range(9000))
    # The server answers each call with the line that follows it.
    program = "import sys\nprint('ready')\nfor call in sys.stdin: print(input())"
    with wrapped(tmp_path, program, PYTHONPATH=package.parent) as process:
        assert process.stdout.readline().strip() == b"ready"
        shutil.rmtree(package)
        replies = [text_reply(text) for text in (build_log(MB), json.dumps(rows), table, source)]
        stdout, stderr = process.communicate(b"".join(compact(call()) + b"\n" + reply + b"\n" for reply in replies))
    assert [b"mcpcap_read_" in line for line in stdout.splitlines()] == [True] * len(replies)
    assert b"Traceback" not in stderr
