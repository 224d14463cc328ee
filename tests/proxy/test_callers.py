import pytest
from mitmproxy.test import tflow

from mcpcap.proxy.callers import FORGET_AFTER_SECONDS, Callers, Introduction


@pytest.fixture
def wait(monkeypatch):
    clock = [0]
    monkeypatch.setattr("mcpcap.proxy.callers.time", type("Clock", (), {"time": lambda: sum(clock)}))
    return clock.append


def test_a_client_is_known_while_it_calls_and_for_some_hours_after(wait):
    callers = Callers()
    callers.remember(tflow.tflow(), Introduction("one"))
    for _ in range(3):
        wait(FORGET_AFTER_SECONDS)
        assert callers.introduction(tflow.tflow()).name == "one"
    wait(FORGET_AFTER_SECONDS + 1)
    assert callers.introduction(tflow.tflow()).name is None


def test_two_that_look_alike_stay_unnamed_until_both_have_been_silent(wait):
    callers = Callers()
    for name in "one", "two", "two":
        callers.remember(tflow.tflow(), Introduction(name))
        wait(FORGET_AFTER_SECONDS)
    assert callers.introduction(tflow.tflow()).name is None
    wait(FORGET_AFTER_SECONDS + 1)
    callers.remember(tflow.tflow(), Introduction("two"))
    assert callers.introduction(tflow.tflow()).name == "two"


def test_another_address_is_another_client():
    callers, other = Callers(), tflow.tflow()
    callers.remember(tflow.tflow(), Introduction("one"))
    other.client_conn.peername = ("127.0.0.2", 22)
    assert callers.introduction(other).name is None


def test_of_two_that_look_alike_both_must_run_widgets():
    callers = Callers()
    callers.remember(tflow.tflow(), Introduction("one", runs_widgets=True))
    assert callers.introduction(tflow.tflow()).runs_widgets
    callers.remember(tflow.tflow(), Introduction("one", runs_widgets=False))
    assert callers.introduction(tflow.tflow()) == Introduction("one", runs_widgets=False)
