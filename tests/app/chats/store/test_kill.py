"""A short run of `benchmarks.kills`, and proof that its checks can fail."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and adopts orphans")
KINDS = """
    reply queue deletion tool-calls summary import backup restore migration first-start recovery
"""


@pytest.fixture
def kill(pytestconfig, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def run(kills, kinds, breakage=""):
        code = f"from benchmarks.kills.__main__ import main\n{breakage}\nmain()"
        options = f"--lanes 1 --kills {kills} --only {kinds}".split()
        command = [sys.executable, "-c", code, *options]
        return subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)

    return run


def test_kills_in_each_kind_of_work_lose_nothing(kill):
    ran = kill(22, KINDS)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    [totals] = (line.split("|") for line in ran.stdout.splitlines() if line.startswith("| all"))
    assert int(totals[2]) == 22
    assert int(totals[3]) > 0  # Those inside the work.


def test_a_save_that_drops_the_end_of_a_reply_is_caught(kill):
    breakage = """
from inglenook.chats.store import changes
update = changes.update_message
changes.update_message = lambda db, chat, message, *rest: (
    message.role == "assistant" and message.state == "complete" or update(db, chat, message, *rest)
)"""
    ran = kill(1, "reply", breakage)
    assert ran.returncode == 1
    assert "a saved message has changed" in ran.stdout, ran.stdout + ran.stderr
