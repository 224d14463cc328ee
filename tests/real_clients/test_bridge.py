"""`init --apply --bridge` caps a remote server with no proxy. The clients, mcp-remote and the OAuth server are real."""

import asyncio
import contextlib
import json
import os
import re
import shlex
import subprocess
import sys

import psutil
import pytest
from mcp import Client, StdioServerParameters

from mcpcap.clients.configs import Survey
from mcpcap.clients.places import Places
from tests.real_clients.clients import CLIENTS, ClaudeCode, Codex, GeminiCli, write
from tests.real_clients.guarded_server import FIXED_TOKEN
from tests.real_clients.model import PATIENCE, Model, follow
from tests.real_clients.offline import HOST
from tests.support.build_log import MIDDLE_LINE, build_log
from tests.support.certificates import PrivateCA
from tests.support.processes import MCPCAP, REPO, Service, free_port
from tests.support.sdk import SDK_PATHS, call_tool, sdk_service

LOG = build_log(300_000)
# It notes each visit, and follows the redirects as a user would who clicks "Allow".
BROWSER = """#!{python}
import ssl, sys, urllib.request
print("visit", file=open({visits!r}, "a"), flush=True)
urllib.request.urlopen(sys.argv[1], context=ssl.create_default_context(cafile={ca!r})).read()
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The server's URL, and the file of its CA."""
    folder, port = tmp_path_factory.mktemp("guarded"), free_port()
    ca = PrivateCA(folder)
    command = [sys.executable, "-m", "tests.real_clients.guarded_server", port, ca.server_file]
    with Service(folder, command, port, {"PYTHONPATH": REPO, "FASTMCP_CHECK_FOR_UPDATES": "off"}):
        yield f"https://{HOST}:{port}/mcp", str(ca.ca_file)


class User:
    """A home with one client, which has the server as `site`."""

    def __init__(self, home, client, site):
        self.home, self.client = home, client
        self.url, ca = site
        client.install(home, {"site": self.url}, [("site", "read"), ("site", "header")])
        self.config = Survey(Places(home, home, {}, sys.platform)).servers[0].file
        self.visits = home / "visits"
        write(self.visits, "")
        browser = home / "browser"
        write(browser, BROWSER.format(python=sys.executable, visits=str(self.visits), ca=ca))
        browser.chmod(0o755)
        # There is no registry here, so npx finds its package in the home folder. In the project it would refuse to run.
        (home / "node_modules").symlink_to(REPO / ".tools/bridge/node_modules")
        write(home / "project/package.json", {"devEngines": {"packageManager": {"name": "pnpm", "onFail": "error"}}})
        trust = dict.fromkeys(["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE"], ca)
        self.environment = trust | {"BROWSER": str(browser), "HOME": str(home), "PATH": os.environ["PATH"]}

    def run(self, *command):
        options = {"cwd": self.home, "env": self.environment, "text": True, "timeout": PATIENCE}
        return subprocess.check_output(command, stdin=subprocess.DEVNULL, **options)

    def mcpcap(self, *arguments):
        return self.run(*MCPCAP, *arguments)

    def model(self, launcher=()):
        return Model(self.client, self.home, launcher, self.environment)

    @property
    def logins(self):
        return self.visits.read_text().count("visit")

    def add_headers(self):
        """One with a literal value, and one from a variable where the client can do that."""
        self.environment["SITE_TOKEN"] = FIXED_TOKEN
        text = self.config.read_text()
        url = json.dumps(self.url)
        if isinstance(self.client, Codex):
            self.environment["SITE_ORG"] = "org"
            fields = '\nbearer_token_env_var = "SITE_TOKEN"\nhttp_headers = { X-Team = "s3cret team" }'
            fields += '\nenv_http_headers = { X-Org = "SITE_ORG" }'
        else:
            token = {"opencode": "{env:SITE_TOKEN}", "cline": FIXED_TOKEN}.get(self.client.name, "${SITE_TOKEN}")
            headers = {"Authorization": f"Bearer {token}", "X-Team": "s3cret team", "X-Org": "org"}
            fields = f', "headers": {json.dumps(headers)}'
        write(self.config, text.replace(url, url + fields))


def assert_capped_and_readable(model, save):
    shown = model.call("site", "read", path=save(LOG))
    reader, handle = follow(shown)
    assert MIDDLE_LINE in model.call("site", reader, handle=handle, pattern="artifact")
    return shown


def command_lines():
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            yield " ".join(process.cmdline())


@pytest.mark.parametrize("client", CLIENTS, ids=repr)
def test_apply_log_in_call_read_and_undo(client, site, tmp_path, save):
    user = User(tmp_path, client, site)
    write(tmp_path / f".mitmproxy/mcpcap/rules.d/{HOST}.yaml", "max_tool_result_bytes: 4KB")
    original = user.config.read_bytes()
    output = user.mcpcap("init", "--apply", "--bridge")
    assert ", bridged): capped\n" in output and "needs a new login" in output
    with user.model() as model:
        assert len(assert_capped_and_readable(model, save)) < 5000, "the host's rules apply"
    assert user.logins == 1 and list((tmp_path / ".mcp-auth").rglob("*tokens.json"))

    user.mcpcap("init", "--undo")
    # These two write their own state to the same file.
    assert user.config.read_bytes() == original or client.name in ("claude", "qwen")
    (server,) = Survey(Places(tmp_path, tmp_path, {}, sys.platform)).servers
    assert (server.fields[server.url_field], server.command) == (user.url, [])


@pytest.mark.parametrize("client", CLIENTS, ids=repr)
def test_headers_keep_working_and_reach_no_command_line(client, site, tmp_path):
    user = User(tmp_path, client, site)
    user.add_headers()
    assert "s3cret" not in user.mcpcap("init", "--apply", "--bridge")
    with user.model() as model:
        assert "<s3cret team>" in model.call("site", "header", name="X-Team")
        assert "<org>" in model.call("site", "header", name="X-Org")
        running = list(command_lines())
    assert any("X-Team:${" in line for line in running) and not any("s3cret" in line for line in running)
    assert "s3cret" not in (tmp_path / ".mitmproxy/mcpcap/applied.json").read_text()
    assert user.logins == 0 and "unrecognized" not in model.output()


@pytest.mark.parametrize("client", [ClaudeCode(), GeminiCli()], ids=repr)
def test_after_a_login_from_the_terminal_it_is_cut_only_once_under_mcpcap_run(client, site, tmp_path, save):
    user = User(tmp_path, client, site)
    login = re.search("(npx .*) URL", user.mcpcap("init", "--apply", "--bridge"))[1]
    user.run(*shlex.split(login), user.url)
    assert user.logins == 1
    with user.model([*MCPCAP, "run", "--"]) as model:
        assert "<1>" in model.call("site", "header", name="mcpcap-bridge"), "it goes through the proxy"
        shown = assert_capped_and_readable(model, save)
    assert user.mcpcap("show", follow(shown)[1]) == LOG
    assert "mcpcap: cut " not in (tmp_path / ".mitmproxy/mcpcap/run.log").read_text(), "the proxy leaves it alone"
    assert user.logins == 1


@pytest.mark.parametrize(
    ("transport", "mode"), [("json", "auto"), ("sse", "legacy"), ("sse", "2026-07-28"), ("legacy", "legacy")]
)
def test_each_transport_and_revision(tmp_path, transport, mode):
    async def result(parameters):
        async with Client(parameters, mode=mode, read_timeout_seconds=PATIENCE) as client:
            await client.list_tools()
            return await call_tool(client, "get_log", size=1_000_000)

    with sdk_service(tmp_path / "server") as server:
        user = User(tmp_path, ClaudeCode(), (server.url + SDK_PATHS[transport], ""))
        if transport == "legacy":
            write(user.config, user.config.read_text().replace('"http"', '"sse"'))
        user.mcpcap("init", "--apply", "--bridge")
        entry = json.loads(user.config.read_text())["mcpServers"]["site"]
        parameters = StdioServerParameters(command=entry["command"], args=entry["args"], cwd=tmp_path)
        # With as short a PATH as a desktop app gives.
        parameters.env = {"HOME": str(tmp_path), "PATH": os.defpath}
        assert asyncio.run(result(parameters))["_meta"]["mcpcap/truncated"]["handles"]
