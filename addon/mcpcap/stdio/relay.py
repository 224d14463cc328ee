"""Carries lines between a client and a server, with one thread for each direction, and caps the server's."""

import logging
import os
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import IO

from mcpcap.common.limits import MAX_REQUEST
from mcpcap.process.child import Child
from mcpcap.protocol.batch import ReplyOrBatch
from mcpcap.protocol.calls import INTERNAL_ERROR, error
from mcpcap.protocol.requests import Request, admit, parse_request
from mcpcap.protocol.server import Conversation
from mcpcap.protocol.stream import Stream
from mcpcap.wire.lines import Lines

logger = logging.getLogger("mcpcap")

READ_BYTES = 256 * 1024
# Once the server has ended, its output is taken to have ended too after this long without a byte.
QUIET_SECONDS = 1.0


def relay(child: Child, conversation: Conversation) -> int:
    """Carries messages both ways until the server ends, and gives its exit status."""
    server_input, server_output = child.process.stdin, child.process.stdout
    assert server_input is not None and server_output is not None
    _widen(server_output)

    both_ways = _Relay(conversation)
    threading.Thread(target=both_ways.to_server, args=(server_input,), daemon=True).start()
    threading.Thread(target=both_ways.to_client, args=(server_output,), daemon=True).start()
    status = child.wait()
    # The reader's answers are still owed to a client that has only closed its output, but not after a signal.
    child.call_once_signalled(conversation.stop_reading)
    both_ways.finish()
    return status


def _widen(pipe: IO[bytes]) -> None:
    """For fewer and larger reads. Linux refuses once the user's pipes have used up their allowance."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, READ_BYTES)


class _Relay:
    """When either side closes its end of a pipe, the other finds its own end closed, as it would without us.

    Writing to a closed pipe raises BrokenPipeError, but on Windows another OSError.
    """

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._lines = Lines(partial(ReplyOrBatch, Stream(conversation)), conversation.server.services.store.spool)
        self._core = threading.Lock()
        """The conversation belongs to one thread at a time. Never held while writing, which can block."""
        self._output = threading.Condition()
        """Held while writing to the client, and notified after each piece of the server's output."""
        self._ended = False
        """Whether the server's output has ended."""
        self._answering: set[threading.Thread] = set()
        """A client that has closed its output, and so ended the server, still gets our answers."""

    def to_client(self, server_output: IO[bytes]) -> None:
        try:
            with suppress(OSError), server_output:
                while not self._ended:
                    chunk = os.read(server_output.fileno(), READ_BYTES)
                    with self._output:
                        self._pass_on(chunk)
        finally:
            self._end_output()

    def _pass_on(self, chunk: bytes) -> None:
        """An empty chunk is the end of the server's output. The caller holds `_output`."""
        if self._ended:
            return
        with self._core:
            pieces = self._lines.feed(chunk) if chunk else self._lines.end()
        self._ended = not chunk
        _send(pieces)
        self._output.notify_all()

    def _end_output(self) -> None:
        with self._output:
            self._ended = True
            self._output.notify_all()
        for thread in self._answering:
            thread.join()
        _disconnect(sys.stdout)

    def finish(self) -> None:
        """Pass on what the server wrote before it ended. A process that it left behind may keep the pipe open."""
        with suppress(OSError), self._output:
            while not self._ended:
                if not self._output.wait(QUIET_SECONDS):
                    break
            self._pass_on(b"")
        self._end_output()
        self._lines.close()

    def to_server(self, server_input: IO[bytes]) -> None:
        # Not sys.stdin, whose lock this thread would still hold when the interpreter exits.
        with suppress(OSError), open(sys.stdin.fileno(), "rb", closefd=False) as client, server_input:
            at_line_start = True
            while line := client.readline(MAX_REQUEST):
                # A longer line comes in pieces, which pass unread.
                is_whole = at_line_start and len(line) < MAX_REQUEST
                at_line_start = line.endswith(b"\n")
                try:
                    if is_whole:
                        line = self._forwarded(line)
                except Exception:
                    # Its reply is still capped, as that of a call that we never saw.
                    logger.exception("mcpcap: internal error")
                server_input.write(line)
                server_input.flush()
        _disconnect(sys.stdin)

    def _forwarded(self, line: bytes) -> bytes:
        """What the server gets in the place of a line from the client: nothing, if the call is ours to answer."""
        request = parse_request(line)
        if request is None:
            return line
        with self._core:
            admit(request, self._conversation)
        if not request.ours:
            return line
        if request.is_batch:
            request.answer_ours()
            return request.with_pings() + b"\n"
        with self._core:
            self._conversation.settle(request.calls[0])
        thread = threading.Thread(target=self._answer, args=(request,))
        thread.start()
        self._answering = {thread, *filter(threading.Thread.is_alive, self._answering)}
        return b""

    def _answer(self, request: Request) -> None:
        call = request.calls[0]
        try:
            request.answer_ours()
        except Exception as fault:
            logger.exception("mcpcap: internal error")
            call.answer = error(call.id, INTERNAL_ERROR, f"mcpcap failed with {type(fault).__name__}")
        if call.cancellation is not None and call.cancellation.is_cancelled:
            # The client has forgotten its id, and some take an answer to an unknown one for a broken connection.
            return
        with suppress(OSError), self._output:
            # Our answer can't go into the middle of one of the server's lines.
            self._output.wait_for(lambda: self._ended or not self._lines.in_line)
            _send(self._lines.frame([call.answer or b""]))


def _send(pieces: Iterable[bytes]) -> None:
    sys.stdout.buffer.writelines(pieces)
    sys.stdout.buffer.flush()


def _disconnect(stream: IO[str]) -> None:
    """Close our end of its pipe, but keep the descriptor taken, so that no file that we open later gets it."""
    with open(os.devnull, "r+b") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
