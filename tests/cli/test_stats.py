import json

import pytest

from mcpcap.cli.stats import run
from mcpcap.store.stats import Stats, load


@pytest.fixture
def folder(tmp_path):
    stats = Stats(tmp_path)
    stats.call("stdio:files", "list\x1b[2J")
    for _ in range(3):
        stats.call("ci.example.com:443", "get_log")
    stats.cut("ci.example.com:443", "get_log", 41 * 1024**2, 128 * 1024, b"1,2,3,4\n" * 500)
    stats.close()
    return tmp_path


def test_the_table_starts_with_the_largest_saving(folder, capsys):
    assert run(folder, as_json=False) == 0
    tokens = f"{load(folder)['ci.example.com:443', 'get_log'].tokens_saved:,}"
    assert capsys.readouterr().out.splitlines() == [
        r"SERVER              TOOL         CALLS  CUTS  BEFORE   AFTER    SAVED     ~TOKENS",
        f"ci.example.com:443  get_log          3     1   41 MB  128 KB  40.9 MB  {tokens}",
        r"stdio:files         list\x1b[2J      1     0     0 B     0 B      0 B           0",
        f"total                                4     1   41 MB  128 KB  40.9 MB  {tokens}",
    ]


def test_json_has_exact_numbers(folder, capsys):
    assert run(folder, as_json=True) == 0
    report = json.loads(capsys.readouterr().out)
    assert [(row["tool"], row["calls"]) for row in report["tools"]] == [("get_log", 3), ("list\x1b[2J", 1)]
    assert report["total"]["bytes_saved"] == 41 * 1024**2 - 128 * 1024
    # In the sample, each byte is a token.
    assert report["total"]["tokens_saved"] == pytest.approx(report["total"]["bytes_saved"], rel=0.2)


def test_an_unused_store(tmp_path, capsys):
    assert run(tmp_path / "absent", as_json=False) == 0
    assert "No tool calls" in capsys.readouterr().out
