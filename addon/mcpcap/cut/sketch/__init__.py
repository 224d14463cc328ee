"""The scan: reads a value of any size into a *sketch*, which is all of it that could be shown.

Each value is given a *room*: the most of the budget that it could get, considering the siblings before it. A value
that fits its room is held whole. Of a larger list only the first and last items are held (`first_last.py`), and of a
larger text only its ends and its map (`text_scanner.py`). So rooms bound the memory.
"""
