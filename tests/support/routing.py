"""Small exchanges for the tests of how traffic is routed."""

import json
import socket
import ssl

from tests.support.processes import PATIENCE

CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "log", "arguments": {}}}


def big_result(exchange):
    """A RawServer handler for CALL. Its reply is over the default cap, and closes the connection."""
    result = {"content": [{"type": "text", "text": "a line of the log\n" * 20_000}]}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "result": result}).encode()
    exchange.respond(body, headers={"connection": "close"})


def is_capped(body):
    text = json.loads(body)["result"]["content"][0]["text"]
    return len(text) <= 131072 and "truncated" in text


def echo(exchange):
    """A RawServer handler that tells what it was sent."""
    seen = {"target": exchange.target, **exchange.headers}
    exchange.respond(json.dumps(seen).encode(), headers={"connection": "close"})


def connect(proxy_port, target):
    """A socket that is tunnelled to `host:port`."""
    sock = socket.create_connection(("127.0.0.1", proxy_port), PATIENCE)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sock.sendall(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode())
    with sock.makefile("rb", 0) as reply:
        assert b" 200 " in reply.readline()
        while reply.readline().strip():
            pass
    return sock


def issuer(sock, host, *ca_files):
    """Shakes hands over `sock`, and gives the organisation that signed the certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for file in ca_files:
        context.load_verify_locations(file)
    with context.wrap_socket(sock, server_hostname=host) as secured:
        return dict(field[0] for field in secured.getpeercert()["issuer"])["organizationName"]
