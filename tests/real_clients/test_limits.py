"""In each client, over stdio and HTTPS: nothing is cut that it would have shown, and it never cuts our cut."""

import json
import re

import pytest

from tests.real_clients.clients import CLIENTS, Cline, Codex, Goose, Pi, QwenCode
from tests.real_clients.model import follow
from tests.real_clients.texts import FIRST, LAST, LINES, OWN_LIMITS, large

kinds = pytest.mark.parametrize("kind", LINES)
copies = pytest.mark.parametrize("tool", ["read", "read_twice"])


@pytest.fixture(scope="module", params=CLIENTS, ids=repr)
def client(request):
    return request.param


@pytest.fixture(scope="module")
def direct(start, client):
    with start(client, capped=False) as model:
        yield model


@pytest.fixture(scope="module")
def capped(start, client):
    with start(client, capped=True) as model:
        yield model


def untimed(shown):
    return re.sub(r"\AWall time: [\d.]+", "", shown)


def parsed(client, shown):
    """Cline shows a result as JSON, with its keys in an order that depends on the transport."""
    return json.loads(shown) if isinstance(client, Cline) else shown


def has_own_cut(client, shown):
    return bool(client.own_cut and re.search(client.own_cut, shown))


def assert_cut_once(client, shown):
    assert follow(shown) and FIRST in shown and LAST in shown
    assert not has_own_cut(client, shown)


def assert_whole_page(client, shown, text):
    """It runs from the start of the text to where the call after it goes on."""
    assert not has_own_cut(client, shown)
    if isinstance(client, Cline):
        shown = "\n".join(block["text"] for block in parsed(client, shown)["content"])
    offset = json.loads(re.findall(r'\{"handle": .*?\}', shown)[-1])["offset"]
    assert offset > 4000
    assert text.encode()[:offset].decode() in shown


@kinds
@copies
def test_a_result_just_under_its_limit_arrives_as_it_does_directly(client, direct, capped, save, server, kind, tool):
    limit = OWN_LIMITS[client.name]
    text = limit.text_at(0.995, kind, tool)
    path = save(text)
    shown = direct.call(server, tool, path=path)
    if isinstance(client, Cline):
        assert parsed(client, shown) == parsed(client, limit.copy(text, tool))
    else:
        assert limit.copy(text, tool) in shown
    assert untimed(capped.call(server, tool, path=path)) == untimed(shown)


@kinds
@copies
def test_one_just_over_it_gets_our_cut_in_place_of_its_own(client, direct, capped, save, server, kind, tool):
    limit = OWN_LIMITS[client.name]
    text = limit.text_at(1.005, kind, tool)
    path = save(text)
    is_over = limit.load(limit.copy(text, tool)) > 1
    assert has_own_cut(client, direct.call(server, tool, path=path)) == is_over
    assert_cut_once(client, capped.call(server, tool, path=path))


@kinds
@pytest.mark.parametrize("tool", ["read", "read_twice", "read_lines", "fail"])
def test_a_large_one_has_our_marker_and_no_second_cut(client, capped, save, server, kind, tool):
    assert_cut_once(client, capped.call(server, tool, path=save(large(kind))))


@kinds
def test_the_readers_page_arrives_whole(client, capped, save, server, kind):
    text = large(kind)
    reader, handle = follow(capped.call(server, "read", path=save(text)))
    assert_whole_page(client, capped.call(server, reader, handle=handle), text)
    assert_whole_page(client, capped.call(server, reader, handle=handle, limit=10**6), text)


@pytest.mark.parametrize(("client", "limit"), [(Pi("direct"), 20 * 1024), (Goose(), 200_000)], ids=repr)
def test_the_limits_of_the_clients_that_the_tests_above_leave_out(start, save, client, limit):
    with start(client, capped=False) as model:
        assert model.call("stdio", "read", path=save("x" * limit)) == "x" * limit
        assert has_own_cut(client, model.call("stdio", "read", path=save("x" * (limit + 1))))


def test_codex_cuts_no_further_for_a_model_outside_its_catalogue(start, save):
    client = Codex("unlisted")
    with start(client, capped=False) as model:
        assert has_own_cut(client, model.call("stdio", "read", path=save("x" * 12_001)))
    with start(client, capped=True) as model:
        for server in ("stdio", "https"):
            for text in map(large, LINES):
                assert_cut_once(client, model.call(server, "read_twice", path=save(text)))
                shown = model.call(server, "read", path=save(text))
                assert_cut_once(client, shown)
                reader, handle = follow(shown)
                assert_whole_page(client, model.call(server, reader, handle=handle), text)


def test_qwen_code_cuts_none_of_ten_cuts_in_one_turn(start, save):
    """It has a budget of 200,000 characters for all the results of a turn."""
    client = QwenCode()
    with start(client, capped=True) as model:
        calls = [client.invoke("stdio", "read", {"path": save(large("latin"))}) for _ in range(10)]
        for shown in model.turn(*calls):
            assert_cut_once(client, shown)
            assert shown.startswith(FIRST) and shown.endswith(LAST)
