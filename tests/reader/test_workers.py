import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import mcpcap
from mcpcap.common.caller import Caller
from mcpcap.common.limits import Limits
from tests.support.processes import REPO, UNDER_WINE

RUNAWAY = "(a+)+$"
TEXT = "a" * 60 + "!\nneedle\n"
# As under `mitmdump -s`, mcpcap is on sys.path only while it is imported.
PARENT = """
import sys
from pathlib import Path
sys.path.insert(0, sys.argv[1])
from mcpcap.rules.settings import StoreLimits
from mcpcap.common.limits import Limits
from mcpcap.reader.workers.job import WorkBounds
from mcpcap.reader.reader import Reader
from mcpcap.store.store import Store
del sys.path[0]
reader = Reader(Store(Path(sys.argv[2]), StoreLimits), WorkBounds(stall=1))
for pattern in sys.stdin:
    result = reader.call({"handle": sys.argv[3], "pattern": pattern.strip()}, Limits(1024))
    print(result["content"][0]["text"], flush=True)
"""


def children():
    return set(psutil.Process().children())


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        # Its main thread is a zombie first, and it can't be waited for until the others have gone.
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    return True


def test_one_worker_is_reused_replaced_if_it_dies_and_ended_on_close(new_shelf):
    shelf, others = new_shelf(), children()
    handle = shelf.keep(TEXT)
    assert shelf.read(handle) == TEXT and children() == others
    assert shelf.hits(handle, "needle") == ["2:needle"]
    [worker] = children() - others
    assert shelf.read(handle, line=2) == "needle\n" and children() - others == {worker}
    worker.kill()
    wait_until(lambda: has_ended(worker))
    assert shelf.hits(handle, "needle") == ["2:needle"]
    shelf.reader.close()
    assert children() == others
    assert "shutting down" in shelf.error(handle, pattern="needle")


def test_a_runaway_pattern_is_stopped_and_the_next_search_works(new_shelf):
    shelf = new_shelf(stall=1)
    handle = shelf.keep(TEXT)
    assert "backtracks" in shelf.error(handle, pattern=RUNAWAY)
    assert shelf.hits(handle, "needle") == ["2:needle"]


def test_a_runaway_holds_up_neither_other_searches_nor_the_shutdown(new_shelf):
    shelf, others = new_shelf(stall=60), children()
    handle = shelf.keep(TEXT)
    with ThreadPoolExecutor() as pool:
        runaway = pool.submit(shelf.error, handle, pattern=RUNAWAY)
        wait_until(lambda: children() - others)
        assert shelf.hits(handle, "needle") == ["2:needle"]
        assert not runaway.done()
        shelf.reader.close()
        assert "shutting down" in runaway.result(timeout=20)


@pytest.mark.parametrize("busy", [False, True])
def test_a_worker_ignores_the_working_directory_and_dies_with_its_parent(new_shelf, tmp_path, busy):
    if busy and UNDER_WINE:
        pytest.skip("Wine doesn't tell the CPU time of another process")
    shelf = new_shelf()
    for name in ("json", "mcpcap", "faulthandler"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(1)")
    arguments = [str(Path(mcpcap.__file__).parents[1]), str(shelf.store.folder), shelf.keep(TEXT)]
    command = [sys.executable, "-P", "-c", PARENT, *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as parent:
        print("needle", file=parent.stdin, flush=True)
        assert parent.stdout.readline() == "2:needle\n"
        [worker] = psutil.Process(parent.pid).children()
        if busy:
            spent = worker.cpu_times().user
            print(RUNAWAY, file=parent.stdin, flush=True)
            wait_until(lambda: worker.cpu_times().user > spent + 0.02)
        parent.kill()
    wait_until(lambda: has_ended(worker))


OPEN_SESSION = """
import json, sys
sys.path.insert(0, sys.argv[1])
from mcpcap.library import Capper
capper = Capper(rules="rules.yaml", store="store")
print(sys.modules["mcpcap"].__file__, flush=True)
for line in sys.stdin:
    print(json.dumps(capper.read(json.loads(line))), flush=True)
"""


def replace_by_another_version(package):
    """With its compiled code, and with the same sizes, so that only the files' times tell."""
    for file in package.rglob("*.py"):
        written = file.stat()
        file.write_bytes(b"1/0".ljust(written.st_size))
        os.utime(file, (written.st_mtime + 60,) * 2)
    subprocess.run([sys.executable, "-m", "compileall", "-q", str(package)], check=True)


@pytest.mark.parametrize("upgrade", [replace_by_another_version, shutil.rmtree])
def test_an_open_session_keeps_its_reader_through_an_upgrade(new_shelf, tmp_path, upgrade):
    package = tmp_path / "site" / "mcpcap"
    shutil.copytree(Path(mcpcap.__file__).parent, package)
    if not (package / "rules.yaml").exists():
        shutil.copy(REPO / "rules.yaml", package)
    handle = new_shelf().keep('[{"name": "needle"}, {"name": "hay"}]')
    command = [sys.executable, "-c", OPEN_SESSION, str(package.parent)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as parent:
        assert Path(parent.stdout.readline().strip()).parent == package
        upgrade(package)
        on_disk = {file: file.read_bytes() for file in package.rglob("*.*")}
        for arguments in {"pattern": "needle"}, {"sql": "SELECT name FROM rows"}, {"outline": True}:
            print(json.dumps({"handle": handle, **arguments}), file=parent.stdin, flush=True)
            result = json.loads(parent.stdout.readline())
            assert not result["isError"] and "name" in result["content"][0]["text"], result
    assert {file: file.read_bytes() for file in package.rglob("*.*")} == on_disk


@pytest.mark.parametrize(
    ("command", "cause", "advice"),
    [
        ((sys.executable, "-c", "import absent"), "No module named 'absent'", "restart"),
        (("/no/such/python",), "/no/such/python", "restart"),
        ((sys.executable, "-c", "1/0"), "ZeroDivisionError", "another way"),
    ],
)
def test_a_worker_that_fails_is_logged_and_the_error_says_what_helps(
    new_shelf, monkeypatch, caplog, command, cause, advice
):
    monkeypatch.setattr("mcpcap.reader.workers.pool._COMMAND", command)
    shelf = new_shelf()
    error = shelf.error(shelf.keep(TEXT), pattern="needle")
    assert advice in error and "page by offset" in error and "Try again" not in error
    assert cause in caplog.text


def test_a_worker_gets_only_those_files_of_a_query_that_its_caller_may_read(new_shelf, monkeypatch):
    shelf, jobs = new_shelf(), []
    monkeypatch.setattr("mcpcap.reader.workers.pool.Workers.run", lambda self, job, cancellation: jobs.append(job))
    alice, bob = Caller("server", {"key": "alice"}), Caller("server", {"key": "bob"})
    first, second, foreign = drafts = [shelf.store.draft("text", owner) for owner in (alice, alice, bob)]
    assert all(draft.keep() for draft in drafts)
    unknown = "mcpcap:" + "a" * 20
    sql = f'SELECT * FROM rows, "{second.handle}", "{foreign.handle}", "{unknown}", "mcpcap:typo"'

    shelf.reader.call({"handle": first.handle, "sql": sql}, Limits(1024), caller=alice)

    others = jobs[0].others
    assert others[second.handle] == second.path
    assert others[foreign.handle].replace(foreign.handle, unknown) == others[unknown]
    assert "not a handle" in others["mcpcap:typo"]
