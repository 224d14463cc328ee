"""Some clients count the whole result as JSON: Cline's CLI to 8,000 characters, and Claude Desktop to 1 MB."""

import json
from random import Random

import pytest

from tests.support.core import CAP, HANDLE, compact, reply, shown, text

MB = 1024**2
LINES = ["plain words of a log\n", 'a "quoted" C:\\path\t\n', "服务器返回了结果 🙂\n", "\x01\x02\n"]


def json_chars(result):
    return len(compact(result).encode("utf-16-le")) // 2


def image(size):
    return {"type": "image", "mimeType": "image/png", "data": "QUJD" * (size // 4)}


@pytest.fixture
def cline(core):
    core.conversation.client = "@cline/core"
    return core


@pytest.fixture
def desktop(core):
    core.conversation.client = "claude-ai"
    return core


@pytest.mark.parametrize("seed", range(60))
def test_a_result_is_cut_exactly_when_its_json_is_too_long(cline, seed):
    random = Random(seed)
    line, blocks, twice = random.choice(LINES), random.choice([1, 1, 3, 40]), random.random() < 0.5
    length, result = random.choice([random.randint(7500, 8500), random.randint(1000, 40_000)]), {}
    for count in range(1, 10_000, 1 + length // 2000):
        result = {"content": [text(line * count)] * blocks, "_meta": {"note": "n" * 200}}
        if twice:
            result["structuredContent"] = {"result": line * count}
        if json_chars(result) >= length:
            break
    # As Python writes it, with spaces and escapes that the client doesn't count.
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "result": result}).encode()
    got = cline.post(body, random)
    assert (got == body) is (json_chars(result) <= 8000)
    assert json_chars(json.loads(got)["result"]) <= 8000


@pytest.mark.parametrize("line", LINES)
def test_a_cut_and_the_readers_page_fill_the_limit(cline, line):
    cut = cline.cut({"content": [text(line * 50_000)], "structuredContent": {"result": line * 50_000}})
    arguments = {"handle": HANDLE.search(compact(cut))[0], "limit": 10**6}
    page = cline.answer(name=cline.server.identity.reader, arguments=arguments)
    assert all(6800 < json_chars(result) <= 8000 for result in (cut, page))


def test_no_text_is_given_up_where_what_cannot_be_cut_is_too_long_by_itself(cline):
    body = reply({"content": [text("a line\n" * 500)], "_meta": {"page": "x" * 9000}})
    assert cline.post(body) == body


def test_an_image_that_claude_desktop_would_refuse_becomes_a_note(desktop):
    cut = desktop.cut({"content": [text("The screen:"), image(MB + 4)]})
    assert cut["content"][0] == text("The screen:")
    assert "image/png" in cut["content"][1]["text"] and json_chars(cut) < 2000


def test_of_two_images_that_are_too_much_together_the_first_stays(desktop):
    first, second = desktop.cut({"content": [image(600_000), image(600_000)]})["content"]
    assert first == image(600_000) and second["type"] == "text"


def test_an_image_just_within_its_limit_passes_byte_for_byte(desktop):
    body = reply({"content": [text("The screen:"), image(int(MB * 0.995))]})
    assert desktop.post(body) == body


@pytest.mark.parametrize(("size", "least_text"), [(500_000, 0.8 * CAP), (1_000_000, 3000), (1_044_000, 1000)])
def test_text_beside_an_image_gets_what_the_image_leaves(desktop, size, least_text):
    cut = desktop.cut({"content": [text("a line of the page\n" * 20_000), image(size)]})
    assert cut["content"][1] == image(size)
    assert json_chars(cut) <= MB and least_text < shown(cut) <= CAP


@pytest.mark.parametrize("content", [[text("a line\n" * 50_000)], [text("\n" * 5000)], [image(20_000)]])
def test_the_log_names_this_limit_as_the_one_that_applied(cline, monkeypatch, content):
    entries = []
    monkeypatch.setattr(cline.runtime.store, "log_cut", entries.append)
    cline.cut({"content": content})
    assert [(entry.setting, entry.limit) for entry in entries] == [("max_json_chars", 8000)]
