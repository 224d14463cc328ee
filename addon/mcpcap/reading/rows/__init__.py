"""What is true of a list of rows, whatever its notation.

1. A `RowSplitter` has the notation find whole rows, a few hundred at a time, and accounts for the text after them.
2. The notation parses each such stretch into a `RowBatch` of columns (`batch.py`). `column_type.py` types each column,
   for the digest and for the reader's table alike, and `totals.py` tells a line of totals from a row.
3. A `Tally` counts the values of every field and leaf (`fields.py`), and ends in a `Digest`: the words for a marker,
   the rare rows (`rare.py`), the name of each item (`names.py`) and the odd nodes of a tree (`trees.py`).

A *leaf* is a field inside a nested one, such as `user.login`. A cut and an outline take all three steps through
`survey.py`. A query takes the first two.
"""
