import pytest

from tests.fuzz.cases import CASES

# These cases are much slower than the others, or faster.
_SEEDS = {"damaged_rows": 60, "queries": 15, "parsers": 400}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_agrees_with_the_plain_reference(case, core):
    for seed in range(_SEEDS.get(case.__name__, 120)):
        case(seed, core)
