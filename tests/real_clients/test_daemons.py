"""Interactive Codex and background Claude Code under `mcpcap run`, with and without a daemon already running."""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
import time

import psutil
import pytest

from tests.real_clients.apis import ToolCall, event_stream
from tests.real_clients.clients import ClaudeCode, Codex
from tests.real_clients.model import PATIENCE, SERVER
from tests.real_clients.offline import HOST
from tests.support.build_log import FIRST_LINE, build_log
from tests.support.certificates import PrivateCA
from tests.support.processes import MCPCAP, Service, alive, free_port, wait_until
from tests.support.raw_server import RawServer

RUN = [*MCPCAP, "run", "--"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The URL of the HTTPS server, and its CA."""
    folder, port = tmp_path_factory.mktemp("server"), free_port()
    ca = PrivateCA(folder)
    with Service(folder, [*SERVER, port, ca.server_file], port):
        yield f"https://{HOST}:{port}/mcp", ca.ca_file


class Desk(RawServer):
    """A user's home, and a model that reads one log in every session. Each has its own prompt, `errand-NAME`."""

    def __init__(self, client, home, site):
        super().__init__()
        url, ca_file = site
        self.client, self.home, self.project = client, home, home / "project"
        self.project.mkdir()
        (home / "log").write_text(build_log(300_000))
        client.install(home, {"https": url}, [("https", "read")])
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(home), "DO_NOT_TRACK": "1", "TERM": "xterm"}
        self.environment |= dict.fromkeys(["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"], str(ca_file))
        self.environment |= client.environment(self.url)
        self._shown = {}

    def __exit__(self, *_):
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("HOME") == str(self.home):
                    process.kill()
        super().__exit__()

    def shell(self, *command, check=True):
        options = {"cwd": self.project, "env": self.environment, "stdin": subprocess.DEVNULL, "timeout": PATIENCE}
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done

    def is_capped(self, task):
        shown = wait_until(lambda: self._shown.get(task), f"the result in {task}", PATIENCE)
        assert FIRST_LINE in shown or "exceeds maximum allowed tokens" in shown, shown[:2000]
        return "mcpcap_read_" in shown

    def proxies(self):
        log = (self.home / ".mitmproxy" / "mcpcap" / "run.log").read_text()
        return [int(pid) for pid in re.findall(r"\[(\d+)\] mcpcap: rules", log) if alive(int(pid))]

    def handler_for(self, _path):
        return self._serve

    def _serve(self, exchange):
        if exchange.method != "POST" or "count_tokens" in exchange.target:
            return exchange.respond(b"{}", status=404)
        tasks = re.findall(r"errand-[a-z]+", exchange.body.decode())
        calls = self._next_calls(tasks[-1], exchange.json()) if tasks else []
        exchange.respond(event_stream(self.client.api, calls), "text/event-stream")

    def _next_calls(self, task, request):
        tools, results = self.client.api.tools(request), self.client.api.results(request)
        read = self.client.tool("https", "read")
        if f"read_{task}" in results:
            self._shown[task] = results[f"read_{task}"]
            return []
        if read in tools:
            return [ToolCall(read, {"path": str(self.home / "log")}, f"read_{task}")]
        if not tools:
            return []
        # An interactive session may ask its model before its servers have connected.
        time.sleep(0.3)
        (call,) = self.client.search("https") or [ToolCall("WaitForMcpServers", {})]
        call.id = f"wait_{len(results)}"
        return [call]


@pytest.fixture
def codex(tmp_path, site):
    if not shutil.which("tmux") and not os.environ.get("CI"):
        pytest.skip("tmux is not installed")
    with Desk(Codex(), tmp_path, site) as desk:
        config = tmp_path / ".codex" / "config.toml"
        # Not as options, with which Codex would do without its daemon.
        settings = [word.removeprefix("--config=") for word in Codex().command(desk.url) if "--config=" in word]
        settings = [re.sub(r"=(gpt.*|scripted)$", r'="\1"', setting) for setting in settings]
        settings += [f'projects."{desk.project}".trust_level="trusted"']
        config.write_text("\n".join([*settings, config.read_text()]))
        yield desk


def in_terminal(desk, task, *command):
    """Whether the result was capped in an interactive Codex, which is then told to quit."""

    def tmux(*arguments, check=True):
        return desk.shell("tmux", "-L", f"mcpcap-{desk.port}-{task}", *arguments, check=check)

    def is_done():
        time.sleep(0.2)
        screen = tmux("capture-pane", "-p").stdout
        if "Use existing model" in screen:
            tmux("send-keys", "2")
        return "Done." in screen

    def has_quit():
        time.sleep(0.3)
        return tmux("send-keys", "C-d", check=False).returncode != 0

    tmux("new-session", "-d", "-x", "150", "-y", "50", shlex.join([*command, task]))
    wait_until(is_done, "Codex to finish", PATIENCE)
    wait_until(has_quit, "Codex to quit", PATIENCE)
    return desk.is_capped(task)


@pytest.mark.parametrize("daemon_first", [False, True])
def test_interactive_codex(codex, daemon_first):
    if daemon_first:
        assert not in_terminal(codex, "errand-before", "codex")
        codex.shell("codex", "app-server", "daemon", "version")
    assert in_terminal(codex, "errand-run", *RUN, "codex")
    wait_until(lambda: not codex.proxies(), "the proxy to end")
    assert not in_terminal(codex, "errand-after", "codex")


@pytest.fixture
def claude(tmp_path, site):
    with Desk(ClaudeCode(), tmp_path, site) as desk:
        config = tmp_path / ".claude.json"
        answers = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["none"]},
            "projects": {str(desk.project): {"hasTrustDialogAccepted": True}},
        }
        config.write_text(json.dumps(json.loads(config.read_text()) | answers))
        yield desk


def in_background(desk, task, *command):
    desk.shell(*command, "--bg", task, "--permission-mode", "default")
    return desk.is_capped(task)


@pytest.mark.parametrize("daemon_first", [False, True])
def test_background_claude_code(claude, daemon_first):
    if daemon_first:
        assert not in_background(claude, "errand-before", "claude")
    assert in_background(claude, "errand-run", *RUN, "claude")
    # A daemon that was started under `run` keeps all its sessions on the proxy.
    assert in_background(claude, "errand-after", "claude") == (not daemon_first)
    assert claude.proxies()

    claude.shell("claude", "daemon", "stop", "--any")
    wait_until(lambda: not claude.proxies(), "the proxy to end", PATIENCE)
    assert not in_background(claude, "errand-last", "claude")
