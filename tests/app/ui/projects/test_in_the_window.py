import time

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from inglenook.chats.records import ChatSettings
from inglenook.tools.config import ServerConfig
from inglenook.ui.sidebar.chat_list import DRAGGED_CHATS
from inglenook_engine.requests import Sampling
from tests.support.sample_chats import archive, on_disk, store, thread
from tests.support.waiting import until

TITLES = ["One", "Two", "Three", "Four"]


@pytest.fixture(autouse=True)
def four_chats(launch):
    now = time.time()
    store(
        *(
            archive(thread("Deposit", "Yes"), title, title=title, updated=now + 9 - number)
            for number, title in enumerate(TITLES)
        )
    )


def middle(user, title):
    chats = user.sidebar.chats
    return chats.visualRect(chats.model().index(user.listed.index(title))).center()


def pick(user, *titles):
    for title in titles:
        keys = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier
        QTest.mouseClick(user.sidebar.chats.viewport(), *keys, middle(user, title))


async def test_a_project_is_made_filled_and_chatted_in(launch, tmp_path):
    (lease := tmp_path / "lease.txt").write_text("The rent is 875.")
    async with launch() as user:
        user.click("New project")
        await user.pick("Flat hunt")
        user.type("Be careful.")
        await user.drop(lease, on=user.window.pages.currentWidget().title)
        await until(lambda: "Files: 1 added." in user.reads())
        user.click("New chat in this project")
        assert "In “Flat hunt”, with its instructions and 1 file." in user.reads()
        await user.ask("How much?")
        prompt = await user.chat.state.prompt(user.chat.branch[-1].id)
        assert "Be careful." in prompt
        assert "The rent is 875." in prompt
        assert user.listed[:4] == ["Projects", "Flat hunt", "How much?", "Today"]
        user.press("Ctrl+N")
        assert user.chat.chat.value.project is None


async def test_chats_are_selected_moved_and_put_back_from_the_keyboard(launch):
    async with launch() as user:
        user.press("Ctrl+Shift+B", "Home", "Down", "Shift+Down")
        assert "2 chats" in user.reads()
        user.press("Ctrl+Shift+O")
        user.type("Thesis")
        user.press("Return")
        assert user.popup.field.text() == "Thesis"
        await user.pick("")
        assert user.listed == ["Projects", "Thesis", "Two", "Three", "Today", "One", "Four"]
        user.press("Ctrl+Shift+B", "Home", "Left")
        assert user.listed == ["Projects", "Thesis", "Today", "One", "Four"]
        user.press("Ctrl+Z")
        assert user.listed == ["Projects", "Thesis", "Today", *TITLES]


async def test_chats_dropped_on_a_project_join_it_and_outlast_it(launch):
    async with launch() as user:
        project, data = user.services.projects.create("Thesis").id, QMimeData()
        data.setData(DRAGGED_CHATS, b"Two\nFour")
        how = (
            Qt.DropAction.MoveAction,
            data,
            Qt.MouseButton.LeftButton,
            Qt.KeyboardModifier.NoModifier,
        )
        spot = middle(user, "Thesis")
        for event in (QDragEnterEvent(QPointF(spot), *how), QDropEvent(QPointF(spot), *how)):
            QApplication.sendEvent(user.sidebar.chats.viewport(), event)
        assert user.notice == "Moved 2 chats to “Thesis”."
        user.press("Ctrl+Shift+B", "Home", "Delete")
        assert user.listed == ["Today", *TITLES]
        user.click("Trash")
        user.click("Restore")
        assert user.listed == ["Projects", "Thesis", "Today", "One", "Three"]
        user.window.projects.delete(project, with_chats=True)
        assert user.listed == ["Today", "One", "Three"]
        user.click("Undo")
        assert user.services.projects.chats_in(project) == ["Two", "Four"]


async def test_many_chats_are_archived_deleted_and_exported(launch, tmp_path):
    async with launch() as user:
        pick(user, "One", "Three")
        user.click("Archive the selected chats")
        assert user.listed == ["Today", "Two", "Four"]
        user.click("Archive")
        user.click("Unarchive")
        assert user.listed == ["Today", "One", "Two", "Four"]
        pick(user, "Two", "Four")
        user.click("Delete the selected chats")
        assert (user.notice, user.listed) == ("2 chats are in the trash.", ["Today", "One"])
        user.click("Undo")
        user.press("Ctrl+Shift+B", "Ctrl+A", "Ctrl+Shift+S")
        (folder := tmp_path / "out").mkdir()
        dialog = QApplication.activeModalWidget()
        dialog.setDirectory(str(folder))
        dialog.accept()
        await until(lambda: user.notice == "Exported 3 chats to out.")
        assert sorted(path.name for path in folder.iterdir()) == ["Four.md", "One.md", "Two.md"]


async def test_search_is_narrowed_to_a_project_and_widened_again(launch):
    async with launch() as user:
        project = user.services.projects.create("Thesis").id
        await user.open("Two")
        user.services.chats.move(["Two", "Four"], project)
        user.services.chats.set_archived(["Four"], True)
        user.press("Ctrl+Shift+K")
        user.type("deposit")
        search = user.sidebar.search
        await until(lambda: [each.title for each in search.found] == ["Two", "Four"])
        user.press("Ctrl+K")
        await until(lambda: len(search.found) == 4)


async def test_chat_settings_sets_defaults_and_says_where_values_come_from(launch):
    async with launch() as user:
        poet = ChatSettings(system_prompt="Rhyme.", sampling=Sampling(temperature=1.5))
        user.services.presets.save("Poet", poet)
        user.chat.state.set_settings(poet)
        user.press("Ctrl+;")
        panel = user.window.panels.panel
        temperature = panel.form.fields["sampling.temperature"]
        assert temperature.note.text() == "Set in this chat"
        panel.default.click()
        assert temperature.note.text() == "From the preset “Poet”"
        assert user.services.chats.new().chat.value.settings == poet
        user.click("Save these values for this model")
        assert user.services.settings.value.models["first"].sampling == poet.sampling
        assert temperature.note.text() == "Saved for this model"
        assert temperature.control.placeholderText() == "1.5"


async def test_next_chat_follows_the_sidebar_and_passes_over_folded_projects(launch):
    async with launch() as user:
        thesis, folded = (user.services.projects.create(name).id for name in ("Thesis", "Folded"))
        user.services.chats.move(["Three"], thesis)
        user.services.chats.move(["Two"], folded)
        user.sidebar.chats.fold(thesis, True)
        visited = []
        for _ in range(4):
            before = user.chat.id
            user.press("Ctrl+PgDown")
            await until(lambda before=before: user.chat.id != before)
            visited.append(user.chat.id)
        assert visited == ["Three", "One", "Four", "Three"]


async def test_chats_projects_and_defaults_follow_a_renamed_or_removed_server(launch):
    store(archive(thread("Hi"), "closed", settings=ChatSettings(tools=("python", "old"))))
    async with launch() as user:
        app, tasks = user.services, user.window.shell.critical_tasks
        await app.tools.servers.put("old", ServerConfig(command="run"))
        app.settings.change(default_tools=("python", "old"))
        project, unsent = app.projects.create("Thesis").id, app.chats.new()

        async def after(button):
            user.click(button)
            await tasks.wait()
            places = on_disk("closed").chat, unsent.chat.value, app.projects.get(project)
            return {app.settings.value.default_tools, *(each.settings.tools for each in places)}

        user.click("Tools", user.sidebar)
        await until(lambda: "old" in user.reads())
        user.click("Edit old")
        user.window.pages.currentWidget().form.name.setText("new")
        assert await after("Save") == {("python", "new")}
        assert await after("Remove new") == {("python",)}
        assert await after("Undo") == {("python", "new")}
