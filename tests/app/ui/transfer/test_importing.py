import asyncio

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QFileDialog

from inglenook.transfer.importing.nearby import Nearby
from tests.support import sample_exports
from tests.support.sample_exports import chatgpt, write, zipped
from tests.support.waiting import until


async def sees(user, words):
    await until(lambda: words.split() in [text.split() for text in user.reads()])


async def test_a_dropped_zip_is_imported_explained_and_undone(launch, tmp_path):
    export = [chatgpt("Trip", "Where?", "Here."), chatgpt("<b>Empty</b>")]
    async with launch() as user:
        await user.drop(zipped(tmp_path / "download", {"conversations.json": export}))
        await user.ask("Chatting goes on")
        await sees(user, "1 chat imported, 0 already there, 1 skipped.")
        await user.open("Trip")
        assert user.texts == ["Where?", "Here."]
        await sees(user, "gpt-4o")
        user.click("Why skipped?")
        reasons = user.window.pages.currentWidget().reasons
        assert reasons.toPlainText() == "Skipped “<b>Empty</b>”: it has no messages."
        user.click("Undo: download")
        await sees(user, "1 chat removed.")
        assert user.listed == ["Today", "Chatting goes on"]
        assert not user.chat.state.deleted


async def test_a_chosen_file_of_no_known_format_is_told_which_are_read(launch, tmp_path):
    async with launch() as user:
        await user.command("Import chats")
        user.click("Choose files…")
        dialog = user.window.findChild(QFileDialog)
        dialog.filesSelected.emit([str(write(tmp_path / "x.json", {"a": 1}))])
        dialog.reject()
        await until(lambda: any("x.json. Inglenook reads" in text for text in user.reads()))


async def test_other_json_is_attached_unless_it_is_dropped_on_the_import_page(launch, tmp_path):
    cut = zipped(tmp_path / "export.zip", {"conversations.json": [chatgpt("Trip", "Where?")]})
    cut.write_bytes(cut.read_bytes()[:90])
    async with launch() as user:
        await user.drop(write(tmp_path / "index.json", {"mapping": {"city": "keyword"}}))
        await until(lambda: [each.name for each in user.chat.chat.value.attached] == ["index.json"])
        assert user.window.importer.status.value is None
        await user.drop(cut)
        await until(lambda: any("the zip is damaged" in text for text in user.reads()))
        await user.command("Import chats")
        await user.drop(tmp_path / "index.json")
        await until(lambda: any("index.json. Inglenook reads" in text for text in user.reads()))


async def test_an_import_can_be_cancelled(launch, tmp_path):
    export = [chatgpt(str(number), "a" * 200_000) for number in range(20)]
    async with launch() as user:
        await user.drop(write(tmp_path / "big.json", export))
        await sees(user, "Importing chats")
        user.click("Cancel")
        await sees(user, "Import cancelled")
        assert len(user.services.chats.all.value) < 20


async def test_other_apps_chats_are_offered_until_answered(launch, tmp_path, monkeypatch):
    found = [Nearby("Jan", sample_exports.jan(tmp_path / "threads").parent, 1)]
    monkeypatch.setattr("inglenook.ui.transfer.import_queue.nearby_chats", lambda: found)
    async with launch() as user:
        await sees(user, "Found 1 chat in Jan. The originals stay as they are.")
        user.click("Import")
        await sees(user, "Import done")
        assert "Birds" in user.listed
        user.click("Undo")
        await sees(user, "Import undone")
    async with launch() as user:
        assert "Bring your chats" not in user.reads()


async def test_what_the_command_line_imported_shows_on_return_to_the_window(launch, tmp_path):
    async with launch() as user:
        await asyncio.to_thread(
            sample_exports.bring_in, write(tmp_path / "a.json", [sample_exports.claude()])
        )
        QApplication.instance().applicationStateChanged.emit(Qt.ApplicationState.ApplicationActive)
        await until(lambda: "Crème brûlée" in user.listed)


async def test_an_imported_chat_gets_the_default_model_when_the_last_is_gone(launch, tmp_path):
    sample_exports.bring_in(write(tmp_path / "a.json", [chatgpt("Trip", "Where?", "Here.")]))
    async with launch() as user:
        await user.open("Trip")
        user.services.settings.change(last_model="removed")
        await until(lambda: user.chat.model in ("first", "second"))
        await user.ask("And then?")
        assert user.chat.branch[-1].state == "complete"


async def test_an_imported_reply_says_why_it_has_no_prompt(launch, tmp_path):
    sample_exports.bring_in(write(tmp_path / "a.json", [chatgpt("Trip", "Where?", "Here.")]))
    async with launch() as user:
        await user.open("Trip")
        user.press("Ctrl+I")
        await sees(user, "No model here wrote this reply, so its prompt is not known.")


async def test_a_result_that_was_read_on_the_page_does_not_follow_the_user(launch, tmp_path):
    export = zipped(tmp_path / "a.zip", {"conversations.json": [chatgpt("Trip", "Where?", "Here")]})
    async with launch() as user:
        await user.command("Import chats")
        assert user.window.frame.windowTitle() == "Import chats – Inglenook"
        await user.drop(export)
        await sees(user, "Import done")
        await user.open("Trip")
        assert not any("Import done" in text for text in user.reads())
        await user.command("Import chats")
        await sees(user, "Import done")
