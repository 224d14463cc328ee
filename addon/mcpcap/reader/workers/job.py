"""What a worker is asked to do."""

from dataclasses import dataclass, field
from pathlib import Path

from mcpcap.reader.arguments import ReaderCall
from mcpcap.reader.budget import ReplyBudget


@dataclass(frozen=True, slots=True)
class WorkBounds:
    """Times are in seconds."""

    search: float = 5.0
    """A search that is getting on returns what it has after this long, well within any client's time-out."""
    stall: float = 3.0
    """One that doesn't finish a single block in this long is taken to be backtracking without end."""
    query: float = 10.0
    scratch: int = 1024**3
    """The bytes of disk that a query may sort in."""


@dataclass(frozen=True, slots=True)
class ReaderJob:
    file: Path
    call: ReaderCall
    budget: ReplyBudget
    bounds: WorkBounds
    max_cache: int
    """The most bytes that a table may take on disk."""
    others: dict[str, Path | str] = field(default_factory=dict)
    """For each handle in the call's SQL, as it is written there: its file, or the message that says why it can't be
    opened. A handle may be mere text in a query, so the message is raised only if it is used as a table."""
