import os
import queue
import stat
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import mcpcap
from mcpcap.common.caller import Caller
from mcpcap.rules.settings import StoreLimits
from mcpcap.store.cache import cached
from mcpcap.store.store import BadHandle, Store
from tests.support.processes import WINDOWS

WRITER = """
import sys
from pathlib import Path
from mcpcap.rules.settings import StoreLimits
from mcpcap.store.store import Store
draft = Store(Path(sys.argv[1]), StoreLimits).draft("text")
draft.write(b"x" * 100_000)
print(draft.handle, flush=True)
input()
print(draft.keep())
"""


def store_at(folder, **limits):
    return Store(folder, lambda: StoreLimits(**limits))


def keep(store, data=b"data", age=0):
    draft = store.draft("text")
    draft.write(data)
    assert draft.keep()
    if age:
        make_old(draft.path, age)
    return draft


def make_old(path, age):
    os.utime(path, (time.time() - age,) * 2)


def contents(folder):
    """All files but the record of an original that exists."""
    found = {path for path in folder.rglob("*") if not path.is_dir()}
    return sorted(found - {path.with_suffix(".owner") for path in found if path.suffix in (".txt", ".json")})


@contextmanager
def writer(folder):
    environment = {**os.environ, "PYTHONPATH": str(Path(mcpcap.__file__).parents[1])}
    command = [sys.executable, "-c", WRITER, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as child:
        yield child, child.stdout.readline().strip()


def test_nothing_is_created_before_the_first_write(tmp_path):
    store = store_at(tmp_path / "store")
    store.draft("text").discard()
    store.tick()
    assert store.purge() == (0, 0)
    assert not store.folder.exists()


def test_a_handle_opens_only_once_the_original_is_whole(tmp_path):
    store = store_at(tmp_path)
    draft = store.draft("json")
    draft.write(b"x" * 100_000)
    with pytest.raises(BadHandle):
        store.find(draft.handle)
    draft.write(b"y")
    assert draft.keep() and draft.keep()
    draft.write(b"late")
    draft.discard()
    assert store_at(tmp_path).find(draft.handle) == draft.path
    assert draft.path.read_bytes() == b"x" * 100_000 + b"y"


@pytest.mark.skipif(WINDOWS, reason="needs modes")
def test_the_store_is_private(tmp_path):
    store = store_at(tmp_path / "store")
    keep(store).path.parent.chmod(0o755)
    path = keep(store).path
    assert [stat.S_IMODE(p.stat().st_mode) for p in (store.folder, path.parent, path)] == [0o700, 0o700, 0o600]


def test_a_discarded_draft_leaves_nothing(tmp_path):
    draft = store_at(tmp_path).draft("text")
    draft.write(b"data")
    draft.discard()
    draft.discard()
    draft.write(b"late")
    assert not draft.keep()
    assert contents(tmp_path) == []


def test_originals_expire_by_age(tmp_path):
    store = store_at(tmp_path, ttl=100)
    old, young = keep(store, age=101), keep(store, age=90)
    with pytest.raises(BadHandle, match="expired"):
        store.find(old.handle)
    store.tick()
    assert contents(tmp_path) == [young.path]


def test_expiry_needs_no_further_traffic(tmp_path):
    store = store_at(tmp_path, ttl=0.2)
    path = keep(store).path
    deadline = time.monotonic() + 10
    while path.exists() and time.monotonic() < deadline:
        store.tick()
        time.sleep(0.02)
    assert not path.exists()


def test_the_oldest_go_first_when_the_quota_is_passed(tmp_path):
    first, second = store_at(tmp_path, max_bytes=300), store_at(tmp_path, max_bytes=300)
    drafts = [keep(store, b"x" * 100) for store in (first, second) * 3]
    first.tick()
    assert contents(tmp_path) == sorted(draft.path for draft in drafts[3:])


def test_an_original_over_the_quota_costs_no_other_its_place(tmp_path, caplog):
    store = store_at(tmp_path, max_bytes=100_000)
    kept, draft = keep(store, b"x" * 90_000), store.draft("text")
    draft.write(b"y" * 90_000)
    store.tick()
    draft.write(b"y" * 90_000)
    assert not draft.keep()
    assert contents(tmp_path) == [kept.path]
    assert "larger than the store's max_bytes" in caplog.text


@pytest.mark.parametrize("size", [2000, 100_000], ids=["at the flush", "at a write"])
def test_a_full_disk_fails_the_draft_and_frees_its_space(tmp_path, size):
    store = store_at(tmp_path)
    draft = store.draft("text")
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, before[1]))
    try:
        draft.write(b"x" * size)
        kept = draft.keep()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not kept and contents(tmp_path) == []
    assert keep(store).path.exists()


def test_an_unusable_folder_is_reported_once(tmp_path, caplog):
    (tmp_path / "file").touch()
    store = store_at(tmp_path / "file" / "store")
    for _ in range(3):
        draft = store.draft("text")
        draft.write(b"data")
        assert not draft.keep()
        store.tick()
    assert caplog.text.count("could not keep an original") == 1
    with pytest.raises(BadHandle, match="unknown"):
        store.find(draft.handle)


def test_a_live_draft_is_never_swept(tmp_path):
    with writer(tmp_path) as (child, handle):
        make_old(*contents(tmp_path), age=10**6)
        store = store_at(tmp_path, ttl=60)
        store.tick()
        store.purge()
        assert child.communicate("\n")[0] == "True\n"
    assert store.find(handle).stat().st_size == 100_000


def test_what_a_killed_process_left_is_swept(tmp_path):
    with writer(tmp_path) as (child, _):
        child.kill()
    make_old(*contents(tmp_path), age=5)
    store_at(tmp_path).tick()
    assert contents(tmp_path) == []


def test_files_that_are_not_ours_stay(tmp_path):
    tmp_path.chmod(0o755)
    store = store_at(tmp_path, ttl=1, max_bytes=10)
    home = keep(store, age=100).path.parent
    (tmp_path / "mcpcap-v2").mkdir()
    like_ours = "a" * 20 + ".txt"
    theirs = [tmp_path / like_ours, tmp_path / "mcpcap-v2" / like_ours, home / "notes.txt", home / "a.part"]
    for path in theirs:
        path.write_text("x" * 100)
        make_old(path, 100)
    store.tick()
    keep(store)
    assert store.purge() == (1, 4)
    assert contents(tmp_path) == sorted(theirs)
    assert WINDOWS or stat.S_IMODE(tmp_path.stat().st_mode) == 0o755


def test_an_original_is_synced_whole_and_keeping_it_does_not_wait_for_that(tmp_path, monkeypatch):
    synced, disk_answers = queue.Queue(), threading.Event()

    def fsync(descriptor):
        assert disk_answers.wait(20)
        synced.put(os.fstat(descriptor))

    monkeypatch.setattr(os, "fsync", fsync)
    path = keep(store_at(tmp_path), b"x" * 600_000).path
    disk_answers.set()
    while (status := synced.get(timeout=20)).st_ino != path.stat().st_ino:
        pass
    assert status.st_size == 600_000


def test_what_version_0_1_stored_opens_and_is_swept(new_shelf):
    shelf = new_shelf()
    home = shelf.store.folder / "mcpcap-v1"
    home.mkdir(parents=True)
    text, rows = home / f"{'a' * 20}.txt", home / f"{'b' * 20}.json"
    text.write_bytes(b"one\ntwo\n")
    text.with_suffix(".lines").write_bytes((2).to_bytes(8, "little"))
    rows.write_text('{"rows": [4, 5]}')
    assert shelf.read(f"mcpcap:{text.stem}", line=2) == "two\n"
    assert shelf.read(f"mcpcap:{rows.stem}", path="/rows/1") == "5"
    make_old(text, 25 * 3600)
    shelf.store.tick()
    assert contents(home) == [rows]


ALICE, BOB = Caller("server", {"key": "alice"}), Caller("server", {"key": "bob"})


def test_an_owners_record_is_private_and_lasts_as_long_as_its_original(tmp_path):
    store = store_at(tmp_path, max_bytes=4)
    draft = store.draft("text", ALICE)
    draft.write(b"data")
    assert draft.keep()
    record = draft.path.with_suffix(".owner")
    make_old(record, 10**6)
    store.tick()
    assert store.find(draft.handle, ALICE) == store.find(draft.handle) == draft.path
    with pytest.raises(BadHandle):
        store.find(draft.handle, BOB)
    assert WINDOWS or stat.S_IMODE(record.stat().st_mode) == 0o600
    make_old(draft.path, 10**6)
    store_at(tmp_path).tick()
    assert list(store.home.iterdir()) == []


def test_an_original_never_appears_without_its_record_whatever_is_swept_meanwhile(tmp_path, monkeypatch):
    store = store_at(tmp_path)

    def replace(draft, original, real=os.replace):
        store_at(tmp_path).tick()
        assert original.with_suffix(".owner").stat().st_size > 0
        real(draft, original)

    monkeypatch.setattr(os, "replace", replace)
    assert store.draft("text", ALICE).keep()


@pytest.mark.parametrize("damage", [b"", b'{"server": "', b"\0" * 200])
def test_a_damaged_record_lets_no_caller_in(tmp_path, damage):
    store = store_at(tmp_path)
    draft = store.draft("text", ALICE)
    assert draft.keep()
    draft.path.with_suffix(".owner").write_bytes(damage)
    with pytest.raises(BadHandle):
        store.find(draft.handle, ALICE)


def cache_for(draft, size, key="rows"):
    return cached(draft.path, key, lambda path: path.write_bytes(b"c" * size))


def test_a_cache_is_private_and_built_once(tmp_path):
    draft = keep(store_at(tmp_path))
    cache = cache_for(draft, 10)
    assert cache_for(draft, 99) == cache != cache_for(draft, 10, "lines")
    assert cache.stat().st_size == 10
    assert WINDOWS or stat.S_IMODE(cache.stat().st_mode) == 0o600


def test_caches_count_towards_the_quota_and_go_before_any_original(tmp_path):
    store = store_at(tmp_path, max_bytes=350)
    old, young = keep(store, b"x" * 100, age=50), keep(store, b"x" * 100)
    older_cache, cache = cache_for(old, 100), cache_for(young, 100)
    make_old(older_cache, 10)
    store.tick()
    assert contents(tmp_path) == sorted([old.path, young.path, cache])
    newest = keep(store, b"x" * 100)
    store_at(tmp_path, max_bytes=350).tick()
    assert contents(tmp_path) == sorted([old.path, young.path, newest.path])


def test_a_cache_goes_with_its_original(tmp_path):
    store = store_at(tmp_path, ttl=100)
    old, young = keep(store, age=101), keep(store)
    _, cache = cache_for(old, 10), cache_for(young, 10)
    store.tick()
    assert contents(tmp_path) == sorted([young.path, cache])
    assert store.purge() == (1, 4) and contents(tmp_path) == []


def test_a_cache_does_not_outlive_a_purge_that_came_while_it_was_built(tmp_path):
    store = store_at(tmp_path)
    with pytest.raises(FileNotFoundError):
        cached(keep(store).path, "rows", lambda path: store.purge())
    assert contents(tmp_path) == []
