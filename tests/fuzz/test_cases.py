import pytest

from tests.fuzz.cases import CASES

# Each of these cases cuts and queries a whole table.
_SEEDS = {"damaged_rows": 60, "queries": 15}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_agrees_with_the_plain_reference(case, core):
    for seed in range(_SEEDS.get(case.__name__, 120)):
        case(seed, core)
