"""Framing: finding the messages in a server's bytes. It does no I/O, and doesn't know what a message means.

There is a `Framing` for each way that messages travel: an HTTP body (`body.py`), server-sent events (`events.py`) and
the lines of stdio (`lines.py`). Each feeds a message's bytes to a `Message`, which decides whether they pass or are
replaced, and holds them until it has (`hold.py`). `encoding.py` undoes gzip and deflate before that.
"""
