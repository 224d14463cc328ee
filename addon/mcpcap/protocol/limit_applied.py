"""Which of a call's limits decided how much of its result was shown, for `mcpcap log`."""

from mcpcap.common.limits import count_chars, count_lines
from mcpcap.common.tokens import estimate
from mcpcap.cut.cutter import Cut
from mcpcap.rules.settings import Settings


def limit_applied(cut: Cut, settings: Settings) -> tuple[str, int] | tuple[None, None]:
    """The setting that a user would raise to see more, and its value: the limit that the cut came closest to."""
    limits = cut.broken
    if limits is None:
        if settings.max_media_bytes is not None and cut.before > settings.max_media_bytes:
            return "max_media_bytes", settings.max_media_bytes
        if settings.max_json_chars is not None and cut.before > settings.media_allowance:
            return "max_json_chars", settings.max_json_chars
        return None, None
    size = settings.cut_size(limits.size)
    candidates = [
        (_setting_for(size, settings), size, len),
        ("max_tool_result_chars", limits.chars, count_chars),
        ("max_tool_result_lines", limits.lines, count_lines),
        ("max_tool_result_tokens", limits.tokens, estimate),
    ]
    parts_used = {}
    for setting, limit, measure in candidates:
        if limit is not None:
            parts_used[setting, limit] = sum(map(measure, cut.texts)) / limit
    if limits.json_chars is not None:
        parts_used["max_json_chars", limits.json_chars] = count_chars(cut.message) / limits.json_chars
    return max(parts_used, key=lambda candidate: parts_used[candidate])


def _setting_for(size: int, settings: Settings) -> str:
    if size == settings.max_tool_result_bytes:
        return "max_tool_result_bytes"
    if size == settings.cut_to:
        return "cut_to"
    if size == settings.max_error_bytes:
        return "max_error_bytes"
    # It is what the turn's earlier results had left.
    return "max_turn_bytes"
