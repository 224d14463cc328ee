"""The commands of mcpcap that stand in a config or in advice: how to write them, and how to recognise them."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from mcpcap.protocol.url import Url

# -E keeps a server's PYTHONHOME and PYTHONPATH from our own Python, and -P the modules in the server's folder. The
# server still gets those variables.
_PYTHON_ARGUMENTS = ["-E", "-P", "-m", "mcpcap"]
_OPTIONS_WITH_NO_VALUE = ("--bridge",)


class Wrapper(NamedTuple):
    """A command that runs `mcpcap stdio`."""

    launcher: list[str]
    """The words that start mcpcap, which may be by way of `uvx` or `python -m`."""
    options: dict[str, str]
    server: list[str]

    @property
    def is_bridge(self) -> bool:
        return "--bridge" in self.options

    @property
    def is_script(self) -> bool:
        """Whether it starts the `mcpcap` command itself, whose Python obeys the server's PYTHONHOME."""
        return len(self.launcher) == 1

    @property
    def is_as_we_write_it(self) -> bool:
        """Whether the launcher is that of some installation of mcpcap, with nothing of the user's in it."""
        return self.is_script or self.launcher[1:] in (_PYTHON_ARGUMENTS, ["-m", "mcpcap"])


def find_wrapper(command: Sequence[object]) -> Wrapper | None:
    words = [str(word) for word in command]
    for length, word in enumerate(words, 1):
        if program_name(word) == "mcpcap":
            options_before, rest = _options(words[length:])
            options_after, server = _options(rest[1:])
            if rest[:1] == ["stdio"] and server:
                return Wrapper(launcher=words[:length], options=options_before | options_after, server=server)
    return None


def _options(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """The leading `--option value` pairs, and the words after them."""
    options: dict[str, str] = {}
    rest = list(words)
    while rest and rest[0].startswith("--"):
        option, equals, value = rest.pop(0).partition("=")
        if option == "--":
            break
        if rest and not equals and option not in _OPTIONS_WITH_NO_VALUE:
            value = rest.pop(0)
        options[option] = value
    return options, rest


def program_name(command: str) -> str:
    """`claude` for `/usr/bin/claude` and for `C:\\bin\\Claude.exe`."""
    return PureWindowsPath(command).stem.lower()


def launcher() -> list[str]:
    """The words that start this mcpcap. The path is whole, since desktop apps start servers with a short PATH."""
    return [sys.executable, *_PYTHON_ARGUMENTS]


def is_gone(program: str) -> bool:
    """Whether the first word of a wrapper can no longer start mcpcap."""
    if os.path.dirname(program) and not os.path.isabs(program):
        # It depends on the folder in which the client starts the server.
        return False
    if not shutil.which(program):
        return True
    folder = Path(program).parent
    if program != sys.executable and program_name(program).startswith("python"):
        # `pip uninstall` leaves a virtual environment's Python, and removes the command beside it.
        return (folder.parent / "pyvenv.cfg").exists() and not shutil.which("mcpcap", path=folder)
    return False


def rule_name(server: str) -> str:
    """The NAME of `stdio:NAME`: the client's name for the server, less what a client or a shell would act on."""
    return re.sub(r"[^\w.-]+", "-", server).strip("-") or "server"


def reverse_port(upstream: Url) -> int:
    """The port suggested for a server's reverse proxy. It is always the same, so that a changed URL is recognised."""
    return 20000 + zlib.crc32(upstream.origin.encode()) % 10000


def typed(*arguments: str) -> str:
    """A command of mcpcap, for the user's shell."""
    words = ["mcpcap", *arguments]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
