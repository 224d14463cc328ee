import pytest
from mitmproxy import http
from mitmproxy.test import taddons

from mcpcap.proxy.credentials import identify, may_serve_several


@pytest.mark.parametrize(
    ("modes", "listen_host", "several"),
    [
        (["regular"], "127.0.0.1", False),
        (["upstream:http://127.0.0.1:3128", "socks5@1080"], "localhost", False),
        (["regular"], "", True),
        (["regular"], "0.0.0.0", True),
        (["regular@0.0.0.0:8080"], "127.0.0.1", True),
        (["reverse:http://127.0.0.1:3000"], "127.0.0.1", True),
        (["regular", "reverse:http://127.0.0.1:3000@8081"], "127.0.0.1", True),
    ],
)
def test_whether_a_proxy_may_serve_several_people(modes, listen_host, several):
    with taddons.context() as context:
        context.options.update(mode=modes, listen_host=listen_host)
        assert may_serve_several() is several


def server_of(url, host="mcp.test"):
    request = http.Request.make("POST", url)
    request.headers["host"] = host
    return identify(request).server


def test_what_makes_a_server_another():
    usual = server_of("https://mcp.test/mcp")
    assert server_of("https://MCP.test:443/mcp/?key=1", "mcp.test:443") == usual
    others = ["http://mcp.test:443/mcp", "https://mcp.test:444/mcp", "https://other.test/mcp", "https://mcp.test/b"]
    assert usual not in map(server_of, others)
    assert server_of("https://mcp.test/mcp", host="tenant.test") != usual


def test_a_repeated_header_counts_whole_and_no_secret_is_in_a_name_or_a_repr():
    headers = [(b"X-Key", b"secret-1"), (b"x-key", b"secret-2"), (b"Cookie", b"a=secret-3; secret-4")]
    caller = identify(http.Request.make("POST", "https://mcp.test/mcp?secret-5", headers=headers))
    assert "secret" not in repr(caller) + "".join(caller.credentials)
    assert all(f"secret-{n}" in "".join(caller.credentials.values()) for n in range(1, 6))
