"""An HTTP response from an MCP server, from its encoded bytes to what the client is sent."""

import logging
from collections.abc import Callable

from mcpcap.common.printable import printable
from mcpcap.protocol.batch import ReplyOrBatch
from mcpcap.protocol.stream import Stream
from mcpcap.wire.body import Body
from mcpcap.wire.encoding import BadEncoding, Decoder, is_encoded
from mcpcap.wire.events import Events
from mcpcap.wire.hold import Fate, Framing, Message

logger = logging.getLogger("mcpcap")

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
        self._answers_calls = stream.is_awaited and not stream.is_shared

    def feed(self, chunk: bytes) -> list[bytes]:
        """An empty chunk is the end."""
        if not chunk:
            return [] if self._failed else self._end()
        output: list[bytes] = []
        try:
            for piece in self.decoder.decode(chunk) if self.decoder else (chunk,):
                output += self._framing.feed(piece)
        except BadEncoding as cause:
            # A shared stream goes on, and whatever it brings now fails the calls made since.
            if not self._failed or self._stream.is_awaited:
                output += self._framing.frame(self._stream.fail(str(cause)))
            self._failed = True
            self.close()
        return output

    def _end(self) -> list[bytes]:
        torn = self.decoder is not None and self.decoder.is_unfinished
        output = self._framing.end(torn)
        # Most clients don't miss the checksum of a body that has brought all their answers.
        self.broke_off = torn and (self._stream.is_awaited or not self._answers_calls)
        if self.broke_off:
            server = printable(self._stream.server.identity.label)
            logger.warning("mcpcap: a compressed reply from %s broke off", server)
        return output

    def close(self) -> None:
        self._framing.close()


def post_framing(stream: Stream, is_event_stream: bool) -> Framing:
    spool = stream.server.services.store.spool
    return Events(lambda: ReplyOrBatch(stream), spool) if is_event_stream else Body(ReplyOrBatch(stream), spool())


class GetStream:
    """An event stream that a client opened. It is MCP if its request said so, or if its first event is `endpoint`."""

    def __init__(self, stream: Stream, is_mcp: bool, on_endpoint: Callable[[bytes], bytes | None]) -> None:
        """`on_endpoint` gets the URL for the client's POSTs, and may give another to send in its place."""
        self.events = Events(self._new_message, stream.server.services.store.spool)
        self.events.drops_torn = not stream.unsure
        self._stream = stream
        self._is_mcp = is_mcp
        self._on_endpoint = on_endpoint
        self._opened = False

    def _new_message(self) -> Message | None:
        message = ReplyOrBatch(self._stream) if self._is_mcp else None
        if self._opened:
            return message
        self._opened = True
        return _FirstEvent(message, self._first_event)

    def _first_event(self, data: bytes) -> bytes | None:
        if self.events.event != b"endpoint":
            return None
        self._is_mcp, self._stream.unsure, self.events.drops_torn = True, False, True
        return self._on_endpoint(data)


class _FirstEvent:
    def __init__(self, message: Message | None, look: Callable[[bytes], bytes | None]) -> None:
        self._message = message
        self._look = look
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

    def finish(self, torn: bool = False) -> list[bytes] | None:
        if len(self._start) <= MAX_ENDPOINT and not torn and (endpoint := self._look(self._start)):
            return [endpoint]
        return self._message.finish(torn) if self._message else None

    def close(self) -> None:
        if self._message is not None:
            self._message.close()
