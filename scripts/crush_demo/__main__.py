"""Gives crush the same task four times, and fails unless it loses the turn directly and completes it through mcpcap."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.crush_demo.model import LOG_BYTES, WINDOW_TOKENS, Model
from tests.support.build_log import MIDDLE_LINE
from tests.support.processes import MCPCAP, PATIENCE, REPO, Service, free_port
from tests.support.raw_server import RawServer
from tests.support.sdk import SDK_PATHS, SDK_SERVER, sdk_service

TASK = "Get the log of the last build, and tell me what the artifact is called."


def ask_crush(home, server):
    """One turn, with `server` as the entry in crush's config. Returns the model and the finished process."""
    model = Model()
    with RawServer() as api:
        api.route_at("/v1/chat/completions", model)
        listed = {"id": "scripted", "name": "scripted", "context_window": WINDOW_TOKENS, "default_max_tokens": 1000}
        provider = {"type": "openai-compat", "base_url": f"{api.url}/v1", "api_key": "none", "models": [listed]}
        config = {
            "providers": {"local": provider},
            "models": {size: {"provider": "local", "model": "scripted"} for size in ("large", "small")},
            "mcp": {"builds": server},
            "options": {"disable_provider_auto_update": True, "disable_metrics": True},
        }
        home.mkdir()
        (home / "crush.json").write_text(json.dumps(config))
        # None of the user's own settings or keys.
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "PYTHONPATH": str(REPO / "addon"), "DO_NOT_TRACK": "1"}
        command = ["crush", "run", "--quiet", TASK]
        return model, subprocess.run(
            command, cwd=home, env=env, input="", capture_output=True, text=True, timeout=PATIENCE
        )


def show(title, home, server, capped):
    """Prints how the turn went, and returns whether that is what we claim."""
    model, done = ask_crush(home, server)
    completed = done.returncode == 0 and MIDDLE_LINE in done.stdout
    said = " ".join((done.stdout if completed else done.stdout + done.stderr).split())
    print(f"\n{title}: {'the turn completes' if completed else 'the turn is LOST'}")
    print(f"  largest prompt: {model.largest_prompt:,} tokens\n  crush says: {said[:300]}", flush=True)
    return completed and not model.refused if capped else model.refused and not completed


def stdio(command):
    return {"type": "stdio", "command": command[0], "args": command[1:], "timeout": PATIENCE}


def http(service):
    # As JSON: directly, crush drops an SSE event of this size before the model is asked.
    return {"type": "http", "url": service.url + SDK_PATHS["json"]}


def main(folder):
    print(f'The task: "{TASK}"\nThe log is {LOG_BYTES // 1024**2} MB. The window is {WINDOW_TOKENS:,} tokens.')
    port = free_port()
    with sdk_service(folder / "server") as server:
        serve = [*MCPCAP, "serve", "--mode", f"reverse:{server.url}", "--listen-port", port]
        with Service(folder / "proxy", serve, port) as proxy:
            runs = [
                ("HTTP, direct", http(server), False),
                ("HTTP, through `mcpcap serve` in reverse mode", http(proxy), True),
                ("stdio, direct", stdio(SDK_SERVER), False),
                ("stdio, through `mcpcap stdio`", stdio([*MCPCAP, "stdio", "--", *SDK_SERVER]), True),
            ]
            outcomes = [show(title, folder / str(n), entry, capped) for n, (title, entry, capped) in enumerate(runs)]
    if not all(outcomes):
        sys.exit("\nThat is not how it should have gone.")


if __name__ == "__main__":
    if Path("/proc/net/route").read_text().count("\n") > 1:
        sys.exit("Run this with scripts/crush-demo, which cuts it off from the network.")
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
