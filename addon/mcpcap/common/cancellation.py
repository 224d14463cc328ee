"""How one thread tells another that nobody waits for its work any more."""

from collections.abc import Callable


class Cancellation:
    def __init__(self) -> None:
        self.is_cancelled = False
        self.on_cancel: Callable[[], None] | None = None
        """Whoever does the work sets this first, and looks at `is_cancelled` afterwards, so that it misses none."""

    def cancel(self) -> None:
        self.is_cancelled = True
        if self.on_cancel is not None:
            self.on_cancel()
