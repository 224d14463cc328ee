"""One message from a server: whether it passes, and what replaces it if not.

A small message is only looked at from its two ends. Once it is too long to be surely within the limits, a `Cutter`
scans it. Its fate stays unknown, and the framing holds its bytes, until the cutter is certain that it must be cut or no
call that it may answer is capped. At its end it is matched to its call, and gets its outcome.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from mcpcap.common.marker import Advice
from mcpcap.cut.cutter import Cutter
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.protocol import exact, tool_list
from mcpcap.protocol.calls import Call, Kind, id_key
from mcpcap.protocol.envelope import END, Envelope
from mcpcap.protocol.smallness import Smallness
from mcpcap.protocol.stream import Stream
from mcpcap.protocol.turn import after_spending
from mcpcap.rules.settings import Settings
from mcpcap.wire.hold import DROPPED, PASSED, Fate, Outcome, Replaced

logger = logging.getLogger("mcpcap")

# First keys of the results of resources/read, prompts/get and the other lists.
_OTHER_RESULTS = (b"contents", b"messages", b"resources", b"resourceTemplates", b"prompts")
_TASK_ID = re.compile(rb'"taskId"\s*:\s*("(?:[^"\\]|\\.)*")')


def leave_out(size: int, cause: str | None) -> Outcome:
    """For long noise that starts like JSON. It isn't passed on, since a reply could hide behind what can't be read."""
    logger.warning("mcpcap: left out a line of %s bytes that is no JSON-RPC message: %s", f"{size:,}", cause)
    return DROPPED


class Reply:
    def __init__(self, stream: Stream) -> None:
        self.fate = Fate.UNKNOWN
        self._stream = stream
        self._envelope = Envelope()
        self._candidates = stream.candidate_calls()
        """The calls that it may answer."""
        self._smallness = Smallness(self._candidates)
        self._pieces: list[bytes] | None = []
        """All of it, while it is small or may be a tool list."""
        self._end = b""
        self._cutter: Cutter | None = None
        self._unreadable: str | None = None
        """Why it can't be cut."""

    def feed(self, data: bytes) -> None:
        was_small = self._smallness.is_small
        self._smallness.add(data)
        self._end = data[-END:] if len(data) >= END else (self._end + data)[-END:]
        if self._pieces is not None:
            self._pieces.append(data)
        if self._smallness.is_small:
            return
        if was_small:
            data = b"".join(self._pieces or ())
            self._start_scan(data[: self._smallness.most_bytes])
        if self._cutter is not None and self._unreadable is None:
            with self._catching_faults():
                self._cutter.feed(data)
        self._update_fate()

    def finish(self, torn: bool = False) -> Outcome:
        whole = None if self._pieces is None else b"".join(self._pieces)
        self._read_to_end(whole)
        if torn and self._may_drop() and self._is_incomplete(whole):
            return DROPPED
        call = None if self._is_noise() else self._stream.answered(self._envelope)
        if call is not None and (outcome := self._settle(call, whole)):
            return outcome
        if self._cutter is not None:
            return self._finish_scanned(self._cutter, call)
        if call is not None:
            # It is small, so to count all of it is near enough.
            call.end(min(self._smallness.size, self._smallness.most_bytes))
        return PASSED

    def close(self) -> None:
        if self._cutter is not None:
            self._cutter.close()

    def _start_scan(self, start: bytes) -> None:
        """It is too long to pass unread: narrow down what it may be, and start to scan it if that may be cut."""
        envelope, stream = self._envelope, self._stream
        envelope.read_start(start)
        self._candidates = stream.candidate_calls(envelope)
        others = [call for call in self._candidates if call.kind in (Kind.OTHER, Kind.RESOURCE)]
        if others and envelope.first_key in _OTHER_RESULTS:
            self._candidates = others
        capped = [call for call in self._candidates if call.is_capped]
        if capped:
            possible = dict.fromkeys(each for call in capped for each in (call.settings, call.tightest_settings))
            self._cutter = Cutter(list(possible), stream.draft, is_plain=stream.http_error and not envelope.jsonrpc)

    def _update_fate(self) -> None:
        """Once the fate is to replace it, the framing drops the bytes that it has held, and holds no more."""
        must_be_cut = self._cutter is not None and self._cutter.must_be_cut
        may_be_tool_list = any(call.lists_tools for call in self._candidates)
        if must_be_cut or not may_be_tool_list or self._smallness.size > tool_list.MAX_LIST:
            self._pieces = None
        cannot_pass = must_be_cut or (self._unreadable is not None and self._holds_outcome())
        if self._pieces is None and not any(call.is_cut for call in self._candidates):
            self.fate = Fate.PASS
        elif cannot_pass and all(call.is_cut for call in self._candidates):
            self.fate = Fate.REPLACE

    def _read_to_end(self, whole: bytes | None) -> None:
        envelope = self._envelope
        if whole is not None and self._smallness.is_small:
            envelope.read_start(whole)
        envelope.read_end(self._end)
        if self._cutter is None:
            return
        if self._unreadable is None:
            with self._catching_faults():
                self._cutter.end()
        template = self._cutter.message.template
        envelope.id = envelope.id or template.value(b"id")
        envelope.jsonrpc = envelope.jsonrpc or template.value(b"jsonrpc")

    def _settle(self, call: Call, whole: bytes | None) -> Outcome | None:
        """The call has its answer. Gives the outcome if that is our own answer or a tool list, and so needs no cut."""
        stream = self._stream
        stream.settle(call)
        if answer := stream.our_answer(call, self._envelope, whole):
            return Replaced([answer])
        if whole is None:
            return None
        if call.lists_tools:
            with self._catching_faults():
                rewritten = tool_list.rewrite(whole, call, stream.server)
                return Replaced([rewritten]) if rewritten else PASSED
        if call.tool is not None and (task := _TASK_ID.search(whole, 0, END)):
            stream.server.tasks.add(id_key(exact.loads(task[1])), call)
        return None

    def _finish_scanned(self, cutter: Cutter, call: Call | None) -> Outcome:
        call = call or self._unasked_call(cutter)
        if self.fate is Fate.REPLACE and not (call and call.is_cut):
            # The rules changed while it arrived. Its bytes are gone, so it is cut by the earlier ones.
            call = self._candidates[-1]
        if call is not None and call.is_capped and self._unreadable is None:
            with self._catching_faults():
                return self._cut(cutter, call)
        if call is not None:
            call.end()
        return PASSED if self._unreadable is None else self._refuse(call)

    def _unasked_call(self, cutter: Cutter) -> Call | None:
        """The call for a message that names none of ours, if it has the shape of a tool's outcome."""
        stream = self._stream
        if not cutter.message.is_outcome or not stream.candidate_calls(self._envelope):
            return None
        if task := cutter.message.template.value(b"params", b"taskId"):
            return stream.server.tasks.get(id_key(exact.loads(task))) or stream.stranger()
        if stream.http_error:
            # An HTTP error answers a whole batch.
            for call in self._candidates:
                if call.tool is not None:
                    return call
        return stream.stranger(self._envelope.id)

    def _cut(self, cutter: Cutter, call: Call) -> Outcome:
        settings, server = call.settings_now, self._stream.server
        if cutter.fits(settings):
            call.end(cutter.shown(settings) if call.turn else 0)
            return PASSED
        advice = Advice(
            reader=server.identity.reader if settings.names_reader else None,
            hint=settings.hint,
            can_narrow=call.can_narrow,
            names_file=settings.retrieval == "both" and server.services.beside_client,
            ran_command=call.ran_command,
            for_turn=_lost_budget_to_turn(cutter, call),
        )
        cut = cutter.cut(settings, advice)
        call.end(cut.shown)
        self._stream.report(call, cut)
        return Replaced([cut.message]) if call.is_cut else PASSED

    def _refuse(self, call: Call | None) -> Outcome:
        """It can't be cut. It passes only if it is known not to need that."""
        if self.fate is Fate.PASS or (self._stream.unsure and call is None):
            return PASSED
        if self._is_noise():
            return leave_out(self._smallness.size, self._unreadable)
        is_cut = call is not None and call.is_cut
        if self._envelope.is_from_server:
            return DROPPED if is_cut else PASSED
        cause = f"it is too long to pass unread, and {self._unreadable}"
        if self._envelope.id is None and (call is None or call.id is None):
            return Replaced(self._stream.fail(cause))
        return Replaced(self._stream.fail(cause, call)) if is_cut else PASSED

    def _holds_outcome(self) -> bool:
        has_its_shape = self._cutter is not None and self._cutter.message.is_outcome
        return has_its_shape or self._stream.answered(self._envelope) is not None

    def _is_noise(self) -> bool:
        # A reply that breaks off before its `id` shows what it is only by its shape.
        has_result = self._envelope.body == b"result" and self._cutter is not None and self._cutter.message.is_outcome
        return self._stream.is_shared and not (self._envelope.is_json_rpc or has_result)

    def _may_drop(self) -> bool:
        return self.fate is Fate.REPLACE or (self.fate is Fate.UNKNOWN and not self._stream.unsure)

    def _is_incomplete(self, whole: bytes | None) -> bool:
        return self._unreadable is not None or (whole is not None and not exact.loads(whole))

    @contextmanager
    def _catching_faults(self) -> Iterator[None]:
        try:
            yield
        except Unreadable as cause:
            self._unreadable = str(cause)
        except Exception as fault:
            # Even a fault of ours must neither let the raw bytes pass nor hang the call.
            logger.exception("mcpcap: internal error")
            self._unreadable = f"mcpcap failed with {type(fault).__name__}"


def _lost_budget_to_turn(cutter: Cutter, call: Call) -> bool:
    """Whether more of a result that is over its cap would be shown, were it the first of its turn."""
    now, alone = call.settings_now, after_spending(call.settings, 0)
    return now != alone and (_budget_once_cut(now) < _budget_once_cut(alone) or cutter.fits(alone))


def _budget_once_cut(settings: Settings) -> int:
    return settings.cut_size(settings.limits().likely_size)
