"""What to show of one text: its two ends, and a map of what lies between them.

`text.py` is the way in. It has `reading/text/` tell the kind from the opening, and hands the text to a `Finder`, which
reads it once, in windows of whole lines (`windows.py`), and keeps only what could come to be shown:

- the head and the tail (`ends.py`);
- the outline, if the kind has one (`outline/`);
- a program's failures, in every kind, and in a log the shapes of its lines (`log/`).

A map is made of *passages*, which are stretches of the text, and of single numbered *lines*. `layout.py` divides a
budget between the head, the map and the tail.
"""
