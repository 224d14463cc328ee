import subprocess
import sys

from tests.support.build_log import MIDDLE_LINE
from tests.support.processes import REPO, clean_environment


def test_the_demo_shows_the_log_whole_then_cut_then_searched(tmp_path):
    env = clean_environment(tmp_path, PYTHONPATH=f"{REPO}:{REPO / 'addon'}")

    output = subprocess.check_output([sys.executable, REPO / "scripts" / "demo.py"], env=env, text=True)

    without, through = output.split("With mcpcap")
    assert "41 MB of text" in without
    assert "KB of text" in through and "MB truncated" in through
    assert MIDDLE_LINE in through
    assert "made 0 calls" in through
