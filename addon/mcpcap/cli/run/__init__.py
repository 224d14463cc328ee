"""`mcpcap run`: a client behind a proxy of its own.

It is two processes, since a daemon or a dev server that the client leaves running still has the proxy's address.

- `command.py` has the terminal. It starts the proxy, stands in for the client, and returns when the client does.
- `background.py` is the proxy. Once the client has ended, it stays for as long as anything else may use it.

They talk over the proxy's standard input and output, one line of JSON at a time. The proxy is sent mitmproxy's options,
and answers `ready` or `error`. The end of its input tells it that the client has ended, and it then answers `stays` or
simply exits. While it runs, its address is also in a file: see `address_file.py`.
"""
