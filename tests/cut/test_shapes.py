"""Each shape of result, through the whole core."""

import base64
import json
import re
import shlex
from pathlib import Path
from random import Random

import pytest

from mcpcap.common.sizes import human
from tests.support.core import CAP, FULL_MARKER, HANDLE, Core, compact, reply, shown, text

LOG = "".join(f"[{n:06}] compiling unit {n}\n" for n in range(40_000))
ROWS = [{"id": n, "name": f"user {n}", "tags": ["a", "b, ]"]} for n in range(20_000)]


def noise(size):
    return base64.b64encode(Random(size).randbytes(size * 3 // 4)).decode()


def image(size):
    return {"type": "image", "data": noise(size), "mimeType": "image/png"}


def cut_text(core, value, **params):
    result = core.cut({"content": [text(value)]}, **params)
    assert shown(result) <= CAP
    return result["content"][0]["text"]


@pytest.fixture(params=["structured", "compact text", "indented text", "string in structured"])
def cut_json(request, core):
    """Cuts a value in each of the places where JSON travels, and gives what is left of it."""

    def cut(value, least=0.8):
        result = core.cut(
            {
                "structured": {"content": [], "structuredContent": value},
                "compact text": {"content": [text(compact(value))]},
                "indented text": {"content": [text(json.dumps(value, indent=2))]},
                "string in structured": {"content": [], "structuredContent": {"result": json.dumps(value)}},
            }[request.param]
        )
        assert least * CAP <= shown(result) <= CAP
        assert len(FULL_MARKER.findall(compact(result))) == 1
        if request.param == "structured":
            return result["structuredContent"]
        return json.loads(result["content"][0]["text"] if result["content"] else result["structuredContent"]["result"])

    return cut


def test_log_keeps_head_and_tail_and_tells_the_true_amount(core):
    result = core.cut({"content": [text(LOG)]})
    head, amount, tail = FULL_MARKER.split(result["content"][0]["text"])
    assert LOG.startswith(head) and head.endswith("\n") and LOG.endswith(tail)
    assert amount == human(len(LOG) - len(head) - len(tail) + 1)
    assert len(head) / (len(head) + len(tail)) == pytest.approx(0.75, abs=0.01)
    assert 0.99 * CAP < shown(result) <= CAP
    meta = result["_meta"]["mcpcap/truncated"]
    assert meta["original_bytes"] == len(LOG)
    assert [core.original(handle) for handle in meta["handles"]] == [LOG.encode()]


@pytest.mark.parametrize("unit", ["x", "漢", "😀", "e\u0301😀漢"])
def test_one_long_line_is_cut_between_characters(core, unit):
    line = "start" + unit * 300_000 + "end"
    head, _, tail = FULL_MARKER.split(cut_text(core, line))
    assert line.startswith(head) and line.endswith(tail) and len((head + tail).encode()) > 0.99 * CAP


@pytest.mark.parametrize("broken", [rb"\ud83d", rb"\ude00", b"\xff", b"\xe6\xbc"])
def test_broken_characters_become_replacement_characters(core, broken):
    body = reply({"content": [text("@" + LOG)], "structuredContent": {"a": "@", "b": LOG}}).replace(b"@", broken)
    result = json.loads(core.post(body).decode())["result"]
    assert result["content"][0]["text"][0] == result["structuredContent"]["a"][0] == "\ufffd"


@pytest.mark.parametrize("make", [lambda size: "x" * size, lambda size: "\0" * size, lambda size: "é" * (size // 2)])
def test_the_cap_counts_unescaped_bytes_exactly(core, make):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"content": [text(make(CAP))]}}).encode()
    assert core.post(body) == body
    assert core.stored() == []
    assert "truncated" in cut_text(core, make(CAP + 2))


def test_escapes_never_take_a_cut_result_past_one_mebibyte(make_core):
    core = make_core("defaults: {max_tool_result_bytes: 512KB}")
    assert 900_000 < len(core.post(reply({"content": [text("\1" * 2_000_000)]}))) < 1024**2


def test_rows_keep_whole_ends_and_their_siblings(cut_json):
    cut = cut_json({"status": "ok", "rows": ROWS, "cursor": "abc", "total": 20_000})
    assert (cut["status"], cut["cursor"], cut["total"]) == ("ok", "abc", 20_000)
    [gap] = [at for at, row in enumerate(cut["rows"]) if isinstance(row, str)]
    first, last = cut["rows"][:gap], cut["rows"][gap + 1 :]
    assert first == ROWS[:gap] and last == ROWS[-len(last) :]
    assert f"{len(first) + len(last):,} of 20,000 items" in cut["rows"][gap]


@pytest.mark.parametrize("ratio", [0.2, 0.5, 0.75])
def test_rows_follow_the_head_ratio(make_core, ratio):
    rows = json.loads(cut_text(make_core(f"defaults: {{head_ratio: {ratio}}}"), json.dumps(ROWS, indent=4)))
    gap = next(at for at, row in enumerate(rows) if isinstance(row, str))
    assert len(compact(rows[:gap])) / CAP == pytest.approx(ratio, abs=0.02)


def test_a_root_array_has_the_marker_in_its_gap(core):
    cut = core.cut({"content": [], "structuredContent": ROWS})["structuredContent"]
    [marker] = [row for row in cut if isinstance(row, str)]
    assert FULL_MARKER.fullmatch(marker) and cut[0] == ROWS[0] and cut[-1] == ROWS[-1]


def test_a_wide_map_keeps_some_keys(cut_json):
    cut = cut_json({f"key{n}": {"v": n} for n in range(50_000)})
    assert cut["key0"] == {"v": 0} and cut["key49999"] == {"v": 49_999}
    assert f"{len(cut) - 1:,} of 50,000 keys" in cut["_mcpcap"]


def test_a_record_keeps_every_key(cut_json):
    record = {f"field{n}": LOG[:20_000] if n % 2 else n for n in range(150)}
    cut = cut_json(record)
    assert [key for key in cut if key != "_mcpcap"] == list(record) and cut["field74"] == 74


def test_large_parts_share_fairly_at_any_depth(cut_json):
    cut = cut_json({"a": {"deep": {"rows": ROWS}}, "note": "small", "b": [{"log": LOG}], "c": LOG})
    sizes = [len(compact(cut[key])) for key in "abc"]
    assert max(sizes) < 1.2 * min(sizes) and cut["note"] == "small"


@pytest.mark.parametrize("at", [0, 20_000])
def test_an_item_too_large_for_its_share_is_itself_cut(cut_json, at):
    cut = cut_json({"rows": [*ROWS[:at], {"id": -1, "log": LOG * 2}, *ROWS[at:]]})
    item = cut["rows"][-1 if at else 0]
    assert item["id"] == -1 and item["log"].startswith(LOG[:100]) and item["log"].endswith(LOG[-100:])


@pytest.mark.parametrize("size", [5000, 18_000, 27_000, 34_000, 42_000, 45_000, 70_000])
def test_rows_of_any_size_use_most_of_the_cap(cut_json, size):
    cut = cut_json({"rows": [{"id": n, "body": "word " * (size // 5)} for n in range(60)]})
    assert cut["rows"][0]["id"] == 0 and cut["rows"][-1]["id"] == 59


@pytest.mark.parametrize("size", [4600, 11_000, 33_000, 47_000])
def test_maps_of_large_values_use_most_of_the_cap(core, size):
    assert len(cut_text(core, compact({f"key{n}": LOG[:size] for n in range(300)}))) > 0.8 * CAP


def test_a_tree_uses_most_of_the_cap(cut_json):
    def tree(depth):
        return {"name": "folder", "children": [tree(depth - 1) for _ in range(6)]} if depth else {"name": "file.py"}

    assert cut_json(tree(6))["name"] == "folder"


def test_numbers_and_ids_stay_as_written(core):
    numbers = b"[1.10,1e3,-0,12345678901234567890123,1E+400]"
    body = reply({"structuredContent": {"n": "@", "rows": ROWS}}, id="#").replace(b'"@"', numbers)
    output = core.post(body.replace(b'"#"', b"1.0"))
    assert numbers in output and b'"id":1.0,' in output


@pytest.mark.parametrize("value", [LOG, compact(ROWS)[:-9], compact(ROWS) + "\ndone" * 1000, "[" * 400_000])
def test_text_that_only_starts_like_json_is_cut_as_text(core, value):
    head, _, tail = FULL_MARKER.split(cut_text(core, value))
    assert value.startswith(head.rstrip("\n")) and value.endswith(tail.lstrip("\n")) and len(tail) > CAP / 5


def test_json_lines_keeps_whole_lines(core):
    lines = cut_text(core, "".join(compact({"n": n, "pad": "x " * 3000}) + "\n" for n in range(100))).splitlines()
    numbers = [json.loads(line)["n"] for line in lines if not FULL_MARKER.fullmatch(line)]
    assert numbers[0] == 0 and numbers[-1] == 99 and len(numbers) == len(lines) - 1


def test_both_copies_are_cut_and_both_say_so(core):
    result = core.cut({"content": [text(LOG)], "structuredContent": {"result": LOG}})
    copy = result["structuredContent"]
    assert FULL_MARKER.search(result["content"][0]["text"]) and FULL_MARKER.fullmatch(copy["_mcpcap"])
    assert "truncated by mcpcap" in copy["result"] and copy["result"].endswith(LOG[-100:])
    assert 0.45 * CAP < len(compact(copy)) < 0.55 * CAP and shown(result) <= CAP


@pytest.mark.parametrize(
    "second",
    [LOG, LOG[:-1], LOG + "!", LOG.replace("unit 20000", "FAILED 200")],
    ids=["same", "shorter", "longer", "different"],
)
def test_a_second_copy_is_cut_as_if_there_were_no_first(core, second):
    def copy_after(first):
        cut = core.cut({"content": [text(first)], "structuredContent": {"result": second}})["structuredContent"]
        return HANDLE.sub("", compact(cut))

    assert copy_after(LOG) == copy_after(LOG.replace("unit 0", "unit O"))


def test_a_few_blocks_share_the_budget_and_each_has_its_original(core):
    resource = {"type": "resource", "resource": {"text": LOG.upper(), "uri": "file:///b"}}
    first, small, last = core.cut({"content": [text(LOG), text("small"), resource]})["content"]
    assert small == text("small") and FULL_MARKER.search(first["text"])
    assert core.original(HANDLE.search(first["text"])[0]) == LOG.encode()
    assert core.original(HANDLE.search(last["resource"]["text"])[0]) == LOG.upper().encode()
    assert len(first["text"]) == pytest.approx(len(last["resource"]["text"]), rel=0.02)


@pytest.mark.parametrize(("count", "size"), [(20_000, 5), (300, 1000), (40, 20_000)])
def test_many_blocks_keep_their_ends(core, count, size):
    blocks = [text(f"block {n} " + "word " * size) for n in range(count)]
    result = core.cut({"content": blocks})
    content = result["content"]
    [marker] = [block["text"] for block in content if FULL_MARKER.search(block["text"])]
    assert f"{len(content) - 1:,} of {count:,} blocks" in marker and 0.8 * CAP < shown(result) <= CAP
    assert content[0]["text"].startswith("block 0 ") and content[-1]["text"].startswith(f"block {count - 1} ")
    assert json.loads(core.original(HANDLE.search(marker)[0])) == blocks


@pytest.mark.parametrize(
    "blocks",
    [
        [text("x" * 20)] * 6500,
        [{"type": "resource", "resource": {"uri": "file:///" + "a" * 150, "text": "ab"}}] * 6000,
        [image(200)] * 20_000,
    ],
    ids=["lines", "resources", "icons"],
)
def test_many_blocks_within_the_cap_pass(core, blocks):
    assert core.post(reply({"content": blocks})) == reply({"content": blocks})


def test_among_a_few_large_blocks_none_is_left_out(core):
    content = core.cut({"content": [text(LOG[:20_000])] * 10 + [image(9000), text("small")] + [text(LOG)] * 10})[
        "content"
    ]
    assert len(content) == 22 and content[10:12] == [image(9000), text("small")]


def test_the_marker_for_many_blocks_counts_all_that_is_missing(core):
    blocks = [text(LOG)] * 40
    result = core.cut({"content": blocks})
    assert FULL_MARKER.search(compact(result))[1] == human(len(compact(blocks)) - shown(result))


@pytest.mark.parametrize(
    "block", [text(noise(40_000)), {**text("word " * 40), "_meta": {"pad": "x " * 4500}}], ids=["base64", "meta"]
)
def test_blocks_that_show_little_add_up_to_few_files_and_bytes(core, block):
    output = core.post(reply({"content": [block] * 600}))
    assert len(output) < 1024**2 and b"of 600 blocks" in output and len(core.stored()) < 70


def test_a_record_keeps_a_cursor_between_large_fields_at_a_small_cap(core):
    record = {**{f"a{n}": LOG[:5000] for n in range(10)}, "cursor": "abc", **{f"b{n}": LOG[:5000] for n in range(10)}}
    result = {"content": [text(compact(record))], "structuredContent": record}
    cut = core.cut(result, _meta={"mcpcap/max_tool_result_bytes": 4096})["structuredContent"]
    assert list(cut)[1:] == list(record) and cut["cursor"] == "abc"


@pytest.mark.parametrize(
    "members",
    [
        {"error": LOG},
        {"result": {"toolResult": LOG}},
        {"result": {"content": LOG}},
        {"method": None, "result": {"content": [text(LOG)]}},
    ],
    ids=["error", "toolResult", "content", "method"],
)
def test_irregular_replies_are_capped_too(core, members):
    output = core.post(compact({"jsonrpc": "2.0", "id": 1, **members}).encode())
    assert len(output) < 1.1 * CAP and b"truncated (returned" in output


def test_a_null_error_is_no_error(make_core):
    body = compact({"jsonrpc": "2.0", "id": 1, "error": None, "result": {"content": [text(LOG[:20_000])]}}).encode()
    assert make_core("defaults: {max_error_bytes: 10000}").post(body) == body


def test_media_is_outside_the_budget(core):
    body = reply({"content": [text("a screenshot"), image(3_000_000)]})
    assert core.post(body) == body
    assert core.cut({"content": [text(LOG), image(3_000_000)]})["content"][1] == image(3_000_000)


@pytest.mark.parametrize("size", [2000, 60_000])
def test_media_beyond_its_allowance_becomes_a_note(make_core, size):
    core = make_core(f"defaults: {{max_media_bytes: {size * 3 // 2}, max_tool_result_bytes: 2000}}")
    blob = {"type": "resource", "resource": {"blob": noise(size), "uri": "file:///a", "mimeType": "application/pdf"}}
    kept, note, after = core.cut({"content": [image(size), blob, text("after")]})["content"]
    assert kept == image(size) and after == text("after") and "application/pdf" in note["text"]
    assert core.original(HANDLE.search(note["text"])[0]).decode() == noise(size)


def test_base64_in_text_becomes_a_note_and_the_text_around_it_stays(core):
    value = f"before\n{noise(300_000)}\nbetween <img src='data:a/b;base64,{'A' * 300_000}=='> after"
    cut = cut_text(core, value)
    assert re.match(r"before\n\[[^\]]*base64[^\]]*\]\nbetween <img src='data:a/b;base64,\[[^\]]*\]'> after", cut)
    assert {core.original(handle) for handle in HANDLE.findall(cut)} == {value.encode()}


def test_base64_in_rows_becomes_notes(cut_json):
    cut = cut_json({"rows": [{"id": n, "thumbnail": noise(5000)} for n in range(100)]}, least=0)
    assert [row["id"] for row in cut["rows"]] == list(range(100))
    assert all("truncated by mcpcap: base64" in row["thumbnail"] for row in cut["rows"])
    many = cut_json({"rows": [{"thumbnail": noise(4100)}] * 4000}, least=0.6)["rows"]
    assert all(": base64" in row["thumbnail"] for row in many if isinstance(row, dict))
    [gap] = [row for row in many if isinstance(row, str)]
    amount, unit = gap.split()[1:3]
    assert float(amount) * {"KB": 1024, "MB": 1024**2}[unit] == pytest.approx((4001 - len(many)) * 4117, rel=0.03)


@pytest.mark.parametrize("unit", ["0123456789abcdef", "DEADbeef01", "ACGT", "x"])
def test_hex_and_dna_are_text(core, unit):
    assert cut_text(core, unit * 300_000).startswith(unit * 1000)


@pytest.mark.parametrize("order", [1, -1])
def test_a_ui_page_is_untouched(core, order):
    page = {"type": "resource", "resource": dict([("uri", "ui://app"), ("text", LOG)][::order])}
    body = reply({"content": [page]})
    assert core.post(body) == body
    assert core.cut({"content": [text(LOG), page]})["content"][1] == page


def test_links_count_and_an_oversized_one_becomes_a_note(core):
    link = {"type": "resource_link", "uri": "file:///a", "name": "a"}
    assert shown(core.cut({"content": [link] * 5000})) <= CAP
    for huge in ({**link, "description": LOG}, {**link, "uri": "data:," + "a" * 3_000_000}):
        [note] = core.cut({"content": [huge]})["content"]
        assert json.loads(core.original(HANDLE.search(note["text"])[0])) == huge


def test_the_servers_own_fields_stay(core):
    result = {"_meta": {"big": LOG}, "content": [{**text(LOG), "annotations": {"priority": 1}}], "isError": True}
    cut = core.cut(result)
    assert cut["_meta"]["big"] == LOG and cut["isError"] is True and cut["content"][0]["annotations"] == {"priority": 1}


def test_an_error_is_capped_and_keeps_its_code(make_core):
    core = make_core("defaults: {max_error_bytes: 10000}")
    body = compact({"jsonrpc": "2.0", "id": 1, "error": {"code": -32001, "message": LOG, "data": {"rows": ROWS}}})
    error = json.loads(core.post(body.encode()))["error"]
    assert error["code"] == -32001 and 8000 < len(error["message"]) + len(compact(error["data"])) <= 10_000
    assert shown(core.cut({"content": [text(LOG[:20_000])], "isError": True})) <= 10_000
    assert shown(core.cut({"content": [text(LOG[:20_000])]})) == 20_000


@pytest.mark.parametrize("retrieval", ["off", "file"])
def test_no_handle_is_offered_without_the_reader(make_core, retrieval):
    core = make_core(f"defaults: {{retrieval: {retrieval}}}")
    cut = cut_text(core, noise(9000) + "\n" + LOG)
    assert not HANDLE.search(cut) and "mcpcap_read" not in cut
    assert [str(path) in cut for path in core.stored() if path.stat().st_size > 999] == [True] * (retrieval == "file")


def test_a_path_is_given_as_a_shell_needs_it(tmp_path):
    core = Core(tmp_path / "my store", "defaults: {retrieval: file}")
    [path] = shlex.split(re.search("in the file (.*) Partial", cut_text(core, LOG))[1])
    assert Path(path).read_text() == LOG


def test_the_smallest_cap_holds_with_a_long_hint(make_core):
    core = make_core(f"defaults: {{max_tool_result_bytes: 1024, retrieval: file, hint: {'word ' * 79}}}")
    result = core.cut({"content": [text(LOG), image(6_000_000), text(LOG)], "structuredContent": {"rows": ROWS}})
    assert shown(result) <= 1024 and "truncated" in result["structuredContent"]["_mcpcap"]


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (b'{"structuredContent":' + b"[" * 200_000 + b"]" * 200_000 + b"}", "nested more than 240 levels"),
        (b'{"content":[],"_meta":"' + b"x" * 3_000_000 + b'"}', "more than 2 MB outside"),
        (b'{"content":[{"type":"text","text":"' + b"x" * 200_000, "breaks off"),
        (b'{"content":[{"type":"text","text":"' + b"x" * 200_000 + b'\\q"}]}', "well-formed string"),
    ],
    ids=["nested", "outside", "torn", "escape"],
)
def test_what_cannot_be_cut_is_an_error_that_names_the_cause(core, result, cause):
    answer = json.loads(core.post(b'{"jsonrpc":"2.0","id":1,"result":' + result + b"}"))
    assert answer["id"] == 1 and cause in answer["error"]["message"] and core.stored() == []


def test_nesting_up_to_the_limit_is_cut(core):
    value = LOG
    for _ in range(238):
        value = {"a": value}
    assert shown(core.cut({"structuredContent": value})) <= CAP


def test_padding_does_not_pass(core):
    body = reply({"content": [text("small")], "@": 0}).replace(b'"@"', b" " * 12_000_000 + b'"a"')
    output = core.post(body)
    assert len(output) < 1000 and json.loads(output)["result"]["content"] == [text("small")]
