"""The reader: the tool that pages, searches and queries an original.

One call goes this way. `reader.py` parses its arguments (`arguments.py`), finds the original's file, and hands both to
a worker process (`workers/`), since a pattern or a query may run for long. There `answer.py` selects the part of the
original that the call is about (`original/`), and gives it to `pages.py`, `search/`, `query/` or `outline.py`. Each
of those writes as much as the reply's budget allows (`budget.py`), and then says how to go on.
"""
