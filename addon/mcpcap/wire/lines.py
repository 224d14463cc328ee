"""The stdio transport: one message a line."""

from collections.abc import Callable

from mcpcap.wire.hold import Fate, Held, Message, Spool


class Lines:
    def __init__(self, new_message: Callable[[], Message], new_spool: Callable[[], Spool]) -> None:
        self._new_message = new_message
        self._new_spool = new_spool
        self._held: Held | None = None

    @property
    def in_line(self) -> bool:
        """Whether part of a line has been given out, so that nothing else may be sent yet."""
        return self._held is not None and self._held.message is not None and self._held.message.fate is Fate.PASS

    def feed(self, chunk: bytes) -> list[bytes]:
        output: list[bytes] = []
        start = 0
        while start < len(chunk):
            newline = chunk.find(b"\n", start)
            end = len(chunk) if newline < 0 else newline + 1
            if self._held is None:
                self._held = Held(self._new_spool(), self._new_message())
            piece, start = chunk[start:end], end
            output += self._held.push(piece, piece.removesuffix(b"\n"))
            if newline >= 0:
                output += self.end()
        return output

    def end(self) -> list[bytes]:
        held, self._held = self._held, None
        return held.finish(self.frame) if held else []

    def close(self) -> None:
        if self._held is not None:
            self._held.close()

    def frame(self, messages: list[bytes]) -> list[bytes]:
        return [message + b"\n" for message in messages]
