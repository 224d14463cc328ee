"""Start a program, so that whatever is done to mcpcap happens to that program, once."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping

from mcpcap.common.printable import printable
from mcpcap.common.startup import StartupError
from mcpcap.process.batch_file import is_batch_file, through_cmd

_PASSED_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGBREAK")
    if hasattr(signal, name)
]


def find_program(name: str) -> str:
    """Raises StartupError. Windows finds the `.cmd` files that npm installs in no other way."""
    if program := shutil.which(name):
        return program
    number = errno.EACCES if os.path.dirname(name) and os.path.exists(name) else errno.ENOENT
    raise _cannot_start(name, OSError(number, os.strerror(number)))


class Child:
    """It gets the signals that mcpcap gets, and is killed if mcpcap is. Make it in the main thread."""

    def __init__(self, command: list[str], environment: Mapping[str, str], piped: bool = False) -> None:
        """Raises StartupError. If `piped`, its standard input and output are pipes to us, and else they are ours."""
        arguments = [find_program(command[0]), *command[1:]]
        # Signals that come while the child is being started are kept for it.
        early: list[int] = []
        self._was_signalled = False
        try:
            self._warden = _start_warden()
            _on_signals(early.append)
            self.process = _start(arguments, environment, piped)
        except OSError as error:
            raise _cannot_start(command[0], error) from error
        self._tell_warden(self.process.pid)
        # A Windows console gives its signals to every process on it, and there are no others.
        if sys.platform != "win32":
            _on_signals(self._pass_on)
            for number in early:
                self._pass_on(number)

    def wait(self) -> int:
        """The exit status as a shell reports it, also for death by a signal."""
        status = self.process.wait()
        self._tell_warden(0)
        self._warden.wait()
        if status < 0:
            signal_number = -status
            return 128 + signal_number
        return status

    def kill(self) -> None:
        """Ends it at once, with the programs that it has started."""
        assert self._warden.stdin is not None
        self._warden.stdin.close()
        self._warden.wait()
        self.process.kill()
        self.process.wait()
        # With nobody to pass them to, signals end mcpcap again.
        _on_signals(lambda number: sys.exit(128 + number))

    def call_once_signalled(self, action: Callable[[], None]) -> None:
        """For when it has ended. `action` is called now if mcpcap has had a signal, and else when one comes."""
        _on_signals(lambda _: action())
        if self._was_signalled:
            action()

    def _pass_on(self, number: int) -> None:
        self._was_signalled = True
        if not self._tell_warden(number):
            self.process.send_signal(number)

    def _tell_warden(self, number: int) -> bool:
        """Whether it was still there to be told. warden.py says what each number means."""
        assert self._warden.stdin is not None
        try:
            self._warden.stdin.write(b"%d\n" % number)
        except (OSError, ValueError):
            # The warden has been killed, or `kill` has closed its input.
            return False
        return True


def _start(arguments: list[str], environment: Mapping[str, str], piped: bool) -> subprocess.Popen[bytes]:
    command: str | list[str] = arguments
    if sys.platform == "win32" and is_batch_file(arguments[0]):
        command, environment = through_cmd(arguments, environment)
    pipe = subprocess.PIPE if piped else None
    # The child gets the descriptors that we inherited, as in `--config <(...)`; our own close on exec. But on Windows
    # a server would get our standard output too, and hold it open.
    close_fds = piped and sys.platform == "win32"
    return subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, close_fds=close_fds)


def _start_warden() -> subprocess.Popen[bytes]:
    if sys.platform == "win32":
        # A hidden console of its own keeps Ctrl-C away. With none, a venv's python.exe would open a visible one.
        return _spawn_warden(subprocess.CREATE_NO_WINDOW)
    # It inherits the blocked signals, so none can end it while it starts.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_SIGNALS)
    try:
        return _spawn_warden(0)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _spawn_warden(creation_flags: int) -> subprocess.Popen[bytes]:
    # With no path of ours in its command line, `pkill -f mcpcap` misses it, and so isn't taken for a group's signal.
    return subprocess.Popen(
        [os.path.realpath(sys.executable), "-I", "-S", "warden.py"],
        cwd=os.path.dirname(__file__),
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        creationflags=creation_flags,
    )


def _on_signals(handle: Callable[[int], None]) -> None:
    for number in _PASSED_SIGNALS:
        # What `nohup` has made us ignore, the child inherits.
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda received, _: handle(received))


def _cannot_start(program: str, error: OSError) -> StartupError:
    """With the exit status that a shell would give."""
    if isinstance(error, FileNotFoundError):
        return StartupError(f"can't start {printable(program)}: command not found", 127)
    return StartupError(f"can't start {printable(program)}: {error.strerror}", 126)
