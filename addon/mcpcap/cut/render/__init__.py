"""Writes a sketch within a budget, with a mark in every gap. It changes no sketch.

`renderer.py` takes any value, and writes it itself if it is a text: `text.py` and `table.py` give its head, middle and
tail. An array or an object goes to `collection.py`, where `selection.py` picks the items, rare rows and index entries
that fit, and each item goes back to the renderer.

Every step gives a `Shown` (`shown.py`): the bytes, and the main gap in them. That gap travels up to the root, where the
full marker describes it. The other gaps get short marks (`marks.py`).
"""
