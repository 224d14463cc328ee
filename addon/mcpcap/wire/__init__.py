"""Framing: JSON bodies, SSE events, stdio lines and content encodings. No I/O."""
