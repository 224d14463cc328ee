"""The value of each key, from the ways people write it. Every parser raises ValueError with the cause."""

import re
from collections.abc import Callable, Mapping
from functools import partial

from mcpcap.common.limits import MIN_CAP
from mcpcap.common.printable import printable
from mcpcap.rules.client_option import ClientOption
from mcpcap.rules.settings import MIN_LINES, MIN_TOKENS, Retrieval

type Parsers = Mapping[str, Callable[[str], object]]

# The hint is paid for out of the cap, in both copies of every cut result.
MAX_HINT_BYTES = 400

_ON = ("true", "on", "yes")
_OFF = ("false", "off", "no")
_NULL = ("~", "null")
_SIZE = r"(?P<number>\d{1,18}|\d{0,18}\.\d{1,18}) ?(?:(?P<prefix>[kmgt])(?:i?b)?|b|bytes)?"
# Before a unit, the comma of `1,500 MB` could as well be a decimal comma.
_GROUPED_BYTES = r"\d{1,3}(?:[, ]\d{3})+ ?(?:b|bytes)?"
_DURATION_PART = r"(\d{1,12}(?:\.\d{1,12})?) ?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?) ?"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def parse_cap(value: object) -> int | None:
    """A cap in bytes, or None for `off`. Takes the text of a rules file, or a JSON value from a call's `_meta`."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, int | str):
        raise ValueError("must be a whole number of bytes, a size such as 128KB, or off")
    if _plain(str(value)) in _OFF:
        return None
    return _at_least_min_cap(_size(str(value), "such as 131072 or 128KB, or off"))


def _optional_cap(text: str) -> int | None:
    """Null can only mean "not set" here, whereas for the cap itself it might mean the default, or off."""
    return None if _plain(text) in _NULL else parse_cap(text)


def _count(unit: str, least: int, text: str) -> int | None:
    plain = _plain(text).replace("_", "").removesuffix(unit).rstrip()
    if plain in _NULL + _OFF:
        return None
    if thousands := re.fullmatch(r"(\d{1,12}(?:\.\d{1,3})?) ?k", plain):
        count = round(float(thousands[1]) * 1000)
    elif re.fullmatch(r"\d{1,18}|\d{1,3}(?:[, ]\d{3}){1,5}", plain):
        count = int(re.sub("[, ]", "", plain))
    else:
        raise _not(text, f"a number of {unit}, such as 8000 or 8k, or off")
    if count < least:
        raise ValueError(f"must be at least {least} {unit}, not {count}")
    return count


def _media_cap(text: str) -> int | None:
    return None if _plain(text) in _OFF else _size(text, "such as 5MB, or 0 for no media, or off for no limit")


def _quota(text: str) -> int:
    return _at_least_min_cap(_size(text, "such as 2GB"))


def _at_least_min_cap(size: int) -> int:
    if size < MIN_CAP:
        raise ValueError(f"must be at least {MIN_CAP} bytes, not {size}")
    return size


def _size(text: str, examples: str) -> int:
    plain = _plain(text).replace("_", "")
    if re.fullmatch(_GROUPED_BYTES, plain):
        plain = plain.replace(",", "").replace(" ", "")
    match = re.fullmatch(_SIZE, plain)
    if match and match["prefix"]:
        return int(float(match["number"]) * 1024 ** ("kmgt".index(match["prefix"]) + 1))
    if match and "." not in match["number"]:
        return int(match["number"])
    raise _not(text, f"a size {examples}")


def _duration(text: str) -> float:
    plain = _plain(text)
    if plain.isdecimal():
        plain += "s"
    if re.fullmatch(f"(?:{_DURATION_PART})+", plain):
        seconds = sum(float(number) * _SECONDS[unit[0]] for number, unit in re.findall(_DURATION_PART, plain))
        if seconds > 0:
            return seconds
    raise _not(text, "a time above zero, such as 90s, 30m, 24h or 7d")


def _ratio(text: str) -> float:
    match = re.fullmatch(r"((?:\d*[.,])?\d+) ?(%?)", _plain(text))
    if match:
        ratio = float(match[1].replace(",", ".")) / (100 if match[2] else 1)
        if ratio <= 1:
            return ratio
    raise _not(text, "a number from 0 to 1, such as 0.75")


def _switch(text: str) -> bool:
    if _plain(text) not in _ON + _OFF:
        raise _not(text, "true or false")
    return _plain(text) in _ON


def _retrieval(text: str) -> Retrieval:
    match _plain(text):
        case "tool":
            return "tool"
        case "file":
            return "file"
        case "both":
            return "both"
        case word if word in _OFF:
            return "off"
    raise _not(text, "tool, file, both or off")


def _client_retrieval(text: str) -> Retrieval:
    """Whether the reader is listed can't depend on the client, since a tool list must not vary by connection."""
    if _plain(text) not in ("tool", "both"):
        raise _not(text, "tool or both for a client")
    return _retrieval(text)


def _meta_sign(text: str) -> str | None:
    if _plain(text) in _NULL + _OFF:
        return None
    if sign := re.fullmatch(r"\s*([^\s=]+)\s*=\s*(\S+)\s*", text):
        return f"{sign[1]}={sign[2]}"
    raise _not(text, "a key of a call's _meta and a glob, such as callId=exec-*, or off")


def _variables(text: str) -> tuple[str, ...]:
    if _plain(text) in _NULL + _OFF:
        return ()
    if not re.fullmatch(r"\w[\w\s,]*", text, re.ASCII):
        raise _not(text, "names of environment variables, or off")
    return tuple(re.findall(r"\w+", text))


def _client_option(text: str) -> ClientOption | None:
    if _plain(text) in _NULL + _OFF:
        return None
    words = text.split()
    if len(words) < 2:
        raise _not(text, "a key and the files that may hold it, such as tools.codeMode ~/.agent.json, or off")
    return ClientOption(key=words[0], files=tuple(words[1:]))


def _hint(text: str) -> str | None:
    if _plain(text) in ("", *_NULL, *_OFF):
        return None
    line = " ".join(text.split())
    if re.search("[\0-\x1f\x7f-\x9f\ud800-\udfff]", line):
        raise ValueError("must be plain text, with no control characters")
    if "[..." in line or "...]" in line:
        raise ValueError("can't hold `[...` or `...]`, which open and close the marker")
    if (size := len(line.encode())) > MAX_HINT_BYTES:
        raise ValueError(f"must be at most {MAX_HINT_BYTES} bytes, not {size}")
    return line


def _plain(text: str) -> str:
    return " ".join(text.lower().split())


def _not(text: str, expected: str) -> ValueError:
    found = f"not `{printable(text)}`" if text else "but has no value"
    return ValueError(f"must be {expected}, {found}")


OTHER_UNITS: Parsers = {
    "max_tool_result_chars": partial(_count, "characters", MIN_CAP),
    "max_tool_result_lines": partial(_count, "lines", MIN_LINES),
    "max_tool_result_tokens": partial(_count, "tokens", MIN_TOKENS),
    "max_json_chars": partial(_count, "characters", 4 * MIN_CAP),
}
# Under a client, these only lower a value.
CEILINGS: Parsers = {
    "max_tool_result_bytes": parse_cap,
    **OTHER_UNITS,
    "max_turn_bytes": _optional_cap,
    "max_error_bytes": _optional_cap,
    "cut_to": _optional_cap,
    "max_media_bytes": _media_cap,
}
# A new setting is a field of Settings and a line here.
SETTINGS: Parsers = {
    **CEILINGS,
    "head_ratio": _ratio,
    "notable_lines": _switch,
    "retrieval": _retrieval,
    "write_guard": _switch,
    "dry_run": _switch,
    "hint": _hint,
    "cut_resources": _switch,
}
CLIENT: Parsers = {
    **CEILINGS,
    "retrieval": _client_retrieval,
    "cut_resources": _switch,
    "shows_one_copy": _switch,
    "obeys_declared_size": _switch,
    "hides_widget_data": _switch,
    "always_scripts": _switch,
    "script_meta": _meta_sign,
    "script_env": _variables,
    "script_option": _client_option,
}
STORE: Parsers = {"ttl": _duration, "max_bytes": _quota}
