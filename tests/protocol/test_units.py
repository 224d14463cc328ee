"""Limits in each unit, from the rules to what the client gets."""

import json
from random import Random

import pytest

from mcpcap.common.limits import count_chars
from mcpcap.common.tokens import estimate
from mcpcap.protocol import reply as reply_module
from tests.support.core import HANDLE, compact, reply, text


def texts(result):
    return "\n".join(block["text"] for block in result["content"]).encode()


@pytest.mark.parametrize("rules", ["lines: 100", "chars: 50k", "tokens: 50k"])
def test_a_result_that_is_plainly_within_every_limit_is_not_parsed(make_core, monkeypatch, rules):
    monkeypatch.setattr(reply_module, "Cutter", None)
    body = reply({"content": [text(("word " * 100 + "\n") * 80)]})
    assert make_core(f"defaults: {{max_tool_result_{rules}}}").post(body, Random(0)) == body


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("line_end", [rb"\n", rb"\u000a"])
def test_a_result_is_cut_exactly_when_it_has_too_many_lines(make_core, seed, line_end):
    random = Random(seed)
    lines = random.randint(90, 110)
    result = {"content": [text("\n".join("x" * random.randrange(1, 200) for _ in range(lines)))]}
    body = reply(result).replace(rb"\n", line_end)
    got = make_core("defaults: {max_tool_result_lines: 100}").post(body, random)
    assert (got == body) is (lines <= 100)
    assert texts(json.loads(got)["result"]).count(b"\n") < 100


@pytest.mark.parametrize(("unit", "measure"), [("chars", count_chars), ("tokens", estimate)])
@pytest.mark.parametrize("line", ["plain words of a log\n", "服务器返回了结果\n", "3f2a9c1b-77e0 🙂\n"])
def test_a_cut_and_the_readers_page_fill_a_limit_in_another_unit(make_core, unit, measure, line):
    core = make_core(f"defaults: {{max_tool_result_{unit}: 4k}}")
    cut = core.cut({"content": [text(line * 50_000)]})
    arguments = {"handle": cut["_meta"]["mcpcap/truncated"]["handles"][0], "limit": 10**6}
    page = core.answer(name=core.server.identity.reader, arguments=arguments)
    assert all(3400 < measure(texts(result)) <= 4010 for result in (cut, page))


@pytest.mark.parametrize("rows", [300, 500, 1000, 3000])
@pytest.mark.parametrize(
    "written", [json.dumps, lambda rows: "\n".join(row["note"] for row in rows)], ids=["JSON", "text"]
)
def test_a_result_that_is_within_the_cap_but_over_another_limit_fills_that_limit(make_core, rows, written):
    original = written([{"note": f"the order numbered {n} was sent"} for n in range(rows)])
    cut = make_core("defaults: {max_tool_result_tokens: 1500}").cut({"content": [text(original)]})
    assert 1300 < estimate(texts(cut)) <= 1500


@pytest.mark.parametrize("rules", ["lines: 20", "chars: 1024", "tokens: 500"])
def test_the_smallest_limits_have_room_for_a_marker_in_both_copies(make_core, rules):
    core, log = make_core(f"defaults: {{max_tool_result_{rules}}}"), "a line of the log\n" * 5000
    cut = core.cut({"content": [text(log)], "structuredContent": {"rows": [[n, "x"] for n in range(5000)]}})
    copies = [texts(cut), compact(cut["structuredContent"]).encode()]
    assert core.server.rule().settings().limits().load(copies) <= 1
    assert all(HANDLE.search(copy.decode()) for copy in copies)


@pytest.mark.parametrize(
    ("client", "joint", "size", "lines"),
    [("opencode", "\n\n", 51_200, 2000), ("gemini-cli-mcp-client", "-" * 42, 65_536, 1)],
)
def test_a_cut_of_many_blocks_leaves_room_for_what_a_client_puts_between_them(core, client, joint, size, lines):
    core.conversation.client = client
    blocks = core.cut({"content": [text(f"row {number}") for number in range(50_000)]})["content"]
    joined = joint.join(block["text"] for block in blocks)
    assert len(blocks) > 500 and len(joined) <= size and joined.count("\n") < lines
