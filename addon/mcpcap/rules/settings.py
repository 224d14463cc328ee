"""What the rules come to, for one call and for the store."""

from dataclasses import dataclass
from typing import Literal

from mcpcap.common.limits import Limits

# Below this there is no room for a marker in both copies of a result.
MIN_CAP = 1024
# The same room, in the other units.
MIN_LINES = 20
MIN_TOKENS = 500

type Retrieval = Literal["tool", "file", "both", "off"]


@dataclass(frozen=True, slots=True)
class Settings:
    """The settings in force for one call. Field names are the keys of a rules file, and None is `off`."""

    max_tool_result_bytes: int | None = 128 * 1024
    max_tool_result_chars: int | None = None
    max_tool_result_lines: int | None = None
    max_tool_result_tokens: int | None = None
    max_turn_bytes: int | None = None
    max_error_bytes: int | None = None
    cut_to: int | None = None
    head_ratio: float = 0.75
    max_media_bytes: int | None = 5 * 1024**2
    notable_lines: bool = True
    retrieval: Retrieval = "tool"
    write_guard: bool = True
    dry_run: bool = False
    hint: str | None = None
    cut_resources: bool = False
    shows_one_copy: bool = False
    obeys_declared_size: bool = False
    script_meta: str | None = None
    """`KEY=GLOB`: what is in the `_meta` of a call from one of the client's scripts."""
    script_env: tuple[str, ...] = ()
    """The first of these variables that is set says whether all the client's calls come from scripts."""

    @property
    def cuts(self) -> bool:
        """Whether an oversized result is really changed."""
        return self.max_tool_result_bytes is not None and not self.dry_run

    @property
    def names_reader(self) -> bool:
        return self.retrieval in ("tool", "both")

    def limits(self, failed: bool = False) -> Limits:
        """For a result, or if `failed` for an error. They exist only where the cap is on."""
        size = self.max_tool_result_bytes
        assert size is not None
        size = min(size, self.max_error_bytes or size) if failed else size
        return Limits(size, self.max_tool_result_chars, self.max_tool_result_lines, self.max_tool_result_tokens)

    def cut_size(self, room: int) -> int:
        """How much of `room` a result gets once it is cut."""
        return min(self.cut_to or room, room)


@dataclass(frozen=True, slots=True)
class StoreLimits:
    ttl: float = 24 * 3600
    max_bytes: int = 2 * 1024**3
