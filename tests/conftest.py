import pytest

from tests.support.core import Core

# These helpers assert, and a failure should show its values as it does in a test.
pytest.register_assert_rewrite("tests.fuzz.cases", "tests.e2e.links", "tests.e2e.messages")


@pytest.fixture
def make_core(tmp_path):
    """Makes the core under the given rules."""
    cores = []

    def make(rules=""):
        cores.append(Core(tmp_path / str(len(cores)), rules))
        return cores[-1]

    yield make
    for core in cores:
        core.runtime.close()


@pytest.fixture
def core(make_core):
    return make_core()
