"""The commands of mcpcap that stand in a config or in advice: how to write them, and how to recognise them."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zlib
from collections.abc import Sequence
from pathlib import PureWindowsPath
from typing import NamedTuple

from mcpcap.protocol.url import Url


class Wrapper(NamedTuple):
    """A command that runs `mcpcap stdio`."""

    launcher: list[str]
    """The words that start mcpcap, which may be by way of `uvx` or `python -m`."""
    options: dict[str, str]
    server: list[str]


def find_wrapper(command: Sequence[object]) -> Wrapper | None:
    words = [str(word) for word in command]
    for index, word in enumerate(words, 1):
        if program_name(word) == "mcpcap":
            before, rest = _options(words[index:])
            after, server = _options(rest[1:])
            if rest[:1] == ["stdio"] and server:
                return Wrapper(words[:index], before | after, server)
    return None


def _options(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """The leading `--option value` pairs, and the words after them."""
    options, rest = {}, list(words)
    while rest and rest[0].startswith("--") and (word := rest.pop(0)) != "--":
        option, equals, value = word.partition("=")
        options[option] = value if equals or not rest else rest.pop(0)
    return options, rest


def program_name(command: str) -> str:
    """`claude` for `/usr/bin/claude` and for `C:\\bin\\Claude.exe`."""
    return PureWindowsPath(command).stem.lower()


def launcher() -> list[str]:
    """The words that start this mcpcap. The path is whole, since desktop apps start servers with a short PATH."""
    script = shutil.which("mcpcap", path=sysconfig.get_path("scripts")) or shutil.which("mcpcap")
    return [os.path.abspath(script)] if script else [sys.executable, "-m", "mcpcap"]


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
