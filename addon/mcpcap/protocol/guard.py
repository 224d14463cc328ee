"""The write guard: a call must not write a cut copy back."""

import re
from typing import Any

from mcpcap.common.marker import is_marked
from mcpcap.rules.match import ServerRule

REFUSAL = (
    "mcpcap refused this call: its arguments hold a truncation marker, so they come from a partial copy, and writing "
    "that would destroy the part that was left out. Change only the lines you mean to (with an edit or patch tool), "
    "or get the whole original first as the marker says and send that, without the marker. "
    "If you only mean to quote a marker, as in a bug report, leave out its square brackets."
)
# An argument that names the text to be replaced, such as oldText, old_string or search. It is never written.
_REPLACED = re.compile(
    r"(old|search|find|original)[-_ ]?(text|string|str|content|code|value|source|line|block|pattern|for)?s?"
    r"|pattern|regexp?|needle|(text|string|str)[-_ ]?to[-_ ]?(replace|find)",
    re.IGNORECASE,
)


def is_guarded(tool: str | None, rule: ServerRule) -> bool:
    """A write tool whose own results are uncapped can still be handed another tool's cut result."""
    settings = rule.settings(tool)
    if not settings.write_guard or settings.dry_run:
        return False
    return settings.cuts or not rule.wholly_off


def writes_marker(arguments: Any) -> bool:
    """Whether there is a marker anywhere but in the text to be replaced."""
    unseen = [("", arguments)]
    while unseen:
        name, value = unseen.pop()
        if isinstance(value, str):
            if is_marked(value) and not _REPLACED.fullmatch(name):
                return True
        elif isinstance(value, dict):
            if any(is_marked(key) for key in value):
                return True
            unseen += value.items()
        elif isinstance(value, list):
            unseen += [(name, item) for item in value]
    return False
