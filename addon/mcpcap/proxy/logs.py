"""Keeps mitmproxy's own log to what a user needs, and free of secrets."""

import io
import logging
import sys

from mitmproxy import ctx
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from mcpcap.common.hosts import authority
from mcpcap.common.printable import printable
from mcpcap.proxy.internals import connection_log

logger = logging.getLogger("mcpcap")

# Below WARNING, mitmproxy's log of connections names every host visited, and quotes a broken request, headers and all.
_connection_log = connection_log()


class Logs:
    name = "mcpcap.logs"

    def load(self, loader: object) -> None:
        _connection_log.setLevel(logging.WARNING)
        # mitmdump never flushes, so in a file or a service's journal its lines would come hours late.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(line_buffering=True)

    def configure(self, updated: set[str]) -> None:
        if "termlog_verbosity" in updated:
            _connection_log.setLevel(logging.NOTSET if ctx.options.termlog_verbosity == "debug" else logging.WARNING)

    def server_connect_error(self, data: ServerConnectionHookData) -> None:
        # That log would have said this. In reverse mode nothing else does: the client only sees its connection close.
        if data.server.address and data.server.error != "client disconnected":
            server = authority(*data.server.address[:2])
            logger.info("mcpcap: can't connect to %s: %s", printable(server), printable(str(data.server.error)))

    def done(self) -> None:
        _connection_log.setLevel(logging.NOTSET)
