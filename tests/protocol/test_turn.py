import json

import pytest

from mcpcap.protocol import turn
from mcpcap.protocol.server import Conversation
from mcpcap.protocol.turn import FLOOR
from tests.support.core import CAP, HANDLE, reply, shown, text

BUDGET = 256 * 1024
LARGE = {"content": [text("a line of the log\n" * 20_000)]}
MEDIUM = {"content": [text("a line of the log\n" * 5000)]}


class Clock:
    now = 0.0


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(turn, "monotonic", lambda: clock.now)
    return clock


@pytest.fixture
def crush(core):
    core.conversation.client = "crush"
    return core


def spend(core):
    assert all(shown(core.cut(LARGE)) > 0.9 * CAP for _ in range(2))


def test_each_result_gets_what_is_left_and_no_less_than_the_floor(crush):
    results = [crush.cut(MEDIUM) for _ in range(5)]
    assert results[:2] == [MEDIUM, MEDIUM]
    left = BUDGET - 2 * shown(MEDIUM)
    assert 0.9 * left < shown(results[2]) <= left
    assert all(0.9 * FLOOR < shown(result) <= FLOOR for result in results[3:])


def test_a_client_that_the_rules_do_not_know_has_no_budget(core):
    assert [core.cut(MEDIUM) for _ in range(5)] == [MEDIUM] * 5


def test_a_pause_starts_a_new_turn(crush, clock):
    spend(crush)
    clock.now += 0.24
    assert crush.cut(MEDIUM) != MEDIUM
    clock.now += 0.26
    assert crush.cut(MEDIUM) == MEDIUM


def test_calls_that_overlap_share_the_budget_in_the_order_of_their_results(crush, clock):
    requests = []
    for id in range(4):
        requests.append(crush.send(id=id))
        clock.now += 5
    lines = crush.lines()
    output = b"".join(piece for id in (3, 1, 0, 2) for piece in lines.feed(reply(LARGE, id) + b"\n"))
    sizes = [shown(json.loads(line)["result"]) for line in output.splitlines()]
    assert min(sizes[:2]) > 0.9 * CAP and max(sizes[2:]) <= FLOOR


@pytest.mark.parametrize("cancelled", [True, False])
def test_a_call_with_no_answer_does_not_hold_the_turn_open(crush, clock, cancelled):
    crush.send(id="lost")
    spend(crush)
    if cancelled:
        crush.send("notifications/cancelled", id=None, requestId="lost")
    clock.now += 1 if cancelled else 61
    assert crush.cut(MEDIUM) == MEDIUM


def test_small_results_count_and_media_does_not(crush):
    image = {"content": [{"type": "image", "mimeType": "image/png", "data": "AAAA" * 100_000}]}
    assert [crush.cut(image), crush.cut(MEDIUM)] == [image, MEDIUM]
    for _ in range(10):
        crush.cut({"content": [text("word " * 2000)]})
    assert crush.cut(MEDIUM) != MEDIUM


@pytest.mark.parametrize("result", [MEDIUM, LARGE], ids=["whole", "cut"])
def test_a_result_costs_only_the_text_that_is_shown(crush, result):
    image = {"type": "image", "mimeType": "image/png", "data": "AAAA" * 100_000}
    crush.cut({"content": [*result["content"], image], "structuredContent": {"log": result["content"][0]["text"]}})
    assert crush.cut(MEDIUM) == MEDIUM


@pytest.mark.parametrize("override", ["off", 1_000_000])
def test_an_override_stands_outside_the_turn(crush, override):
    meta = {"mcpcap/max_tool_result_bytes": override}
    assert crush.cut(LARGE, _meta=meta) == LARGE
    spend(crush)
    assert crush.cut(LARGE, _meta=meta) == LARGE


def test_one_clients_turn_never_shrinks_anothers(crush):
    spend(crush)
    crush.conversation = Conversation(crush.server, "crush")
    assert crush.cut(MEDIUM) == MEDIUM


def test_the_readers_replies_take_their_part(crush):
    handle = HANDLE.search(crush.cut(LARGE)["content"][0]["text"])[0]
    read = {"name": crush.server.identity.reader, "arguments": {"handle": handle, "limit": 100_000}}
    first, second, third = (shown(crush.answer(**read)) for _ in range(3))
    assert first > 90_000 and FLOOR < second <= BUDGET - 0.9 * CAP - first and third <= FLOOR
    assert shown(crush.cut(MEDIUM)) <= FLOOR


def test_a_reply_of_the_reader_is_made_again_if_the_turn_was_spent_meanwhile(crush, monkeypatch):
    handle = HANDLE.search(crush.cut(LARGE)["content"][0]["text"])[0]
    read = crush.runtime.reader.call

    def overtaken(*arguments, **options):
        crush.cut(LARGE, id=2)
        return read(*arguments, **options)

    monkeypatch.setattr(crush.runtime.reader, "call", overtaken)
    assert shown(crush.answer(name=crush.server.identity.reader, arguments={"handle": handle, "limit": 10**5})) <= FLOOR


def test_a_result_on_a_resumed_stream_carries_its_turn_on(crush, clock):
    spend(crush)
    request = crush.send()
    request.calls[0].end()
    clock.now += 5
    crush.post(reply(MEDIUM), request=request)
    assert crush.cut(MEDIUM) != MEDIUM


def test_the_marker_says_when_the_turn_made_it_smaller(crush):
    first, _, third = (crush.cut(LARGE)["content"][0]["text"] for _ in range(3))
    assert " turn" not in first and " turn" in third


@pytest.mark.parametrize(
    ("settings", "results", "is_blamed"),
    [
        ("max_turn_bytes: 256KB", [LARGE] * 3, [False, False, True]),
        ("max_turn_bytes: 32KB", [LARGE] * 2, [False, True]),
        ("max_turn_bytes: 32KB, max_tool_result_tokens: 4k", [LARGE] * 3, [False] * 3),
        ("max_turn_bytes: 128KB, cut_to: 8KB", [MEDIUM, LARGE, MEDIUM], [False, False, True]),
    ],
)
def test_a_marker_blames_the_turn_only_if_other_results_cost_it_room(make_core, settings, results, is_blamed):
    core = make_core(f"defaults: {{{settings}}}")
    assert ["of this turn" in core.cut(result)["content"][0]["text"] for result in results] == is_blamed
