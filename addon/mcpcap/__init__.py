"""Caps oversized MCP tool results in flight. For a program of your own, see `Capper`."""

TYPE_CHECKING = False  # Importing `typing` would delay every server that is wrapped.
if TYPE_CHECKING:
    from mcpcap.library import Capper

__all__ = ["Capper"]


def __getattr__(name: str) -> "type[Capper]":
    """Load the library only when it is asked for, since every command and worker imports this package first."""
    if name != "Capper":
        raise AttributeError(f"module 'mcpcap' has no attribute {name!r}")
    from mcpcap.library import Capper

    return Capper
