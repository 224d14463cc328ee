"""What a shell server sends of real programs' output is read as the database, the files or the processes are."""

import contextlib
import json
import random
import shlex
import subprocess

import pytest

from tests.real_servers.shop import ALL_CUSTOMERS, ALL_ORDERS, ORDERS, assert_orders
from tests.support.asking import RefusedError
from tests.support.postgres import BIN


def psql(postgres, sql, *flags):
    return shlex.join([str(BIN / "psql"), "--no-psqlrc", *flags, "--command", sql, postgres.url])


@pytest.mark.parametrize("flags", ["", "--csv", "--pset=border=2", "--pset=linestyle=unicode", "--no-align"])
def test_psql(flags, shell, postgres, in_postgres):
    assert_orders(shell(psql(postgres, ALL_ORDERS, *flags.split())), in_postgres)
    customers = shell(psql(postgres, ALL_CUSTOMERS, *flags.split()))
    assert customers.all_rows("id, name, city, zip") == in_postgres(ALL_CUSTOMERS)


def test_a_right_answer_from_psql_comes_with_no_doubt(shell, postgres):
    data, *notes = shell(psql(postgres, ALL_ORDERS)).ask(sql="SELECT count(*) FROM rows")
    assert data.split()[-1] == f"[{ORDERS}]"
    assert "rows end" not in "".join(notes)


def test_psql_s_cells_of_two_lines(shell, postgres, in_postgres):
    sql = "SELECT id, CASE WHEN id % 10 = 0 THEN state || chr(10) || message ELSE state END AS said FROM orders"
    assert shell(psql(postgres, sql)).all_rows("id, said") == in_postgres(sql)


def test_two_tables_from_psql_are_never_counted_together(shell, postgres):
    cut = shell(f"{psql(postgres, ALL_CUSTOMERS)}; {psql(postgres, ALL_ORDERS)}")
    assert cut.counted in (None, ORDERS)
    with contextlib.suppress(RefusedError):
        assert cut.value("SELECT count(*) FROM rows") == ORDERS


@pytest.mark.parametrize("mode", ["-box", "-column", "-csv", "-json", "-list", "-markdown", "-table", "-tabs"])
def test_sqlite3(mode, shell, sqlite_file, in_sqlite):
    assert_orders(shell(shlex.join(["sqlite3", "-header", mode, str(sqlite_file), ALL_ORDERS])), in_sqlite)
    customers = shell(shlex.join(["sqlite3", "-header", mode, str(sqlite_file), ALL_CUSTOMERS]))
    assert customers.all_rows("id, name, city, zip") == in_sqlite(ALL_CUSTOMERS)


def test_sqlite3_without_a_header_loses_no_row(shell, sqlite_file):
    cut = shell(shlex.join(["sqlite3", str(sqlite_file), ALL_ORDERS]))
    assert cut.counted in (None, ORDERS)
    with contextlib.suppress(RefusedError):
        assert cut.value("SELECT count(*) FROM rows") == ORDERS
    assert cut.value("SELECT count(*) FROM lines WHERE text LIKE '%|refunded|%'") == 2


@pytest.fixture(scope="module")
def sleepers():
    """Processes that wait for their input to end, by id, each with its command line."""
    commands = [["cat", "-", *["/dev/null"] * (8 + number % 5)] for number in range(200)]
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE)) for command in commands]
        yield {process.pid: " ".join(process.args) for process in processes}


@pytest.mark.parametrize(("flags", "column"), [("u", "COMMAND"), ("-f", "CMD"), ("-o pid,ppid,rss,args", "COMMAND")])
def test_ps(flags, column, shell, sleepers):
    cut = shell(f"ps ww {flags} -p {','.join(map(str, sleepers))}")
    assert cut.counted == len(sleepers)
    assert dict(cut.all_rows(f"PID, {column}")) == sleepers


def test_ls(shell, tmp_path):
    """It has no header, so its lines are the table, and a pattern gives the columns."""
    chance = random.Random(1)
    sizes = {f"report {number}.txt": chance.randrange(10 ** chance.randrange(1, 7)) for number in range(800)}
    for name, size in sizes.items():
        with (tmp_path / name).open("wb") as file:
            file.truncate(size)
    cut = shell(f"LC_ALL=C ls -l {shlex.quote(str(tmp_path))}")
    assert cut.counted in (None, len(sizes))
    with contextlib.suppress(RefusedError):
        assert cut.value("SELECT count(*) FROM rows") == len(sizes)
    largest = cut.query(
        r"SELECT regexp_extract(text, 'report.*') AS name,"
        r" CAST(regexp_extract(text, '(\d+) \w{3} +\d+ ', 1) AS INTEGER)"
        " FROM lines WHERE name IS NOT NULL ORDER BY 2 DESC LIMIT 5"
    )
    assert largest == [[name, sizes[name]] for name in sorted(sizes, key=sizes.get, reverse=True)[:5]]


def lock_file(folder, versions):
    """Has npm lock a project whose packages are all folders of its own, which needs no registry."""
    for name, version in versions.items():
        (folder / "packages" / name).mkdir(parents=True)
        package = {"name": name, "version": version, "license": "MIT", "engines": {"node": ">=20"}}
        (folder / "packages" / name / "package.json").write_text(json.dumps(package))
    (folder / "package.json").write_text(json.dumps({"name": "shop", "workspaces": ["packages/*"]}))
    quietly = "--offline", "--no-audit", "--no-fund", "--no-update-notifier", "--silent"
    subprocess.run(["npm", "install", "--package-lock-only", *quietly], cwd=folder, check=True)
    return folder / "package-lock.json"


@pytest.mark.parametrize("packages", [110, 200])
def test_one_call_lists_the_packages_that_differ_between_two_lock_files(packages, shell, tmp_path):
    before = {f"part-{number}": f"1.{number % 12}.0" for number in range(packages)}
    after = before | {"part-1": "1.10.0", "part-77": "2.0.0", "part-new": "0.1.0"}
    del after["part-50"]
    old, new = (
        shell(f"cat {shlex.quote(str(lock_file(tmp_path / name, versions)))}")
        for name, versions in [("old", before), ("new", after)]
    )
    differing = old.query(
        f'SELECT coalesce(a._key, b._key), a.version, b.version FROM rows a FULL JOIN "{new.handle}" b USING (_key)'
        " WHERE a.version IS NOT b.version ORDER BY 1"
    )
    assert differing == [
        [f"packages/{name}", before.get(name), after.get(name)]
        for name in sorted(before | after)
        if before.get(name) != after.get(name)
    ]
