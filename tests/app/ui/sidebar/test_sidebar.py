from datetime import datetime, timedelta

from msgspec.structs import replace
from PySide6.QtCore import QModelIndex, QObject
from PySide6.QtGui import QTextDocumentFragment

from inglenook.chats.records import ChatSummary
from inglenook.ui.sidebar.chat_list import ChatRows
from inglenook.ui.widgets.row_delegate import Role
from tests.support.waiting import until


def summary(title, when, pinned=False):
    return ChatSummary(title, title, 0, when.timestamp(), pinned, None, None, False)


def test_chats_are_grouped_by_date_and_made_a_page_at_a_time(qapp):
    now, parent = datetime.now(), QObject()
    chats = [summary("pin", datetime(2001, 1, 1), pinned=True)]
    chats += [summary(f"{age}", now - timedelta(age)) for age in (0, 1, 2, 7, 8, 30)]
    chats += [summary(f"old {n}", datetime(2020, 3, 15)) for n in range(1000)]
    rows = ChatRows(parent)
    rows.show_chats(chats)
    assert [rows.index(row).data() for row in range(13)] == [
        *("Pinned", "pin", "Today", "0", "Yesterday", "1"),
        *("Previous 7 days", "2", "7", "Previous 30 days", "8", "30", "March 2020"),
    ]
    assert rows.rowCount() < 300
    while rows.canFetchMore(QModelIndex()):
        rows.fetchMore(QModelIndex())
    assert rows.index(rows.rowCount() - 1).data() == "old 999"


async def test_a_chat_is_renamed_and_pinned_and_its_name_stays_plain_text(launch):
    async with launch() as user:
        await user.ask("Older")
        user.press("F2")
        name = "<b>R&D</b> <img src=x> [*]"
        await user.pick(name)
        await user.command("pin")
        user.press("Ctrl+N")
        await user.ask("Newer")
        assert user.listed == ["Pinned", name, "Today", "Newer"]
        tooltip = user.sidebar.chats.model().index(1).data(3)
        assert QTextDocumentFragment.fromHtml(tooltip).toPlainText() == name
        user.press("Ctrl+PgUp")
        await until(lambda: user.window.frame.windowHandle().title() == f"{name} – Inglenook")


async def test_deleting_stops_the_reply_and_undo_brings_the_chat_back(launch):
    async with launch() as user:
        await user.send("forever")
        chat = user.chat
        dot = user.sidebar.chats.model().index(1)
        assert dot.data(Role.DOT)
        user.press("Ctrl+Shift+Backspace")
        assert (user.listed, user.texts, chat.activity.value) == ([], [], None)
        user.click("Undo")
        await until(lambda: user.chat is chat)
        assert user.listed == ["Today", "forever"]
        assert not user.sidebar.chats.model().index(1).data(Role.DOT)


async def test_the_trash_restores_deletes_for_good_and_empties_when_asked_twice(launch):
    async with launch() as user:
        for title in ("One", "Two", "Three"):
            await user.ask(title)
            user.press("Ctrl+Shift+Backspace")
        trashed = user.services.chats.trashed
        user.click("Trash")
        user.click("Restore")
        assert user.listed == ["Today", "Three"]
        user.click("Delete for good")
        await until(lambda: [chat.title for chat in trashed.value] == ["One"])
        user.click("Delete for good")
        await user.window.shell.critical_tasks.wait()
        user.click("Empty the trash")
        assert len(trashed.value) == 1
        user.press("Space")
        await until(lambda: not trashed.value)
        assert user.listed == ["Today", "Three"]


async def test_the_list_is_worked_from_the_keyboard(launch):
    async with launch() as user:
        for title in ("One", "Two", "Three"):
            await user.ask(title)
            user.press("Ctrl+N")
        user.press("Ctrl+K", "Tab", "Home")
        assert user.sidebar.chats.hasFocus()
        user.press("Down", "Del")
        assert user.listed == ["Today", "Three", "One"]
        user.press("Return")
        await until(lambda: user.texts[:1] == ["One"])
        assert user.pane.box.editor.hasFocus()


async def test_search_shows_a_snippet_and_jumps_to_a_hit_on_another_branch(launch, machine):
    async with launch() as user:
        machine.scripts["first"].reply = "Try the 🔥 café on the corner."
        await user.ask("Where?")
        machine.scripts["first"].reply = "Stay home."
        user.press("Ctrl+R")
        await until(lambda: user.texts[1] == "Stay home.")
        user.press("Ctrl+N", "Ctrl+K")
        user.type("cafe")
        await until(lambda: user.sidebar.search.found)
        snippet = user.sidebar.search.results.item(0).data(Role.SNIPPET)
        assert snippet == ["Try the 🔥 ", "café", " on the corner."]
        user.press("Return")
        await until(lambda: user.texts == ["Where?", "Try the 🔥 café on the corner."])
        user.press("Ctrl+K")
        user.type("zebra")
        await until(lambda: user.sidebar.search.results.item(0).text() == "Nothing found")
        user.press("Esc")
        assert user.sidebar.chats.isVisible()


async def test_enter_straight_after_typing_goes_to_a_hit_for_all_that_was_typed(launch):
    async with launch() as user:
        for text in ("tea cups", "tea leaves"):
            await user.ask(text)
            user.press("Ctrl+N")
        user.press("Ctrl+K")
        user.type("tea")
        await until(lambda: user.sidebar.search.found)
        user.type(" cups")
        user.press("Return")
        await until(lambda: user.texts)
        assert user.texts[0] == "tea cups"


async def test_a_narrow_window_collapses_the_sidebar_until_it_is_called_for(launch):
    async with launch() as user:
        await user.ask("Only")
        user.window.frame.resize(720, 480)
        await until(user.sidebar.isHidden)
        user.press("Ctrl+N", "Ctrl+B")
        await until(lambda: user.sidebar.chats.width() > 100)
        await user.open("Only")
        assert user.sidebar.isHidden()


async def test_the_status_line_says_where_the_model_runs_and_why_a_gpu_is_idle(launch, machine):
    async with launch() as user:
        status = user.sidebar.status
        assert user.reads(status) == ["No model loaded"]
        machine.hardware = replace(machine.hardware, idle_gpu="Install its driver.")
        await user.ask("Hi")
        await until(lambda: user.reads(status) == ["CPU", "Install its driver."])
        vars(machine.scripts["second"]).update(gpu_layers=9, memory={"GPU0": 6_100_000_000})
        user.press("Ctrl+Shift+L")
        await user.pick("second")
        await user.ask("Hi")
        assert user.reads(status) == ["GPU · 9/9 layers · 6.1 GB", "Also loaded: first"]


async def test_a_computer_with_no_gpu_is_not_told_to_install_a_driver(launch, machine):
    machine.hardware = replace(machine.hardware, idle_gpu="Install it.", may_have_gpu=False)
    async with launch() as user:
        await user.ask("Hi")
        await user.services.models.hardware()
        await user.ask("Again")
        assert user.reads(user.sidebar.status) == ["CPU"]
