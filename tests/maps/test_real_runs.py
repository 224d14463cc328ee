"""In a few runs from the corpus of real tools, a cut shows every distinct cause, and none is taken for source code."""

from pathlib import Path

import pytest

from scripts.corpus.runs import load_runs
from scripts.measure_tools import LIMITS, judge

RUNS = load_runs(Path(__file__).with_name("real_runs"))


@pytest.mark.parametrize("limit", LIMITS, ids=lambda limit: str(limit.size))
@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_every_cause_is_in_view(run, limit):
    with limit.capper() as capper:
        verdict = judge(run, capper, limit)
    assert run.causes
    assert verdict.missing == []
    assert not verdict.called_code


def test_the_measure_notices_source_code_and_a_missing_cause():
    source = "".join(
        f"def step_{n}(total):\n" + "    total = total + 1\n" * 30 + "    return total\n\n" for n in range(99)
    )
    run = RUNS[0]._replace(output=source, causes={"shown": ["absent", "def  step_0"], "hidden": ["absent"]})
    with LIMITS[0].capper() as capper:
        verdict = judge(run, capper, LIMITS[0])
    assert (verdict.missing, verdict.called_code) == (["hidden"], True)
