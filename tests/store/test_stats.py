import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from mcpcap.common.tokens import estimate
from mcpcap.store import files
from mcpcap.store.stats import FILE, MAX_NAME, MAX_ROWS, TOKENS_FILE, Counts, Stats, load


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


RELEASED = '[{"server": "s", "tool": "t", "calls": 7, "cuts": 2, "bytes_before": 9000, "bytes_after": 1000}]'
DENSE = b"1a" * 500


def test_counts_of_the_released_version_carry_on_and_it_can_still_read_them(tmp_path):
    file = tmp_path / files.SUBFOLDER / FILE
    file.parent.mkdir()
    file.write_text(RELEASED)
    assert load(tmp_path)["s", "t"].tokens_saved == 2000
    stats = Stats(tmp_path)
    stats.cut("s", "t", 11_000, 1000, DENSE)
    stats.close()
    # That version refuses any other field, and would then start again from nothing.
    (row,) = json.loads(file.read_text())
    assert row == {"server": "s", "tool": "t", "calls": 7, "cuts": 3, "bytes_before": 20_000, "bytes_after": 2000}
    assert load(tmp_path)["s", "t"].tokens_saved == 2000 + 10 * estimate(DENSE) > 2000 + 10_000 / 2
    before = load(tmp_path)["s", "t"].tokens_saved
    file.write_text(json.dumps([row | {"cuts": 4, "bytes_before": 24_000}]))
    assert load(tmp_path)["s", "t"].tokens_saved == before + 1000


def test_damaged_rates_lose_no_count(tmp_path):
    (tmp_path / files.SUBFOLDER).mkdir()
    (tmp_path / files.SUBFOLDER / FILE).write_text(RELEASED)
    (tmp_path / files.SUBFOLDER / TOKENS_FILE).write_text("[{")
    assert load(tmp_path) == {("s", "t"): Counts(7, 2, 9000, 1000)}
