"""What mitmweb and mitmproxy's console show of a flow that mcpcap has changed."""

from collections import deque

from mitmproxy import ctx, hooks, http

# Of an event stream, which may last for days, only the end is kept. It has room for a result with all its media.
MAX_BODY = 8 * 1024**2


class Display:
    """mitmproxy keeps no body that has streamed. So a flow with a comment is given the one that the client got."""

    def __init__(self, flow: http.HTTPFlow) -> None:
        self._flow = flow
        self._sent: deque[bytes] = deque()
        self._sent_bytes = 0
        self._has_comment = False
        self._is_stale = False

    def comment(self, what_happened: str) -> None:
        self._flow.comment = what_happened
        self._flow.marked = self._flow.marked or ":scissors:"
        self._has_comment = self._is_stale = True

    def add_sent(self, pieces: list[bytes]) -> None:
        # mitmdump has no list of flows, and so pays nothing.
        if ctx.master.addons.get("view") is not None:
            self._sent.extend(pieces)
            self._sent_bytes += sum(map(len, pieces))
            while self._sent_bytes > MAX_BODY:
                self._sent_bytes -= len(self._sent.popleft())
        if self._is_stale:
            self._redraw()

    def close(self) -> None:
        if self._has_comment:
            self._redraw()
        self._sent.clear()

    def _redraw(self) -> None:
        """The list of flows is otherwise drawn again only when a stream ends."""
        self._is_stale = False
        if self._sent and self._flow.response is not None:
            self._flow.response.raw_content = b"".join(self._sent)
        ctx.master.addons.trigger(hooks.UpdateHook([self._flow]))
