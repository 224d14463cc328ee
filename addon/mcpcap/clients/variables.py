"""Variables in a config's strings. Only the environment's are filled in: no file is read and no command is run."""

import re
from collections.abc import Mapping

UNKNOWN = "\N{REPLACEMENT CHARACTER}"

# In each syntax, a match without `name` is something that only the client can fill in.
_NAME = r"(?P<name>[A-Za-z_]\w*)"
BRACED = re.compile(rf"\$\{{{_NAME}(?::-(?P<default>[^}}]*))?\}}")
SHELL = re.compile(rf"\$(?P<brace>\{{)?{_NAME}(?(brace)(?::?-(?P<default>[^}}]*)|:?\?[^}}]*)?\}})|\$[({{].*|`.*")
EDITOR = re.compile(rf"\$\{{(?:env:{_NAME}|[^}}]*)\}}")
OPENCODE = re.compile(rf"\{{(?:env:{_NAME}|file:[^}}]*)\}}")


def expand(text: str, syntax: re.Pattern[str] | None, environ: Mapping[str, str]) -> tuple[str, list[str]]:
    """The text with UNKNOWN for what can't be filled in, and the names of the variables that aren't set."""
    if syntax is None:
        return text, []
    unset = []

    def fill(match: re.Match[str]) -> str:
        name, default = match["name"], match.groupdict().get("default")
        if name is None:
            return UNKNOWN
        if name not in environ and default is None:
            unset.append(name)
            return UNKNOWN
        return environ.get(name) or default or ""

    return syntax.sub(fill, text), unset
