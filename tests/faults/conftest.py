import sys

import pytest

from scripts.benchmark.rig import Rig


@pytest.fixture(scope="package")
def rig():
    if sys.platform != "linux":
        pytest.skip("these faults are made with Linux's means")
    with Rig() as rig:
        yield rig
