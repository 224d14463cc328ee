import asyncio
import shutil
import subprocess
import sys

import httpx2
import pytest
from mitmproxy.exceptions import OptionsError
from mitmproxy.options import Options
from mitmproxy.tools.dump import DumpMaster

from mcpcap.proxy.addon import Mcpcap
from tests.e2e.links import LegacyLink, events
from tests.e2e.messages import call, text_reply
from tests.support.bulk import accept_websocket, open_websocket
from tests.support.processes import PATIENCE, REPO, clean_environment, free_port
from tests.support.proxy import ADDON, MITMDUMP, Proxy
from tests.support.raw_server import RawServer
from tests.support.routing import CALL, big_result, connect, is_capped


def failed_start(home, *options, before=""):
    """The output of a bare mitmdump that is expected not to start. `before` is Python that runs first."""
    command = [*MITMDUMP[:2], before + MITMDUMP[2], "-s", ADDON, "--no-server", *options]
    done = subprocess.run(command, env=clean_environment(home), capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 1
    assert "Traceback" not in done.stdout + done.stderr
    return done.stdout


def test_missing_pyyaml_says_what_to_install(tmp_path):
    assert "PyYAML is not installed" in failed_start(tmp_path, before="import sys; sys.modules['yaml'] = None; ")


def test_an_old_mitmproxy_is_named(tmp_path):
    before = "import mitmproxy.version as v; v.VERSION = '11.0.2'; "
    assert "this is mitmproxy 11.0.2" in failed_start(tmp_path, before=before)


def test_bad_rules_stop_the_start(tmp_path):
    rules = tmp_path / "rules.yaml"
    rules.write_text("defaults:\n  max_bytes: 1\n")
    assert f"{rules}:2" in failed_start(tmp_path, "--set", f"mcpcap_rules={rules}")


def test_a_misspelt_option_stops_the_start(tmp_path):
    assert "unknown option mcpcap_rule;" in failed_start(tmp_path, "--set", "mcpcap_rule=x.yaml")


def test_the_start_up_line(tmp_path):
    shutil.copytree(REPO / "addon", tmp_path / "addon")
    shutil.copy(REPO / "rules.yaml", tmp_path)
    script, rules = tmp_path / "addon" / "mcpcap.py", tmp_path / "absent.yaml"
    proxy = Proxy(tmp_path, options=["--set", f"mcpcap_rules={rules}"])
    proxy.command[proxy.command.index(str(ADDON))] = str(script)
    # As from a bare clone, with the output in a file.
    del proxy.env["PYTHONPATH"], proxy.env["PYTHONUNBUFFERED"]
    with proxy, RawServer() as server, proxy.client() as client:
        line = proxy.wait_for_log("mcpcap: rules")
        assert f"rules {rules} (no such file" in line
        assert line.endswith(f"store {proxy.store}, listening on 127.0.0.1:{proxy.port}")
        assert is_capped(client.post(server.route(big_result), json=CALL).content)
    assert "Traceback" not in proxy.log()


def test_mitmweb_caps_and_shows_the_cut(tmp_path):
    web = free_port()
    proxy = Proxy(tmp_path, options=["--no-web-open-browser", "--web-port", web, "--set", "web_password=test"])
    proxy.command[:3] = [sys.executable, "-c", "from mitmproxy.tools.main import mitmweb; mitmweb()"]
    with proxy, RawServer() as server, proxy.client() as client:
        received = client.post(server.route(big_result), json=CALL).content
        assert is_capped(received)
        # An upgraded connection is one flow, with nothing kept of what follows.
        server.route_at("/socket", lambda exchange: (accept_websocket(exchange), exchange.socket.sendall(b"hello")))
        with connect(proxy.port, f"127.0.0.1:{server.port}") as sock, open_websocket(sock, "/socket") as frames:
            assert frames.read() == b"hello"
        cut, other = httpx2.get(f"http://127.0.0.1:{web}/flows?token=test", trust_env=False).json()
        body = f"http://127.0.0.1:{web}/flows/%s/response/content.data?token=test"
        assert httpx2.get(body % cut["id"], trust_env=False).content == received

        # A stream that stays open shows its cuts as they come.
        with LegacyLink(client, server) as link:
            received = link.ask(call(), text_reply())
            flows = httpx2.get(f"http://127.0.0.1:{web}/flows?token=test", trust_env=False).json()
            shown = httpx2.get(body % flows[2]["id"], trust_env=False).content
            assert [event["data"] for event in events([shown])][1:] == [received]
    assert f"127.0.0.1:{server.port}" in cut["comment"]
    assert (cut["marked"], other["marked"]) == ("✂", "")


def in_mitmdump(check, **given):
    """Calls `check(addon, options)` with the addon loaded after the user's options, as a script is."""

    async def load():
        master = DumpMaster(Options(), with_termlog=False)
        master.addons.get("errorcheck").finish()
        master.options.update(**given)
        master.addons.add(addon := Mcpcap())
        try:
            check(addon, master.options)
        finally:
            await master.done()

    asyncio.run(load())


def test_our_defaults_give_way_to_the_users_even_where_those_are_mitmproxys(tmp_path):
    def check(_, options):
        assert (options.flow_detail, options.listen_host) == (1, "")
        assert (options.tcp_timeout, options.stream_large_bodies) == (86400, str(16 * 2**20))

    in_mitmdump(check, confdir=str(tmp_path), flow_detail=1, listen_host="")


def test_the_rules_option_can_change_while_running_but_not_to_a_bad_file(tmp_path):
    good, bad = tmp_path / "good.yaml", tmp_path / "bad.yaml"
    good.write_text("servers: {ci.example.com: {}}")
    bad.write_text("nonsense: 1")

    def check(addon, options):
        assert not addon.runtime().watcher.rules.decrypts("ci.example.com", 443)
        options.mcpcap_rules = str(good)
        with pytest.raises(OptionsError, match="nonsense"):
            options.mcpcap_rules = str(bad)
        assert addon.runtime().watcher.rules.decrypts("ci.example.com", 443)

    in_mitmdump(check, confdir=str(tmp_path))
