"""What a server sends as one unit: a message, or in 2025-03-26 a batch of them.

`ReplyOrBatch` tells the two apart by the first byte. A `Batch` gives each of its messages to a `Reply` of its own.
Both are a `Message` of `wire/hold.py`, which says what `finish` may return.
"""

import logging

from mcpcap.jsonscan.items import Items, skip_value
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.jsonscan.source import Feed, Source
from mcpcap.protocol.envelope import END, Envelope
from mcpcap.protocol.reply import Reply, leave_out
from mcpcap.protocol.smallness import lowest_cap
from mcpcap.protocol.stream import Stream
from mcpcap.wire.hold import DROPPED, PASSED, Fate, Held, Message, Outcome, Replaced

logger = logging.getLogger("mcpcap")

# What may come before the first bracket: white space, and the bytes of a byte order mark.
_SPACE = b" \t\r\n\xef\xbb\xbf"
# A unit that starts with more of that than this is taken for a single message.
_MOST_SPACE = 1024
# How many messages a batch may hold beyond the calls that are pending. This keeps a huge array that is no batch
# from being read message by message.
MAX_UNASKED = 1000


class ReplyOrBatch:
    """One unit. If our own code fails on it, the calls that it may answer get an error, and the stream goes on."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._message: Message | None = None
        self._start = b""
        """What has arrived while it isn't known whether this is a batch."""
        self._size = 0
        self._fault: Exception | None = None

    @property
    def fate(self) -> Fate:
        return Fate.UNKNOWN if self._message is None else self._message.fate

    def feed(self, data: bytes) -> None:
        self._size += len(data)
        if self._fault is None:
            try:
                self._feed(data)
            except Exception as fault:
                self._fault = fault

    def _feed(self, data: bytes) -> None:
        if self._message is not None:
            self._message.feed(data)
            return
        start = self._start + data
        first_byte = start[:_MOST_SPACE].lstrip(_SPACE)[:1]
        if not first_byte and len(start) < _MOST_SPACE:
            self._start = start
            return
        # An error page, or a body that may not be MCP, can be an array without being a batch.
        may_be_batch = not (self._stream.http_error or self._stream.unsure)
        if first_byte == b"[" and may_be_batch:
            self._message = Batch(self._stream)
        else:
            self._message = Reply(self._stream)
        self._start = b""
        self._message.feed(start)

    def finish(self, torn: bool = False) -> Outcome:
        if self._fault is not None:
            return self._after_fault()
        if self._message is None:
            # It was only white space.
            return DROPPED if torn else PASSED
        try:
            return self._message.finish(torn)
        except Exception as fault:
            self._fault = fault
            return self._after_fault()

    def _after_fault(self) -> Outcome:
        """It passes only if that is known to be safe. Otherwise its calls get errors."""
        logger.error("mcpcap: internal error", exc_info=self._fault)
        is_small = self.fate is Fate.UNKNOWN and self._size <= lowest_cap(self._stream.candidate_calls())
        if self.fate is Fate.PASS or is_small:
            return PASSED
        return Replaced(self._stream.fail(f"mcpcap failed with {type(self._fault).__name__}"))

    def close(self) -> None:
        if self._message is not None:
            self._message.close()


class Batch:
    """Each result in it has a cap of its own. If one message is replaced, the array is written anew."""

    def __init__(self, stream: Stream) -> None:
        self.fate = Fate.UNKNOWN
        self._stream = stream
        self._candidates = stream.candidate_calls()
        self._size = 0
        self._start = b""
        self._messages: list[bytes] = []
        """Those read so far, each as it is to be sent."""
        self._held: Held | None = None
        """The message that is arriving."""
        self._unreadable: str | None = None
        """Why the array can't be read, if so."""
        self._feed = Feed(self._read)

    async def _read(self, source: Source) -> None:
        await source.start()
        items = Items(source)
        while await items.next():
            if items.index > len(self._candidates) + MAX_UNASKED:
                raise Unreadable(f"it is a batch of more than {MAX_UNASKED:,} messages")
            if await source.peek() != b"{":
                raise source.unexpected("an object")
            await self._read_message(source)
        await source.finish()

    async def _read_message(self, source: Source) -> None:
        reply = Reply(self._stream)
        held = Held(self._stream.server.services.store.spool(), reply)
        self._held = held
        pieces: list[bytes] = []

        def push(data: bytes) -> None:
            pieces.extend(held.push(data, data))
            if reply.fate is Fate.REPLACE:
                self.fate = Fate.REPLACE

        def replaced(messages: list[bytes]) -> list[bytes]:
            self.fate = Fate.REPLACE
            return [b",".join(messages)]

        with source.tap(push):
            await skip_value(source)
        pieces += held.finish(replaced)
        message = b"".join(pieces)
        if message:
            self._messages.append(message)

    def feed(self, data: bytes) -> None:
        self._size += len(data)
        self._start += data[: END - len(self._start)]
        if self._unreadable is None:
            try:
                self._feed.feed(data)
            except Unreadable as cause:
                self._unreadable = str(cause)

    def finish(self, torn: bool = False) -> Outcome:
        if self._unreadable is None:
            try:
                self._feed.end()
            except Unreadable as cause:
                self._unreadable = str(cause)
        if self._unreadable is not None:
            return self._finish_unreadable(torn)
        if self.fate is Fate.REPLACE:
            return self._as_array()
        return PASSED

    def _finish_unreadable(self, torn: bool) -> Outcome:
        if torn:
            return DROPPED
        if self.fate is not Fate.REPLACE and not self._may_be_over_cap():
            return PASSED
        if self._is_noise():
            return leave_out(self._size, self._unreadable)
        self._messages += self._stream.fail(f"it is over the cap, and {self._unreadable}")
        return self._as_array()

    def _may_be_over_cap(self) -> bool:
        cut_calls = [call for call in self._candidates if call.is_cut]
        return bool(cut_calls) and self._size > lowest_cap(cut_calls)

    def _as_array(self) -> Outcome:
        """JSON-RPC has no empty batch, so with no message nothing is sent."""
        if not self._messages:
            return DROPPED
        return Replaced([b"[" + b",".join(self._messages) + b"]"])

    def _is_noise(self) -> bool:
        """Whether it only looks like a batch, as does a line that starts with `[INFO]`, or a printed list."""
        first = Envelope()
        first.read_start(self._start.lstrip(_SPACE)[1:])
        return self._stream.is_shared and not (first.is_json_rpc or first.body == b"result")

    def close(self) -> None:
        self._feed.close()
        if self._held is not None:
            self._held.close()
