"""The stdio transport: `mcpcap stdio`, the wrapper that a client starts in place of its server.

The command starts the server before it imports this package, so that the two load at the same time. `wrapper.py` then
reads the rules, and `relay.py` carries the messages. All the code is imported by then, so an upgrade of mcpcap can't
break a session that is open.
"""
