"""Some clients let a model write a script that calls tools. A script must never compute on a cut copy."""

import logging
import os
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from mcpcap.common.printable import printable
from mcpcap.protocol.exact import dig
from mcpcap.rules.settings import Settings

logger = logging.getLogger("mcpcap")


def may_be_script(settings: Settings, meta: Any) -> bool:
    """Whether a script made the call with this `_meta`, or may have."""
    name = next(filter(os.environ.get, settings.script_env), None)
    if name and os.environ[name].lower() not in ("0", "false", "no", "off"):
        _warn_once(f"{name} says that the client's calls come from scripts", "script_env")
        return True
    if settings.script_meta is None:
        return False
    key, _, glob = settings.script_meta.partition("=")
    if isinstance(sign := dig(meta, key), str):
        return fnmatchcase(sign, glob)
    _warn_once(f'calls without _meta["{printable(key)}"] may come from scripts', "script_meta")
    return True


@cache
def _warn_once(cause: str, setting: str) -> None:
    logger.warning(
        "mcpcap: %s, so their results pass whole. To cap them, set `%s: off` for the client.", cause, setting
    )
