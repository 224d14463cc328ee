"""Each bulk method agrees with the plain way, however its input is split."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcpcap.jsonscan.compact import compact, compact_stretch
from mcpcap.jsonscan.items import LOOK_BACK, Items
from mcpcap.jsonscan.pieces import whole_items
from mcpcap.jsonscan.skeleton import Place, advance
from mcpcap.jsonscan.source import Feed
from tests.support.core import compact as plain_compact
from tests.support.core import pieces

TEXT = st.text(st.sampled_from('au0"\\/,]}{[: \n\x01\x02é😀'), max_size=8)
VALUES = st.recursive(
    st.none() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=12,
)
LISTS = st.lists(VALUES, min_size=1, max_size=4)
QUICKLY = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def written(value, chance):
    text = json.dumps(value, indent=chance.choice([None, 1]), ensure_ascii=chance.random() < 0.5)
    return text.replace("/", chance.choice(["/", "\\/"])).encode()


@QUICKLY
@given(LISTS, st.randoms(use_true_random=False))
def test_items_and_stretches_are_compacted_as_json_dumps_would(values, chance):
    data = written(values, chance)
    expected = [plain_compact(value).encode() for value in values]
    assert compact(whole_items(data, 1, len(data)), b"[]") == expected
    assert compact_stretch(data) == plain_compact(values).encode()


def test_a_stretch_may_start_in_a_string_and_need_not_be_json():
    assert compact_stretch(rb'a \u00e9 \" ", "b  \u00', in_string=True) == r'a é \" ","b  \u00'.encode()
    assert compact_stretch(b'["\x01\x02"]') == b'["\x01\x02"]'


def test_a_lone_surrogate_is_replaced_for_a_client_and_spelled_out_for_a_model():
    assert compact([rb'"\udce9"'], b"[]") == ['"\ufffd"'.encode()]
    assert compact_stretch(rb'"\udce9"') == rb'"\udce9"'


def plain_advance(data):
    depth = commas = 0
    in_string = escaped = False
    for character in data.decode("latin-1"):
        if escaped:
            escaped = False
        elif in_string:
            escaped, in_string = character == "\\", character != '"'
        elif character == '"':
            in_string = True
        elif character in "[{":
            depth += 1
        elif character in "]}":
            depth -= 1
        elif character == "," and depth == 0:
            commas += 1
    return Place(depth, commas, in_string, escaped)


@QUICKLY
@given(LISTS, st.randoms(use_true_random=False))
def test_the_skeleton_finds_the_place_that_a_step_for_each_byte_finds(values, chance):
    data, place, taken = written(values, chance)[1:], Place(), 0
    while taken < len(data):
        size = chance.randint(1, 12)
        place, taken = advance(place, data[taken : taken + size]), taken + size
        assert place == plain_advance(data[:taken])
    assert place.closed and place.commas == len(values) - 1


@QUICKLY
@given(LISTS, st.randoms(use_true_random=False))
def test_so_it_does_where_escapes_are_dense(values, chance):
    in_strings = json.dumps([json.dumps(["", "\\", value]) for value in values * 30]).encode()[1:]
    cut = chance.randrange(len(in_strings) - 1)
    place = advance(Place(), in_strings[:cut])
    assert place == plain_advance(in_strings[:cut])
    assert advance(place, in_strings[cut:-1]) == plain_advance(in_strings[:-1])


@pytest.mark.parametrize("seed", range(12))
def test_skipping_stops_at_the_start_of_an_item_and_knows_its_index(seed):
    chance = random.Random(seed)
    sizes = chance.choice([[0, 9], [0, 300], [70_000], [LOOK_BACK - 9000, 5], [LOOK_BACK + 200_000, 5]])
    count = chance.choice([1, 2, 2_500_000 // max(*sizes, 99)])
    values = [f'{index} ",]' + "x" * chance.choice(sizes) for index in range(count)]
    tail = chance.choice([0, 100, 100_000])

    async def read(source):
        await source.start()
        items, seen, is_in_tail = Items(source), {}, False
        while await items.next():
            is_in_tail = is_in_tail or await items.skip(tail)
            text = []
            await source.string(text.append)
            seen[items.index] = b"".join(text).decode()
        await source.finish()
        return seen

    feed = Feed(read)
    for piece in pieces(json.dumps(values).encode(), chance):
        feed.feed(piece)
    seen = feed.end()
    assert count - 1 in seen and all(values[index] == value for index, value in seen.items())
    assert len(json.dumps(list(seen.values()))) >= min(tail, len(json.dumps(values)))
