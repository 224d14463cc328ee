"""The proxy of `mcpcap run` stays for as long as anything has its address, and no longer."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from tests.support.certificates import PrivateCA
from tests.support.processes import MCPCAP, PATIENCE, REPO, alive, clean_environment, wait_until
from tests.support.raw_server import RawServer
from tests.support.routing import CALL, big_result, is_capped

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows what has the address")

SAY_ADDRESS = ["sh", "-c", "echo $HTTPS_PROXY"]
# Each prints its process id once it is in its final state.
DAEMONS = {
    "plain": "setsid sh -c 'echo $$; exec sleep 600 >&- 2>&-'",
    "titled": """setsid perl -e '$0 = "x" x 1e6; print "$$\\n"; close STDOUT; close STDERR; sleep 600'""",
}
# As on macOS and Windows, but with a shorter day.
BLIND = """
import mcpcap.process.holders
mcpcap.process.holders.can_find_holders = lambda: False
import mcpcap.cli.run.background
mcpcap.cli.run.background.IDLE_SECONDS = 6
mcpcap.cli.run.background.LONGEST_WAIT_SECONDS = 0.1
"""


def run(home, command, **env):
    """It returns only once every copy of the client's output has been closed."""
    options = {"cwd": home, "env": clean_environment(home, **env), "timeout": PATIENCE}
    done = subprocess.run([*MCPCAP, "run", "--", *command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def proxy_pids(home):
    log = (home / ".mitmproxy" / "mcpcap" / "run.log").read_text()
    return [int(pid) for pid in re.findall(r"\[(\d+)\] mcpcap: rules", log)]


def address_file(home):
    return json.loads((home / ".mitmproxy" / "mcpcap" / "run" / "0.json").read_text())["env"]


def assert_caps(url):
    with RawServer() as server:
        assert is_capped(httpx2.post(server.route(big_result), json=CALL, proxy=url).content)


def assert_ends(home):
    (pid,) = proxy_pids(home)
    wait_until(lambda: not alive(pid), "the proxy to end")
    assert address_file(home) == {}


@pytest.mark.parametrize("kind", DAEMONS)
def test_it_stays_for_a_daemon_and_ends_after_it(tmp_path, kind):
    if kind == "titled" and not shutil.which("perl"):
        pytest.skip("needs Perl")
    url, daemon = run(tmp_path, ["sh", "-c", f"echo $HTTPS_PROXY; {DAEMONS[kind]} &"])
    try:
        assert (url.encode() in Path(f"/proc/{daemon}/environ").read_bytes()) == (kind == "plain")
        assert_caps(url)
        assert address_file(tmp_path)["HTTPS_PROXY"] == url
    finally:
        os.kill(int(daemon), signal.SIGKILL)
    assert_ends(tmp_path)


def test_it_stays_for_a_program_that_was_only_handed_the_address(tmp_path):
    command = [*MCPCAP, "run", "--", "sh", "-c", "echo $HTTPS_PROXY; read line"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=clean_environment(tmp_path), text=True, **pipes) as process:
        url = process.stdout.readline().strip()
        with subprocess.Popen(["cat"], env={"https_proxy": url}, stdin=subprocess.PIPE):
            process.communicate("\n", PATIENCE)
            assert_caps(url)
    assert_ends(tmp_path)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_proxy_that_is_ended_leaves_no_address_behind(tmp_path, ending):
    _, daemon = run(tmp_path, ["sh", "-c", f"echo $HTTPS_PROXY; {DAEMONS['plain']} &"])
    try:
        (pid,) = proxy_pids(tmp_path)
        os.kill(pid, ending)
        wait_until(lambda: not alive(pid), "the proxy to end")
        if ending == signal.SIGKILL:
            run(tmp_path, SAY_ADDRESS)
        assert address_file(tmp_path) == {}
    finally:
        os.kill(int(daemon), signal.SIGKILL)


def test_where_holders_cannot_be_found_like_runs_share_a_proxy_that_ends_once_idle(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(BLIND)
    env = {"PYTHONPATH": f"{tmp_path}:{REPO / 'addon'}"}
    (url,) = run(tmp_path, SAY_ADDRESS, **env)
    # An open connection is use.
    with socket.create_connection(("127.0.0.1", httpx2.URL(url).port)):
        assert run(tmp_path, SAY_ADDRESS, **env) == [url]
        (other,) = run(tmp_path, SAY_ADDRESS, NO_PROXY="corp.example", **env)
        assert other != url
        wait_until(lambda: not alive(proxy_pids(tmp_path)[1]), "the idle proxy to end")
        assert_caps(url)
    wait_until(lambda: not any(map(alive, proxy_pids(tmp_path))), "both to end")


def test_first_runs_at_once_agree_on_one_ca(tmp_path):
    # Each proxy finds no CA and then waits a while for the other to find none either.
    (tmp_path / "sitecustomize.py").write_text("""
import os, sys, time
if "background" in " ".join(sys.orig_argv):
    from mitmproxy import certs
    def create_ca(real=certs.create_ca, **options):
        open(f"making-{os.getpid()}", "w").close()
        deadline = time.monotonic() + 3
        while time.monotonic() < deadline and sum(name.startswith("making") for name in os.listdir()) < 2:
            time.sleep(0.01)
        return real(**options)
    certs.create_ca = create_ca
""")
    ca = PrivateCA(tmp_path)
    (tmp_path / ".mitmproxy" / "mcpcap").mkdir(parents=True)
    (tmp_path / ".mitmproxy" / "mcpcap" / "rules.yaml").write_text("servers: {localhost: {}}")
    fetch = (
        "import httpx2, json, sys; print('truncated' in httpx2.post(sys.argv[1], json=json.loads(sys.argv[2])).text)"
    )
    env = {"SSL_CERT_FILE": ca.ca_file, "PYTHONPATH": f"{tmp_path}:{REPO / 'addon'}"}
    with RawServer(ca.server_context()) as server, ThreadPoolExecutor() as pool:
        command = [sys.executable, "-c", fetch, server.route(big_result), json.dumps(CALL)]
        runs = [pool.submit(run, tmp_path, command, **env) for _ in range(2)]
        assert [each.result() for each in runs] == [["True"], ["True"]]
    assert len(list(tmp_path.glob("making-*"))) == 1
