import pytest

from tests.fuzz.cases import CASES


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_agrees_with_the_plain_reference(case, core):
    for seed in range(120):
        case(seed, core)
