"""A query on text that looks like numbers gets the right answer, or an error that shows the way."""

import json
import re

import pytest

from mcpcap.reader.arguments import Refusal
from mcpcap.reader.query.number_check import NumberCheck

ROWS = [
    {
        "id": n,
        "big": str(n) if n else "",
        "price": f"{n}.50",
        "weight": f"{n} kg",
        "amount": f"{n * 50:,}",
        "zip": f"{n:05}",
        "version": f"1.{n}",
        "mixed": n or "unknown",
        "day": f"2026-01-{n % 28 + 1:02}",
        "name": f"crate {n}",
        "sealed": n % 2 == 0,
        "title": f"Film {chr(65 + n % 26)}" if n else 1917,
        "note": "fragile" if n % 10 else None,
        "inner": {"text": str(n), "number": n},
    }
    for n in range(100)
]


@pytest.fixture(scope="module")
def handle(shelf):
    return shelf.keep(json.dumps(ROWS))


@pytest.mark.parametrize(
    ("sql", "answer"),
    [
        ("SELECT count(*) FROM rows WHERE big > 90", 9),
        ("SELECT count(*) FROM rows WHERE big > '90'", 9),
        ("SELECT count(*) FROM rows WHERE id IN ('41', '42')", 2),
        ("SELECT count(*) FROM rows WHERE big != ''", 99),
        ("SELECT max(price) FROM rows", 99.5),
        ("SELECT count(*) FROM rows WHERE CAST(weight AS REAL) > 90", 9),
        ("SELECT CAST(weight AS INTEGER) AS weight FROM rows ORDER BY weight DESC", 99),
        ("SELECT max(weight) FROM (SELECT CAST(weight AS REAL) AS weight FROM rows)", 99),
        ("SELECT max(CAST(replace(amount, ',', '') AS REAL)) FROM rows", 4950),
        ("SELECT max(CAST(weight AS TEXT)) FROM rows", "99 kg"),
        ("SELECT count(*) FROM rows WHERE weight = '7 kg' OR weight LIKE '8 %'", 2),
        ("SELECT count(DISTINCT weight) FROM rows", 100),
        ("SELECT weight FROM rows GROUP BY weight ORDER BY count(*), id", "0 kg"),
        ("SELECT max(zip) FROM rows WHERE zip < '00050'", "00049"),
        ("SELECT count(*) FROM rows WHERE day >= '2026-01-28'", 3),
        ("SELECT max(name) FROM rows", "crate 99"),
        ("SELECT title FROM rows ORDER BY title DESC", "Film Z"),
        ("SELECT count(*) FROM rows WHERE note = '' OR note IS NULL", 10),
        ("SELECT count(*) FROM rows WHERE big IS NULL OR big = ''", 1),
        ("SELECT count(*) FROM rows WHERE name = ''", 0),
        ("SELECT sum(sealed = true) FROM rows", 50),
        ("""SELECT count(*) FROM rows WHERE "inner" ->> 'number' > 90""", 9),
        ('SELECT count(*) FROM rows WHERE "inner.text" > 90', 9),
        ("SELECT count(*) FROM rows WHERE length(weight) > 4 AND name || 'x' > 'a'", 90),
        ("SELECT count(*) FROM rows a JOIN rows b ON a.version = b.version -- weight > 5", 100),
    ],
)
def test_a_query_that_can_be_answered_is(shelf, handle, sql, answer):
    assert shelf.query(handle, sql)[0] == [answer]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM rows WHERE weight > 90",
        "SELECT count(*) FROM rows r WHERE 90 < r.WEIGHT",
        "SELECT count(*) FROM rows WHERE weight > '90'",
        "SELECT count(*) FROM rows WHERE weight NOT BETWEEN 5 AND 9",
        "SELECT count(*) FROM rows WHERE weight > id",
        "SELECT count(*) FROM rows WHERE zip > +90",
        "SELECT count(*) FROM rows WHERE (zip) > ((90))",
        "SELECT count(*) FROM rows WHERE coalesce(weight, 0) > -1",
        "SELECT count(*) FROM rows WHERE replace(weight, ' kg', '') > 90",
        r"SELECT count(*) FROM rows WHERE regexp_extract(name, '\d+') > 90",
        r"SELECT max(regexp_extract(name, '\d+')) FROM rows",
        "SELECT sum(amount) FROM rows",
        "SELECT avg(CASE WHEN sealed THEN amount END) FROM rows",
        "SELECT amount * 2 FROM rows",
        "SELECT sum(CAST(amount AS REAL)) FROM rows",
        "SELECT sum(CAST(trim(amount) AS REAL)) FROM rows",
        "SELECT max(weight) FROM rows",
        "SELECT id FROM rows ORDER BY weight DESC LIMIT 1",
        "SELECT id, weight FROM rows ORDER BY 2",
        "SELECT weight w FROM rows ORDER BY id > 5, w",
        "WITH t AS (SELECT weight AS w FROM rows) SELECT count(*) FROM t WHERE w > 90",
        "SELECT rank() OVER (ORDER BY version) FROM rows",
        "SELECT count(*) FROM rows WHERE version = 1.10",
        "SELECT count(*) FROM rows WHERE zip IN (7, 8)",
        "SELECT count(*) FROM rows WHERE mixed > 90",
        "SELECT max(mixed) FROM rows",
        "SELECT count(*) FROM rows WHERE day > 2026",
        """SELECT count(*) FROM rows WHERE "inner" ->> 'text' > 90""",
        "SELECT sealed FROM rows GROUP BY 1 HAVING max(zip) > 90",
    ],
)
def test_text_that_is_used_as_numbers_is_refused_with_the_way_on(shelf, handle, sql):
    assert "To use it as one" in shelf.error(handle, sql=sql)


@pytest.mark.parametrize(
    "condition", ["sealed = 'true'", "id > '2026-01-01'", "mixed = '41'", """"inner" ->> 'number' = '7'"""]
)
def test_numbers_that_are_compared_with_text_are_refused(shelf, handle, condition):
    assert "without quotes" in shelf.error(handle, sql=f"SELECT count(*) FROM rows WHERE {condition}")


@pytest.mark.parametrize("column", ["big", "note"])
def test_a_search_for_empty_cells_that_are_null_is_refused(shelf, handle, column):
    assert "IS NULL" in shelf.error(handle, sql=f"SELECT count(*) FROM rows WHERE {column} = ''")


def recipes(shelf, cells):
    """Each CAST that the refusal to add the cells up suggests, and the sum that it gives."""
    handle = shelf.keep(json.dumps([{"cost": cell} for cell in cells]))
    error = shelf.error(handle, sql="SELECT sum(cost) FROM rows")
    return [
        shelf.query(handle, f"SELECT sum({cast}) FROM rows")[0][0] for cast in re.findall(r"CAST\(.*? AS REAL\)", error)
    ]


@pytest.mark.parametrize(
    ("cells", "sums"),
    [
        (["1,200.50", "3"], [1203.5]),
        (["$1,200.50", "-$3", "$-0.50", "free"], [1197]),
        (["1.200,50", "3,25"], [1203.75]),
        (["12,5", "-0,25", "3"], [15.25]),
        (["1 200,50 €", "3,25 €"], [1203.75]),
        (["1'200.50", "3"], [1203.5]),
        (["1,200", "500"], [1700, 501.2]),
        (["2.000", "500"], [502, 2500]),
        ([*["1,200"] * 300, "0,5"], [360.5]),
        (["1,200.50", "3,25"], []),
        (["$1,200", "($300)"], []),
        (["1,200.50", "300-"], []),
        ([*["5"] * 300, "1,000.50"], [2500.5]),
        (["7.50", "\u22122.25"], []),
        (["7.50", "(2.25)"], []),
        (["7.50", "\uff12.25"], []),
    ],
)
def test_a_suggested_cast_is_right_for_every_cell(shelf, cells, sums):
    assert recipes(shelf, cells) == pytest.approx(sums)


def test_a_cast_is_refused_for_one_late_cell_that_it_would_misread(shelf):
    handle = shelf.keep(json.dumps([{"cost": f"{n:,}"} for n in range(1001)]))
    assert "such as '1,000'" in shelf.error(handle, sql="SELECT sum(CAST(cost AS REAL)) FROM rows")


def test_an_unknown_table_leads_to_the_other_lists(shelf, handle):
    assert "give its path" in shelf.error(handle, sql="SELECT * FROM users")


def test_brackets_too_deep_to_follow_are_refused():
    with pytest.raises(Refusal, match="nested too deeply"):
        NumberCheck(sandbox=None, types={}).check(f"SELECT {'(' * 5000}1{')' * 5000}")
