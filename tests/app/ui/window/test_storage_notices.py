import json

from inglenook.models import receipts
from inglenook.ui.models.library_actions import LibraryActions
from tests.support.full_disk import full_disk, needs_file_limit
from tests.support.sample_chats import database_path
from tests.support.waiting import until


async def test_the_window_opens_on_damaged_files_and_names_each(launch, home):
    (home / "settings.json").write_text('{"last_model": "first", "theme": 5}')
    database_path().touch()
    async with launch() as user:
        assert "the default applies to theme" in user.notice
        assert "0 bytes" in user.notice
        await user.ask("Hi")
        assert user.texts == ["Hi", "Hello there."]


@needs_file_limit
async def test_saved_again_is_said_only_once_the_setting_is_on_disk(launch, home):
    async with launch() as user:
        await user.services.chats.save()
        with full_disk():
            user.window.shell.change_settings(text_size=120)
            await until(lambda: "settings cannot be saved" in user.notice)
        await until(lambda: user.notice == "Everything is saved again.")
        assert json.loads((home / "settings.json").read_text())["text_size"] == 120


@needs_file_limit
async def test_a_model_can_be_deleted_on_a_full_disk(launch, home):
    receipts.write(path := home / "models" / "second.gguf", receipts.Receipt("owner/second"))
    async with launch() as user:
        await user.services.chats.save()
        actions = LibraryActions(user.window.shell, user.window)
        with full_disk():
            actions.remove(user.services.library.named("second"))
            await until(lambda: "no Undo" in user.notice)
            user.click("Delete for good")
            await user.window.shell.critical_tasks.wait()
        assert not path.exists()
