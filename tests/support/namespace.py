"""Runs a command in a new network namespace, where there is only loopback. Linux only; needs no privileges.

python -m tests.support.namespace COMMAND...
"""

import os
import socket
import struct
import sys
from pathlib import Path

UNAVAILABLE = 77
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def isolate():
    import fcntl

    user, group = os.getuid(), os.getgid()
    os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNET)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


if __name__ == "__main__":
    try:
        isolate()
    except (ImportError, AttributeError, OSError) as error:
        print(f"can't make a network namespace, which needs Linux with user namespaces: {error}", file=sys.stderr)
        sys.exit(UNAVAILABLE)
    os.execvp(sys.argv[1], sys.argv[1:])
