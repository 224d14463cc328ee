"""Legacy SSE and stdio, where one stream carries the replies to every call."""

import json

import pytest

from tests.e2e.messages import (
    LOG,
    assert_cut_log,
    call,
    compact,
    failure_of,
    progress,
    reply,
    request,
    result_of,
    text_reply,
)
from tests.support.processes import wait_until

pytestmark = pytest.mark.parametrize("transport", ["legacy", "stdio"])


def send_all(link, *requests):
    for message in requests:
        link.send(message)
    wait_until(lambda: len(link.seen) == len(requests), "the requests to reach the server")


def test_replies_out_of_order_each_follow_their_own_call(connect):
    link = connect("small")
    send_all(link, call(id=1), call("read_file", id=2), call("list_jobs", id="1"), request("resources/read", id=4))

    for whole in text_reply(id=2), reply({"contents": [{"uri": "file:///a", "text": LOG}]}, id=4):
        link.emit(whole)
        assert link.receive() == whole
    for id, cap in ("1", 4096), (1, 16384):
        link.emit(text_reply(id=id))
        assert_cut_log(result_of(link.receive()), cap=cap)


def test_the_servers_own_request_may_reuse_the_id_of_a_pending_call(connect):
    link = connect("small")
    send_all(link, call("list_jobs", id=1))
    params = {"messages": [{"role": "user", "content": {"type": "text", "text": LOG}}], "maxTokens": 9}
    sampling = compact({"params": params, "jsonrpc": "2.0", "id": 1, "method": "sampling/createMessage"})
    sampled = {"jsonrpc": "2.0", "id": 1, "result": {"role": "assistant", "content": {"type": "text", "text": LOG}}}

    link.emit(sampling)
    assert link.receive() == sampling
    assert_cut_log(result_of(link.ask(sampled, text_reply(id=1))), cap=4096)
    assert link.seen[-1] == sampled


def test_progress_passes_while_the_call_is_pending(link):
    send_all(link, call())
    for step in range(3):
        link.emit(progress(step))
        assert link.receive() == progress(step)
    link.emit(text_reply())
    assert_cut_log(result_of(link.receive()))


def test_a_result_for_an_unknown_id_gets_the_servers_settings(connect):
    link = connect("small")
    link.emit(text_reply(id=99))
    assert_cut_log(result_of(link.receive()), cap=16384)


def test_a_cancelled_call_that_is_answered_anyway_is_still_capped(link):
    send_all(link, call(), {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}})
    link.emit(text_reply())
    assert_cut_log(result_of(link.receive()))


def test_a_call_that_never_ends_does_not_lend_its_settings_to_another(connect):
    link = connect("small")
    send_all(link, call("read_file", id=1), request("resources/read", id=2), request("tools/list", id=3))

    link.emit(text_reply(id=99))
    assert_cut_log(result_of(link.receive()), cap=16384)
    assert_cut_log(result_of(link.ask(call("list_jobs", id=4), text_reply(id=4))), cap=4096)


def test_every_pending_call_fails_when_a_bad_reply_hides_its_id(link):
    send_all(link, call(id=1), call(id="two"))

    link.emit(text_reply()[:-100])

    answers = [link.receive(), link.receive()]
    assert {json.loads(answer)["id"] for answer in answers} == {1, "two"}
    assert all("JSON" in failure_of(answer) for answer in answers)
    assert link.ask(call(id=3), text_reply("ok", id=3)) == text_reply("ok", id=3)


def test_only_its_own_call_fails_when_a_bad_reply_shows_its_id(link):
    send_all(link, call(id=1), call(id=2))

    link.emit(b'{"jsonrpc":"2.0","id":2,' + text_reply()[1:-100])
    assert json.loads(link.receive())["id"] == 2
    link.emit(text_reply("ok"))
    assert link.receive() == text_reply("ok")
