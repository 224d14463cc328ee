from dataclasses import fields

import pytest

from mcpcap.rules.settings import Settings, StoreLimits
from mcpcap.rules.values import CLIENT, SETTINGS, STORE, parse_cap

PARSERS = {**SETTINGS, **STORE}


def test_every_field_has_a_key_but_the_one_that_a_call_sets():
    assert {*SETTINGS, *CLIENT, "feeds_widget"} == {field.name for field in fields(Settings)}
    assert set(STORE) == {field.name for field in fields(StoreLimits)}


@pytest.mark.parametrize(
    "value", [131072, 131072.0, "131072", "131_072", "131,072", "131 072 bytes", "128KB", "128 kb", "128k", "0.125MiB"]
)
def test_spellings_of_a_cap(value):
    assert parse_cap(value) == 131072


@pytest.mark.parametrize("value", ["off", "OFF", " false ", "no", False])
def test_spellings_of_off(value):
    assert parse_cap(value) is None


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (0, "at least 1024"),
        (1023, "at least 1024"),
        ("0.5KB", "at least 1024"),
        (-4096, "not `-4096`"),
        (True, "not `True`"),
        ("25000 tokens", "not `25000 tokens`"),
        ("131.072", "not `131.072`"),
        ("1,500 MB", "not `1,500 MB`"),
        ("9" * 5000, "a size"),
        ("", "no value"),
        (None, "whole number"),
        (2048.5, "whole number"),
        (float("inf"), "whole number"),
        ([2048], "whole number"),
    ],
)
def test_a_bad_cap_names_the_cause(value, cause):
    with pytest.raises(ValueError, match=cause):
        parse_cap(value)


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("max_media_bytes", "0", 0),
        ("max_media_bytes", "off", None),
        ("head_ratio", ".5", 0.5),
        ("head_ratio", "0,5", 0.5),
        ("head_ratio", "50%", 0.5),
        ("head_ratio", "1", 1),
        ("dry_run", "Yes", True),
        ("dry_run", "off", False),
        ("retrieval", "File", "file"),
        ("retrieval", "false", "off"),
        ("hint", "Pass a limit\n  to get less.\n", "Pass a limit to get less."),
        ("hint", "off", None),
        ("ttl", "90", 90),
        ("ttl", "1h30m", 5400),
        ("ttl", "1.5 days", 129600),
        ("max_bytes", "1GB", 1024**3),
    ],
)
def test_values(key, text, value):
    assert PARSERS[key](text) == value


@pytest.mark.parametrize(
    ("key", "text", "cause"),
    [
        ("head_ratio", "75", "from 0 to 1"),
        ("head_ratio", "nan", "from 0 to 1"),
        ("dry_run", "maybe", "true or false"),
        ("retrieval", "true", "tool, file, both or off"),
        ("hint", "é" * 201, "at most 400 bytes"),
        ("hint", "red \x1b[31m", "control"),
        ("hint", "half \ud83d", "control"),
        ("hint", "and so on ...]", "marker"),
        ("ttl", "0", "above zero"),
        ("ttl", "3 months", "such as"),
        ("max_bytes", "off", "a size"),
    ],
)
def test_bad_values(key, text, cause):
    with pytest.raises(ValueError, match=cause):
        PARSERS[key](text)


@pytest.mark.parametrize("text", ["8000", "8k", "8 K", "8,000", "8_000", "8 000 tokens", "8.0k tokens"])
def test_counts(text):
    assert SETTINGS["max_tool_result_tokens"](text) == 8000


@pytest.mark.parametrize(
    ("key", "text", "cause"),
    [
        ("max_tool_result_tokens", "8KB", "a number of tokens, such as 8000 or 8k"),
        ("max_tool_result_tokens", "8.000", "a number of tokens"),
        ("max_tool_result_tokens", "8", "at least 500 tokens, not 8"),
        ("max_tool_result_lines", "0", "at least 20 lines"),
        ("max_tool_result_chars", "", "has no value"),
        ("retrieval", "file", "tool or both for a client"),
        ("script_meta", "callId", "such as callId=exec-"),
        ("script_option", "tools.codeMode", "a key and the files that may hold it"),
        ("max_json_chars", "2000", "at least 4096 characters"),
        ("script_env", "A=1", "names of environment variables"),
    ],
)
def test_bad_values_for_a_client(key, text, cause):
    with pytest.raises(ValueError, match=cause):
        CLIENT[key](text)
