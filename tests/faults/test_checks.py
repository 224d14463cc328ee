"""The benchmark, the soak test and the fault tests all rely on `check_result` to refuse a wrong reply."""

import json

import pytest

from scripts.benchmark.checks import CAP, check_result
from scripts.benchmark.client import Reply, WrongReply
from scripts.benchmark.shapes import BUILT_IN, FIRST, LAST, MB

CUT = f"{FIRST}/a/ {'x' * (CAP - 200)}\n[... 1 MB truncated, see mcpcap:abc ...]\n{LAST}/a/"


def check(text=CUT, shape="log", reply_id=1, **members):
    body = json.dumps({"id": reply_id, "result": {"content": [{"type": "text", "text": text}], **members}}).encode()
    return check_result(Reply(1, body, len(body), 0, 0), BUILT_IN[shape], MB, "/a/")


def test_a_right_cut_gives_its_handle():
    assert check() == "mcpcap:abc"


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"isError": True}, "not a result"),
        ({"reply_id": 2}, "not a result"),
        ({"text": CUT.replace("/a/", "/b/")}, "another call's"),
        ({"text": CUT + "x" * 200}, "over the cap"),
        ({"text": CUT.replace("xx", "x")}, "uses only"),
        ({"text": CUT.replace("truncated", "")}, "no marker"),
        ({"structuredContent": {"result": FIRST}}, "no marker"),
        ({"text": CUT.replace("mcpcap:abc", "")}, "no handle"),
        ({"shape": "rows-text"}, "no longer parses"),
    ],
)
def test_a_wrong_reply_is_refused(change, fault):
    with pytest.raises(WrongReply, match=fault):
        check(**change)
