from itertools import accumulate
from random import Random

import pytest

from mcpcap.common.fitting import largest_that_fits


@pytest.mark.parametrize("seed", range(200))
def test_it_finds_what_trying_every_size_finds(seed):
    random = Random(seed)
    steps = [random.choice([0, 1, 1, 3, random.randrange(500)]) for _ in range(random.randrange(1, 400))]
    costs = list(accumulate(steps, initial=random.randrange(50)))
    limit, most = random.randint(1, costs[-1] + 50), len(steps)
    tried = []

    def render(size):
        tried.append(size)
        return size

    found = largest_that_fits(render, lambda size: costs[size] / limit, start=random.randint(0, most), most=most)
    assert found == max((size for size, cost in enumerate(costs) if cost <= limit), default=0)
    assert len(tried) <= 24


def test_a_load_that_is_enough_ends_the_search():
    tried = []

    def render(size):
        tried.append(size)
        return size

    found = largest_that_fits(render, lambda size: size * 1.7 / 10_000, start=10_000, most=10_000, enough=0.95)
    assert 0.95 <= found * 1.7 / 10_000 <= 1 and len(tried) == 2
