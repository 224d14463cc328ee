"""What is true of a list of rows, whatever its notation.

Rows come a few hundred at a time, as a `RowBatch` of columns. `column_type.py` types each column, for the digest and
for the reader's table alike. A `Tally` counts the values of every leaf (`fields.py`) and ends in a `Digest`: the words
for a marker, the rare rows, the name of each item (`names.py`) and the odd nodes of a tree (`trees.py`).
"""
