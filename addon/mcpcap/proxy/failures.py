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
        if flow.response or not (flow.error and flow.killable and flow.client_conn.connected):
            return
        flow.comment = f"mcpcap: no response: {flow.error.msg}"
        # What follows a colon may quote the server's bytes.
        server, cause = authority(request.host, request.port), flow.error.msg.partition(":")[0]
        logger.info("mcpcap: no response from %s: %s", printable(server), printable(cause))
        # wget fails at once on a 502, as on a refusal, but would try a closed connection again for minutes.
        if not request.headers.get("user-agent", "").startswith("Wget/"):
            flow.kill()
