"""A request of the client that awaits its answer, and the JSON-RPC messages with which we answer one ourselves."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from mcpcap.common.cancellation import Cancellation
from mcpcap.protocol import exact
from mcpcap.protocol.turn import Turn, after_spending
from mcpcap.rules.settings import Settings

METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603


class Kind(Enum):
    TOOL = auto()
    """Its answer holds a tool's outcome."""
    RESOURCE = auto()
    """Its answer holds a resource's text, which is cut like a tool's."""
    FIRST_TOOLS = auto()
    """Its answer is the first page of the tool list, which gains the reader."""
    MORE_TOOLS = auto()
    """Its answer is a later page of that list."""
    LISTEN = auto()
    """Its stream may bring the results of tasks."""
    OTHER = auto()


_CAPPED = (Kind.TOOL, Kind.RESOURCE)


@dataclass(slots=True, eq=False)
class Call:
    id: Any
    kind: Kind
    settings: Settings
    tool: str | None = None
    can_narrow: bool = True
    """Whether the model could ask for less, which it can't of a tool that it gave no arguments."""
    ran_command: bool = False
    """Whether it ran a shell command, whose output head, tail and grep can narrow."""
    may_begin_task: bool = False
    turn: Turn | None = None
    """The turn that it belongs to, where turns have a budget."""
    awaited_by_turn: bool = False
    """Whether it still keeps that turn open."""
    answer: bytes | None = None
    """Our own answer, which replaces the server's answer to the ping that went in its place."""
    cancellation: Cancellation | None = None
    """Only for a call of the reader."""

    @property
    def lists_tools(self) -> bool:
        return self.kind in (Kind.FIRST_TOOLS, Kind.MORE_TOOLS)

    @property
    def is_capped(self) -> bool:
        """Whether its result is measured against a cap, as it is in a dry run too."""
        return self.kind in _CAPPED and self.settings.max_tool_result_bytes is not None

    @property
    def is_cut(self) -> bool:
        """Whether a result over the cap is really replaced."""
        return self.kind in _CAPPED and self.settings.cuts

    @property
    def settings_now(self) -> Settings:
        """The settings for its result if that came now, with what is left of the turn."""
        if self.turn is None:
            return self.settings
        return after_spending(self.settings, self.turn.spent)

    @property
    def tightest_settings(self) -> Settings:
        """The settings for its result if the other calls of its turn used all the budget first."""
        if self.turn is None:
            return self.settings
        return after_spending(self.settings, math.inf)

    def join(self, turn: Turn) -> None:
        self.turn = turn
        self.awaited_by_turn = True
        turn.begin_call()

    def end(self, shown: int = 0) -> None:
        """Tell its turn that its result showed this many bytes, or with 0 that none is expected any more.

        This may happen twice, since a result that was given up on can still come on a resumed stream.
        """
        if self.turn is None:
            return
        if shown:
            self.turn.spend(shown)
        if self.awaited_by_turn:
            self.awaited_by_turn = False
            self.turn.end_call()


def id_key(id: Any) -> Hashable:
    """Equal for ids that are equal as JSON: a server may echo 1.0 as 1."""
    if isinstance(id, exact.Number):
        return float(id.text)
    return id if isinstance(id, str | int | float) else None


def result(id: Any, value: dict[str, Any]) -> bytes:
    return exact.dumps({"jsonrpc": "2.0", "id": id, "result": value})


def error(id: Any, code: int, message: str) -> bytes:
    """Where the id isn't known it is left out: no revision of MCP allows null."""
    reply: dict[str, Any] = {"jsonrpc": "2.0"}
    if id_key(id) is not None:
        reply["id"] = id
    reply["error"] = {"code": code, "message": message}
    return exact.dumps(reply)
