"""Reads JSON that arrives in pieces, in flat memory. It knows nothing of MCP.

A `Source` (`source.py`) is a position in the stream. Code that reads from it is a coroutine, written top-down like a
parser of a whole document, which a `Feed` suspends whenever the bytes run out. `Items` (`items.py`) steps through one
array or object of a source.

A Python step for each token would be too slow, so bytes are taken in bulk, in one of three ways:

- A long string is decoded a span at a time (`unescape.py`).
- Small items are split off by a regular expression (`pieces.py`), and checked and compacted together (`compact.py`).
- What is only to be counted is reduced to its brackets and commas (`skeleton.py`).
"""
