"""The reader's `sql`.

1. `query.py` compiles the statement in a `sandbox.py`, and has `loading.py` load each table that SQLite finds missing.
2. `find_rows.py` guesses where an original's rows are, by the same readings as the cut. `row_source.py` reads them, and
   `tables.py` writes them to a file that later queries reuse.
3. Before any row is fetched, `number_check.py` refuses a query that would take text for numbers. It goes by how
   `sql_uses.py` finds each value used, among the terms that `sql_terms.py` splits the query into.
4. `reply.py` fits the rows in a reply.
"""
