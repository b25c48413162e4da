"""Backing up from the running window, and restoring in another."""

import asyncio
import subprocess
import sys

from PySide6.QtWidgets import QFileDialog

from inglenook.chats.records import ChatSettings, Summary
from inglenook.transfer.backup.writing import write_backup
from tests.support.sample_chats import archive, message, on_disk, store
from tests.support.waiting import until


async def choose(user, command, path):
    await user.command(command)
    await until(lambda: user.window.findChild(QFileDialog))
    dialog = user.window.findChild(QFileDialog)
    dialog.fileSelected.emit(str(path))
    dialog.reject()


async def test_the_running_window_is_backed_up_and_restored(launch, tmp_path, monkeypatch):
    async with launch() as user:
        await user.ask("Where do herons nest?")
        user.services.projects.create("Birds")
        user.window.shell.change_settings(text_size=110)
        await choose(user, "Back up everything", tmp_path / "all.zip")
        await until(lambda: "Backed up 1 chat, 1 project" in (user.notice or ""))
    monkeypatch.setenv("INGLENOOK_HOME", str(tmp_path / "new"))
    async with launch() as user:
        await choose(user, "Restore a backup", tmp_path / "all.zip")
        await until(lambda: "Backup restored" in user.reads())
        assert len(user.services.chats.all.value) == 1
        assert user.services.projects.named("Birds")
        assert user.services.settings.value.text_size == 110


async def test_an_open_window_takes_in_what_the_command_restores(launch, tmp_path, monkeypatch):
    summary = Summary("Gist.", "first", edited=True)
    store(archive([message("m0", None, "Hi", summary=summary)]))
    async with launch() as user:
        user.services.presets.save("Terse", ChatSettings(system_prompt="Be terse."))
        user.services.presets.default.set("Terse")
        user.window.shell.change_settings(rpc_servers_off=("rpc.test:50052",))
    write_backup(tmp_path / "all.zip")
    monkeypatch.setenv("INGLENOOK_HOME", str(tmp_path / "new"))
    async with launch() as user:
        app = user.services
        app.settings.change(text_size=110)
        command = sys.executable, "-m", "inglenook", "restore", tmp_path / "all.zip"
        await asyncio.to_thread(subprocess.run, command, check=True)
        await app.chats.catch_up()
        app.presets.save("Mine", ChatSettings())
        assert ([*app.presets.value], app.presets.default.value) == (["Mine", "Terse"], "Terse")
        settings = app.settings.value
        assert (settings.rpc_servers_off, settings.text_size) == (("rpc.test:50052",), 110)
        assert on_disk("chat").messages[0].summary == summary


async def test_a_restored_rpc_server_is_not_contacted_until_it_is_turned_on(launch, monkeypatch):
    probed = []
    monkeypatch.setattr("inglenook.ui.settings.rpc_section.answers", probed.append)
    async with launch() as user:
        user.services.settings.change(rpc_servers_off=("rpc.test:50052",))
        user.open_settings("Remote")
        await user.window.shell.tasks.wait()
        assert probed == []
        user.click("Turn on")
        await until(lambda: probed == ["rpc.test:50052"])
        assert user.services.settings.value.rpc_servers_off == ()
