import pytest

from mcpcap.common.sizes import human


@pytest.mark.parametrize(
    ("size", "text"),
    [
        (0, "0 B"),
        (1023, "1023 B"),
        (96 * 1024, "96 KB"),
        (98_000, "95.7 KB"),
        (1024**2 - 1, "1 MB"),
        (43_200_000, "41.2 MB"),
        (1024**3, "1 GB"),
        (5 * 1024**4, "5 TB"),
    ],
)
def test_human(size, text):
    assert human(size) == text
