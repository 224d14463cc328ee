"""Real servers behind `mcpcap stdio`, all with one store and a cap of 16 KB."""

import contextlib
import itertools
import json
import sqlite3
import subprocess
import threading

import pytest

from tests.e2e.links import stdio_command
from tests.e2e.messages import call, compact, initialize, request, shown_bytes
from tests.real_servers import shop
from tests.support.asking import Cut
from tests.support.postgres import Postgres
from tests.support.processes import PATIENCE, REPO, clean_environment

CAP = 16_384
TOOLS = REPO / ".tools"
NODE_MODULES = TOOLS / "node-servers/node_modules"
OFFLINE = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_SHOW_SERVER_BANNER": "false"}


class Session:
    """A client that makes one request at a time."""

    def __init__(self, process):
        self._process = process
        self._ids = itertools.count(1)
        self._ask(initialize("2025-06-18"))
        self._send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        names = [tool["name"] for tool in self._ask(request("tools/list"))["tools"]]
        (self._reader,) = (name for name in names if name.startswith("mcpcap_read_"))

    def cut(self, tool, **arguments):
        result = self._ask(call(tool, arguments))
        assert not result.get("isError"), result
        assert shown_bytes(result) <= CAP
        return Cut(result, lambda arguments: self._ask(call(self._reader, arguments)))

    def _send(self, message):
        self._process.stdin.write(compact(message) + b"\n")
        self._process.stdin.flush()

    def _ask(self, message):
        number = next(self._ids)
        watchdog = threading.Timer(2 * PATIENCE, self._process.kill)
        watchdog.start()
        try:
            self._send(message | {"id": number})
            replies = map(json.loads, self._process.stdout)
            reply = next(reply for reply in replies if reply.get("id") == number and "method" not in reply)
        finally:
            watchdog.cancel()
        assert "result" in reply, reply
        return reply["result"]


@pytest.fixture(scope="session")
def wrap(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    rules = home / "rules.yaml"
    rules.write_text(f"defaults: {{max_tool_result_bytes: {CAP}}}")
    with contextlib.ExitStack() as stack:

        def start(name, *server):
            command = stdio_command(server, "--name", name, "--rules", rules, "--store", home / "store")
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = subprocess.Popen(command, cwd=home, env=clean_environment(home, **OFFLINE), **pipes)
            return Session(stack.enter_context(process))

        yield start


@pytest.fixture(scope="session")
def sqlite_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("sqlite") / "shop.db"
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(shop.SCRIPT)
    return path


@pytest.fixture(scope="session")
def in_sqlite(sqlite_file):
    """Answers a query from the SQLite file itself."""
    with contextlib.closing(sqlite3.connect(sqlite_file)) as database:
        yield lambda sql: [list(row) for row in database.execute(sql)]


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        server.psql(shop.SCRIPT)
        yield server


@pytest.fixture(scope="session")
def in_postgres(postgres):
    def ask(sql):
        # Pairs keep the columns that have one name, such as two sums.
        lines = postgres.psql(f"SELECT row_to_json(answer) FROM ({sql}) answer", "--tuples-only", "--no-align")
        pairs = (json.loads(line, object_pairs_hook=list) for line in lines.splitlines())
        return [[value for _, value in row] for row in pairs]

    return ask


@pytest.fixture(scope="session")
def duckdb_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("duckdb") / "shop.duckdb"
    program = "import duckdb, sys; duckdb.connect(sys.argv[1]).execute(sys.stdin.read()).close()"
    subprocess.run([TOOLS / "duckdb/bin/python", "-c", program, path], input=shop.SCRIPT.encode(), check=True)
    return path


@pytest.fixture(scope="session")
def in_duckdb(duckdb_file):
    program = (
        "import duckdb, json, sys; rows = duckdb.connect(sys.argv[1], read_only=True).execute(sys.argv[2]).fetchall();"
        "print(json.dumps(rows, default=lambda value: float(value) if hasattr(value, 'quantize') else str(value)))"
    )
    return lambda sql: json.loads(
        subprocess.check_output([TOOLS / "duckdb/bin/python", "-c", program, duckdb_file, sql])
    )


@pytest.fixture(scope="session")
def sqlite_server(wrap, sqlite_file):
    return wrap("sqlite", TOOLS / "servers/bin/mcp-server-sqlite", "--db-path", sqlite_file)


@pytest.fixture(scope="session")
def python_postgres_server(wrap, postgres):
    return wrap("postgres-mcp", TOOLS / "servers/bin/postgres-mcp", postgres.url)


@pytest.fixture(scope="session")
def node_postgres_server(wrap, postgres):
    return wrap("postgres", "node", NODE_MODULES / "@modelcontextprotocol/server-postgres/dist/index.js", postgres.url)


@pytest.fixture(scope="session")
def duckdb_server(wrap, duckdb_file):
    limits = "--max-rows", 10_000, "--max-chars", 10_000_000
    return wrap("duckdb", TOOLS / "duckdb/bin/mcp-server-motherduck", "--db-path", duckdb_file, *limits)


@pytest.fixture(scope="session")
def shell(wrap):
    session = wrap("shell", "node", NODE_MODULES / "mcp-server-commands/build/index.js")
    return lambda command: session.cut("run_command", command=command)
