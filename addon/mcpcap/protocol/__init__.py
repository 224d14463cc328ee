"""What MCP's messages mean: which reply answers which call, and under which settings. Transports bring the I/O.

From the client: `requests.py` makes each request a pending `Call` (`calls.py`) of its `Conversation` (`server.py`),
with the settings that apply. `programs.py` tells which results go to a script or a widget, and so pass whole. mcpcap
answers some calls itself (`answers.py`): those of the reader, and those that `guard.py` refuses.

From the server: a `Stream` (`stream.py`) knows which calls its messages may answer. Each message goes to a `Reply`
(`reply.py`), which finds its call by its two ends (`envelope.py`), and lets it pass, has it cut, or has the tool list
rewritten (`tool_list.py`, `schema.py`). `batch.py` and `http.py` fit that to batches and to HTTP responses.
"""
