"""One stream of messages from a server, and the calls that they may answer."""

import logging
import time
from collections.abc import Callable, Hashable

from mcpcap.common.caller import Caller
from mcpcap.common.cut_entry import CutEntry
from mcpcap.common.printable import printable
from mcpcap.common.sizes import human
from mcpcap.cut.cutter import Cut
from mcpcap.cut.originals import Draft, DraftKind
from mcpcap.protocol import exact
from mcpcap.protocol.calls import INTERNAL_ERROR, METHOD_NOT_FOUND, Call, Kind, error, id_key
from mcpcap.protocol.envelope import Envelope
from mcpcap.protocol.limit_applied import limit_applied
from mcpcap.protocol.server import Conversation

logger = logging.getLogger("mcpcap")

# So much of what the model is shown serves to estimate tokens by.
_SAMPLE_BYTES = 4096


class Stream:
    def __init__(
        self,
        conversation: Conversation,
        calls: list[Call] | None = None,
        comment: Callable[[str], object] | None = None,
        caller: Caller | None = None,
    ) -> None:
        """`calls` are those of the POST that this stream answers. Without them it is shared by the conversation.

        `comment` is told what the log is told. `caller` is who asked for the stream.
        """
        self.conversation = conversation
        self.server = conversation.server
        self.http_error = False
        """The body may then be any text."""
        self.unsure = False
        """It may not be MCP at all, so only what has the shape of a tool's outcome is touched."""
        self.is_shared = calls is None
        """What is no JSON-RPC is then noise, such as a server's debug output, and answers no call."""
        self._pending: dict[Hashable, Call] = (
            conversation.pending if calls is None else {id_key(call.id): call for call in calls}
        )
        self._only = calls[0] if calls and len(calls) == 1 else None
        self._comment = comment
        self._caller = caller

    @property
    def is_awaited(self) -> bool:
        """Whether a call still waits for an answer on this stream."""
        return bool(self._pending)

    def stranger(self, id: bytes | None = None) -> Call:
        """Stands for a call that we never saw. Its result gets the server's settings."""
        return Call(_parsed_id(id), Kind.TOOL, self.conversation.settings_for_unseen_call())

    def answered(self, envelope: Envelope) -> Call | None:
        """The pending call that a message answers. The reply to a POST of one call answers it, whatever its id."""
        if envelope.is_from_server:
            return None
        if self._only is not None:
            return self._only
        return self._pending.get(id_key(_parsed_id(envelope.id)))

    def candidate_calls(self, envelope: Envelope | None = None) -> list[Call]:
        """The calls whose outcome a message may hold, going by what is known of it."""
        if envelope is None:
            if self._only is not None and self._only.kind is not Kind.LISTEN:
                return [self._only]
            return [*self._pending.values(), *self._task_candidates()]
        if self.is_shared and envelope.is_text:
            return []
        if self.unsure and not envelope.jsonrpc and envelope.body not in (b"result", b"error"):
            return []
        if envelope.is_from_server:
            return self._task_candidates() if envelope.method in (None, b'"notifications/tasks"') else []
        if call := self.answered(envelope):
            return [call]
        if envelope.id is None:
            # Its id may still come, after the result.
            return [*self._pending.values(), self.stranger()]
        return [self.stranger(envelope.id)]

    def _task_candidates(self) -> list[Call]:
        """A notification may bring the result of any task, also of one that we didn't see begin."""
        return [*self.server.tasks.values(), self.stranger()]

    def draft(self, kind: DraftKind) -> Draft:
        """Begin an original of a message on this stream."""
        return self.server.services.store.draft(kind, self.conversation.caller or self._caller)

    def our_answer(self, call: Call, envelope: Envelope, message: bytes | None) -> bytes | None:
        """What replaces the server's message, if that answers a ping that went in the place of the call."""
        if call.answer is None or self._caller is None:
            return call.answer
        # A refusal can come with status 200 too, as an error or a login page. The client then gets that instead.
        reply = exact.loads(message) if message else None
        has_result = envelope.body == b"result" or exact.dig(reply, "result") is not None
        lacks_ping = exact.dig(reply, "error", "code") == METHOD_NOT_FOUND
        return call.answer if has_result or lacks_ping else None

    def settle(self, call: Call) -> None:
        """The call is answered, and no longer pending."""
        self.conversation.settle(call)
        if not self.is_shared:
            self._pending.pop(id_key(call.id), None)

    def fail(self, cause: str, call: Call | None = None) -> list[bytes]:
        """Errors for the call, or for all that are pending when it isn't known which one was answered."""
        calls = [call] if call else list(self._pending.values())
        self._log(logging.WARNING, f"refused a reply from {self._name(call)}: {cause}")
        for each in calls:
            self.settle(each)
            each.end()
        ids = [each.id for each in calls]
        if not ids and not self.is_shared:
            # The POST still needs an answer, though we couldn't read its call.
            ids = [None]
        return [error(id, INTERNAL_ERROR, f"mcpcap could not pass on the server's reply: {cause}.") for id in ids]

    def report(self, call: Call, cut: Cut) -> None:
        verb = "would cut" if call.settings.dry_run else "cut"
        self._log(logging.INFO, f"{verb} {self._name(call)} from {human(cut.before)} to {human(cut.after)}")
        if call.settings.dry_run:
            return
        label, services = self.server.identity.label, self.server.services
        sample = max(cut.texts, key=len, default=b"")[:_SAMPLE_BYTES]
        services.stats.cut(label, call.tool or "?", cut.before, cut.after, sample)
        setting, limit = limit_applied(cut, call.settings)
        entry = CutEntry(
            time=time.time(),
            client=self.conversation.client,
            server=label,
            tool=call.tool,
            bytes_before=cut.before,
            bytes_after=cut.after,
            setting=setting,
            limit=limit,
            handles=cut.handles,
        )
        services.store.log_cut(entry)

    def _name(self, call: Call | None) -> str:
        server = printable(self.server.identity.label)
        if call is None or not call.tool:
            return server
        return f"{server} {printable(call.tool)}"

    def _log(self, level: int, text: str) -> None:
        logger.log(level, "mcpcap: %s", text)
        if self._comment is not None:
            self._comment(f"mcpcap: {text}")


def _parsed_id(written: bytes | None) -> object:
    return None if written is None else exact.loads(written)
