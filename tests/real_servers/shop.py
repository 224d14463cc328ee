"""One shop for SQLite, Postgres and DuckDB, and the questions that the database and mcpcap must answer alike."""

import datetime
import random

import pytest

ORDERS, CUSTOMERS = 3000, 700
REFUNDED = 1217, 2350
_CITIES = ["Oslo", "São Paulo", "New York", "Zürich", "L'Aquila"]
_NOTES = ["leave at the door", "ring twice, then wait", 'the "blue" house', "it's a gift", None]


def _literal(value):
    if value is None:
        return "NULL"
    if isinstance(value, int):
        return str(value)
    return "'{}'".format(value.replace("'", "''"))


def _insert(table, rows):
    values = ",\n".join(f"({', '.join(map(_literal, row))})" for row in rows)
    return f"INSERT INTO {table} VALUES {values};\n"


def _order(number, chance):
    state = "refunded" if number in REFUNDED else chance.choice(["paid", "paid", "pending"])
    total = f"{chance.randrange(100, 90_000) / 100:.2f}"
    day = datetime.date(2026, 1, 1) + datetime.timedelta(days=chance.randrange(300))
    # As text, 9 would rank above 1000.
    views = chance.randrange(10 ** chance.randrange(1, 11))
    weight = None if number % 7 == 0 else chance.randrange(1, 100)
    message = f"{1_712_300_000 + number}.{chance.randrange(1000) * 1000:06}"
    customer = chance.randrange(1, CUSTOMERS + 1)
    return number, customer, state, total, str(day), views, weight, message, chance.choice(_NOTES)


def _script():
    chance = random.Random(1)
    customers = [
        (number, f"Customer {number}", chance.choice(_CITIES), f"{chance.randrange(20_000):05}")
        for number in range(1, CUSTOMERS + 1)
    ]
    return (
        "CREATE TABLE customers (id integer, name text, city text, zip text);\n"
        "CREATE TABLE orders (id integer, customer integer, state text, total numeric(10, 2), placed date,"
        " views bigint, weight integer, message text, note text);\n"
        + _insert("customers", customers)
        + _insert("orders", [_order(number, chance) for number in range(1, ORDERS + 1)])
    )


SCRIPT = _script()
ALL_ORDERS = "SELECT * FROM orders ORDER BY id"
ALL_CUSTOMERS = "SELECT * FROM customers ORDER BY id"
# Each is asked of the table `orders` in the database, and of `rows` in the reader.
QUESTIONS = [
    "SELECT count(*), count(weight), sum(weight), sum(total), max(views) FROM {}",
    "SELECT state, count(*) FROM {} GROUP BY state ORDER BY state",
    "SELECT id, total FROM {} ORDER BY total DESC, id LIMIT 5",
    "SELECT id, views FROM {} ORDER BY views DESC, id LIMIT 5",
    "SELECT count(*) FROM {} WHERE views > 900 AND total > 90 AND weight IS NULL",
    "SELECT count(*) FROM {} WHERE placed >= '2026-06-01'",
    "SELECT id, message, note FROM {} WHERE id BETWEEN 2000 AND 2020 ORDER BY id",
]


def assert_orders(cut, in_database):
    """The cut counts the orders and shows the rare ones, and the reader answers as the database does."""
    assert cut.counted == ORDERS
    for (message,) in in_database("SELECT message FROM orders WHERE state = 'refunded'"):
        assert message in cut.shown
    for question in QUESTIONS:
        expected = in_database(question.format("orders"))
        assert cut.query(question.format("rows")) == [_to_the_cent(row) for row in expected], question


def _to_the_cent(row):
    return [pytest.approx(value, abs=0.001) if isinstance(value, float) else value for value in row]
