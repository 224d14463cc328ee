import json
import subprocess

import httpx2
import pytest

from mcpcap.proxy.pac import pac_script
from tests.support.node import node_command
from tests.support.proxy import Proxy

RULES = """
servers:
  ci.example.com:8443/mcp: {}
  quiet.example.com: {max_tool_result_bytes: off}
  "[2001:db8::1]": {}
  stdio:files: {}
"""

# What a browser provides, and then a question for each host.
EVALUATE = r"""
function shExpMatch(text, glob) {
  const escaped = glob.replace(/[^\w*?]/g, "\\$&");
  return new RegExp(`^${escaped.replaceAll("*", ".*").replaceAll("?", ".")}$`).test(text);
}
console.log(JSON.stringify(process.argv.slice(2).map((host) => FindProxyForURL(`https://${host}/`, host))));
"""


def evaluate(script, hosts, folder):
    file = folder / "pac.js"
    file.write_text(script + EVALUATE)
    return json.loads(subprocess.check_output(node_command(file, *hosts)))


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with Proxy(tmp_path_factory.mktemp("proxy"), RULES) as proxy:
        yield proxy


def test_only_named_hosts_are_sent_to_the_proxy(proxy, tmp_path):
    reply = httpx2.get(f"{proxy.url}/proxy.pac", trust_env=False)
    assert reply.headers["content-type"] == "application/x-ns-proxy-autoconfig"
    named = ["ci.example.com", "CI.example.com.", "mcp.example.org", "[2001:db8::1]"]
    others = ["example.com", "quiet.example.com", "files", "notmcp.example.org"]
    expected = [f"PROXY 127.0.0.1:{proxy.port}"] * len(named) + ["DIRECT"] * len(others)
    assert evaluate(reply.text, named + others, tmp_path) == expected


def test_a_pattern_stays_text(tmp_path):
    script = pac_script(['"]; return "PROXY evil:1"; //\u2028'], "127.0.0.1:1", "DIRECT")
    assert evaluate(script, ["example.com"], tmp_path) == ["DIRECT"]


# mitmproxy doesn't know 127.1 for its own address, so without us it would dial itself for ever.
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.1"])
def test_any_other_request_to_the_proxy_itself_gets_advice(proxy, host):
    reply = httpx2.post(f"{proxy.url}/mcp", json={}, headers={"Host": f"{host}:{proxy.port}"}, trust_env=False)
    assert reply.status_code == 404
    assert "--mode reverse:URL" in reply.text
