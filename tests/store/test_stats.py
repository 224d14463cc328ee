from concurrent.futures import ThreadPoolExecutor

import pytest

from mcpcap.common.tokens import estimate
from mcpcap.store import files
from mcpcap.store.stats import FILE, FORMER_TOKENS_FILE, MAX_NAME, MAX_ROWS, Counts, Stats, load


def test_writers_that_share_a_folder_lose_no_count(tmp_path):
    def count(_):
        stats = Stats(tmp_path)
        for _ in range(50):
            stats.call("host:1", "tool")
            stats.cut("host:1", "tool", 1000, 10)
            stats.tick()
        stats.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(4)))
    assert load(tmp_path) == {("host:1", "tool"): Counts(200, 200, 200_000, 2000)}


def test_names_are_bounded_and_every_call_is_counted(tmp_path):
    stats = Stats(tmp_path)
    for batch in range(2):
        for n in range(MAX_ROWS + 100):
            stats.call("host:1", f"{batch} {n} \ud800" + "x" * 1000)
        stats.tick()
    table = load(tmp_path)
    assert len(table) == MAX_ROWS + 1 and max(len(tool) for _, tool in table) == MAX_NAME
    assert sum(counts.calls for counts in table.values()) == 2 * (MAX_ROWS + 100)


def test_counts_wait_for_a_folder_that_cannot_be_written(tmp_path):
    (tmp_path / "store").touch()
    stats = Stats(tmp_path / "store")
    stats.call("host:1", "tool")
    stats.tick()
    (tmp_path / "store").unlink()
    stats.tick()
    assert load(tmp_path / "store") == {("host:1", "tool"): Counts(calls=1)}


@pytest.mark.parametrize("damage", ["", "[1]", '{"a": 1}', '[{"server": "s", "tool": "t", "calls": "x"}]'])
def test_a_damaged_file_is_named_and_started_again(tmp_path, damage):
    (tmp_path / files.SUBFOLDER).mkdir()
    (tmp_path / files.SUBFOLDER / FILE).write_text(damage)
    with pytest.raises(ValueError, match="damaged"):
        load(tmp_path)
    stats = Stats(tmp_path)
    stats.call("host:1", "tool")
    stats.close()
    assert load(tmp_path) == {("host:1", "tool"): Counts(calls=1)}


# As commit 6e7dc4b wrote the counts. Commit 30fd9cf wrote them so too, with the rates in a second file.
COUNTS = '[{"server": "s", "tool": "t", "calls": 7, "cuts": 2, "bytes_before": 9000, "bytes_after": 1000}]'
RATES = '[{"server": "s", "tool": "t", "bytes_rated": %d, "tokens_rated": %d}]'
DENSE = b"1a" * 500


@pytest.mark.parametrize(
    ("rates", "tokens"),
    [(None, 2000), (RATES % (6000, 3000), 3500), (RATES % (16_000, 8000), 4000), (RATES % (0, 0), 2000), ("[{", 2000)],
    ids=["no rates", "rates", "rates that outlived their counts", "nothing rated", "damaged rates"],
)
def test_what_earlier_releases_counted_carries_on_in_one_file(tmp_path, rates, tokens):
    home = tmp_path / files.SUBFOLDER
    home.mkdir()
    (home / FILE).write_text(COUNTS)
    if rates:
        (home / FORMER_TOKENS_FILE).write_text(rates)
    assert load(tmp_path)["s", "t"].tokens_saved == tokens

    stats = Stats(tmp_path)
    stats.cut("s", "t", 11_000, 1000, DENSE)
    stats.close()

    counts = load(tmp_path)["s", "t"]
    assert (counts.calls, counts.cuts, counts.bytes_before, counts.bytes_after) == (7, 3, 20_000, 2000)
    assert counts.tokens_saved == tokens + 10 * estimate(DENSE)
    assert sorted(path.name for path in home.iterdir()) == ["stats.json", "stats.lock"]
    # A process that died before it deleted the second file must not get the rates added twice.
    (home / FORMER_TOKENS_FILE).write_text(rates or "[]")
    assert load(tmp_path)["s", "t"] == counts
