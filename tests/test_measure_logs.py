import json
import sys

import pytest

from scripts import measure_logs
from tests.support.sketches import healthy


def run(monkeypatch, path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    monkeypatch.setattr(sys, "argv", ["measure-logs", str(path), "--cap", "40000"])
    measure_logs.main()


def test_it_prints_the_share_of_failures_that_survive(monkeypatch, tmp_path, capsys):
    around = healthy(9000)
    logs = {
        "in the tail": around + "in the tail\n",
        "error: in the middle": around + "\x1b[31merror:\x1b[0m in the middle\n" + around,
        "step 77777 went well": around + "step 77777 went well\n" + around,
        "too short to count": "too short to count\n",
    }
    run(monkeypatch, tmp_path / "logs.jsonl", [{"name": "a", "log": log, "failure": key} for key, log in logs.items()])
    assert capsys.readouterr().out.splitlines()[1].split() == ["40,000", "all", "3", "33.3%", "66.7%"]


def test_a_bad_row_is_named(monkeypatch, tmp_path, capsys):
    with pytest.raises(SystemExit):
        run(monkeypatch, tmp_path / "logs.jsonl", [{"name": "a"}])
    assert "line 1 is not a JSON object with name, log and failure" in capsys.readouterr().err
