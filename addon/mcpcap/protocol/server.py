"""One MCP server as the core sees it, and one client's conversation with it."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from mcpcap.common.caller import Caller
from mcpcap.common.cancellation import Cancellation
from mcpcap.common.cut_entry import CutEntry
from mcpcap.common.limits import Limits
from mcpcap.common.recent import Recent
from mcpcap.cut.originals import Draft, DraftKind
from mcpcap.protocol.calls import Call, id_key
from mcpcap.protocol.identity import Identity
from mcpcap.protocol.programs import all_calls_are_scripts
from mcpcap.protocol.turn import Turn
from mcpcap.rules.match import ServerRule
from mcpcap.rules.settings import Settings
from mcpcap.wire.hold import Spool

# Far more calls of the reader than a client has under way at once.
MAX_READINGS = 128


class _Keeping(Protocol):
    def draft(self, kind: DraftKind, caller: Caller | None) -> Draft: ...
    def log_cut(self, entry: CutEntry) -> None: ...
    def spool(self) -> Spool: ...


class _Answering(Protocol):
    def call(
        self, arguments: object, limits: Limits, page: int | None, *, caller: Caller | None, cancellation: Cancellation
    ) -> Mapping[str, Any]: ...


class _Counting(Protocol):
    def call(self, server: str, tool: str) -> None: ...
    def cut(self, server: str, tool: str, before: int, after: int, sample: bytes) -> None: ...


class Services(Protocol):
    """All the I/O that the core needs, which the transport brings."""

    @property
    def store(self) -> _Keeping: ...
    @property
    def reader(self) -> _Answering: ...
    @property
    def stats(self) -> _Counting: ...
    @property
    def beside_client(self) -> bool: ...


class ListedTool(NamedTuple):
    """What the server's tool list says of a tool."""

    read_only: bool = False
    declared_chars: int | None = None
    has_widget: bool = False
    """Whether a client with MCP Apps shows its result in a widget."""
    is_for_widgets: bool = False
    """Whether such a client hides it from its model, so that only a widget can call it."""


@dataclass(slots=True)
class Server:
    identity: Identity
    rule: Callable[[], ServerRule]
    """Asked for each call, since the rules can change."""
    services: Services
    tasks: Recent[Hashable, Call] = field(default_factory=Recent)
    """The call that began each task. Its result comes later, perhaps on another connection."""
    tools: Recent[str, ListedTool] = field(default_factory=Recent)
    has_listed_tools: bool = False
    turns: Recent[Hashable, Turn] = field(default_factory=Recent)
    """The latest of each client."""


@dataclass(slots=True)
class Conversation:
    """A session, a 2024-11-05 stream, a stdio process, or failing those a single POST."""

    server: Server
    client: str | None = None
    runs_widgets: bool = False
    """Whether the client declared the extension for MCP Apps."""
    pending: Recent[Hashable, Call] = field(default_factory=Recent)
    origin: Hashable = field(default_factory=object)
    """Equal for the conversations of one client, where each POST is a conversation of its own."""
    readings: Recent[Hashable, Cancellation] = field(default_factory=lambda: Recent(MAX_READINGS))
    """How to stop each of the latest calls of the reader, by its id. To stop one that has ended does nothing."""
    caller: Caller | None = None
    """On the 2024-11-05 transport, where the event stream and the POSTs may each carry a part of the credentials."""

    def settings_for_unseen_call(self) -> Settings:
        """For a result whose call we couldn't read, or that was made before this process began."""
        settings = self.server.rule().settings(None, self.client)
        return settings.with_only_cap(None) if settings.cuts and all_calls_are_scripts(settings) else settings

    def turn(self) -> Turn:
        """The one that a call made now belongs to."""
        key = self.origin, self.client
        turn = self.server.turns.get(key)
        if turn is None or turn.is_over:
            turn = Turn()
        return self.server.turns.add(key, turn)

    def settle(self, call: Call) -> None:
        if self.pending.get(id_key(call.id)) is call:
            del self.pending[id_key(call.id)]

    def cancel(self, key: Hashable) -> None:
        """The client no longer wants an answer to the call that has this key."""
        if call := self.pending.pop(key, None):
            call.end()
        if reading := self.readings.pop(key, None):
            reading.cancel()

    def stop_reading(self) -> None:
        """The conversation has ended, so no answer of the reader could reach the client."""
        for reading in list(self.readings.values()):
            reading.cancel()
