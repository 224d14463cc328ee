"""Each notation, found in a text and read in random pieces, gives the rows that were written."""

import datetime
import decimal
import json
import time
import uuid
from random import Random

import pytest
import yaml

from mcpcap.reading.json_document import FoundJson
from mcpcap.reading.notations import yaml_values
from mcpcap.reading.notations.json_items import JsonItems
from mcpcap.reading.readings import readings
from mcpcap.reading.rows.splitter import RowSplitter
from mcpcap.reading.withdrawn import Withdrawn
from tests.support.core import pieces
from tests.support.tables import FORMATS, FRAMES, some_rows


def is_one_value(text, start):
    end = json.JSONDecoder().raw_decode(text, start)[1]
    return not text[end:].lstrip().startswith(("[", "{"))


def read(text, seed=0):
    """The rows under the likeliest reading, before their columns are typed."""
    data = text.encode()
    found = next(each for each in readings(data) if not isinstance(each, FoundJson) or is_one_value(text, each.start))
    if isinstance(found, FoundJson):
        notation, start = JsonItems(b"[]" if data.startswith(b"[", found.start) else b"{}"), found.start + 1
    else:
        notation, start = found
    splitter = RowSplitter(notation, longest_row=1024**2)
    later = pieces(data[start:], Random(seed))
    stretches = []
    for piece in later:
        stretches += splitter.feed(piece)
        if splitter.is_stopped:
            break
    rows = []
    for stretch in filter(None, [*stretches, *splitter.end(), splitter.last_row]):
        batch = notation.parse(stretch)
        assert len(notation.split(stretch.written)) == stretch.rows == batch.rows
        columns = {name: batch.column(name) for name in batch.names()}
        rows += [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    if not isinstance(found, FoundJson):
        splitter.account_for_rest(later)
    return rows


def as_cells(rows):
    return [{name: None if value is None else str(value) for name, value in row.items()} for row in rows]


@pytest.mark.parametrize("name", FORMATS)
def test_rows_come_back_as_they_were_written(name):
    for seed in range(12):
        random = Random(seed)
        rows, frame = some_rows(random, random.choice([30, 300, 3000]), name), random.choice(FRAMES)
        assert as_cells(read(frame % FORMATS[name](rows), seed)) == as_cells(rows)


def test_arrays_and_plain_values_get_names():
    assert read('[[1,"a"],[2],3,{"k":4}]') == [
        {"c1": 1, "c2": "a", "value": None, "k": None},
        {"c1": 2, "c2": None, "value": None, "k": None},
        {"c1": None, "c2": None, "value": 3, "k": None},
        {"c1": None, "c2": None, "value": None, "k": 4},
    ]


@pytest.mark.parametrize(
    "line",
    [
        "2026-01-01 12:00:00,{n} INFO started",
        "INFO step {n}, all well",
        "INFO   worker   served request {n}",
        "[{n}] compiling unit {n}",
        "[{n}]",
        "build\tSet up job\tline {n}",
        "    call(first{n}, second);",
        "user{n},person{n}",
        "NAME_{n},",
        "#define FLAG_{n}    {n}",
        "-rw-r--r--  1 root root  {n} Jan  2 17:02 file{n}",
        '- listitem [ref=e{n}]:\n  - link "a" [ref=f{n}]',
        "<p>Paragraph {n}</p>",
    ],
)
def test_logs_code_and_bare_lists_are_not_tables(line):
    assert list(readings("".join(line.format(n=f"{n:03}") + "\n" for n in range(3000)).encode())) == []


def test_a_small_table_at_the_top_of_a_document_is_not_its_rows():
    assert list(readings(b"# Title\n\n| a | b |\n|---|---|\n| 1 | 2 |\n| 3 | 4 |\n\n" + b"Plain words.\n" * 3000)) == []


@pytest.mark.parametrize(
    "save",
    [
        lambda table: "\ufeff" + table,
        lambda table: table.replace("\n", "\r\n"),
        lambda table: table.replace("\n", "\r\r\n"),
        lambda table: table.replace("\n70,", "\n\n70,").replace("\n9000,", "\n\r\n\n9000,") + "\n\n",
        lambda table: table.replace(",", ", "),
        lambda table: table.replace("\n", ",\n"),
        lambda table: "Orders of May,,\n,,\n" + table,
        lambda table: table.replace("\n7000,", "\nid,status,total\n7000,").replace("\n70,", "\n\nid,status,total\n70,"),
        lambda table: table + "\nDone, as asked, at last.\n",
    ],
    ids=["BOM", "CRLF", "CRCRLF", "blank lines", "spaces", "trailing comma", "title", "header again", "sentence"],
)
def test_csv_as_people_save_it_gives_the_same_rows(save):
    rows = [{"id": n, "status": "paid", "total": n / 2} for n in range(10_000)]
    assert [{name: row[name] for name in rows[0]} for row in read(save(FORMATS["csv"](rows) + "\n"))] == as_cells(rows)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("key", ["", "k"])
@pytest.mark.parametrize("header", ["\nsku,city\n", '\n\n"sku","city"\n', "sku,city\n"])
def test_a_second_table_of_the_same_width_is_never_more_rows(header, key, line_end):
    if key and not header.startswith("\n"):
        pytest.skip("In a table of words, nothing tells such a header from a row.")
    body = "".join(f"{key}{n},paid\n" for n in range(9000))
    with pytest.raises(Withdrawn, match="what follows row 9,000"):
        read(f"id,status\n{body}{header}{body}".replace("\n", line_end))


@pytest.mark.parametrize(
    ("key", "odd"), [("", "none,paid\n"), ("", '7,"a\n\nsku,city\nid,status\n"\n'), ("k", "\nk,paid\n")]
)
def test_a_row_of_words_is_no_header(key, odd):
    body = "".join(f"{key}{n},paid\n" for n in range(9000))
    assert len(read(f"id,status\n{body}{odd}{body}")) == 18_001


def test_quotes_and_commas_that_no_writer_quoted_are_text():
    odd = ['"Heroes" live', '"Best buy', 'pipe 5" long', "small, like others"]
    labels = [odd[n // 1000 - 1] if n and n % 1000 == 0 else "an ordinary label" for n in range(5000)]
    assert [row["label"] for row in read("id,label\n" + "".join(map("{},{}\n".format, range(5000), labels)))] == labels


@pytest.mark.parametrize("size", [7, 1000])
@pytest.mark.parametrize(
    "write",
    [json.dumps, lambda page: json.dumps({"results": page, "next": "abc"}, indent=2) + "\n"],
    ids=["arrays", "objects"],
)
def test_pages_are_one_table(write, size):
    rows = [{"id": n, "label": f"crate {n}"} for n in range(3000)]
    text = "".join(write(rows[start : start + size]) for start in range(0, 4000, size)[: 3000 // size + 2])
    assert read(text) == rows


def test_rows_that_each_hold_a_list_are_no_pages():
    rows = [{"id": n, "total": 5, "items": [{"sku": 1}, {"sku": 2}]} for n in range(900)]
    assert read("\n".join(json.dumps(row, indent=2) for row in rows)) == rows


def test_pythons_objects_become_data_and_none_is_evaluated():
    zone = datetime.timezone(datetime.timedelta(hours=-3, minutes=-30))
    row = {
        "price": decimal.Decimal("9.50"),
        "exact": decimal.Decimal("0.12345678901234567890"),
        "at": datetime.datetime(2026, 1, 5, 10, 30, tzinfo=zone),
        "id": uuid.UUID(int=1),
        "blob": b"\0'",
        "text": 'it\'s "None" (True),]\n\\ é',
        "pair": (1,),
        "far": float("-inf"),
        "tiny": 1e-07,
    }
    written = repr([row] * 2).replace("}", ", 'call': __import__('os')}")
    assert read(written) == 2 * [
        {
            **row,
            "price": 9.5,
            "exact": "0.12345678901234567890",
            "at": "2026-01-05 10:30:00-03:30",
            "id": str(row["id"]),
            "blob": repr(row["blob"]),
            "pair": [1],
            "far": "-inf",
            "call": "os",
        }
    ]


def test_columns_that_a_wide_value_has_pushed_aside_are_still_told_apart():
    rows = [("root", str(n), str(10**9 if n % 7 == 3 else n), "512", f"python -m job {n}") for n in range(3000)]
    text = "".join(
        "{:<8} {:>6} {:>6} {:>5} {}\n".format(*row) for row in [("USER", "PID", "VSZ", "RSS", "COMMAND"), *rows]
    )
    assert [tuple(row.values()) for row in read(text)] == rows


def test_a_name_of_two_words_and_an_empty_cell_keep_their_columns():
    rows = [(f"{n:012x}", "2 hours ago", "80/tcp" if n % 3 else None, f"web-{n}") for n in range(3000)]
    lines = [("CONTAINER ID", "CREATED", "PORTS", "NAMES"), *rows]
    found = read("".join("{:15}{:14}{:9}{}\n".format(*(cell or "" for cell in line)) for line in lines))
    assert list(found[0]) == list(lines[0]) and [tuple(row.values()) for row in found] == rows


def test_a_cell_that_a_box_has_wrapped_is_refused():
    rule = "+----+------+\n"
    rows = "".join(f"| {n:<2} | one  |\n" + "|    | two  |\n" * (n == 50) + rule for n in range(99))
    with pytest.raises(Withdrawn):
        read(f"{rule}| id | note |\n{rule}{rows}")


def test_tests_in_several_suites_are_one_table_and_other_parents_are_not():
    cases = '<testcase name="a"><failure>no</failure></testcase>' * 900
    assert read(f"<all><suite>{cases}</suite><suite>{cases}</suite></all>") == [{"name": "a", "failure": "no"}] * 1800
    with pytest.raises(Withdrawn):
        read(f"<all><suite>{cases}</suite><skipped>{cases}</skipped></all>")


def test_bombs_are_refused_at_once():
    entities = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 12))
    xml = f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><a>{"<b>x</b>" * 9000}<b>&e11;</b></a>'
    aliases = "- a: &a0 [x]\n" + "".join(f"- a: &a{n} [{f'*a{n - 1}, ' * 10}]\n" for n in range(1, 12))
    started = time.process_time()
    with pytest.raises(Withdrawn, match="undefined entity"):
        read(xml)
    with pytest.raises(Withdrawn, match="aliases"):
        read(aliases)
    assert time.process_time() - started < 60  # Expanded, each would take hours.


def some_yaml_value(random, depth):
    if depth and random.random() < 0.4:
        return {f"k{n}": some_yaml_value(random, depth - 1) for n in range(random.randrange(4))}
    return random.choice(
        [1, 2.5, "1.10", "no", None, True, "a: b", "it's", "x\ny: z\n", "word " * 30, ["a", {"k0": 1}]]
    )


@pytest.mark.parametrize("seed", range(30))
def test_what_a_skim_reads_of_yaml_is_what_the_parser_reads(seed):
    def assert_agrees(skimmed, parsed):
        if isinstance(skimmed, dict):
            assert skimmed.keys() == parsed.keys()
            for key, value in skimmed.items():
                assert_agrees(value, parsed[key])
        else:
            assert skimmed is ... or skimmed == parsed

    random = Random(seed)
    row = json.loads(json.dumps({f"k{n}": some_yaml_value(random, depth=4) for n in range(8)}))
    written = yaml.dump([row], indent=random.choice([2, 4]))
    [[parsed]] = yaml_values.YamlParser().documents(written.encode(), cells_at_depth=2)
    assert_agrees(yaml_values.skim(written), parsed)
