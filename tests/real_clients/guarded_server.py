"""An HTTPS server that lets in only callers who have logged in: `python guarded_server.py PORT PEM`.

It is its own OAuth server, FastMCP's, with registration, PKCE and refresh. It approves everyone who asks. Beside the
tokens that it issues, it takes FIXED_TOKEN.
"""

import sys
from pathlib import Path

from tests.real_clients.offline import HOST

FIXED_TOKEN = "s3cret-fixed-token"


def serve(port, pem):
    import uvicorn
    from fastmcp import FastMCP
    from fastmcp.server.auth import AccessToken
    from fastmcp.server.auth.auth import ClientRegistrationOptions
    from fastmcp.server.auth.providers.in_memory import InMemoryOAuthProvider
    from fastmcp.server.dependencies import get_http_request

    origin = f"https://{HOST}:{port}"
    oauth = InMemoryOAuthProvider(base_url=origin, client_registration_options=ClientRegistrationOptions(enabled=True))
    oauth.access_tokens[FIXED_TOKEN] = AccessToken(token=FIXED_TOKEN, client_id="fixed", scopes=[])
    server = FastMCP("guarded", auth=oauth)

    @server.tool(output_schema=None)
    def read(path: str) -> str:
        """Gives the file as text."""
        return Path(path).read_text(encoding="utf-8")

    @server.tool(output_schema=None)
    def header(name: str) -> str:
        """Gives a header of this request."""
        return f"<{get_http_request().headers.get(name)}>"

    app = server.http_app(json_response=True)
    uvicorn.run(app, port=int(port), ssl_certfile=pem, log_level="error", timeout_graceful_shutdown=1)


if __name__ == "__main__":
    serve(*sys.argv[1:])
