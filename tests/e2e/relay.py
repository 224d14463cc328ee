"""A stdio server that a test plays itself: it joins stdin and stdout to the loopback port it is given."""

import os
import socket
import sys
import threading

link = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def forward_requests():
    while data := os.read(0, 1 << 16):
        link.sendall(data)
    link.shutdown(socket.SHUT_WR)


threading.Thread(target=forward_requests, daemon=True).start()
while data := link.recv(1 << 16):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
