import json
import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from mcpcap.cli.main import main
from mcpcap.common.cut_entry import CutEntry
from mcpcap.store import cut_log
from tests.support.core import HANDLE, text
from tests.support.processes import WINDOWS

LOG = "".join(f"line {n} of a private log\n" for n in range(20_000))
ENTRY = CutEntry(
    time=0, client=None, server="s", tool="t", bytes_before=2, bytes_after=1, setting=None, limit=None, handles=[]
)


@pytest.fixture
def mcpcap(capsys):
    def run(core, *arguments):
        places = ["--store", str(core.runtime.store.folder), "--rules", str(core.runtime.watcher.path)]
        status = main([*arguments, *places])
        return status, *capsys.readouterr()

    return run


def test_a_cut_is_listed_and_shown_and_goes_with_purge(core, mcpcap):
    core.conversation.client = "my\x1bclient"
    core.cut({"content": [text("small")]})
    core.cut({"content": [text("earlier\n" + LOG)]})
    shown = core.cut({"content": [text(LOG)]}, name="get_log", arguments={"key": "private"})["content"][0]["text"]
    handle = HANDLE.search(shown)[0]

    _, entry = json.loads(mcpcap(core, "log", "--json")[1])["cuts"]
    assert abs(datetime.fromisoformat(entry.pop("time")) - datetime.now(UTC)).total_seconds() < 600
    assert entry == {
        "client": "my\x1bclient",
        "server": "server.test:80",
        "tool": "get_log",
        "bytes_before": len(LOG),
        "bytes_after": len(shown.encode()),
        "setting": "max_tool_result_bytes",
        "limit": 131_072,
        "handles": [handle],
    }
    headings, _, row = mcpcap(core, "log")[1].splitlines()
    assert headings.split() == ["TIME", "CLIENT", "SERVER", "TOOL", "BEFORE", "AFTER", "LIMIT", "HANDLE"]
    assert r"my\x1bclient  server.test:80  get_log" in row and row.endswith(f"max_tool_result_bytes 128 KB  {handle}")
    assert mcpcap(core, "show", "--last") == (0, LOG, "")

    file = core.runtime.store.home / cut_log.FILE
    assert b"private" not in file.read_bytes()
    assert WINDOWS or stat.S_IMODE(file.stat().st_mode) == 0o600
    mcpcap(core, "purge")
    assert list(core.runtime.store.home.iterdir()) == []
    assert "No cuts" in mcpcap(core, "log")[1]
    status, _, complaint = mcpcap(core, "show", "--last")
    assert status == 1 and "No cut" in complaint


IMAGE = {"type": "image", "mimeType": "image/png", "data": "QUJD" * 100_000}


@pytest.mark.parametrize(
    ("setting", "limit", "result"),
    [
        ("max_tool_result_chars", 50_000, {"content": [text(LOG)]}),
        ("max_tool_result_lines", 500, {"content": [text(LOG)]}),
        ("max_tool_result_tokens", 5000, {"content": [text(LOG)]}),
        ("cut_to", 8192, {"content": [text(LOG)]}),
        ("max_turn_bytes", 20_000, {"content": [text(LOG)]}),
        ("max_error_bytes", 4096, {"content": [text(LOG)], "isError": True}),
        ("max_media_bytes", 10_000, {"content": [text("small"), IMAGE]}),
    ],
)
def test_the_log_names_the_limit_that_applied(make_core, setting, limit, result):
    loose = {"max_tool_result_chars": 120_000, "max_tool_result_lines": 100_000, "max_error_bytes": 4096}
    core = make_core(json.dumps({"defaults": loose | {setting: limit}}))
    core.cut(result)
    (entry,) = cut_log.read(core.runtime.store.home)
    assert (entry.setting, entry.limit) == (setting, limit)


def test_show_last_names_the_other_originals_of_its_result(core, mcpcap):
    core.cut({"content": [text(LOG)], "structuredContent": {"rows": list(range(100_000))}})
    (entry,) = cut_log.read(core.runtime.store.home)
    _, output, remark = mcpcap(core, "show", "--last")
    assert output == LOG and entry.handles[1] in remark
    assert "and 1 more" in mcpcap(core, "log")[1]


def test_show_last_gives_no_earlier_original_for_a_cut_that_kept_none(make_core, mcpcap):
    core = make_core("servers: {server.test: {tools: {secret: {retrieval: off}}}}")
    core.cut({"content": [text(LOG)]})
    core.cut({"content": [text(LOG)]}, name="secret")
    status, output, complaint = mcpcap(core, "show", "--last")
    assert (status, output) == (1, "") and "kept no original" in complaint


@pytest.mark.parametrize("arguments", [["show"], ["show", "mcpcap:x", "--last"]])
def test_show_takes_a_handle_or_last(arguments):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)


def test_writers_that_share_the_log_keep_it_bounded_and_lose_none_of_the_latest(tmp_path):
    def write(writer):
        for n in range(1000):
            cut_log.append(tmp_path, replace(ENTRY, client="x" * 9999, tool=str(writer), bytes_before=n))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 2.5 * cut_log.MAX_BYTES
    entries = cut_log.read(tmp_path)
    assert len(entries) > 800
    for writer in "0123":
        numbers = [entry.bytes_before for entry in entries if entry.tool == writer]
        assert numbers == list(range(1000 - len(numbers), 1000))


def test_a_line_that_broke_off_spoils_no_other(tmp_path):
    (tmp_path / cut_log.FILE).write_bytes(b'\n{"time": 17')
    cut_log.append(tmp_path, ENTRY)
    assert cut_log.read(tmp_path) == [ENTRY]
