"""A tiny program that runs beside a child of mcpcap, in the same process group, for two things that mcpcap can't do.

mcpcap can't tell a signal that was sent to it alone from one that was sent to its whole group, as Ctrl-C is, and which
the child therefore has already. The warden can, since only the second kind reaches it too. And mcpcap can't react to
being killed, while the warden then sees its input end.

Its input is one number a line: the child's process id, then each signal that mcpcap gets, then 0 once the child has
ended. It starts with those signals blocked, so that they stay pending.
"""

import os
import signal
import sys
from contextlib import suppress


def _child_has(number: int, child: int) -> bool:
    """Whether the signal went to the whole group, and so has reached the child already."""
    if sys.platform == "win32" or number not in signal.sigpending():
        return False
    signal.sigwait([number])
    return os.getpgid(child) == os.getpgrp()


def _watch(child: int) -> None:
    for number in map(int, sys.stdin):
        if number == 0:
            return
        if not _child_has(number, child):
            os.kill(child, number)
    _kill_with_descendants(child)


def _kill_with_descendants(child: int) -> None:
    """Behind `sh -c` or `npx`, the real server is a descendant. A daemon, which has left the group, is spared."""
    if sys.platform == "win32":
        import subprocess

        try:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(child)], check=True)
        except (OSError, subprocess.CalledProcessError):
            # On Windows, SIGTERM can't be caught.
            os.kill(child, signal.SIGTERM)
        return
    doomed = [child]
    try:
        group, parents = os.getpgid(child), _parents()
        # The list grows as it is walked, by one generation after another.
        for ancestor in doomed:
            doomed += [pid for pid, parent in parents.items() if parent == ancestor and _group_of(pid) == group]
    finally:
        for pid in doomed:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)


def _group_of(pid: int) -> int | None:
    try:
        return os.getpgid(pid)
    except OSError:
        return None


def _parents() -> dict[int, int]:
    """The parent of every process. Linux is asked directly, since a container often has no `ps`."""
    if sys.platform != "linux":
        with os.popen("/bin/ps -A -o pid= -o ppid=") as listing:
            return {int(pid): int(parent) for pid, parent in map(str.split, listing)}
    parents = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
            # The line is `PID (NAME) STATE PARENT ...`, and the name may hold anything.
            parents[int(pid)] = int(stat.read().rpartition(b")")[2].split()[1])
    return parents


if __name__ == "__main__":
    # There is no first line if the child couldn't be started.
    first_line = sys.stdin.readline()
    if first_line:
        _watch(int(first_line))
