import copy
import json
import math
import re
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from mcpcap import Capper
from tests.support.core import CAP, HANDLE, Core, shown, text
from tests.support.processes import REPO

LOG = "".join(f"step {n} went well\n" for n in range(30_000))
ROWS = [{"id": n, "city": f"city {n % 7}", "price": n / 4} for n in range(9000)]


@pytest.fixture
def capper_for(tmp_path):
    made = []

    def make(rules="", **options):
        (tmp_path / "rules.yaml").write_text(rules)
        made.append(Capper(rules=tmp_path / "rules.yaml", store=tmp_path / "store", **options))
        return made[-1]

    yield make
    for capper in made:
        capper.close()


def test_a_small_result_comes_back_as_it_is(capper_for):
    capper, result = capper_for(), {"content": [text("hello")], "structuredContent": {"n": float("inf")}}
    assert capper.cap(result) is result
    assert [capper.cap(each) for each in ("", "héllo \ud83d")] == ["", "héllo \ud83d"]


def test_a_text_is_cut_to_a_text_and_the_marker_s_call_reads_on(capper_for):
    capper = capper_for()
    cut = capper.cap(LOG, tool="build")
    assert len(cut.encode()) <= CAP and cut.startswith("step 0 ") and cut.endswith("step 29999 went well\n")
    arguments = json.loads(re.search(rf"{capper.reader['name']} (\{{.*?\}})", cut)[1])
    assert not capper.read(arguments)["isError"]
    found = capper.read({"handle": arguments["handle"], "pattern": "step 20000 "})
    assert found["content"][0]["text"].strip() == "20001:step 20000 went well"


def test_a_result_is_left_unchanged_and_cut_as_a_transport_cuts_it(capper_for, tmp_path):
    result = {"content": [text(json.dumps(ROWS))], "structuredContent": {"rows": ROWS}}
    before = copy.deepcopy(result)
    capper = capper_for(server="http://server.test/mcp")
    cut = capper.cap(result, tool="tool")
    assert result == before and shown(cut) <= CAP
    core = Core(tmp_path / "core")
    assert HANDLE.sub("", json.dumps(cut)) == HANDLE.sub("", json.dumps(core.cut(result, arguments={})))
    core.runtime.close()
    answer = capper.read({"handle": HANDLE.search(cut["content"][0]["text"])[0], "sql": "SELECT count(*) FROM rows"})
    assert "9000" in answer["content"][0]["text"]


@pytest.mark.parametrize(
    ("options", "tool", "cap"),
    [
        ({}, None, 9000),
        ({"server": "files"}, None, 5000),
        ({"server": "stdio:files"}, "read", 3000),
        ({"server": "https://ci.example.com/mcp?key=1"}, None, 7000),
        ({"server": "ci.example.com"}, None, 7000),
        ({"client": "Cline"}, None, 8000),
    ],
)
def test_the_rules_of_the_server_the_tool_and_the_client_apply(capper_for, options, tool, cap):
    rules = """
        defaults: {max_tool_result_bytes: 9000}
        servers:
          "stdio:files": {max_tool_result_bytes: 5000, tools: {read: {max_tool_result_bytes: 3000}}}
          ci.example.com: {max_tool_result_bytes: 7000}
    """
    assert cap - 900 < len(capper_for(rules, **options).cap(LOG, tool=tool)) <= cap


def test_threads_can_share_one(capper_for):
    capper = capper_for()

    def first_line(number):
        handle = HANDLE.search(capper.cap(f"run {number}\n{LOG}"))[0]
        return capper.read({"handle": handle, "line": 1, "end_line": 1})["content"][0]["text"].strip()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(first_line, range(8))) == [f"run {number}" for number in range(8)]


def test_mistakes_name_their_cause(capper_for):
    with pytest.raises(TypeError, match="not list"):
        capper_for().cap(ROWS)
    with pytest.raises(ValueError, match="the server 'ftp://x'"):
        capper_for(server="ftp://x")
    refusal = capper_for().read({})
    assert refusal["isError"] and "handle" in refusal["content"][0]["text"]


def test_it_loads_only_when_asked_for_and_then_without_mitmproxy():
    program = """if True:
        import sys, mcpcap
        assert [name for name in sys.modules if name.startswith("mcpcap")] == ["mcpcap"]
        mcpcap.Capper
        assert "mcpcap.library" in sys.modules and "mitmproxy" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", program], env={"PYTHONPATH": str(REPO / "addon")}, cwd=REPO, check=True)


def test_in_the_manual_s_agent_the_program_keeps_every_row_and_the_model_queries_them(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    example = {}
    exec(re.findall(r"```python\n(.*?)```", (REPO / "docs/library.md").read_text(), re.S)[1], example)
    database = sqlite3.connect(":memory:", check_same_thread=False)
    database.row_factory = sqlite3.Row
    database.execute("CREATE TABLE orders (id, city, price)")
    database.executemany("INSERT INTO orders VALUES (:id, :city, :price)", ROWS)
    seen, kept = [], []

    def model(messages, info):
        if len(messages) == 1:
            return ModelResponse([ToolCallPart("query", {"sql": "SELECT * FROM orders"})])
        seen.append(messages[-1].parts[0].model_response_str())
        if len(seen) == 2:
            return ModelResponse([TextPart(seen[1])])
        (reader,) = [tool.name for tool in info.function_tools if tool.name != "query" and tool.name in seen[0]]
        arguments = {"handle": HANDLE.search(seen[0])[0], "sql": "SELECT sum(price) FROM rows"}
        return ModelResponse([ToolCallPart(reader, arguments)])

    answer = example["make_agent"](FunctionModel(model), database, kept).run_sync("What is the total?").output
    assert kept == [ROWS]
    assert len(seen[0]) <= CAP < len(json.dumps(ROWS))
    assert str(sum(row["price"] for row in ROWS)) in answer


def test_what_json_lacks_is_cut_or_refused_with_its_cause(capper_for):
    capper = capper_for()
    cut = capper.cap({"content": [], "structuredContent": {"rows": [{"x": float("nan"), "s": "\udce9"}] * 20_000}})
    assert math.isnan(cut["structuredContent"]["rows"][0]["x"]) and HANDLE.search(json.dumps(cut))
    deep = LOG
    for _ in range(300):
        deep = [deep]
    with pytest.raises(ValueError, match="nested more than 240 levels"):
        capper.cap({"content": [], "structuredContent": {"deep": deep}})
    with pytest.raises(TypeError, match="not JSON serializable"):
        capper.cap({"content": [], "structuredContent": {"when": object()}})
    assert HANDLE.search(capper.cap(LOG))
