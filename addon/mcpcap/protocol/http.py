"""An HTTP response from an MCP server, from its encoded bytes to what the client is sent.

A `Response` undoes the content encoding and feeds a framing, which finds the messages. The reply to a POST gets its
framing from `post_framing`. An event stream that a client opened with GET gets it from a `GetStream`.
"""

import logging
from collections.abc import Callable

from mcpcap.common.printable import printable
from mcpcap.protocol.batch import ReplyOrBatch
from mcpcap.protocol.stream import Stream
from mcpcap.wire.body import Body
from mcpcap.wire.encoding import BadEncoding, Decoder, is_encoded
from mcpcap.wire.events import Events
from mcpcap.wire.hold import PASSED, Fate, Framing, Message, Outcome, Replaced

logger = logging.getLogger("mcpcap")

# The longest URL that we take from an `endpoint` event. Web servers refuse longer ones.
MAX_ENDPOINT = 8192


class Response:
    def __init__(self, stream: Stream, framing: Framing, content_encoding: str) -> None:
        self.decoder = Decoder(content_encoding) if is_encoded(content_encoding) else None
        self.refusal = self.decoder.refusal if self.decoder else None
        """Why none of it can be read, if so."""
        self.broke_off = False
        """Its encoding ended early. That is lost in decoding, so the client has to be told in another way."""
        self._stream = stream
        self._framing = framing
        self._failed = False
        """Whether it couldn't be decoded, and its calls have been sent errors."""
        self._answers_calls = stream.is_awaited and not stream.is_shared
        """Whether it is the reply to a POST whose calls we know."""

    def feed(self, chunk: bytes) -> list[bytes]:
        """Takes the server's next bytes, and gives those to send on. An empty chunk is the end."""
        if not chunk:
            return self._end()
        if self.decoder is None:
            return self._framing.feed(chunk)
        output: list[bytes] = []
        try:
            for piece in self.decoder.decode(chunk):
                output += self._framing.feed(piece)
        except BadEncoding as cause:
            # A shared stream goes on, and whatever it brings now fails the calls made since.
            if not self._failed or self._stream.is_awaited:
                output += self._framing.frame(self._stream.fail(str(cause)))
            self._failed = True
            self.close()
        return output

    def _end(self) -> list[bytes]:
        if self._failed:
            return []
        torn = self.decoder is not None and self.decoder.is_unfinished
        output = self._framing.end(torn)
        # Most clients don't miss the checksum of a body that has brought all their answers.
        brought_all_answers = self._answers_calls and not self._stream.is_awaited
        self.broke_off = torn and not brought_all_answers
        if self.broke_off:
            server = printable(self._stream.server.identity.label)
            logger.warning("mcpcap: a compressed reply from %s broke off", server)
        return output

    def close(self) -> None:
        self._framing.close()


def post_framing(stream: Stream, is_event_stream: bool) -> Framing:
    new_spool = stream.server.services.store.spool
    if is_event_stream:
        return Events(lambda: ReplyOrBatch(stream), new_spool)
    return Body(ReplyOrBatch(stream), new_spool())


class GetStream:
    """An event stream that a client opened. It is MCP if its request said so, or if its first event is `endpoint`."""

    def __init__(self, stream: Stream, is_mcp: bool, on_endpoint: Callable[[bytes], bytes | None]) -> None:
        """`on_endpoint` gets the URL for the client's POSTs, and may give another to send in its place."""
        self.events = Events(self._new_message, stream.server.services.store.spool)
        self.events.drops_torn = not stream.unsure
        self._stream = stream
        self._is_mcp = is_mcp
        self._on_endpoint = on_endpoint
        self._has_had_event = False

    def _new_message(self) -> Message | None:
        """None, which lets the rest of the stream pass unread, once it is known not to be MCP."""
        message = ReplyOrBatch(self._stream) if self._is_mcp else None
        if self._has_had_event:
            return message
        self._has_had_event = True
        return _FirstEvent(message, self._check_for_endpoint)

    def _check_for_endpoint(self, data: bytes) -> bytes | None:
        """Takes the first event's data. Gives what to send in its place, if anything."""
        if self.events.event != b"endpoint":
            return None
        self._is_mcp = True
        self._stream.unsure = False
        self.events.drops_torn = True
        return self._on_endpoint(data)


class _FirstEvent:
    """The first event of a `GetStream`. It may be an endpoint, and otherwise it is `message`, or with None passes."""

    def __init__(self, message: Message | None, check_for_endpoint: Callable[[bytes], bytes | None]) -> None:
        self._message = message
        self._check_for_endpoint = check_for_endpoint
        self._start = b""

    @property
    def fate(self) -> Fate:
        if self._message is not None:
            return self._message.fate
        return Fate.PASS if len(self._start) > MAX_ENDPOINT else Fate.UNKNOWN

    def feed(self, data: bytes) -> None:
        self._start += data[: MAX_ENDPOINT + 1 - len(self._start)]
        if self._message is not None:
            self._message.feed(data)

    def finish(self, torn: bool = False) -> Outcome:
        if len(self._start) <= MAX_ENDPOINT and not torn:
            new_endpoint = self._check_for_endpoint(self._start)
            if new_endpoint:
                return Replaced([new_endpoint])
        if self._message is None:
            return PASSED
        return self._message.finish(torn)

    def close(self) -> None:
        if self._message is not None:
            self._message.close()
