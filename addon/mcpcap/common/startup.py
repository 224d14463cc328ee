"""What mcpcap says when it starts, or fails. This module must import where the dependencies don't."""

import os
import sys

EXIT_USAGE = 2
NO_RULES_FILE = "(no such file: the shipped rules and rules.d apply)"

_DISTRIBUTIONS = {"yaml": "PyYAML", "mitmproxy": "mitmproxy"}


class StartupError(Exception):
    """str() is one line that names the cause and, where there is one, the fix."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


def fail(message: str, status: int = 1) -> int:
    """Say why a command failed, and give its exit status."""
    print(f"mcpcap: {message}", file=sys.stderr)
    return status


def drop_output() -> None:
    """For when the reader of standard output has gone. Else Python would complain as it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def missing_dependency(error: ModuleNotFoundError) -> str:
    """What to install. Raises the error again if it isn't about a dependency, since then it is a bug."""
    name = _DISTRIBUTIONS.get((error.name or "").partition(".")[0])
    if name is None:
        raise error
    return (
        f"{name} is not installed. Run `pip install mitmproxy pyyaml` and use that Python environment "
        "(mitmproxy's standalone and Homebrew builds can't be given PyYAML)."
    )
