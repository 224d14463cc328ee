"""Texts that could be misread, or that a careless parser would take hours or gigabytes for.

No test here is timed. The slow texts are so large that a pattern which backtracks would not end.
"""

import json
from contextlib import suppress

import pytest

from mcpcap.reading.paging import has_further_page
from mcpcap.reading.readings import readings
from mcpcap.reading.withdrawn import Withdrawn
from tests.reading.test_notations import read
from tests.support.core import text

MB = 1_000_000
CRATES = "".join(f"{n},crate {n}\n" for n in range(9000))
REPR_ROWS = "[" + "{'id': 1}, " * 5000
XML_ROWS = "<all>" + '<row id="1"/>' * 5000
YAML_ROWS = "- id: 1\n" * 5000


def shown(core, value):
    result = core.cut({"content": [text(value)]}, _meta={"mcpcap/max_tool_result_bytes": 4000})
    return result["content"][0]["text"]


@pytest.mark.parametrize("sentence", ["Found these, as asked:\n", "Here they are, as CSV\n\n", "Done, at last.\n"])
def test_a_sentence_with_a_comma_is_no_header(sentence):
    rows = read(f"{sentence}id,label\n{CRATES}")
    assert (len(rows), list(rows[0])) == (9000, ["id", "label"])


def test_a_comment_with_commas_is_no_header():
    rows = read("# by Sales, Stores, Audit\nid,label,kg\n" + CRATES.replace("\n", ",5\n"))
    assert (len(rows), list(rows[0])) == (9000, ["id", "label", "kg"])


@pytest.mark.parametrize(("first", "count"), [("number,text,kilograms", None), ("none,spare,n/a", 9001)])
def test_a_line_of_units_is_not_counted_as_a_row(first, count):
    table = f"id,label,kg\n{first}\n" + CRATES.replace("\n", ",5\n")
    assert (len(read(table)) if any(readings(table.encode())) else None) == count


def test_a_line_of_spaces_is_blank():
    assert len(read(f"id,label\n1,box\n   \n{CRATES}  \r\n{CRATES}")) == 18_001


def test_the_types_in_a_box_are_no_row():
    rows = "".join(f"│ {n:5} │ crate   │\n" for n in range(3000))
    head = "┌───────┬─────────┐\n│  id   │  label  │\n│ int64 │ varchar │\n├───────┼─────────┤\n"
    assert read(f"{head}{rows}└───────┴─────────┘\n  3000 rows  2 columns\n") == [
        {"id": str(n), "label": "crate"} for n in range(3000)
    ]


def test_a_header_typed_with_spaces_is_one():
    assert list(read(f"id, label\n{CRATES}")[0]) == ["id", "label"]


@pytest.mark.parametrize("address", ["https://example.com/{}", "{}@example.com"])
def test_an_address_above_addresses_is_no_name(address):
    names = [f"{first}{second}" for first in "abcdefghij" for second in "klmnopqrst"]
    assert list(readings("".join(f"{name},{address.format(name)}\n" for name in names).encode())) == []


@pytest.mark.parametrize(
    ("head", "row", "odd"),
    [
        ("| id | label |\n|---|---|\n", "| 1 | a |\n", "x| 1 | a |\n"),
        ("| id | label |\n|---|---|\n", "| 1 | a |\n", "| 1 | a |x\n"),
        (" id | label\n----+------\n", " 1  | a\n", "x1  | a\n"),
    ],
)
def test_no_text_outside_the_bars_is_dropped(head, row, odd):
    with pytest.raises(Withdrawn):
        read(head + row * 5000 + odd + row * 20_000)


def test_a_rule_under_the_names_is_no_row():
    assert len(read(f"id,label\n--,-----\n{CRATES}")) == 9000
    markdown = "| id | label |\n|---|---|\n" + "| 1 | a |\n" * 50
    assert [found.notation.label for found in readings(markdown.encode())] == ["a ruled table"]


def test_a_row_of_a_grid_is_no_header():
    rule = "+----+-----+\n"
    grid = f"{rule}| id | tag |\n{rule}" + f"| 1  | x|y |\n{rule}" * 9
    assert {found.start for found in readings(grid.encode())} == {grid.index("| 1")}
    assert read(grid) == [{"id": "1", "tag": "x|y"}] * 9


def test_a_list_that_is_never_closed_has_no_count():
    with pytest.raises(Withdrawn, match="not well formed"):
        read(REPR_ROWS + ")" + "x " * (2 * MB))


def test_a_first_column_with_no_name_is_kept():
    assert read("   | label\n---|------\n" + "7  | a\n" * 50) == [{"c1": "7", "label": "a"}] * 50


def test_two_objects_on_one_line_are_two_rows():
    line = '{"id": 1}\n'
    assert len(read(line * 9000 + line.strip() + line * 9000)) == 18_001


@pytest.mark.parametrize(
    "table",
    [
        YAML_ROWS + "- note: |\n" + f"    {'word ' * 200}\n" * 3000 + YAML_ROWS,
        " id | note\n----+-----\n" + " 1  | a\n" * 9000 + f" 2  | a+\n{f'    | {"word " * 200}+\n' * 3000}    | b\n",
    ],
    ids=["yaml", "psql"],
)
def test_a_row_that_is_too_long_is_not_counted_as_several(core, table):
    with pytest.raises(Withdrawn, match="longer than"):
        read(table)
    assert " rows" not in shown(core, table)


@pytest.mark.parametrize("item", ["- id: 2\n  id: 3\n", "- id: {{ .Values.id }}\n"], ids=["key twice", "template"])
def test_no_query_is_suggested_for_yaml_that_a_skim_finds_malformed(core, item):
    assert "SELECT" in shown(core, YAML_ROWS) and "SELECT" not in shown(core, YAML_ROWS + item + YAML_ROWS)


@pytest.mark.parametrize("after", ["", "\n```\nThat is all."])
@pytest.mark.parametrize("part", ["- id: 'one", "- id: 1\n  lab", "- id: [1,"])
def test_a_last_item_of_yaml_that_breaks_off_is_left_out(part, after):
    assert len(read(YAML_ROWS + part + after)) == 5000


@pytest.mark.parametrize("fault", ["2, 'b'), ", "(2, 'b')], "])
def test_tuples_after_a_malformed_one_are_not_dropped(fault):
    tuples = "(1, 'a'), " * 50
    with pytest.raises(Withdrawn):
        read(f"[{tuples * 9}{fault}{tuples}(3, 'c')]")


def test_aliases_cannot_nest_a_value_without_limit():
    chain = "- a: &a0 [1]\n" + "".join(f"- a: &a{n} [*a{n - 1}]\n" for n in range(1, 600))
    with pytest.raises(Withdrawn, match="levels deep"):
        read(chain)


def test_the_earlier_of_two_merged_mappings_wins():
    rows = read("- a: &a {x: one}\n- a: &b {x: two, y: two}\n- a: {<<: [*a, *b], z: own}\n")
    assert rows[2]["a"] == {"x": "one", "y": "two", "z": "own"}


def test_a_declared_document_may_stand_between_tags():
    assert len(read(f'<result>\n<?xml version="1.0"?>\n{XML_ROWS}</all>\n</result>')) == 5000


def test_deep_markup_does_not_multiply_its_text():
    inner = "word " * 10_000
    rows = read(f"{XML_ROWS}<row>{'<b>x' * 200}{inner}{'</b>' * 200}</row></all>")
    assert rows[-1]["b"]["_text"] == "x" * 200 + inner and json.dumps(rows[-1]).count(inner) == 2


def test_a_row_of_very_many_parts_is_left_to_the_reader(core):
    table = f"{XML_ROWS}<row>{'<b/>' * 100_000}</row></all>"
    assert len(read(table)) == 5001 and " rows" not in shown(core, table)


def empty_cells():
    """Each cell stands in the middle of its name, so a pattern could match an empty one in two ways."""
    names = " ".join(f" {first}{second}X " for first in "ABCDEF" for second in "KLMNOPQRST")
    row = " ".join(["  1  "] * 60)
    return f"{names}\n" + f"{row}\n" * 100 + " " * (len(row) - 9) + "x" * 9 + "\n"


SLOW_TEXTS = {
    "a word in repr": lambda: REPR_ROWS + "{'a': " + "a" * MB + "}]",
    "a long offset": lambda: (
        REPR_ROWS + f"(datetime.time(1, tzinfo=datetime.timezone(datetime.timedelta(seconds={'1' * 5000}))),)]"
    ),
    "rows after an open string": lambda: REPR_ROWS + "{'" + "), (" * (MB // 5),
    "tags that never close": lambda: XML_ROWS + "<row " * (MB // 5),
    "parents that close": lambda: XML_ROWS + "</all>" * (MB // 12) + "<all>" + " " * (MB // 2) + "<row/>",
    "a column of nulls": lambda: " id \n----\n" + "  1\n" * 9 + "   \n" * (MB // 5) + " \\\n",
    "a long footer": lambda: " id \n----\n" + "  1\n" * 9000 + f"({'1' * 5000} rows)\n id \n----\n" + "  1\n" * 9,
    "empty documents": lambda: "---\nid: 1\n" * 5000 + "---\n" * (MB // 5) + "id: 1\n",
    "empty cells": empty_cells,
}


@pytest.mark.parametrize("name", SLOW_TEXTS)
def test_a_text_that_is_made_to_be_slow_is_read_or_withdrawn(name):
    with suppress(Withdrawn):
        assert read(SLOW_TEXTS[name]())


def test_asides_that_are_made_to_be_slow_claim_no_page():
    assert not has_further_page(b"\\" * MB + b"page" * (MB // 4))
