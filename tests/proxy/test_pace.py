import asyncio
from types import SimpleNamespace

import pytest

from mcpcap.proxy import pace
from mcpcap.proxy.pace import FIRST_READ, LARGEST_ENCODED_READ, LARGEST_READ, PacedRead

DATA = bytes(range(256)) * 8192


def reads(scanned_at):
    """The sizes in which DATA is handed over. `scanned_at` gives the response that is scanned at each read."""

    async def read_all():
        reader, pieces = asyncio.StreamReader(), []
        reader.feed_data(DATA)
        reader.feed_eof()
        read = PacedRead(lambda: scanned_at(len(pieces)), reader.read)
        while piece := await read(65535):
            pieces.append(piece)
        assert b"".join(pieces) == DATA
        return list(map(len, pieces))

    return asyncio.run(read_all())


def test_what_is_not_scanned_is_not_paced():
    assert set(reads(lambda _: None)) == {LARGEST_READ}


def test_each_scanned_response_starts_small_and_an_encoded_one_stays_so():
    plain, encoded = SimpleNamespace(is_encoded=False, has_begun=True), SimpleNamespace(is_encoded=True, has_begun=True)
    sizes = reads(lambda number: plain if number < 4 else encoded)
    assert sizes[0] == sizes[4] == FIRST_READ
    assert max(sizes[4:]) <= LARGEST_ENCODED_READ


def test_nothing_is_lost_when_scanning_ends():
    scanned = SimpleNamespace(is_encoded=False, has_begun=True)
    assert reads(lambda number: None if number else scanned)[:2] == [FIRST_READ, LARGEST_READ - FIRST_READ]


def test_reads_do_not_grow_while_they_are_only_queued():
    waiting = SimpleNamespace(is_encoded=False, has_begun=False)
    assert set(reads(lambda _: waiting)) == {FIRST_READ}


@pytest.mark.parametrize(("seconds_a_round", "is_done"), [(0, True), (0.5, False)], ids=["light", "heavy"])
def test_after_a_long_turn_another_flow_gets_many_rounds_if_they_are_short(monkeypatch, seconds_a_round, is_done):
    clock = SimpleNamespace(now=0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(pace, "time", clock)
    scanned = SimpleNamespace(is_encoded=False, has_begun=True)

    async def pass_a_message():
        for _ in range(8):
            clock.now += seconds_a_round
            await asyncio.sleep(0)

    async def is_passed_between_two_reads():
        reader = asyncio.StreamReader()
        reader.feed_data(DATA)
        read = PacedRead(lambda: scanned, reader.read)
        await read(65535)
        clock.now += 1
        other = asyncio.create_task(pass_a_message())
        await read(65535)
        return other.done()

    assert asyncio.run(is_passed_between_two_reads()) == is_done
