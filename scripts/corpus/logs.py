"""git log, and the logs of an nginx and a Postgres that serve seeded traffic on this machine."""

import http.client
import json
import random
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from scripts.corpus.runs import Run, by_kind
from scripts.corpus.workshop import ROOT, run
from tests.support.postgres import Postgres
from tests.support.processes import accepts, free_port, wait_until

_NGINX = """
daemon off;
master_process off;
pid nginx.pid;
error_log error.log;
error_log both.log;
events {{}}
http {{
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    access_log access.log;
    access_log both.log;
    server {{
        listen 127.0.0.1:{port};
        root .;
        client_max_body_size 1k;
        location /items/ {{ return 200 "an item"; }}
        location /old/ {{ return 301 /items/; }}
        location /api/ {{ proxy_pass http://127.0.0.1:{down}; }}
        location /loop/ {{ rewrite ^ /loop/again last; }}
    }}
}}
"""
# A request that fails, its status in the access log, and its message in the error log.
_BAD_REQUESTS = [
    ("GET", "/api/orders", 502, "Connection refused"),
    ("GET", "/loop/", 500, "rewrite or internal redirection cycle"),
    ("POST", "/items/upload", 413, "client intended to send too large body"),
]
_AGENTS = ["curl/8.5.0", "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0", "Go-http-client/1.1"]
_GOOD_STATEMENTS = [
    "INSERT INTO orders VALUES ({n}, 'new', {k})",
    "SELECT * FROM orders WHERE id = {k}",
    "UPDATE orders SET state = 'paid' WHERE id = {k}",
    "SELECT state, count(*)\n  FROM orders\n  WHERE total > {k}\n  GROUP BY state",
]
_BAD_STATEMENTS = [
    "INSERT INTO orders VALUES (0, 'new', {k})",
    "SELECT totl FROM orders WHERE id = {k}",
    "INSERT INTO orders VALUES (-{n}, NULL, 1)",
    "SELECT {k} / 0",
    "SELECT * FROM orders WHERE id = 'x{k}'",
    "SELECT * FROM invoices",
]


def git() -> Iterator[Run]:
    """This project's own history. Nothing failed in it, so what has to be in view is the number of commits."""
    for count, *flags in (120,), (60, "--stat"), (12, "--patch"), (90, "--name-status"):
        output = run("git", "log", f"-{count}", *flags, cwd=ROOT)
        causes = {"the number of commits": [f"{count} commits"]}
        yield Run(f"git-log{''.join(flags)}", output, causes, 0, " ".join(["git log", *flags]))


def _browse(port: int, chance: random.Random, bad: int) -> None:
    requests = [("GET", f"/{chance.choice(['items'] * 8 + ['old', 'img'])}/{n}") for n in range(3000)]
    for n in range(bad):
        requests.insert(chance.randrange(300, 2700), _BAD_REQUESTS[n % len(_BAD_REQUESTS)][:2])
    for method, path in requests:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        body = "x" * 2000 if method == "POST" else None
        connection.request(method, path, body, {"User-Agent": chance.choice(_AGENTS)})
        connection.getresponse().read()
        connection.close()


def nginx() -> Iterator[Run]:
    for label, bad in ("few0", 1), ("few1", 3), ("many", 200):
        # A port that is ours and doesn't listen stands for an upstream that is down.
        with tempfile.TemporaryDirectory() as name, socket.socket() as down:
            folder, port = Path(name), free_port()
            down.bind(("127.0.0.1", 0))
            (folder / "nginx.conf").write_text(_NGINX.format(port=port, down=down.getsockname()[1]))
            server = subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"])
            try:
                wait_until(lambda port=port: accepts(port), "nginx")
                _browse(port, random.Random(label), bad)
            finally:
                server.terminate()
                server.wait()
            made = _BAD_REQUESTS[:bad]
            statuses = {str(status): [f'{path} HTTP/1.1" {status} '] for _, path, status, _ in made}
            messages = {message: [message] for *_, message in made} | {"no file": ["No such file or directory"]}
            for log, causes in ("access", statuses), ("error", messages), ("both", messages):
                yield Run(
                    f"nginx-{log}-{label}", (folder / f"{log}.log").read_text(), causes, bad, f"nginx's {log} log"
                )


def postgres() -> Iterator[Run]:
    settings = {"logging_collector": "on", "log_destination": "stderr,jsonlog", "log_statement": "all"}
    for label, bad in ("few0", 1), ("few1", 3), ("few2", 6), ("many0", 60), ("many1", 600):
        chance = random.Random(label)
        statements = [chance.choice(_GOOD_STATEMENTS) for _ in range(2500)]
        for n in range(bad):
            # The first kind is common, and each of the others comes once.
            statements.insert(chance.randrange(200, 2300), _BAD_STATEMENTS[n if n < len(_BAD_STATEMENTS) else 0])
        script = "CREATE TABLE orders (id int PRIMARY KEY, state text NOT NULL, total int);\n"
        script += "INSERT INTO orders VALUES (0, 'new', 0);\n"
        script += "".join(one.format(n=n, k=chance.randrange(900)) + ";\n" for n, one in enumerate(statements, 1))
        with Postgres(settings) as server:
            server.psql(script, check=False)
            server.stop()
            plain, report = (next(server.data.glob(f"log/*.{kind}")).read_text() for kind in ("log", "json"))
        events = map(json.loads, report.splitlines())
        errors = [(one["state_code"], one["message"]) for one in events if one["error_severity"] == "ERROR"]
        yield Run(f"postgres-{label}", plain, by_kind(errors), len(errors), "Postgres, with log_statement=all")
