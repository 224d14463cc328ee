"""Writes a sketch within a budget, with a mark in every gap. It changes no sketch.

`renderer.py` walks a sketch from its root. At each list, `selection.py` picks the items, rare rows and index entries
that fit. `text.py` and `table.py` give the head, middle and tail of a text. The main gap travels back up to the root,
where the full marker describes it.
"""
