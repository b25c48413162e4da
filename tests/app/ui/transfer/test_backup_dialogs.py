"""Backing up from the running window, and restoring in another."""

from PySide6.QtWidgets import QFileDialog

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
