"""Which results go to a program, and not to a model. A program would compute on a cut copy without noticing.

There are two kinds of program: a script that a model wrote, and a widget, which is a server's own page that the
client shows under the extension MCP Apps.
"""

import logging
import os
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from mcpcap.common.printable import printable
from mcpcap.protocol.exact import dig
from mcpcap.rules.settings import Settings

logger = logging.getLogger("mcpcap")

_APPS_EXTENSION = "io.modelcontextprotocol/ui"


def may_be_script(settings: Settings, meta: Any) -> bool:
    """Whether a script made the call with this `_meta`, or may have."""
    if all_calls_are_scripts(settings):
        return True
    if settings.script_meta is None:
        return False
    key, _, glob = settings.script_meta.partition("=")
    sign = dig(meta, key)
    if isinstance(sign, str):
        return fnmatchcase(sign, glob)
    _warn_once(f'calls without _meta["{printable(key)}"] may come from scripts', "script_meta")
    return True


def all_calls_are_scripts(settings: Settings) -> bool:
    """Whether the client is in a mode where any call may come from a script."""
    if settings.always_scripts:
        _warn_once("any of the client's calls may come from a script", "always_scripts")
        return True
    option = settings.script_option
    if option is not None and option.is_on():
        _warn_once(f"{printable(option.key)} says that the client's calls come from scripts", "script_option")
        return True
    for name in settings.script_env:
        value = os.environ.get(name, "").lower()
        if value in ("0", "false", "no", "off"):
            return False
        if value:
            _warn_once(f"{name} says that the client's calls come from scripts", "script_env")
            return True
    return False


@cache
def _warn_once(cause: str, setting: str) -> None:
    logger.warning(
        "mcpcap: %s, so their results pass whole. To cap them, set `%s: off` for the client.", cause, setting
    )


def declares_widgets(capabilities: Any) -> bool:
    """Whether a client with these capabilities has promised to follow MCP Apps."""
    return isinstance(dig(capabilities, "extensions", _APPS_EXTENSION), dict)


def has_widget(tool: Any) -> bool:
    """Whether a listed tool's result is given to a widget. The flat key is the extension's older spelling."""
    address = dig(tool, "_meta", "ui", "resourceUri") or dig(tool, "_meta", "ui/resourceUri")
    return isinstance(address, str)


def is_for_widgets(tool: Any) -> bool:
    """Whether a listed tool may be called by widgets, and must be hidden from the model."""
    callers = dig(tool, "_meta", "ui", "visibility")
    return isinstance(callers, list) and "app" in callers and "model" not in callers
