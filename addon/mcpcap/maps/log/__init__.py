"""What to show of a program's output: its failures, and one line of each shape.

While the text streams past, `tidy.py` takes out colour and redraws, and `shapes.py` counts the lines that are alike.
`failures.py` has `signs.py` find the words that may mean trouble, and `severity.py` judge one line of each shape. It
keeps the text around the best.

For a cut, `passages.py` grows those places into passages, and `listing.py` adds single lines for what they don't show.
"""
