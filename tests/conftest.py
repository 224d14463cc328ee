import signal

import pytest

from tests.support.core import Core
from tests.support.shelf import Shelf

# These helpers assert, and a failure should show its values as it does in a test.
pytest.register_assert_rewrite("tests.fuzz", "tests.e2e.links", "tests.e2e.messages")


def pytest_configure():
    """A background job, or one under nohup, ignores these signals, and so would every program that a test starts."""
    for name in "SIGINT", "SIGHUP", "SIGQUIT":
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) is signal.SIG_IGN:
            # Unlike being ignored, a handler isn't passed on.
            signal.signal(number, lambda *_: None)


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


@pytest.fixture(scope="session")
def shelf(tmp_path_factory):
    shelf = Shelf(tmp_path_factory.mktemp("store"))
    yield shelf
    shelf.reader.close()


@pytest.fixture
def new_shelf(tmp_path):
    made = []

    def make(**times):
        made.append(Shelf(tmp_path / "store", **times))
        return made[-1]

    yield make
    for shelf in made:
        shelf.reader.close()
