"""A forward proxy such as a company has: it wants a password, and it alone can reach the hosts in `.example`."""

import base64
import contextlib
import itertools
import select
import socket
from urllib.parse import urlsplit

from tests.support.processes import LoopbackServer

USER, PASSWORD = "staff", "p@ss:word"
AUTHORIZATION = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()


class CompanyProxy(LoopbackServer):
    """Every host name leads to loopback. `seen` has the method and target of each request that was let through."""

    def __init__(self):
        super().__init__()
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.seen = []

    def finish_request(self, client, _address):
        # Unbuffered, so that nothing after the head is read here.
        lines = list(itertools.takewhile(bool, (line.decode().rstrip() for line in client.makefile("rb", 0))))
        method, target, version = lines[0].split()
        headers = [line for line in lines[1:] if not line.lower().startswith("proxy-authorization:")]
        if f"Proxy-Authorization: {AUTHORIZATION}" not in lines:
            return client.sendall(b"HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\n\r\n")
        self.seen.append(f"{method} {target}")
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        with socket.create_connection(("127.0.0.1", url.port)) as server, contextlib.suppress(OSError):
            if method == "CONNECT":
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                server.sendall("\r\n".join([f"{method} {url.path} {version}", *headers, "", ""]).encode())
            _relay(client, server)


def _relay(one, other):
    while True:
        for source in select.select([one, other], [], [])[0]:
            if not (data := source.recv(65536)):
                return
            (other if source is one else one).sendall(data)
