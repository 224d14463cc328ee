import pytest

from mcpcap.common.hosts import covers_loopback
from mcpcap.common.startup import StartupError
from mcpcap.proxy.chain import Routes

COMPANY = "http://proxy.example:3128"


@pytest.mark.parametrize(
    ("environ", "host", "secure", "expected"),
    [
        ({}, "a.example", True, None),
        ({"HTTPS_PROXY": COMPANY}, "a.example", True, COMPANY),
        ({"HTTPS_PROXY": COMPANY}, "a.example", False, None),
        ({"https_proxy": "proxy.example:3128", "HTTPS_PROXY": "http://other:1"}, "a.example", True, COMPANY),
        ({"ALL_PROXY": COMPANY + "/", "http_proxy": ""}, "a.example", False, COMPANY),
        ({"HTTPS_PROXY": "https://[::1]"}, "a.example", True, "https://[::1]:443"),
        ({"HTTPS_PROXY": COMPANY, "NO_PROXY": "*"}, "a.example", True, None),
        ({"HTTP_PROXY": COMPANY}, "localhost", False, None),
        ({"HTTP_PROXY": "127.0.0.1:3128"}, "localhost", False, "http://127.0.0.1:3128"),
        ({"HTTP_PROXY": "127.0.0.1:3128", "no_proxy": ".corp, localhost"}, "127.0.0.1", False, None),
    ],
)
def test_routes(environ, host, secure, expected):
    hop = Routes(environ).hop(host, secure=secure)
    assert (hop and hop.url) == expected


@pytest.mark.parametrize(
    ("value", "cause"),
    [("socks5://u:s3cret@proxy:1080", "socks5"), ("http://u:s3cret@proxy:port", "not a URL"), ("http://", "not a URL")],
)
def test_a_proxy_that_we_cannot_use_is_refused_without_its_password(value, cause):
    with pytest.raises(StartupError, match=f"HTTPS_PROXY .*{cause}") as caught:
        Routes({"HTTPS_PROXY": value})
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    "entry", ["*", "LocalHost", ".localhost", "*.localhost", "localhost:3000", "127.0.0.0/8", "127.*", "::1", "[::1]"]
)
def test_loopback_entries(entry):
    assert covers_loopback(entry)


@pytest.mark.parametrize("entry", [".corp.example", "10.0.0.0/8", "localhost.example", "127.example", "*.local"])
def test_other_entries(entry):
    assert not covers_loopback(entry)
