"""`run` and `stdio` stand in for their child alike: what is done to them happens to it, once."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from tests.support.processes import MCPCAP, PATIENCE, alive, clean_environment, wait_until

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")

# Reports each signal as it comes. SIGUSR2 follows the same way as the others, so it shows that no more are under way.
COUNTER = """
import os, signal
watched = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2]
signal.pthread_sigmask(signal.SIG_BLOCK, watched)
print("ready")
while (number := signal.sigwait(watched)) != signal.SIGUSR2:
    print(number.name)
exit(42)
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Shared, so that mitmproxy makes its CA once."""
    return tmp_path_factory.mktemp("home")


@pytest.fixture(params=["stdio", "run"])
def start(request, home):
    @contextmanager
    def start(program, **options):
        command = [*MCPCAP, request.param, "--", sys.executable, "-c", program]
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True} | options
        with subprocess.Popen(command, cwd=home, env=clean_environment(home), text=True, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    return start


def assert_no_more_signals(process):
    process.send_signal(signal.SIGUSR2)
    assert process.stdout.read() == ""
    assert process.wait(PATIENCE) == 42


@posix
def test_a_signal_arrives_once_whether_it_is_for_mcpcap_or_for_its_group(start):
    with start(COUNTER) as process:
        assert process.stdout.readline() == "ready\n"
        for number, send in [(signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill), (signal.SIGHUP, os.killpg)]:
            send(process.pid, number)
            assert process.stdout.readline() == f"{number.name}\n"
        assert_no_more_signals(process)


@posix
def test_ctrl_c_on_a_terminal_arrives_once(start):
    import fcntl
    import termios

    keyboard, terminal = os.openpty()
    with start(COUNTER, stdin=terminal, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) as process:
        assert process.stdout.readline() == "ready\n"
        os.write(keyboard, b"\x03")
        assert process.stdout.readline() == "SIGINT\n"
        assert_no_more_signals(process)
    os.close(keyboard)
    os.close(terminal)


@posix
def test_a_signal_that_was_ignored_stays_so(start):
    program = "import signal; print(signal.getsignal(signal.SIGHUP).name)"
    with start(program, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as process:
        assert process.stdout.read() == "SIG_IGN\n"


def test_killing_mcpcap_leaves_no_process(start):
    with start("import time; print('ready'); time.sleep(600)") as process:
        assert process.stdout.readline() == "ready\n"
        started = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        wait_until(lambda: not any(alive(each.pid) for each in started), "them to end")
    assert started


@posix
def test_killing_mcpcap_ends_a_busy_program_behind_a_shell_and_spares_a_daemon(start):
    program = """
import subprocess
daemon = subprocess.Popen(["sleep", "600"], start_new_session=True)
print(daemon.pid)
subprocess.run("sh -c 'echo $$; while :; do sleep 1; done'; :", shell=True)
"""
    with start(program) as process:
        daemon, busy = int(process.stdout.readline()), int(process.stdout.readline())
        try:
            process.kill()
            wait_until(lambda: not alive(busy), "the busy program to end")
            assert alive(daemon)
        finally:
            os.kill(daemon, signal.SIGKILL)


@posix
def test_an_inherited_descriptor_reaches_the_child(start):
    theirs, ours = os.pipe()
    os.write(ours, b"config")
    with start(f"import os; print(os.read({theirs}, 9).decode())", pass_fds=[theirs]) as process:
        assert process.stdout.read() == "config\n"
    os.close(theirs)
    os.close(ours)
