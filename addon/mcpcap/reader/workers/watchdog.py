"""Ends a worker process that makes no progress."""

import faulthandler
import sys
import time


class Watchdog:
    """It is a C thread, so it needs neither the GIL nor a live parent.

    Its last words, on standard output, start with "Timeout".
    """

    def __init__(self) -> None:
        self._seconds = 0.0
        self._renew_at = 0.0

    def start(self, seconds: float) -> None:
        self._seconds = seconds
        self._renew_at = time.monotonic() + seconds / 10
        faulthandler.dump_traceback_later(seconds, exit=True, file=sys.stdout)

    def progress(self) -> None:
        if time.monotonic() >= self._renew_at:
            self.start(self._seconds)

    def stop(self) -> None:
        faulthandler.cancel_dump_traceback_later()


# A process has one such timer.
watchdog = Watchdog()
