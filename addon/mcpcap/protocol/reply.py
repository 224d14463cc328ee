"""One message from a server: whether it passes, and what replaces it if not."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from mcpcap.common.marker import Advice
from mcpcap.cut.abridger import Abridger
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.protocol import exact, tool_list
from mcpcap.protocol.calls import Call, Kind, id_key
from mcpcap.protocol.envelope import END, Envelope
from mcpcap.protocol.stream import Stream
from mcpcap.protocol.turn import after_spending
from mcpcap.rules.settings import Settings
from mcpcap.wire.hold import Fate

logger = logging.getLogger("mcpcap")

# With no cap in force, a message is looked at after this many bytes, to let it through.
_UNCAPPED_LOOK = 64 * 1024
# First keys of the results of resources/read, prompts/get and the other lists.
_OTHER_RESULTS = (b"contents", b"messages", b"resources", b"resourceTemplates", b"prompts")
_TASK_ID = re.compile(rb'"taskId"\s*:\s*("(?:[^"\\]|\\.)*")')


def lowest_cap(calls: list[Call]) -> int:
    """A message no longer than this is within its cap, whichever of the calls it answers."""
    return min(_unread_within(calls))


def _unread_within(calls: list[Call]) -> tuple[int, int]:
    """A message passes unread while it has no more bytes and no more lines than these, whichever call it answers."""
    sizes, lines = [], [sys.maxsize]
    for call in calls:
        if call.is_capped:
            limits = call.tightest_settings.limits(failed=True)
            sizes.append(limits.surely_within_but_lines)
            lines.append(limits.lines or sys.maxsize)
    return min(sizes, default=_UNCAPPED_LOOK), min(lines)


def _most_lines(written: bytes) -> int:
    """A line ends with an escape, or in a plain body with itself. A client may put a blank line between blocks."""
    return written.count(b"\\") + written.count(b"\n") + 2 * written.count(b"{")


def _lost_room_to_turn(abridger: Abridger, call: Call) -> bool:
    """Whether more of a result that is over its cap would be shown, were it the first of its turn."""
    now, alone = call.settings_now, after_spending(call.settings, 0)
    return now != alone and (_room_once_cut(now) < _room_once_cut(alone) or abridger.fits(alone))


def _room_once_cut(settings: Settings) -> int:
    return settings.cut_size(settings.limits().likely_size)


def leave_out(size: int, cause: str | None) -> list[bytes]:
    """For long noise that starts like JSON. It isn't passed on, since a reply could hide behind what can't be read."""
    logger.warning("mcpcap: left out a line of %s bytes that is no JSON-RPC message: %s", f"{size:,}", cause)
    return []


class Reply:
    def __init__(self, stream: Stream) -> None:
        self.fate = Fate.UNKNOWN
        self._stream = stream
        self._envelope = Envelope()
        self._candidates = stream.candidate_calls()
        self._small, self._line_limit = _unread_within(self._candidates)
        self._size, self._lines = 0, 1
        self._pieces: list[bytes] | None = []
        """All of it, while it is small or may be a tool list."""
        self._end = b""
        self._abridger: Abridger | None = None
        self._unreadable: str | None = None

    def feed(self, data: bytes) -> None:
        was_small = self._size <= self._small
        self._size += len(data)
        if self._line_limit < sys.maxsize and self._size <= self._small:
            self._lines += _most_lines(data)
            if self._lines > self._line_limit:
                self._small = self._size - 1
        self._end = data[-END:] if len(data) >= END else (self._end + data)[-END:]
        if self._pieces is not None:
            self._pieces.append(data)
        if self._size <= self._small:
            return
        if was_small:
            data = b"".join(self._pieces or ())
            self._look(data[: self._small])
        if self._abridger is not None and self._unreadable is None:
            with self._reading():
                self._abridger.feed(data)
        self._decide()

    def _look(self, start: bytes) -> None:
        """It is too long to pass unread: narrow down what it may be, and start to scan it if that may be cut."""
        envelope, stream = self._envelope, self._stream
        envelope.read_start(start)
        self._candidates = stream.candidate_calls(envelope)
        others = [call for call in self._candidates if call.kind in (Kind.OTHER, Kind.RESOURCE)]
        if others and envelope.first_key in _OTHER_RESULTS:
            self._candidates = others
        if capped := [call for call in self._candidates if call.is_capped]:
            possible = {each: None for call in capped for each in (call.settings, call.tightest_settings)}
            plain = stream.http_error and not envelope.jsonrpc
            self._abridger = Abridger(list(possible), stream.draft, plain)

    def _decide(self) -> None:
        over = self._abridger is not None and self._abridger.is_over
        if over or self._size > tool_list.MAX_LIST or not any(call.lists_tools for call in self._candidates):
            self._pieces = None
        if self._pieces is None and not any(call.is_cut for call in self._candidates):
            self.fate = Fate.PASS
        elif all(call.is_cut for call in self._candidates) and (over or (self._unreadable and self._holds_outcome())):
            self.fate = Fate.REPLACE

    def _holds_outcome(self) -> bool:
        shaped = self._abridger is not None and self._abridger.has_parts
        return shaped or self._stream.answered(self._envelope) is not None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Unreadable as cause:
            self._unreadable = str(cause)
        except Exception as fault:
            # Even a fault of ours must neither let the raw bytes pass nor hang the call.
            logger.exception("mcpcap: internal error")
            self._unreadable = f"mcpcap failed with {type(fault).__name__}"

    def finish(self, torn: bool = False) -> list[bytes] | None:
        whole = None if self._pieces is None else b"".join(self._pieces)
        self._read_to_end(whole)
        if torn and self._may_drop() and (self._unreadable or (whole is not None and not exact.loads(whole))):
            return []
        call = None if self._is_noise() else self._stream.answered(self._envelope)
        if call is not None:
            self._stream.settle(call)
            if answer := self._stream.our_answer(call, self._envelope, whole):
                return [answer]
            if call.lists_tools and whole is not None:
                with self._reading():
                    return [listed] if (listed := tool_list.rewrite(whole, call, self._stream.server)) else None
            if call.tool is not None and whole is not None and (task := _TASK_ID.search(whole, 0, END)):
                self._stream.server.tasks.add(id_key(exact.loads(task[1])), call)
        if self._abridger is None:
            if call is not None:
                # It is small, so to count all of it is near enough.
                call.end(min(self._size, self._small))
            return None
        call = call or self._unasked(self._abridger)
        if self.fate is Fate.REPLACE and not (call and call.is_cut):
            # The rules changed while it arrived. Its bytes are gone, so it is cut by the earlier ones.
            call = self._candidates[-1]
        if call is not None and call.is_capped and self._unreadable is None:
            with self._reading():
                return self._cut(self._abridger, call)
        if call is not None:
            call.end()
        return None if self._unreadable is None else self._refuse(call)

    def _read_to_end(self, whole: bytes | None) -> None:
        if whole is not None and self._size <= self._small:
            self._envelope.read_start(whole)
        self._envelope.read_end(self._end)
        if self._abridger is not None:
            if self._unreadable is None:
                with self._reading():
                    self._abridger.end()
            self._envelope.id = self._envelope.id or self._abridger.template.value(b"id")
            self._envelope.jsonrpc = self._envelope.jsonrpc or self._abridger.template.value(b"jsonrpc")

    def _is_noise(self) -> bool:
        # A reply that breaks off before its `id` shows what it is only by its shape.
        has_result = self._envelope.body == b"result" and self._abridger is not None and self._abridger.has_parts
        return self._stream.is_shared and not (self._envelope.is_json_rpc or has_result)

    def _may_drop(self) -> bool:
        return self.fate is Fate.REPLACE or (self.fate is Fate.UNKNOWN and not self._stream.unsure)

    def _unasked(self, abridger: Abridger) -> Call | None:
        """The call for a message that names none of ours, if it has the shape of a tool's outcome."""
        stream = self._stream
        if not (abridger.has_parts and stream.candidate_calls(self._envelope)):
            return None
        if task := abridger.template.value(b"params", b"taskId"):
            return stream.server.tasks.get(id_key(exact.loads(task))) or stream.stranger()
        # An HTTP error answers a whole batch.
        batched = (call for call in self._candidates if stream.http_error and call.tool is not None)
        return next(batched, None) or stream.stranger(self._envelope.id)

    def _cut(self, abridger: Abridger, call: Call) -> list[bytes] | None:
        settings, server = call.settings_now, self._stream.server
        if abridger.fits(settings):
            call.end(abridger.shown(settings) if call.turn else 0)
            return None
        advice = Advice(
            server.identity.reader if settings.names_reader else None,
            settings.hint,
            call.can_narrow,
            names_file=settings.retrieval == "both" and server.services.beside_client,
            ran_command=call.ran_command,
            for_turn=_lost_room_to_turn(abridger, call),
        )
        cut = abridger.cut(settings, advice)
        call.end(cut.shown)
        self._stream.report(call, cut)
        return [cut.message] if call.is_cut else None

    def _refuse(self, call: Call | None) -> list[bytes] | None:
        """It can't be cut. It passes only if it is known not to need that."""
        is_cut = call is not None and call.is_cut
        if self.fate is Fate.PASS or (self._stream.unsure and call is None):
            return None
        if self._is_noise():
            return leave_out(self._size, self._unreadable)
        if self._envelope.is_from_server:
            return [] if is_cut else None
        cause = f"it is too long to pass unread, and {self._unreadable}"
        if self._envelope.id is None and (call is None or call.id is None):
            return self._stream.fail(cause)
        return self._stream.fail(cause, call) if is_cut else None

    def close(self) -> None:
        if self._abridger is not None:
            self._abridger.close()
