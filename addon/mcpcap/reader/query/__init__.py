"""The reader's `sql`.

`query.py` runs the statement in a `sandbox.py`, and loads each table when SQLite says that it is missing.
`row_source.py` finds an original's rows, by the same readings as the cut, and `tables.py` writes them to a file that
later queries reuse. Before any row is fetched, `number_check.py` refuses a query that would take text for numbers,
going by how `sql_uses.py` finds each value used. `reply.py` fits the rows in a reply.
"""
