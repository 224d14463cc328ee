import pytest

from mcpcap.common.hosts import host_of, is_loopback


@pytest.mark.parametrize(
    ("text", "host"),
    [
        ("Example.COM", "example.com"),
        ("example.com.:8080", "example.com"),
        ("https://app.example.com/", "app.example.com"),
        ("vscode-file://vscode-app", "vscode-app"),
        ("[::1]:8080", "::1"),
        ("::1", "::1"),
        ("[2001:DB8:0::1]", "2001:db8::1"),
        ("*.example.com", "*.example.com"),
        ("", None),
        ("localhost@evil.example", None),
        ("evil.example/.localhost", None),
        ("evil.example, localhost", None),
        ("localhost:80:80", None),
    ],
)
def test_host_of(text, host):
    assert host_of(text) == host


@pytest.mark.parametrize("host", ["localhost", "app.localhost", "127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1"])
def test_loopback(host):
    assert is_loopback(host)


@pytest.mark.parametrize(
    "host", ["", "0.0.0.0", "::", "10.0.0.1", "notlocalhost", "127.0.0.1.example", "localhost.example"]
)
def test_not_loopback(host):
    assert not is_loopback(host)
