import json

import pytest

from mcpcap.common.sizes import human
from tests.support.tables import FORMATS

ORDERS = [{"id": n, "status": "chargeback" if n == 410 else "paid"} for n in range(1500)]
FIELDS = ["  id: 0 to 1,499", "  status: paid 1,499, chargeback 1"]
CODE = "".join(f"def step_{n}(x):\n    x = refine(x)\n    return x\n\n" for n in range(300))


def outline(shelf, handle, **arguments):
    return shelf.read(handle, 1024, outline=True, **arguments).splitlines()


def test_every_definition_comes_in_pages_with_the_line_that_gives_its_body(shelf):
    expected = [f"{4 * n + 1}: def step_{n}(x):" for n in range(300)]
    in_json = shelf.keep(json.dumps({"content": CODE}), "json")
    assert outline(shelf, shelf.keep(CODE)) == outline(shelf, in_json) == expected
    assert all(page.endswith(":\n") for page in shelf.pages(in_json, 1024, outline=True))
    assert outline(shelf, in_json, path="/content") == expected
    assert shelf.read(in_json, line=401, end_line=403) == "def step_100(x):\n    x = refine(x)\n    return x\n"


@pytest.mark.parametrize("name", FORMATS)
def test_rows_give_their_digest(shelf, name):
    count, *fields = outline(shelf, shelf.keep(FORMATS[name](ORDERS)))
    assert count.startswith("/: 1,500 ") and fields == FIELDS


def test_json_gives_its_shape(shelf):
    value = {"ok": True, "data": {"orders": ORDERS, "again": json.dumps(ORDERS)}, "log": "line\n" * 1000}
    whole, data, orders = (human(len(json.dumps(part))) for part in (value, value["data"], ORDERS))
    assert outline(shelf, shelf.keep(json.dumps(value), "json")) == [
        f"/: 3 keys, {whole}",
        "/ok: true",
        f"/data: 2 keys, {data}",
        f"/data/orders: 1,500 items, {orders}",
        *FIELDS,
        f"/data/again: 1,500 items, {orders}",
        *FIELDS,
        "/log: text of 1,000 lines (4.9 KB)",
    ]


@pytest.mark.parametrize("text", ["some words\n" * 50, '{"a": [1, 2\n' + "x\n" * 49], ids=["plain", "broken JSON"])
def test_a_text_without_an_outline_says_what_to_do(shelf, text):
    [line] = outline(shelf, shelf.keep(text))
    assert line.startswith("It has no outline: 50 lines")


def test_the_flag_as_models_send_it(shelf):
    handle = shelf.keep(CODE)
    starts = [next(shelf.pages(handle, outline=flag))[:3] for flag in ("true", 1, False, "False")]
    assert starts == ["1: ", "1: ", "def", "def"]
    assert "true or false" in shelf.error(handle, outline="/rows")
