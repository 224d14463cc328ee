"""Read a config: TOML, or JSON with comments and trailing commas."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from mcpcap.common.printable import printable

type Keys = tuple[str, ...]
"""The way from the top of a config to one of its values."""

# Claude Code has kept its prompt history in the same file as its servers.
MAX_CONFIG_BYTES = 64 * 1024**2

_STRING = r'("(?:[^"\\\n]++|\\.)*+"?)'
_COMMENT = re.compile(_STRING + r"|//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[}\]])")


def read_config(file: Path) -> dict[str, Any]:
    """Raises ValueError with a cause that quotes no value from the file, or OSError."""
    if file.stat().st_size > MAX_CONFIG_BYTES:
        raise ValueError("it is over 64 MB")
    data = file.read_bytes()
    try:
        return parse_config(data.decode(json.detect_encoding(data)), is_toml(file))
    except UnicodeDecodeError:
        raise ValueError("it isn't UTF-8") from None


def is_toml(file: Path) -> bool:
    return file.suffix.lower() == ".toml"


def parse_config(text: str, toml: bool) -> dict[str, Any]:
    try:
        config = tomllib.loads(text) if toml else _json_with_comments(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON on line {error.lineno}: {error.msg}") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"not valid TOML: {error}") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(config, dict):
        raise ValueError("it isn't a JSON object")
    return config


def _json_with_comments(text: str) -> object:
    # Line ends stay, so that an error names the right line.
    text = _COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
    return json.loads(_TRAILING_COMMA.sub(r"\1", text)) if text.strip() else {}


def cause_of(error: OSError | ValueError) -> str:
    return printable(str(error.strerror if isinstance(error, OSError) else error))
