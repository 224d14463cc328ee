import logging
import os

import pytest

from mcpcap.rules.load import RulesError, http_servers, stdio_server
from mcpcap.rules.watch import RulesWatcher


@pytest.fixture
def file(tmp_path):
    return tmp_path / "rules.yaml"


def test_a_bad_file_stops_the_start(file):
    file.write_text("store: {ttl: soon}")
    with pytest.raises(RulesError):
        RulesWatcher(file)


def test_nothing_is_loaded_while_nothing_changes(file):
    watcher = RulesWatcher(file)
    rules = watcher.rules
    watcher.poll()
    assert watcher.rules is rules


def test_a_file_that_appears_is_replaced_and_goes(file, tmp_path):
    watcher = RulesWatcher(file)
    file.write_text("store: {ttl: 1s}")
    watcher.poll()
    assert watcher.rules.store.ttl == 1

    # Deployment tools swap in a file that may have the same size and time.
    new = tmp_path / "new"
    new.write_text("store: {ttl: 2s}")
    os.utime(new, ns=(file.stat().st_atime_ns, file.stat().st_mtime_ns))
    new.replace(file)
    watcher.poll()
    assert watcher.rules.store.ttl == 2

    file.unlink()
    watcher.poll()
    assert watcher.rules.store.ttl == 86400


def test_host_files_come_and_go(file, tmp_path):
    watcher = RulesWatcher(file)
    (tmp_path / "rules.d").mkdir()
    (host := tmp_path / "rules.d/a.test.yaml").touch()
    watcher.poll()
    assert watcher.rules.decrypts("a.test", 443)
    host.unlink()
    watcher.poll()
    assert not watcher.rules.decrypts("a.test", 443)


@pytest.mark.parametrize("name", ["mcpcap", "mcpcap/rules.yaml", "mcpcap/rules.d", "mcpcap/rules.d/a.test.yaml"])
def test_a_link_that_leads_nowhere_is_an_error(tmp_path, name, caplog):
    file, link = tmp_path / "mcpcap/rules.yaml", tmp_path / name
    watcher = RulesWatcher(file)
    rules = watcher.rules
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to("moved")
    cause = f"{link}: is a link to moved, which doesn't exist"

    watcher.poll()
    assert watcher.rules is rules and cause in caplog.text
    with pytest.raises(RulesError) as raised:
        RulesWatcher(file)
    assert str(raised.value) == cause


def test_a_bad_reload_is_reported_once_and_the_last_good_rules_stay(file, caplog):
    file.write_text("store: {ttl: 1s}")
    watcher = RulesWatcher(file)
    file.write_text("store:\n  ttl: soon")
    watcher.poll()
    watcher.poll()
    assert watcher.rules.store.ttl == 1
    [warning] = [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]
    assert "rules.yaml:2: store > ttl: must be" in warning

    file.write_text("store: {ttl: 3s}")
    watcher.poll()
    assert watcher.rules.store.ttl == 3


@pytest.mark.parametrize(("scope", "other"), [(stdio_server("files"), "a.test"), (http_servers, "stdio%3Afiles")])
def test_a_bad_file_outside_the_scope_holds_up_no_reload(file, tmp_path, scope, other):
    (tmp_path / "rules.d").mkdir()
    (tmp_path / "rules.d" / f"{other}.yaml").write_text("cutto: 1KB")
    watcher = RulesWatcher(file, scope)
    file.write_text("store: {ttl: 1s}")
    watcher.poll()
    assert watcher.rules.store.ttl == 1
