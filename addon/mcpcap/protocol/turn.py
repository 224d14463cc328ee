"""A turn: a run of one client's calls to one server, whose results all land in the same prompt."""

import math
from dataclasses import replace
from functools import lru_cache
from time import monotonic

from mcpcap.rules.settings import Settings

# A client starts the next call of a turn at once, whereas a model takes longer than this to answer.
GAP_SECONDS = 0.25
# A call that is never answered must not hold its turn open for good.
LONGEST_WAIT_SECONDS = 60.0
# However much is spent, a result keeps enough to be of use.
FLOOR = 16 * 1024


class Turn:
    def __init__(self) -> None:
        self.spent = 0
        """Bytes that its results have shown."""
        self._open_calls = 0
        self._last_active = -math.inf
        """When a call last began or was answered."""

    @property
    def is_over(self) -> bool:
        quiet_seconds = monotonic() - self._last_active
        if self._open_calls:
            return quiet_seconds > LONGEST_WAIT_SECONDS
        return quiet_seconds > GAP_SECONDS

    def begin_call(self) -> None:
        self._open_calls += 1
        self._last_active = monotonic()

    def end_call(self) -> None:
        self._open_calls -= 1
        self._last_active = monotonic()

    def spend(self, shown: int) -> None:
        self.spent += shown
        self._last_active = monotonic()


@lru_cache(maxsize=64)
def after_spending(settings: Settings, spent: float) -> Settings:
    """The settings with the cap lowered to what is left of the turn."""
    if settings.max_turn_bytes is None or settings.max_tool_result_bytes is None:
        return settings
    left = int(max(FLOOR, settings.max_turn_bytes - spent))
    if left >= settings.max_tool_result_bytes:
        return settings
    return replace(settings, max_tool_result_bytes=left)
