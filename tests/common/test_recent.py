from mcpcap.common.recent import Recent


def test_the_entry_added_longest_ago_goes_first():
    recent = Recent(2)
    for value, key in enumerate("abac"):
        assert recent.add(key, value) == value
    assert recent == {"a": 2, "c": 3}
