"""Says what an original is. The cut and the reader both ask here, so they can't disagree.

`readings.py` guesses from a text's opening: one JSON document (`json_document.py`), or rows in some notation
(`notations/`). A guess holds only while the later bytes bear it out, and is otherwise `Withdrawn`. What has no reading
left is a text, whose kind `text/` tells. `rows/` splits, types and counts rows, whatever their notation.
"""
