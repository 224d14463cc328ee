"""What the rules come to, for one call and for the store."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from mcpcap.common.limits import Limits
from mcpcap.rules.client_option import ClientOption

# The least limits that have room for a marker in both copies of a result, as MIN_CAP is in bytes.
MIN_LINES = 20
MIN_TOKENS = 500
# The most structuredContent that is held whole for a widget while the text beside it is cut.
MAX_WIDGET_DATA = 8 * 1024**2
# Under a limit on the whole result as JSON, media and a widget's data leave this much for text and markers.
_ROOM_FOR_TEXT = 4096

type Retrieval = Literal["tool", "file", "both", "off"]


@dataclass(frozen=True, slots=True)
class Settings:
    """The settings in force for one call. Field names are the keys of a rules file, and None is `off`."""

    max_tool_result_bytes: int | None = 128 * 1024
    max_tool_result_chars: int | None = None
    max_tool_result_lines: int | None = None
    max_tool_result_tokens: int | None = None
    max_json_chars: int | None = None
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
    hides_widget_data: bool = False
    """Whether the client gives the structuredContent of a tool with a widget to that widget, and not to its model."""
    always_scripts: bool = False
    """Whether any of the client's calls may come from a script, with nothing to tell them by."""
    script_meta: str | None = None
    """`KEY=GLOB`: what is in the `_meta` of a call from one of the client's scripts."""
    script_env: tuple[str, ...] = ()
    """The first of these variables that is set says whether all the client's calls come from scripts."""
    script_option: ClientOption | None = None
    """The switch in the client's own config that makes all its calls come from scripts."""
    feeds_widget: bool = False
    """No key of a rules file. It is set for a call whose structuredContent only a widget gets."""

    @property
    def cuts(self) -> bool:
        """Whether an oversized result is really changed."""
        return self.max_tool_result_bytes is not None and not self.dry_run

    @property
    def names_reader(self) -> bool:
        return self.retrieval in ("tool", "both")

    @property
    def counts_joints(self) -> bool:
        """Whether the client joins a result's blocks into one text, and counts what it puts between them."""
        return self.shows_one_copy or self.max_tool_result_chars is not None

    def limits(self, failed: bool = False) -> Limits:
        """For a result, or if `failed` for an error. They exist only where the cap is on."""
        size = self.max_tool_result_bytes
        assert size is not None
        if failed and self.max_error_bytes is not None:
            size = min(size, self.max_error_bytes)
        return Limits(
            size,
            chars=self.max_tool_result_chars,
            lines=self.max_tool_result_lines,
            tokens=self.max_tool_result_tokens,
            json_chars=self.max_json_chars,
        )

    @property
    def media_allowance(self) -> float:
        """How many bytes of images, audio and blobs stay whole in one result."""
        return min(math.inf if self.max_media_bytes is None else self.max_media_bytes, self._room_beside_text)

    @property
    def _room_beside_text(self) -> float:
        return math.inf if self.max_json_chars is None else max(0, self.max_json_chars - _ROOM_FOR_TEXT)

    @property
    def for_structured(self) -> "Settings":
        """The settings for a result's structuredContent. A widget's data has a far higher limit than the text."""
        if not self.feeds_widget:
            return self
        cap = self.limits().size
        widget_cap = max(cap, int(min(MAX_WIDGET_DATA, self._room_beside_text)))
        return replace(self.with_only_cap(widget_cap), cut_to=self.cut_size(cap))

    def with_only_cap(self, cap: int | None) -> "Settings":
        """With this cap, or for None with no cap, and with no lower limit of any kind."""
        return replace(
            self,
            max_tool_result_bytes=cap,
            max_tool_result_chars=None,
            max_tool_result_lines=None,
            max_tool_result_tokens=None,
            max_json_chars=None,
            max_turn_bytes=None,
            max_error_bytes=None,
            cut_to=None,
        )

    def cut_size(self, room: int) -> int:
        """How much of `room` a result gets once it is cut."""
        return min(self.cut_to or room, room)


@dataclass(frozen=True, slots=True)
class StoreLimits:
    ttl: float = 24 * 3600
    max_bytes: int = 2 * 1024**3
