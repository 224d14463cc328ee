"""The rows that database servers send are the rows of their databases."""

import pytest

from tests.real_servers.shop import ALL_CUSTOMERS, ALL_ORDERS, assert_orders

# The server's fixture, its tool and that tool's argument, and the fixture that asks its database directly.
SERVERS = {
    "sqlite": ("sqlite_server", "read_query", "query", "in_sqlite"),
    "postgres-python": ("python_postgres_server", "execute_sql", "sql", "in_postgres"),
    "postgres-node": ("node_postgres_server", "query", "sql", "in_postgres"),
    "duckdb": ("duckdb_server", "execute_query", "sql", "in_duckdb"),
}


@pytest.fixture(params=SERVERS)
def server(request):
    """A function that sends a query through mcpcap, and one that asks the database."""
    session, tool, argument, database = SERVERS[request.param]
    session = request.getfixturevalue(session)
    return lambda sql: session.cut(tool, **{argument: sql}), request.getfixturevalue(database)


def test_questions_get_the_database_s_answers(server):
    fetch, in_database = server
    assert_orders(fetch(ALL_ORDERS), in_database)


def test_every_cell_comes_back(server):
    fetch, in_database = server
    assert fetch(ALL_CUSTOMERS).all_rows("id, name, city, zip") == in_database(ALL_CUSTOMERS)


def test_the_suggested_call_returns_rows(server):
    fetch, _ = server
    cut = fetch(ALL_ORDERS)
    assert "paid" in cut.ask(**cut.suggested)[0]


def test_one_call_ranks_the_sqlite_server_s_rows(sqlite_server, in_sqlite):
    ranking = "SELECT customer, round(sum(total), 2) AS spent FROM {} GROUP BY 1 ORDER BY spent DESC LIMIT 10"
    cut = sqlite_server.cut("read_query", query=ALL_ORDERS)
    assert cut.query(ranking.format("rows")) == in_sqlite(ranking.format("orders"))


def test_one_call_joins_two_servers_results(sqlite_server, node_postgres_server, in_postgres):
    orders = sqlite_server.cut("read_query", query=ALL_ORDERS)
    customers = node_postgres_server.cut("query", sql=ALL_CUSTOMERS)
    join = "SELECT c.city, count(*), max(o.views) FROM {} o JOIN {} c ON c.id = o.customer GROUP BY 1 ORDER BY 1"
    assert orders.query(join.format("rows", f'"{customers.handle}"')) == in_postgres(join.format("orders", "customers"))


def test_postgres_s_own_types(python_postgres_server, in_postgres):
    """Python writes these as calls, such as `UUID('…')` and `datetime.datetime(…, tzinfo=…)`."""
    cut = python_postgres_server.cut(
        "execute_sql",
        sql="SELECT id, md5(message)::uuid AS key, placed::timestamptz AS at, id * interval '1 minute' AS wait,"
        " state = 'paid' AS paid, ARRAY[id, customer] AS pair, jsonb_build_object('state', state) AS facts FROM orders",
    )
    assert cut.query("SELECT key FROM rows WHERE id = 9") == in_postgres(
        "SELECT md5(message)::uuid FROM orders WHERE id = 9"
    )
    assert cut.query(
        "SELECT count(*), max(json_extract(pair, '$[1]')) FROM rows"
        """ WHERE paid = true AND "facts.state" = 'paid' AND at >= '2026-06-01'"""
    ) == in_postgres("SELECT count(*), max(customer) FROM orders WHERE state = 'paid' AND placed >= '2026-06-01'")
