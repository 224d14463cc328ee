"""TLS on a decrypted host: which version of HTTP is spoken, and under which name the server is asked for.

mitmproxy's HTTP/2 buffers without limit, and ends every call in flight at a graceful GOAWAY. So the option `http2` is
off, and these hooks bring HTTP/2 back only where one end can speak nothing else.
"""

from mitmproxy import tls

from mcpcap.common.hosts import normal_host
from mcpcap.proxy.internals import NextLayer

_HTTP1, _HTTP2 = b"http/1.1", b"h2"
_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n"


class Handshake:
    name = "mcpcap.handshake"

    def tls_clienthello(self, data: tls.ClientHelloData) -> None:
        """A client that has only HTTP/2, as gRPC does, gets it."""
        client = data.context.client
        if _HTTP2 in client.alpn_offers and _HTTP1 not in client.alpn_offers:
            client.alpn = _HTTP2

    def tls_start_server(self, data: tls.TlsData) -> None:
        client, server = data.context.client, data.conn
        assert data.context.server.address
        if client.alpn == _HTTP2:
            server.alpn_offers = server.alpn_offers or client.alpn_offers
        # OpenSSL refuses a name with a final dot, and mitmproxy then leaves the client waiting.
        server.sni = normal_host(server.sni or client.sni or data.context.server.address[0])

    def tls_failed_server(self, data: tls.TlsData) -> None:
        """So does a client whose server refuses HTTP/1.1 in the handshake."""
        client, server = data.context.client, data.conn
        if client.alpn is None and _HTTP2 in client.alpn_offers and "no application protocol" in str(server.error):
            # With no error on record, mitmproxy connects again at the first request.
            client.alpn, server.error = _HTTP2, None

    def next_layer(self, nextlayer: NextLayer) -> None:
        # Some clients that are set to HTTP/2 alone still offer both, and ignore the answer.
        client = nextlayer.context.client
        if client.tls_established and nextlayer.data_client().startswith(_HTTP2_PREFACE):
            client.alpn = _HTTP2
