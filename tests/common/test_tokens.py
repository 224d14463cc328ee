import json
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcpcap.common.tokens import CLASSES, estimate, pairs
from tests.support.o200k import count_tokens
from tests.support.processes import REPO


@given(st.binary(max_size=200) | st.text(max_size=200).map(str.encode))
def test_the_pairs_are_those_of_a_plain_loop_and_no_byte_is_more_than_a_token(text):
    starts = [byte for byte in text if not 0x80 <= byte < 0xC0]
    classes = [sum(n for n, members in enumerate(CLASSES) if byte in members) for byte in starts]
    assert list(pairs(text)) == [16 * before + own for before, own in zip([0, *classes], classes, strict=False)]
    assert 0 <= estimate(text) <= len(text)


def test_the_estimate_is_near_o200k():
    random = Random(0)
    texts = [
        (REPO / "LICENSE").read_text(),
        (REPO / "addon/mcpcap/rules/document.py").read_text(),
        "".join(file.read_text("utf-8") for file in sorted((REPO / "tests/maps").rglob("cargo-*.txt"))),
        json.dumps([{"id": random.randbytes(16).hex(), "total": random.random()} for _ in range(100)]),
        "\n".join(f"{random.randrange(10**6)},{random.uniform(0, 99):.2f}" for _ in range(500)),
        (
            "这个程序位于客户端和服务器之间。工具返回的结果太大时，它会保留开头和结尾，并把完整的内容存到磁盘上，"
            "模型以后可以搜索或者分页阅读。较小的结果不受影响，图片和声音也不会被切开。\n"
        )
        * 20,
        "При обработке запроса произошла ошибка. Повторите попытку позже.\n" * 50,
        "".join(map(chr, range(0x5600, 0x5A00))),
    ]
    assert count_tokens(texts) == pytest.approx([estimate(text.encode()) for text in texts], rel=0.25)
