"""A server that gives no response must look that way to the client. To `curl -s`, mitmproxy's 502 is a success."""

import logging

from mitmproxy import http

from mcpcap.common.hosts import authority
from mcpcap.common.printable import printable

logger = logging.getLogger("mcpcap")


class FailedFlows:
    name = "mcpcap.failures"

    def error(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        if flow.response is not None or flow.error is None:
            return
        # It was the client that left, or another part has killed the flow.
        if not flow.client_conn.connected or not flow.killable:
            return
        flow.comment = f"mcpcap: no response: {flow.error.msg}"
        server = authority(request.host, request.port)
        # What follows a colon may quote the server's bytes, so it stays out of the log.
        cause = flow.error.msg.partition(":")[0]
        logger.info("mcpcap: no response from %s: %s", printable(server), printable(cause))
        # wget fails at once on a 502, as on a refusal, but would try a closed connection again for minutes.
        if not request.headers.get("user-agent", "").startswith("Wget/"):
            flow.kill()
