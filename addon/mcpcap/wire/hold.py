"""What every framing does with a message: hold its bytes until it is known whether they pass or are replaced."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol


class Fate(Enum):
    UNKNOWN = auto()
    """Its bytes are held."""
    PASS = auto()
    """Its bytes are sent on as they come."""
    REPLACE = auto()
    """Its bytes are dropped, and something else is sent at its end."""


@dataclass(frozen=True, slots=True)
class Passed:
    """The message goes on as it came."""


@dataclass(frozen=True, slots=True)
class Replaced:
    messages: list[bytes]
    """They go on in its place."""


type Outcome = Passed | Replaced

PASSED = Passed()
DROPPED = Replaced([])


class Message(Protocol):
    """Decides on one message as it arrives. Once its fate is known, it stays."""

    @property
    def fate(self) -> Fate: ...

    def feed(self, data: bytes) -> None: ...

    def finish(self, torn: bool = False) -> Outcome:
        """A `torn` message ended early, and goes on only if whole."""

    def close(self) -> None: ...


class Spool(Protocol):
    """Where held bytes wait."""

    def write(self, data: bytes) -> None: ...
    def read(self) -> list[bytes]: ...
    def close(self) -> None: ...


class Framing(Protocol):
    """Bytes from the server in, bytes for the client out."""

    def feed(self, chunk: bytes) -> list[bytes]: ...
    def end(self, torn: bool = False) -> list[bytes]: ...
    def close(self) -> None: ...

    def frame(self, messages: list[bytes]) -> list[bytes]:
        """Messages of our own, as this framing sends them."""


class Held:
    """One message's bytes as they were framed."""

    def __init__(self, spool: Spool, message: Message | None = None) -> None:
        self.message = message
        self._spool: Spool | None = spool

    def push(self, framed: bytes, data: bytes = b"") -> list[bytes]:
        """`data` is the part of `framed` that belongs to the message itself. Gives what may be sent now."""
        if self.message is not None and data:
            self.message.feed(data)
        fate = Fate.UNKNOWN if self.message is None else self.message.fate
        if fate is Fate.PASS:
            return [*self.release(), framed]
        if self._spool is None:
            return []
        if fate is Fate.UNKNOWN:
            self._spool.write(framed)
        else:
            # It will be replaced, so what was held is not needed.
            self._spool.close()
            self._spool = None
        return []

    def release(self) -> list[bytes]:
        """Gives the bytes held so far, and holds no more."""
        spool, self._spool = self._spool, None
        return spool.read() if spool else []

    def finish(self, frame: Callable[[list[bytes]], list[bytes]], torn: bool = False) -> list[bytes]:
        """The rest of what is to be sent. `frame` frames a replacement."""
        try:
            if self.message is None:
                # An event with no data passes, unless it broke off.
                return frame([]) if torn else self.release()
            outcome = self.message.finish(torn)
            return frame(outcome.messages) if isinstance(outcome, Replaced) else self.release()
        finally:
            self.close()

    def close(self) -> None:
        if self.message is not None:
            self.message.close()
        if self._spool is not None:
            self._spool.close()
