"""The SDK's client signs in to the SDK's server through the forward proxy."""

import asyncio
import contextlib
import json
import ssl
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2
import uvicorn
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings

from tests.support.build_log import LAST_LINE, build_log
from tests.support.certificates import PrivateCA
from tests.support.processes import PATIENCE, free_port
from tests.support.proxy import Proxy
from tests.support.raw_server import RawServer

CODE, TOKEN = "s3cret-code", "s3cret-token"


def authorization_server(server, granted):
    """Approves anyone. Appends the form of each request for a token to `granted`."""

    def reply(exchange, value, status=200):
        exchange.respond(json.dumps(value).encode(), status=status)

    def authorize(exchange):
        query = dict(parse_qsl(urlsplit(exchange.target).query))
        location = f"{query['redirect_uri']}?{urlencode({'code': CODE, 'state': query['state']})}"
        exchange.respond(status=302, headers={"location": location})

    def token(exchange):
        granted.append(dict(parse_qsl(exchange.body.decode())))
        reply(exchange, {"access_token": TOKEN, "token_type": "Bearer", "expires_in": 3600})

    metadata = {
        "issuer": server.url,
        "authorization_endpoint": server.route(authorize),
        "token_endpoint": server.route(token),
        "registration_endpoint": server.route(lambda e: reply(e, e.json() | {"client_id": "tests"}, 201)),
        "response_types_supported": ["code"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
    }
    server.route_at("/.well-known/oauth-authorization-server", lambda exchange: reply(exchange, metadata))


@contextlib.asynccontextmanager
async def protected_server(ca, issuer):
    class Verifier:
        async def verify_token(self, token):
            return AccessToken(token=token, client_id="tests", scopes=[], resource=url) if token == TOKEN else None

    port = free_port()
    url = f"https://localhost:{port}/mcp"
    server = MCPServer(token_verifier=Verifier(), auth=AuthSettings(issuer_url=issuer, resource_server_url=url))
    server.add_tool(lambda: build_log(1_000_000), name="get_log")
    config = uvicorn.Config(server.streamable_http_app(), port=port, ssl_certfile=ca.server_file, log_config=None)
    web = uvicorn.Server(config)
    async with asyncio.timeout(PATIENCE), asyncio.TaskGroup() as tasks:
        tasks.create_task(web.serve())
        while not web.started:
            await asyncio.sleep(0.01)
        yield url
        web.should_exit = True


async def sign_in_and_call(ca, issuer, proxy):
    async def open_url(url):
        # The user's browser, which doesn't use the proxy.
        trust = ssl.create_default_context(cafile=ca.ca_file)
        browser = {"verify": trust, "trust_env": False, "follow_redirects": True}
        visits.append(asyncio.create_task(asyncio.to_thread(httpx2.get, url, **browser)))

    visits = []
    # It trusts the proxy's CA alone, so every request of the client is one that the proxy has read.
    auth = BrowserAuth(
        "tests", open_url=open_url, http_client_factory=lambda: httpx2.AsyncClient(**proxy.client_options())
    )
    async with (
        protected_server(ca, issuer) as url,
        httpx2.AsyncClient(auth=auth, **proxy.client_options()) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        return url, (await client.call_tool("get_log")).content[0].text


def test_oauth_works_through_the_forward_proxy(tmp_path):
    ca, granted = PrivateCA(tmp_path), []
    with (
        RawServer(ca.server_context()) as issuer,
        Proxy(tmp_path, "servers: {localhost: {}}", env={"SSL_CERT_FILE": ca.ca_file}) as proxy,
    ):
        authorization_server(issuer, granted)
        url, text = asyncio.run(sign_in_and_call(ca, issuer.url, proxy))
    assert [(form["code"], form["resource"]) for form in granted] == [(CODE, url)]
    assert len(text) <= 131072 and "truncated" in text and text.endswith(LAST_LINE)
    assert "s3cret" not in proxy.log()
