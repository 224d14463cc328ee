import json
import re
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from mcpcap.common.limits import Limits
from mcpcap.reader.arguments import Refusal, parse
from mcpcap.reader.budget import ReplyBudget
from mcpcap.reader.original.pointer import Selection
from mcpcap.reader.original.views import FileView
from mcpcap.reader.query.query import Query
from mcpcap.reader.workers.job import ReaderJob, WorkBounds
from mcpcap.reader.workers.watchdog import watchdog
from mcpcap.rules.settings import StoreLimits
from tests.support.tables import FORMATS, FRAMES, some_rows

ORDERS = [{"id": n, "status": ("paid", "paid", "pending")[n % 3], "total": n % 90 + 0.5} for n in range(1500)]
COUNT = "SELECT count(*) FROM rows"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.fixture(scope="module")
def orders(shelf):
    return shelf.keep(json.dumps({"cursor": "next", "orders": ORDERS}), "json")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", FORMATS)
def test_queries_agree_with_plain_python(shelf, name, seed):
    random = Random(f"{name}{seed}")
    rows = some_rows(random, random.choice([60, 900, 4000]), name)
    text = random.choice(FRAMES) % FORMATS[name](rows)
    handle = shelf.keep(json.dumps({"ok": True, "result": text}) if seed == 3 else text)
    least, code = random.randint(0, 5000), random.choice([200, 404])
    fields = ", ".join(rows[0])

    def ask(sql):
        return shelf.query(handle, sql, 1024**2, limit=10**6)

    assert ask(f"SELECT {fields} FROM rows") == [list(row.values()) for row in rows]
    assert ask(f"SELECT id FROM rows WHERE total > {least} AND code = {code}") == [
        [row["id"]] for row in rows if row["total"] > least and row["code"] == code
    ]
    assert dict(ask("SELECT status, count(*) FROM rows GROUP BY 1")) == Counter(row["status"] for row in rows)
    assert ask("SELECT sum(total), count(note) FROM rows") == [
        [sum(row["total"] for row in rows), sum(row["note"] is not None for row in rows)]
    ]
    assert ask("SELECT id FROM rows ORDER BY total DESC, id LIMIT 5") == [
        [row["id"]] for row in sorted(rows, key=lambda row: -row["total"])[:5]
    ]
    assert ask(r"SELECT count(*) FROM rows WHERE email REGEXP '^user\d7@'") == [
        [sum(bool(re.search(r"^user\d7@", row["email"])) for row in rows)]
    ]


def test_the_reply_is_json_lines_and_names_the_list(shelf, orders):
    texts, _ = shelf.call({"handle": orders, "sql": "select status, count(*) n from ROWS group by 1;"})
    assert texts == ['["status","n"]\n["paid",1000]\n["pending",500]\n', "\n[The table rows is /orders.]\n"]


@pytest.mark.parametrize(
    ("value", "path", "expected"),
    [
        ([[1, "a"], [2]], "", [["_key", "c1", "c2"], [0, 1, "a"], [1, 2, None]]),
        ([5, "b", None], "", [["_key", "value"], [0, 5], [1, "b"], [2, None]]),
        ([{"a": 1}, {"b": True}], "", [["_key", "a", "b"], [0, 1, None], [1, None, 1]]),
        ([{"a": {"é": [1]}}, {"a": 2}], "", [["_key", "a"], [0, '{"é":[1]}'], [1, 2]]),
        ([{"a": 2**70}, {"a": 2**63 - 1}], "", [["_key", "a"], [0, str(2**70)], [1, 2**63 - 1]]),
        ([{"a\ud800": "caf\udce9"}], "", [["_key", r"a\ud800"], [0, r"caf\udce9"]]),
        ({"x": {"n": 1}, "y": {"n": 2}}, "", [["_key", "n"], ["x", 1], ["y", 2]]),
        ({"x": [1], "y": [2, 3], "z": "abcd"}, "", [["_key", "value"], [0, 2], [1, 3]]),
        ({"x": [1], "y": [2, 3]}, "/x", [["_key", "value"], [0, 1]]),
        ({"x": "[7, 8, 9]"}, "/x/1-2", [["_key", "value"], [1, 8], [2, 9]]),
        ({"x": []}, "/x", [["_key"]]),
    ],
)
def test_what_the_table_holds(shelf, value, path, expected):
    reply = shelf.read(shelf.keep(json.dumps(value)), sql="SELECT * FROM rows", path=path)
    assert list(map(json.loads, reply.splitlines())) == expected


def test_cells_that_only_look_like_numbers_stay_exact(shelf):
    handle = shelf.keep(f"\ufeffcode,big\r\n007,{2**70}\r\n12,{2**63 - 1}\r\n1.50,\r\n")
    assert shelf.query(handle, "SELECT code, big FROM rows") == [
        ["007", str(2**70)],
        ["12", str(2**63 - 1)],
        ["1.50", None],
    ]


def test_any_field_name_works(shelf):
    row = {"id": 1, "ID": 2, "_key": 3, 'a"); DROP': 4, "": 5, "order": 6, "a\0b": 7, "rowid": 8}
    handle = shelf.keep(json.dumps([row]))
    sql = r'SELECT id, ID_2, _key_2, "a""); DROP", "", "order", "a\0b", rowid FROM rows'
    assert shelf.query(handle, sql) == [list(row.values())]
    assert "ID is ID_2" in shelf.note(handle, sql=sql)


def test_a_field_that_first_comes_late_is_null_before(shelf):
    handle = shelf.keep(json.dumps([*ORDERS * 3, {"late": 1}]))
    assert shelf.query(handle, "SELECT count(*), count(late), count(id) FROM rows") == [[4501, 1, 4500]]


def test_ever_new_fields_are_bounded_and_said_to_be(shelf):
    handle = shelf.keep(json.dumps([{f"k{n}": n} for n in range(8000)]))
    assert shelf.query(handle, "SELECT count(*), sum(k9) FROM rows") == [[8000, 9]]
    assert "Only the first 256 fields" in shelf.note(handle, sql=COUNT)


def test_json_lines_with_very_long_rows(shelf):
    handle = shelf.keep("".join(json.dumps({"n": n, "log": "x" * 50_000}) + "\n" for n in range(4)))
    assert shelf.query(handle, "SELECT sum(n), sum(length(log)) FROM rows") == [[6, 200_000]]


@pytest.mark.parametrize(
    "text",
    [
        "[" + '{"a": 1}, ' * 20_000 + '{"a": "brea',
        '{"n": 1, "items": [' + '{"a": 1}, ' * 20_000 + "... [cut by the server]",
        '{"a": 1}\n' * 20_000 + '{"a": "brea',
        "id,name,city\n" + "1,a,b\n" * 20_000 + "2,b",
        "[" + "{'a': 1}, " * 20_000 + "{'a': 'brea",
        "<list>" + '<item a="1"/>' * 20_000 + '<item a="brea',
    ],
    ids=range(6),
)
def test_a_last_row_that_breaks_off_is_left_out_and_said_to_be(shelf, text):
    handle = shelf.keep(text)
    assert shelf.query(handle, COUNT) == [[20_000]]
    assert "The rows break off after 20,000" in shelf.note(handle, sql=COUNT)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,name\n" + "1,a\n" * 20_000 + "2,b,c\n1,a\n", "what follows row 20,000"),
        ("id,name,city\n" + "1,a,b\n" * 20_000 + "2,b\n1,a,b\n", "row 20,001 has fewer cells"),
        ('{"a": 1}\n' * 20_000 + '{"a": oops}\n{"a": 1}\n', "not well formed"),
        ("[" + '{"a": 1}, ' * 20_000 + "oops, 1]", "not well formed"),
        (json.dumps(ORDERS) + json.dumps([{"sku": n} for n in range(900)]), "different fields"),
        (" a | b \n---+---\n" + " 1 | 2\n" * 20_000 + "(19999 rows)\n", "its footer counts 19,999"),
        ("id\tlabel\n" + "1\ta\n" * 20_000 + '2\t"a\n3\tb\n4\tc"\n', "its quotes may be text"),
        ("item,kg\n" + "a,2\n" * 20_000 + "Total,7\n", "doesn't hold the sums"),
        ("item,kg\n" + "a,2\n" * 20_000 + "Total,40000\nAverage,2\n", "a line of totals"),
        ("item,kg\n" + ("a,2\n" * 500 + "Subtotal,1000\n") * 9, "a line of totals"),
        ("item,kg\nTOTAL,40000\n" + "a,2\n" * 20_000, "a line of totals"),
        ("item,kg\r" + "a,2\r" * 20_000, "a bare CR"),
    ],
    ids=range(12),
)
def test_rows_that_can_be_read_in_two_ways_are_refused(shelf, text, cause):
    error = shelf.error(shelf.keep(text), sql=COUNT)
    assert cause in error and "The table lines" in error


@pytest.mark.parametrize("name", ["csv", "markdown", "lines", "array"])
def test_a_right_answer_comes_with_no_note(shelf, name):
    assert shelf.note(shelf.keep(FORMATS[name](ORDERS) + "\n(1500 rows)\n"), sql=COUNT) == ""


@pytest.mark.parametrize(("last", "count"), [("Average,2", 3000), ("Average,7", 3001)])
def test_a_last_row_is_left_out_if_it_holds_the_averages(shelf, last, count):
    assert shelf.query(shelf.keep("grade,kg\n" + "Good,1\nPoor,3\n" * 1500 + last), COUNT) == [[count]]


def test_a_row_that_is_merely_named_total_is_a_row(shelf):
    assert shelf.query(shelf.keep("company,sales\nShell,7\nBP,5\nTotal,4\nEni,3\n"), COUNT) == [[4]]


def test_a_leaf_that_is_always_null_is_a_column_too(shelf):
    assert shelf.query(shelf.keep(json.dumps([{"a": {"b": None}}] * 3)), 'SELECT count("a.b") FROM rows') == [[0]]


def test_lines_have_no_colour_codes_and_fields_can_be_taken_from_them(shelf):
    handle = shelf.keep("".join(f"\x1b[32mGET\x1b[0m /p{n} took {n}ms\n" for n in range(200)))
    sql = r"SELECT regexp_extract(text, '/\w+'), regexp_extract(text, 'PUT') FROM lines WHERE text LIKE 'GET /p7 %'"
    assert shelf.query(handle, sql) == [["/p7", None]]
    assert shelf.query(handle, r"SELECT sum(regexp_extract(text, '(\d+)ms', 1)) FROM lines") == [[19_900]]
    assert "no group 2" in shelf.error(handle, sql="SELECT regexp_extract(text, '(GET)', 2) FROM lines")


def test_another_original_is_a_table_of_its_rows_or_else_its_lines(shelf, orders):
    notes = shelf.keep("order,note\n" + "".join(f"{n},late by {n} days\n" for n in (3, 5, 9000)))
    log = shelf.keep("it began\nit ended\n")
    sql = f'SELECT a.id, a.total, b.note FROM rows a JOIN "{notes}" b ON b."order" = a.id ORDER BY 1'
    assert shelf.query(orders, sql) == [[3, 3.5, "late by 3 days"], [5, 5.5, "late by 5 days"]]
    assert shelf.query(orders, f'SELECT * FROM "{log}"') == [[1, "it began"], [2, "it ended"]]
    assert "unknown or has expired" in shelf.error(orders, sql=f'SELECT * FROM "mcpcap:{"a" * 20}"')
    assert "double quotes" in shelf.error(orders, sql=f"SELECT * FROM {log}")


def test_a_nested_field_is_a_column_by_its_name_and_no_part_of_select_all(shelf):
    rows = [{"id": n, "meta": {"labels": {"app.io/name": f"web{n}"}, "at": [0, str(n)]}} for n in range(40)]
    handle = shelf.keep(json.dumps(rows))
    sql = 'SELECT r."meta.labels.app.io/name" FROM rows r WHERE "meta.at[1]" > 38'
    assert shelf.query(handle, sql) == [["web39"]]
    assert shelf.query(handle, 'SELECT * FROM rows WHERE "meta.at[1]" = 7') == [
        [7, 7, json.dumps(rows[7]["meta"], separators=(",", ":"))]
    ]
    assert "no such column" in shelf.error(handle, sql='SELECT "meta.missing" FROM rows')


def test_a_table_tells_its_columns_and_their_types(shelf, orders):
    described = shelf.query(orders, "SELECT name, type FROM pragma_table_info('rows')")
    assert described == [["_key", "INTEGER"], ["id", "INTEGER"], ["status", "TEXT"], ["total", "REAL"]]


def test_an_old_sqlite_is_told_what_to_write_for_an_arrow(monkeypatch, shelf, orders):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 37, 2))
    job = ReaderJob(
        shelf.store.find(orders), *parse({"handle": orders})[:1], ReplyBudget(Limits(9999)), WorkBounds(), 10**9
    )
    monkeypatch.setattr(watchdog, "start", lambda seconds: None)
    with pytest.raises(Refusal, match="json_extract"):
        Query(job, lambda file, path, by_line: Selection(FileView(file))).answer("SELECT a ->> ->> 'b'")


def test_the_lines_of_any_text(shelf):
    text = "".join(f"step {n} é\r\n" for n in range(1, 40_001)) + "x" * 3_000_000
    for handle in shelf.keep(text), shelf.keep(json.dumps({"content": text}), "json"):
        assert shelf.query(handle, "SELECT * FROM lines WHERE text LIKE 'step 31812 %'") == [[31812, "step 31812 é"]]
        assert shelf.query(handle, "SELECT sum(length(text)) FROM lines WHERE line = 40001") == [[3_000_000]]
    assert "The table lines has the columns line, text" in shelf.error(shelf.keep(text), sql=COUNT)


def test_nested_values_can_be_opened(shelf):
    handle = shelf.keep(json.dumps([{"tags": ["a", "b"]}, {"tags": ["b"]}]))
    sql = "SELECT t.value, count(*) FROM rows, json_each(tags) t GROUP BY 1"
    assert shelf.query(handle, sql) == [["a", 1], ["b", 2]]


def test_a_second_query_does_not_read_the_original(new_shelf):
    first, second = new_shelf(), new_shelf()
    text = FRAMES[-1] % json.dumps({"pad": "x" * 5000, "orders": ORDERS})
    handle = first.keep(text)
    assert first.query(handle, COUNT, path="/orders") == [[1500]]
    first.store.find(handle).write_text("?" * len(text))
    assert second.query(handle, "SELECT max(id) FROM rows", path="/orders") == [[1499]]
    assert "untrusted" in second.note(handle, sql=COUNT, path="/orders")


@pytest.mark.parametrize("limits", [Limits(1024), Limits(99_999, lines=30), Limits(99_999, tokens=500)])
def test_rows_that_are_left_out_are_counted(shelf, orders, limits):
    rows = shelf.query(orders, "SELECT id, status FROM rows", limits)
    assert rows == [[order["id"], order["status"]] for order in ORDERS[: len(rows)]] and len(rows) > 20
    assert f"{len(rows)} of 1,500 rows" in shelf.note(orders, limits, sql="SELECT id, status FROM rows")


def test_a_row_larger_than_the_reply_is_trimmed(shelf, orders):
    sql = "SELECT 7, group_concat(status) FROM rows"
    [[number, text]] = shelf.query(orders, sql, 1024)
    assert number == 7 and text.startswith("paid,paid,pending") and text.endswith("…")
    assert "trimmed" in shelf.note(orders, 1024, sql=sql)


def test_a_row_with_more_columns_than_fit_shows_the_first(shelf):
    handle = shelf.keep(json.dumps([list(range(30_000))] * 2))
    [row] = shelf.query(handle, "SELECT * FROM rows", 4096)
    assert len(row) > 200 and row == [0, *range(len(row) - 1)]
    assert f"1 of 2 rows, and {len(row)} of 2,000 columns" in shelf.note(handle, 4096, sql="SELECT * FROM rows")


def test_values_that_json_lacks(shelf, orders):
    assert shelf.query(orders, "SELECT x'00ff', 1e999, CAST(x'ff' AS TEXT)") == [["00ff", "inf", r"\xff"]]


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT state FROM rows", "no such column: state"),
        ('SELECT count(*) FROM rows WHERE "state" = 1', "no such column: "),
        ("SELECT * FROM orders", "no such table: orders"),
        ("SELEC 1", "syntax error"),
        ("SELECT 1; SELECT 2", "one statement at a time"),
        ("SELECT '\0'", "null character"),
    ],
)
def test_a_mistake_gets_the_message_and_the_columns(shelf, orders, sql, cause):
    error = shelf.error(orders, sql=sql)
    assert cause in error and "_key, id, status, total" in error


def test_a_bad_pattern_names_its_cause(shelf, orders):
    assert "missing )" in shelf.error(orders, sql="SELECT 1 FROM rows WHERE status REGEXP '('")


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM rows",
        "WITH x AS (SELECT 1) UPDATE rows SET id = 0 RETURNING id",
        "CREATE TEMP TABLE t (a)",
        "ATTACH '{folder}/other.db' AS other",
        "VACUUM INTO '{folder}/copy.db'",
        "PRAGMA hard_heap_limit = 0",
        "SELECT * FROM pragma_database_list",
        "SELECT load_extension('{folder}/absent')",
        "BEGIN",
        "-- nothing",
    ],
)
def test_only_a_select_runs(shelf, orders, tmp_path, sql):
    assert "one SELECT" in shelf.error(orders, sql=sql.format(folder=tmp_path))
    assert shelf.query(orders, COUNT) == [[1500]]
    assert list(tmp_path.iterdir()) == []


def test_a_query_sees_no_other_original(shelf, orders):
    shelf.query(orders, COUNT)
    assert "no rows" in shelf.error(shelf.keep("plain words"), sql=COUNT)


@pytest.mark.parametrize(
    ("bounds", "sql", "cause"),
    [
        ({"query": 0.2}, ENDLESS + "SELECT count(*) FROM n", "it ran for 0.2 seconds"),
        ({"query": 0.2}, f"SELECT '{'a' * 60}!' REGEXP '(a+)+$'", "it ran for 0.2 seconds"),
        ({"scratch": 2**20}, ENDLESS + "SELECT i, hex(zeroblob(99)) FROM n ORDER BY -i", "1 MB of scratch space"),
        ({}, "SELECT " + ", ".join(f"hex(zeroblob({25_000_000 + n}))" for n in range(9)), "256 MB of memory"),
        ({}, "SELECT zeroblob(1e9)", "too big"),
    ],
    ids=["time", "one step", "scratch", "memory", "one value"],
)
def test_a_query_that_takes_too_much_is_stopped_and_others_go_on(new_shelf, bounds, sql, cause):
    shelf = new_shelf(**bounds)
    handle = shelf.keep("[1, 2]")
    with ThreadPoolExecutor() as pool:
        stopped = pool.submit(shelf.error, handle, sql=sql)
        assert shelf.read(handle, path="/1") == "2"
        assert cause in stopped.result()
    assert shelf.read(handle, path="/0") == "1"


def test_rows_without_end_give_the_first_of_them(new_shelf):
    shelf = new_shelf(query=1)
    texts, _ = shelf.call({"handle": shelf.keep("x"), "sql": ENDLESS + "SELECT i FROM n"}, 1024)
    assert texts[0].startswith('["i"]\n[1]\n[2]\n') and " of at least " in texts[1]


def test_a_table_larger_than_the_store_is_refused_and_leaves_nothing(new_shelf):
    shelf = new_shelf()
    handle = shelf.keep("a\n" * 40_000)
    shelf.store.limits = lambda: StoreLimits(max_bytes=100_000)
    assert "The store can't hold the table" in shelf.error(handle, sql="SELECT count(*) FROM lines")
    assert [path for path in shelf.store.home.iterdir() if path.suffix != ".owner"] == [shelf.store.find(handle)]


def test_a_note_of_a_second_table_leaves_the_note_of_empty_lines(shelf):
    rows = [f"{n},item {n},{n % 7}\n" for n in range(5000)]
    rows[2000] = ",,\n"
    second = "".join(f"north {n},{n}\n" for n in range(50))
    handle = shelf.keep("id,name,kg\n" + "".join(rows) + "\nregion,units\n" + second)
    assert shelf.query(handle, COUNT) == [[4999]]
    note = shelf.note(handle, sql=COUNT)
    assert "Another, smaller table follows" in note
    assert "Lines whose cells are all empty are left out" in note
