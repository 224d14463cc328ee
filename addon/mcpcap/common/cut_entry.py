"""What the log of cuts says of one cut."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class CutEntry:
    """It holds nothing of the call's arguments or of its result."""

    time: float
    """In seconds since 1970."""
    client: str | None
    server: str
    tool: str | None
    bytes_before: int
    bytes_after: int
    setting: str | None
    """The limit that applied, by its key in a rules file. None if the message was only padded with white space."""
    limit: int | None
    """Its value for this call."""
    handles: list[str]
