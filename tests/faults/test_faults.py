"""Under each fault, other calls go on and no handle that was given out is lost."""

import math
import shutil
import subprocess
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from scripts.benchmark.checks import check_handle, check_result
from scripts.benchmark.client import BROKEN, HttpClient
from scripts.benchmark.rig import drafts
from scripts.benchmark.shapes import BOMB, BUILT_IN, FIRST, KB, LAST, MB
from scripts.benchmark.soak import Crowd
from tests.support.processes import wait_until
from tests.support.proxy import Proxy

UNSHARE = ["unshare", "--user", "--map-root-user", "--mount"]


def connect(proxy, framing="json"):
    return closing(HttpClient(f"{proxy.url}/{framing}"))


def fetch(client, size, tag="", stored=True):
    """Makes a call and checks its reply. Returns the handle if it was cut."""
    return check_result(client.call("fetch", shape="log", size=size, tag=tag), BUILT_IN["log"], size, tag, stored)


def drafted_bytes(store):
    with suppress(FileNotFoundError):
        return sum(path.stat().st_size for path in drafts(store))
    return 0


@contextmanager
def earlier_handle_survives(proxy):
    with connect(proxy) as client:
        handle = fetch(client, MB, "/earlier/")
        yield client
        check_handle(client, handle, "/earlier/")
    assert "Traceback" not in proxy.log()


def test_clients_with_the_same_ids_get_their_own_replies(rig):
    crowd = Crowd(rig, 30)
    outcome = crowd.run(360, seed=1, deadline=math.inf)
    assert outcome.faults == []
    assert outcome.counts.total() == 360
    assert set(outcome.counts) == {
        "whole",
        "cut",
        "cut, and read back",
        "cut, and queried",
        "cut, and joined",
        "aborted by the client",
        "aborted by the server",
    }
    wait_until(lambda: not crowd.resources()["temporary files"], "the drafts of aborted calls to go")
    assert "Traceback" not in crowd.proxy.log()


def test_kill_in_mid_write_spares_the_other_users_of_the_store(rig, tmp_path):
    with (
        Proxy(tmp_path / "victim", reverse=rig.upstream(), store=tmp_path / "store") as victim,
        Proxy(tmp_path / "survivor", reverse=rig.upstream(), store=tmp_path / "store") as survivor,
        connect(victim) as doomed,
        connect(survivor) as waiting,
        earlier_handle_survives(survivor) as client,
    ):
        handle = fetch(doomed, MB, "/victim/")
        waiting.send("fetch", shape="log", size=4 * MB, halfway="wait")
        (live,) = wait_until(lambda: drafts(survivor.store), "the survivor's draft")
        doomed.send("fetch", shape="log", size=4 * MB, halfway="wait")
        wait_until(
            lambda: len(drafts(victim.store)) == 2 and drafted_bytes(victim.store) > 2 * MB, "the victim's draft"
        )

        victim.kill()

        with pytest.raises(BROKEN):
            doomed.receive()
        check_handle(client, handle, "/victim/")
        check_handle(client, fetch(client, MB, "/later/"), "/later/")
        wait_until(lambda: drafts(survivor.store) == [live], "a sweep of the dead draft alone")


@pytest.fixture
def small_disk(rig, tmp_path):
    """A proxy whose store is a real 4 MB file system, in a mount namespace of its own; and that folder from outside."""
    store = tmp_path / "store"
    store.mkdir()
    mounted = [*UNSHARE, "sh", "-c", 'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"', str(store)]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("this system allows no private mount")
    proxy = Proxy(tmp_path, reverse=rig.upstream(), store=store)
    proxy.command = [*mounted, *proxy.command]
    with proxy:
        yield proxy, Path(f"/proc/{proxy.process.pid}/root{store}")


def test_a_full_disk_costs_only_new_originals(small_disk):
    proxy, store = small_disk
    with earlier_handle_survives(proxy) as client:
        # The disk fills up during this call, which must give the room back.
        fetch(client, 8 * MB, stored=False)
        assert drafts(store) == []
        check_handle(client, fetch(client, MB, "/fits/"), "/fits/")

        with pytest.raises(OSError, match="No space left"):
            (store / "filler").write_bytes(bytes(4 * MB))
        fetch(client, MB, stored=False)
        fetch(client, KB)
        # Over the cap on the wire, but in need of no cut.
        image = client.call("fetch", shape="image", size=4 * MB)
        assert len(image.result["content"][1]["data"]) == 4 * MB

        (store / "filler").unlink()
        check_handle(client, fetch(client, MB, "/later/"), "/later/")
    assert "No space left" in proxy.log()


@pytest.mark.parametrize("framing", ["json", "sse"])
def test_a_client_that_stops_reading_holds_up_nobody(rig, tmp_path, framing):
    # Whole results are far more than the sockets between proxy and client can hold.
    rules = "defaults: {max_media_bytes: 40MB}"
    with (
        Proxy(tmp_path, rules, reverse=rig.upstream()) as proxy,
        connect(proxy, framing) as stalled,
        earlier_handle_survives(proxy) as client,
    ):
        stalled.send("fetch", shape="image", size=32 * MB)
        wait_until(lambda: stalled.unread() > KB, "the reply to start")
        fetch(client, KB)
        check_handle(client, fetch(client, MB, "/meanwhile/"), "/meanwhile/")
        assert stalled.receive().size > 32 * MB


def test_calls_are_answered_while_a_small_gzip_body_expands(rig, tmp_path):
    """The server holds back half of the body until the small call is answered. The benchmark times such calls."""
    size = 256 * MB
    with (
        Proxy(tmp_path, reverse=rig.upstream()) as proxy,
        connect(proxy, "gzip") as bombed,
        earlier_handle_survives(proxy) as client,
    ):
        bombed.send("fetch", shape="bomb", size=size, halfway="pause")
        wait_until(lambda: drafts(proxy.store), "the expansion to start")
        fetch(client, KB)
        client.call("resume")
        handle = check_result(bombed.receive(), BOMB, size)
        assert bombed.read(handle).text.startswith(FIRST)
        assert bombed.read(handle, offset=size - KB).text.endswith(LAST + "\n")
    shutil.rmtree(proxy.store)
