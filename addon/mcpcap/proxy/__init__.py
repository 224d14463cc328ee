"""The HTTP transport, and the only code that imports mitmproxy.

`addon.py` is the addon. It is made of small parts, each a class whose methods are mitmproxy's hooks, and lists them in
the order in which they see a connection:

- Who may connect, and what is decrypted: `listener.py`, `handshake.py`, `tunnel.py`, `reverse.py`.
- What the proxy answers itself: `health.py`, `pac.py`, `failures.py`.
- MCP: `flows.py` finds it, and `exchange.py` puts the core between each response and its client.

It is started in three ways: `script.py` for `mitmdump -s`, `master.py` for `mcpcap serve`, and `private.py` for
`mcpcap run`. Whatever needs more than mitmproxy's documented API goes through `internals.py`.
"""
