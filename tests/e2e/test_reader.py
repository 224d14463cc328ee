"""The tool list, the reader and the write guard, as a client meets them."""

import json
import os
import re
import select
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import jsonschema
import psutil
import pytest

from tests.e2e.links import JsonLink, LegacyLink
from tests.e2e.messages import (
    CAP,
    HANDLE,
    LOG,
    MARKER,
    assert_cut_log,
    call,
    compact,
    failure_of,
    handle_in,
    initialize,
    initialized,
    reader_call,
    reader_in,
    reply,
    request,
    result_of,
    shown_bytes,
    stateless_meta,
    text_of,
    text_reply,
    text_result,
)
from tests.support.build_log import MIDDLE_LINE
from tests.support.processes import PATIENCE, WINDOWS, wait_until
from tests.support.proxy import Proxy

SCHEMA = {
    "type": "object",
    "properties": {"rows": {"type": "array", "items": {"type": "object"}}, "cursor": {"type": "string"}},
    "additionalProperties": False,
}
TOOL = {"name": "get_log", "inputSchema": {"type": "object"}, "outputSchema": SCHEMA}
ROWS = {"rows": [{"n": n, "name": f"user-{n}"} for n in range(20000)], "cursor": "next"}


def cut_log(link):
    return text_of(result_of(link.ask(call(), text_reply())))


def listed(link, tools=(TOOL,), params=None, **more):
    return result_of(link.ask(request("tools/list", params), reply({"tools": tools, **more})))


@contextmanager
def suspended_workers(process):
    """Gives the pipes from which the reader's workers would take their jobs."""
    with ExitStack() as stack:
        inputs = []
        for child in psutil.Process(process.pid).children(recursive=True):
            if "mcpcap.reader.workers.worker" in " ".join(child.cmdline()):
                child.suspend()
                stack.callback(child.resume)
                wait_until(lambda child=child: child.status() == psutil.STATUS_STOPPED, "the worker to stop")
                inputs.append(stack.enter_context(open(f"/proc/{child.pid}/fd/0", "rb")))
        yield inputs


def store_holds(store, text):
    return any(text.encode() in path.read_bytes() for path in store.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("revision", "transport"),
    [("2024-11-05", "legacy"), ("2024-11-05", "stdio"), ("2025-03-26", "json"), ("2025-06-18", "sse")]
    + [("2025-11-25", name) for name in ("json", "resumed")],
)
def test_a_whole_session(link, revision):
    link.reply_headers = {"mcp-session-id": f"session-{revision}"}
    assert link.ask(initialize(revision), initialized(revision)) == initialized(revision)
    if isinstance(link, JsonLink):
        link.headers |= link.reply_headers | ({"mcp-protocol-version": revision} if revision > "2025-06" else {})

    _, reader = listed(link)["tools"]
    text = cut_log(link)
    found = result_of(link.ask(reader_call(text, pattern="zebra")))

    assert reader["name"] == reader_in(text)
    assert reader["annotations"]["readOnlyHint"] is True
    assert "outputSchema" not in reader
    assert MIDDLE_LINE not in text
    assert MIDDLE_LINE in text_of(found)
    assert link.tools_called() == ["get_log"]


@pytest.mark.parametrize("transport", ["json", "sse", "stdio"])
def test_stateless_results_keep_the_fields_that_2026_07_28_requires(link):
    meta = {"_meta": stateless_meta()}
    fields = {"resultType": "complete", "ttlMs": 5000, "cacheScope": "public"}
    assert listed(link, params=meta, **fields).items() >= fields.items()

    cut = result_of(link.ask(call(meta=stateless_meta()), text_reply(resultType="complete")))
    assert cut["resultType"] == "complete"
    for answered_here in reader_call(text_of(cut)), call("write_file", {"text": text_of(cut)}):
        answered_here["params"] |= meta
        assert result_of(link.ask(answered_here))["resultType"] == "complete"
    # This revision has no ping either.
    assert [message["method"] for message in link.seen] == ["tools/list", "tools/call"]


def test_a_paged_list_has_the_reader_once(link):
    pages = [
        listed(link, [TOOL | {"name": "a"}], nextCursor="2"),
        listed(link, [TOOL | {"name": "b", "description": LOG}], {"cursor": "2"}, nextCursor="3"),
        listed(link, [], {"cursor": "3"}),
    ]
    tools = {tool["name"]: tool for page in pages for tool in page["tools"]}

    assert sum(len(page["tools"]) for page in pages) == 3
    assert tools.keys() == {"a", "b", reader_in(cut_log(link))}
    assert tools["b"]["description"] == LOG
    assert [page.get("nextCursor") for page in pages] == ["2", "3", None]


def test_pages_concatenate_to_the_original(link):
    text = cut_log(link)
    pages, arguments = [], {}
    while arguments is not None:
        result = result_of(link.ask(reader_call(text, **arguments | {"limit": CAP})))
        assert shown_bytes(result) <= CAP
        pages.append(text_of(result))
        following = len(result["content"]) > 1 and re.search(r'\{.*"offset".*\}', result["content"][-1]["text"])
        arguments = json.loads(following[0]) if following else None
    assert "".join(pages) == LOG


@pytest.mark.parametrize("transport", ["sse"])
def test_cut_rows_are_valid_under_the_listed_schema_and_the_rest_can_be_fetched(link):
    schema = listed(link)["tools"][0]["outputSchema"]
    result = result_of(link.ask(call(), text_reply(compact(ROWS).decode(), structuredContent=ROWS)))

    assert 0.8 * CAP <= shown_bytes(result) <= CAP
    jsonschema.validate(result["structuredContent"], schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"rows": ["not a row"]}, schema)
    for copy in json.loads(text_of(result)), result["structuredContent"]:
        assert copy["cursor"] == "next"
        rows = result_of(link.ask(reader_call(copy["_mcpcap"], path="/rows/10000-10002")))
        assert json.loads(text_of(rows)) == ROWS["rows"][10000:10003]
        found = result_of(link.ask(reader_call(copy["_mcpcap"], pattern="user-12345")))
        assert "/rows/12345" in text_of(found)


ODD_LOG = LOG.replace(MIDDLE_LINE, "the artifact is called error-4711")
SHAPES = {
    "log": text_result(ODD_LOG),
    "rows": text_result(compact(ROWS).decode()),
    "a bare array": text_result(json.dumps(ROWS["rows"], indent=2)),
    "a map": text_result("ok", structuredContent={row["name"]: row for row in ROWS["rows"]}),
    "rows in a string": text_result("ok", structuredContent={"result": json.dumps(ROWS)}),
    "a log in JSON": text_result(json.dumps({"exit": 1, "stdout": ODD_LOG})),
    "many blocks": {"content": [{"type": "text", "text": row["name"]} for row in ROWS["rows"]]},
}


@pytest.mark.parametrize("transport", ["json"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_call_that_a_marker_suggests_works(link, shape):
    result = result_of(link.ask(call(), reply(SHAPES[shape])))
    shown = "".join(block["text"] for block in result["content"]) + json.dumps(result.get("structuredContent"))
    reader, arguments = re.search(r"(mcpcap_read_\w+) (\{.*?\})", shown.replace("\\", "")).groups()

    found = result_of(link.ask(call(reader, json.loads(arguments), id=2)))

    assert not found.get("isError"), found
    assert set(re.findall(r"user-\d+|error-4711", text_of(found))) - set(re.findall(r"user-\d+", shown))


@pytest.mark.parametrize("transport", ["json"])
def test_a_failure_in_the_middle_is_shown_under_a_line_number_that_the_reader_accepts(link):
    failure = "src/widgets/module.c:12:5: error: unknown type name 'widget'"
    log = LOG.replace(MIDDLE_LINE, failure)
    text = text_of(result_of(link.ask(call(), text_reply(log))))

    assert failure in text
    *_, (number, first_line) = re.findall(r"\[line (\d+)\]\n(.*)", text.partition(failure)[0] + failure)
    assert text_of(result_of(link.ask(reader_call(text, line=int(number))))).startswith(first_line)


def test_one_query_answers_a_question_about_cut_rows(link):
    text = text_of(result_of(link.ask(call(), text_reply(compact(ROWS).decode()))))
    sql = "SELECT count(*), max(name) FROM rows WHERE n % 2"

    answer = result_of(link.ask(reader_call(json.loads(text)["_mcpcap"], sql=sql)))

    assert json.loads(text_of(answer).splitlines()[1]) == [10_000, "user-9999"]
    assert link.tools_called() == ["get_log"]


def test_a_bad_call_to_the_reader_is_a_tool_error(link):
    text = cut_log(link)
    for arguments in {"handle": "mcpcap:unknown"}, {"handle": "../rules.yaml"}, {"offset": "far"}:
        result = result_of(link.ask(reader_call(text, **arguments)))
        assert result["isError"] is True
        assert next(iter(arguments)) in text_of(result)
    assert text_of(result_of(link.ask(reader_call(text, offset="100", limit="2000")))).startswith(LOG[100:1000])
    assert link.tools_called() == ["get_log"]


@pytest.mark.parametrize("transport", ["json", "sse"])
def test_a_batch_may_mix_the_reader_with_the_servers_tools(link):
    text = cut_log(link)

    answer = link.ask([reader_call(text, id=2, pattern="zebra"), call(id=3)], b"[%b]" % text_reply(id=3))

    results = {message["id"]: message["result"] for message in json.loads(answer)}
    assert MIDDLE_LINE in text_of(results[2])
    assert_cut_log(results[3])
    assert link.tools_called() == ["get_log", "get_log"]


@pytest.mark.parametrize("transport", ["legacy", "stdio"])
@pytest.mark.skipif(WINDOWS, reason="needs /proc")
def test_an_endless_pattern_is_stopped_and_holds_up_nothing_else(link, proxy):
    text = text_of(result_of(link.ask(call(), text_reply(LOG + "\n" + "a" * 60 + "!"))))
    link.ask(reader_call(text, pattern="zebra"))

    with ThreadPoolExecutor() as pool:
        with suspended_workers(getattr(link, "process", proxy.process)) as inputs:
            pool.submit(link.send, reader_call(text, id=2, pattern="^(a|aa)+$"))
            assert select.select(inputs, [], [], PATIENCE)[0], "the search never reached a worker"
            assert link.ask(call(id=3), text_reply("ok", id=3)) == text_reply("ok", id=3)
        assert "pattern" in failure_of(link.receive())
    assert MIDDLE_LINE in text_of(result_of(link.ask(reader_call(text, id=4, pattern="zebra"))))


def test_the_write_guard_refuses_a_cut_copy(link):
    text = cut_log(link)
    short_mark = "[... 41.2 MB truncated by mcpcap ...]"

    for arguments in {"text": text}, {"edits": [{"new": f"a\n{short_mark}\nb"}]}:
        refusal = result_of(link.ask(call("write_file", arguments, id=2)))
        assert refusal["isError"] is True
        assert "mcpcap" in text_of(refusal)
    assert link.tools_called() == ["get_log"]

    for innocent in handle_in(text), "[... 12 lines truncated ...]":
        assert link.ask(call("write_file", {"text": innocent}), text_reply("done")) == text_reply("done")


@pytest.mark.parametrize("transport", ["json", "stdio"])
def test_the_write_guard_can_be_turned_off(connect):
    link = connect("unguarded")
    assert link.ask(call("write_file", {"text": cut_log(link)}), text_reply("done")) == text_reply("done")


@pytest.mark.parametrize("transport", ["json", "stdio"])
def test_retrieval_file_names_a_private_file_and_lists_no_reader(connect, proxy):
    link = connect("to-file")
    marker = MARKER.search(cut_log(link))[0]

    original = Path(re.search(re.escape(str(proxy.store)) + r"[\w/\\.-]*\w", marker)[0])
    assert original.read_text() == LOG
    assert WINDOWS or stat.S_IMODE(original.stat().st_mode) == 0o600
    assert WINDOWS or stat.S_IMODE(proxy.store.stat().st_mode) == 0o700
    assert "mcpcap_read" not in marker
    assert [tool["name"] for tool in listed(link)["tools"]] == ["get_log"]


@pytest.mark.parametrize("transport", ["json", "legacy", "stdio"])
def test_retrieval_off_keeps_nothing(connect, proxy):
    link = connect("forgetful")
    log = LOG.replace("zebra", "okapi")

    result = result_of(link.ask(call(), text_reply(log)))

    assert_cut_log(result, log)
    assert not HANDLE.search(json.dumps(result))
    assert "mcpcap_read" not in text_of(result)
    assert [tool["name"] for tool in listed(link)["tools"]] == ["get_log"]
    assert not store_holds(proxy.store, "okapi")


def test_a_handle_survives_a_restart(tmp_path, server):
    with Proxy(tmp_path) as first, first.client() as client:
        link = JsonLink(client, server)
        text = cut_log(link)
        first.kill()
    with Proxy(tmp_path) as second, second.client() as link.client:
        assert MIDDLE_LINE in text_of(result_of(link.ask(reader_call(text, pattern="zebra"))))


def test_a_store_that_cannot_be_written_fails_no_call(tmp_path, server):
    # A file in the folder's place stops root too, which permissions would not.
    (tmp_path / "file").touch()
    resource = reply({"contents": [{"uri": "file:///a", "text": LOG * 20}]}, id=2)

    with (
        Proxy(tmp_path, store=tmp_path / "file" / "store") as proxy,
        proxy.client() as client,
        LegacyLink(client, server) as link,
    ):
        result = result_of(link.ask(call(), text_reply()))
        link.send(call(id=3))
        assert link.ask(request("resources/read", id=2), resource) == resource

    assert_cut_log(result)
    assert not HANDLE.search(json.dumps(result))


def test_the_store_keeps_to_its_limits(tmp_path, server):
    with Proxy(tmp_path, "store: {max_bytes: 1MB, ttl: 1h}") as proxy, proxy.client() as client:
        link = JsonLink(client, server)
        too_large = result_of(link.ask(call(), text_reply(LOG * 3)))
        assert shown_bytes(too_large) <= CAP
        assert not HANDLE.search(json.dumps(too_large))

        read = reader_call(cut_log(link))
        assert not result_of(link.ask(read)).get("isError")
        [original] = proxy.store.rglob("*.txt")
        os.utime(original, (original.stat().st_mtime - 3600,) * 2)
        assert "expire" in failure_of(link.ask(read))
