"""Starting and ending, each in a real process."""

import signal
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from inglenook.chats.store.database import history_path, open_database
from inglenook.folders import Folders
from inglenook.ui.startup.single_instance import LaunchRequest, SingleInstance


class App(subprocess.Popen):
    def __init__(self, *arguments):
        command = [sys.executable, "-m", "tests.support.scripted_launch", *arguments]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        super().__init__(command, cwd=Path(__file__).parents[4], encoding="utf-8", **pipes)

    def order(self, line):
        print(line, file=self.stdin, flush=True)
        return self.stdout.readline().strip()

    def ending(self):
        status = self.wait(30)
        lines = self.stderr.read().splitlines()
        return status, [line for line in lines if not line.startswith("This plugin does not")]


@pytest.fixture
def start(machine):
    with ExitStack() as stack:

        def start(*arguments):
            app = stack.enter_context(App(*arguments))
            stack.callback(app.kill)
            return app

        yield start


@pytest.mark.parametrize("how", ["close", "quit", signal.SIGINT, signal.SIGTERM])
def test_ending_in_mid_reply_exits_cleanly_and_keeps_the_reply(start, how):
    if sys.platform == "win32" and not isinstance(how, str):
        pytest.skip("Windows cannot send a signal to one process")
    app = start("first")
    assert app.order("send forever") == "done"
    app.order(how) if isinstance(how, str) else app.send_signal(how)
    assert app.ending() == (0, [])
    with closing(open_database(history_path(Folders.create()))) as db:
        [(state, text)] = db.execute("SELECT state, text FROM messages WHERE role = 'assistant'")
    assert (state, text[0]) == ("stopped", "H")


def test_a_second_launch_hands_its_model_to_the_first_even_after_a_crash(start):
    crashed = start()
    crashed.order("hello")
    crashed.kill()
    crashed.wait()
    first = start("first")
    first.order("send Hi")
    assert start("second").ending() == (0, [])
    assert first.order("model second") == "done"
    assert "ZeroDivisionError" in first.order("raise")
    assert first.order("litter") == "MainThread"
    first.order("close")
    assert first.ending() == (0, [])


def test_a_second_launch_means_a_path_from_its_own_folder(start, qapp, home, tmp_path, monkeypatch):
    (tmp_path / "near.gguf").write_bytes((home / "models" / "first.gguf").read_bytes())
    first = start("first")
    first.order("hello")
    monkeypatch.chdir(tmp_path)
    assert not SingleInstance(Folders.create().data).claim(LaunchRequest("near.gguf"))
    assert first.order("model near") == "done"


def test_a_damaged_history_is_explained_in_a_window_and_left_alone(start):
    history = history_path(Folders.create())
    history.write_bytes(b"not a database" * 100)
    app = start()
    assert str(history) in app.order("reason")
    app.order("close")
    status, [only_line] = app.ending()
    assert (status, history.name in only_line) == (1, True)
    assert history.read_bytes() == b"not a database" * 100


def test_a_damaged_history_can_be_kept_aside_to_start_anew(start, home):
    history_path(Folders.create()).write_bytes(b"not a database" * 100)
    app = start("first")
    app.order("reason")
    app.order("anew")
    assert app.order("send Hi") == "done"
    [kept] = home.glob("chats.damaged-*.sqlite")
    assert kept.read_bytes() == b"not a database" * 100


def test_a_folder_that_takes_no_lock_file_does_not_stop_the_window(qapp, tmp_path):
    (tmp_path / "window.lock").mkdir()
    assert SingleInstance(tmp_path).claim(LaunchRequest())


def test_newer_settings_are_explained_and_the_app_starts_once_they_are_gone(start, home):
    (home / "settings.json").write_text('{"format": 99}')
    app = start("first")
    assert "newer Inglenook" in app.order("reason")
    (home / "settings.json").unlink()
    app.order("again")
    assert app.order("send Hi") == "done"
