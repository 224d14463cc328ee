"""Cuts one oversized MCP result: a stream of JSON in, and a small valid one out. `cutter.py` is the way in.

1. Scan, as the bytes arrive. The message is kept as written (`template.py`), but for its *parts* (`parts.py`,
   `content.py`, `block.py`). Each part streams to its original, and holds only a sketch of what could be shown.
2. Render, after the last byte. The budget is divided among the parts (`budget.py`), and each sketch is written within
   its own. Rendering changes nothing, so it is simply repeated if the result breaks a limit.
3. Commit, once. The originals that the markers name are kept (`originals.py`).

Nothing here does I/O, except through the drafts that it is handed.
"""
