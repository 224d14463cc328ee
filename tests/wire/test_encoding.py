import gzip
import zlib
from random import Random

import pytest

from mcpcap.wire.encoding import BadEncoding, Decoder, narrowed
from tests.support.core import pieces

DATA = b"line of a log\n" * 200_000


@pytest.mark.parametrize(
    ("name", "encoded"),
    [
        ("GZIP", gzip.compress(DATA) + bytes(9)),
        ("x-gzip", gzip.compress(DATA[:99]) + gzip.compress(DATA[99:])),
        ("deflate", zlib.compress(DATA)),
        ("deflate", zlib.compress(DATA, wbits=-15)),
    ],
    ids=["gzip", "members", "zlib", "raw"],
)
@pytest.mark.parametrize("seed", range(5))
def test_decodes_in_bounded_steps_however_it_is_split(name, encoded, seed):
    decoder = Decoder(name)
    steps = [step for piece in pieces(encoded, Random(seed)) for step in decoder.decode(piece)]
    assert b"".join(steps) == DATA and max(map(len, steps)) <= 256 * 1024


@pytest.mark.parametrize(("name", "cause"), [("br", "is br,"), ("gzip, gzip", "is gzip, gzip,"), ("gzip", "corrupt")])
def test_names_what_it_cannot_decode(name, cause):
    with pytest.raises(BadEncoding, match=cause):
        list(Decoder(name).decode(b"not compressed"))


@pytest.mark.parametrize(
    ("offered", "asked"), [("br, gzip;q=0.5, zstd", "gzip;q=0.5"), ("*", "identity"), (None, "identity")]
)
def test_narrows_the_offer(offered, asked):
    assert narrowed(offered) == asked
