"""Server-sent events, each with one message as its data.

An event is held until its message's fate is known. So when the connection breaks, the client has not seen the `id:` of
a result that it never got, and resumes from the right place.
"""

import codecs
import re
from collections.abc import Callable
from functools import partial

from mcpcap.wire.hold import Held, Message, Spool

# No real field is longer. A line that is counts as data, so that it can't carry a result past the cap.
MAX_FIELD = 64 * 1024

# The start of a data line. The stream's first line may follow a byte order mark.
_DATA = re.compile(rb"(?:%s)?data(?:: ?|\Z)" % codecs.BOM_UTF8)
_LONGEST_DATA_PREFIX = len(codecs.BOM_UTF8 + b"data: ")
# A run of short, complete data lines.
_DATA_LINES = re.compile(rb"(?:data:[^\r\n]{0,999}+\r?\n)++")
_DATA_PREFIXES = re.compile(rb"\ndata: ?")
_LINE_END = re.compile(rb"\r\n|\r|\n")
# The fields of an event that go with the message that replaces its data.
_KEPT_FIELDS = (b"event", b"id", b"retry")


class Events:
    def __init__(self, new_message: Callable[[], Message | None], new_spool: Callable[[], Spool]) -> None:
        """Once `new_message` gives None, the rest of the stream passes unread."""
        self._new_message = new_message
        self._new_spool = new_spool
        self._held: Held | None = None
        self._fields: dict[bytes, bytes] = {}
        self._line = b""
        """The start of a line that is not known to be data."""
        self._in_data = False
        """Whether the current line is a data line."""
        self._after_cr = False
        """Whether the last line ended with CR, so that an LF now would belong to it."""
        self._unread = False
        self.drops_torn = True
        """Whether the fields of an event that never ends are held back, as a client that resumes needs."""

    @property
    def event(self) -> bytes:
        """The current event's type, if it has named one."""
        return self._fields.get(b"event", b"").partition(b":")[2].strip()

    def feed(self, chunk: bytes) -> list[bytes]:
        output: list[bytes] = []
        start = 0
        while start < len(chunk) and not self._unread:
            if lines := self._further_data_lines(chunk, start):
                output += self._hold().push(lines, _data_of(lines))
                self._after_cr = False
                start += len(lines)
            else:
                end = _line_end(chunk, start)
                output += self._take_line(chunk[start:end], ending=chunk[end : end + 1])
                start = end + 1
        if self._unread:
            output.append(chunk[start:])
        return output

    def _further_data_lines(self, chunk: bytes, start: int) -> bytes:
        """The run of data lines here, if they go on with a message that has begun.

        Indented JSON may come as a data line for each of its lines, which are too many for a step each.
        """
        is_between_lines = not (self._in_data or self._line)
        if not is_between_lines or self._held is None or self._held.message is None:
            return b""
        run = _DATA_LINES.match(chunk, start)
        return run[0] if run else b""

    def _take_line(self, piece: bytes, ending: bytes) -> list[bytes]:
        """`ending` is CR or LF, or empty if the line goes on in the next chunk."""
        completes_crlf = self._after_cr and not piece and ending == b"\n"
        self._after_cr = ending == b"\r"
        if completes_crlf:
            return self._held.push(ending) if self._held else [ending]
        output = self._line_piece(piece, ended=bool(ending))
        if ending:
            output += self._end_line(ending)
        return output

    def end(self, torn: bool = False) -> list[bytes]:
        """Events show by themselves whether they are whole, so `torn` adds nothing."""
        if self._unread:
            return []
        output = self._line_piece(b"", ended=True)
        if self._held is None:
            is_dropped = self.drops_torn and _name(self._line) in _KEPT_FIELDS
            return [] if is_dropped else [self._line]
        # An event is still held, so the stream ended before its blank line.
        output += self._held.push(self._line)
        return output + self._finish(b"\n", torn=self.drops_torn or self._held.message is not None)

    def close(self) -> None:
        if self._held is not None:
            self._held.close()

    def frame(self, messages: list[bytes]) -> list[bytes]:
        return [b"data: " + message + b"\n\n" for message in messages]

    def _hold(self) -> Held:
        if self._held is None:
            self._held = Held(self._new_spool())
        return self._held

    def _line_piece(self, piece: bytes, ended: bool) -> list[bytes]:
        """Data goes to the message as it comes. Any other line is gathered until it ends."""
        if self._in_data:
            return self._hold().push(piece, piece)
        self._line += piece
        can_tell = ended or len(self._line) >= _LONGEST_DATA_PREFIX
        if can_tell and (prefix := _DATA.match(self._line)):
            return self._begin_data_line(data_start=prefix.end())
        if len(self._line) > MAX_FIELD:
            return self._begin_data_line(data_start=0)
        return []

    def _begin_data_line(self, data_start: int) -> list[bytes]:
        line, self._line = self._line, b""
        self._in_data = True
        held = self._hold()
        if held.message is not None:
            # The data lines of one event are joined by LF.
            return held.push(line, b"\n" + line[data_start:])
        held.message = self._new_message()
        if held.message is None:
            self._unread = True
            return [*held.release(), line]
        return held.push(line, line[data_start:])

    def _end_line(self, ending: bytes) -> list[bytes]:
        line, self._line = self._line, b""
        if self._unread:
            return [ending]
        if self._in_data:
            self._in_data = False
            return self._hold().push(ending)
        if self._held is None and _name(line) not in _KEPT_FIELDS:
            # A comment between events, such as a keep-alive, goes on at once.
            return [line + ending]
        if not line:
            # A blank line ends the event.
            return self._hold().push(ending) + self._finish(ending)
        if _name(line) in _KEPT_FIELDS:
            self._fields[_name(line)] = line.removeprefix(codecs.BOM_UTF8)
        return self._hold().push(line + ending)

    def _finish(self, ending: bytes, torn: bool = False) -> list[bytes]:
        output = self._hold().finish(partial(self._replaced, ending), torn)
        self._held, self._fields = None, {}
        return output

    def _replaced(self, ending: bytes, messages: list[bytes]) -> list[bytes]:
        """The event's own fields go with the last message. After a CR, the server's LF is still to come."""
        if not messages:
            return []
        lines = [*self._fields.values(), *(b"data: " + line for line in _split_lines(messages[-1])), ending]
        return [*self.frame(messages[:-1]), (b"\n" if ending == b"\n" else b"\r\n").join(lines)]


def _data_of(lines: bytes) -> bytes:
    """The data of complete data lines, each with the LF that joins it to the data before it."""
    joined = b"\n" + lines.replace(b"\r", b"").removesuffix(b"\n")
    return _DATA_PREFIXES.sub(b"\n", joined)


def _name(line: bytes) -> bytes:
    return line.removeprefix(codecs.BOM_UTF8).partition(b":")[0]


def _split_lines(message: bytes) -> list[bytes]:
    return _LINE_END.split(message) if b"\n" in message or b"\r" in message else [message]


def _line_end(chunk: bytes, start: int) -> int:
    """Two searches for one byte each are many times as fast as one regular expression."""
    newline = chunk.find(b"\n", start)
    end = len(chunk) if newline < 0 else newline
    carriage_return = chunk.find(b"\r", start, end)
    return end if carriage_return < 0 else carriage_return
