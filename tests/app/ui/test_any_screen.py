"""Nothing is cut off on a small screen, with large text, or in narrow panes."""

import asyncio
import shutil

import pytest
from msgspec.structs import replace
from PySide6.QtCore import QRect
from PySide6.QtGui import QRegion
from PySide6.QtWidgets import QApplication, QDialog, QHBoxLayout, QWidget

from inglenook.chats.records import ChatSettings, ReasoningStep
from inglenook.settings import Remote, ServerSettings, Settings
from inglenook.ui.calls.approval_card import ApprovalCard
from inglenook.ui.first_run import guide
from inglenook.ui.startup.error_window import StartupErrorWindow
from inglenook.ui.startup.window_frame import WindowFrame
from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.controls import Button, Label
from inglenook.ui.window.actions import Command
from tests.support.clipping import faults
from tests.support.document_files import long_lease
from tests.support.mcp_servers import STANDIN
from tests.support.model_files import gguf_bytes
from tests.support.sample_chats import archive, store, thread
from tests.support.sample_exports import chatgpt, zipped
from tests.support.scripted_app import add_scripted_models
from tests.support.waiting import until

MODEL = "Qwen3.5-9B-Instruct"
REPOSITORY = f"acme/{MODEL}-GGUF"
REPLY = "It is **875**.\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```svg\n<svg></svg>\n```"


class Walk:
    """Collects the faults of each place that a test visits."""

    def __init__(self, user):
        self.user, self.faults = user, []

    def use(self, width, height, text_size):
        self.user.services.settings.change(text_size=text_size)
        self.user.window.frame.resize(width, height)
        self.screen = f"{width}x{height} at {text_size}%"

    async def look(self, place, window=None):
        await until(lambda: not self.user.window.shell.tasks)
        for _ in range(6):  # Each level of layouts settles in one turn of the loop.
            await asyncio.sleep(0)
            QApplication.sendPostedEvents()
        found = faults(window or self.user.window.frame)
        if window and not window.screen().availableGeometry().contains(window.geometry()):
            found.append(f"lies off the screen, at {window.geometry()}")
        self.faults += [f"{self.screen}, {place}: {fault}" for fault in found]

    async def run(self, command):
        self.user.window.shell.actions[command].trigger()
        opened = self.user.popup or next(iter(self.user.window.findChildren(QDialog)), None)
        await self.look(command.title, opened)
        if opened:
            opened.close()
            await until(lambda: not self.user.window.findChildren(QDialog))


async def walk_pages(walk, project):
    pages = walk.user.window.pages
    for tab in ("General", "Engine", "Server", "Remote", "Data"):
        walk.user.open_settings(tab)
        await walk.look(f"Settings, {tab}")
    pages.currentWidget().search.setText("context")
    await walk.look("Settings, searched")
    pages.show_model(MODEL)
    await walk.look("a model")
    for tab in (2, 1, 0):
        pages.currentWidget().tabs.setCurrentIndex(tab)
        await walk.look(f"Models, tab {tab}")
    pages.currentWidget().show_get_models()
    pages.currentWidget().get_models.search.setText(REPOSITORY)
    walk.user.press("Return")
    await walk.look("a repository")
    pages.show_project(project)
    await walk.look("a project")
    for command in (Command.IMPORT, Command.ARCHIVED, Command.TRASH, Command.TOOLS):
        await walk.run(command)
    for editor in (pages.currentWidget().form, pages.currentWidget().paste):
        editor.show()
    await walk.look("the forms of Tools")


async def walk_chat(walk):
    await walk.run(Command.WRITE)
    for command in (Command.CHAT_SETTINGS, Command.INSPECT, Command.SUMMARY, Command.CHAT_LIST):
        await walk.run(command)
    walk.user.window.side.end_reveal()
    walk.user.window.panels.dismiss()
    for command in (Command.PALETTE, Command.CHOOSE_MODEL, Command.RENAME, Command.ABOUT):
        await walk.run(command)
    for command in (Command.FIND, Command.CHAT_LIST, Command.MENU):
        await walk.run(command)
    walk.user.window.side.end_reveal()
    walk.user.pane.find_bar.dismiss()


async def walk_panes(walk, screens):
    panes = walk.user.window.panes
    for _ in range(3):
        panes.split()
    for screen in screens:
        walk.use(*screen)
        for _ in ("with one message box", "with one for each"):
            await walk.run(Command.COMPARE)
    for pane in panes.all[1:]:
        panes.activate(pane)
        panes.close_active()


async def test_no_page_panel_or_pane_is_cut_off(launch, hub, tmp_path):
    add_scripted_models(MODEL)
    hub.repos[REPOSITORY] = {f"{MODEL}-{name}.gguf": gguf_bytes() for name in ("Q8_0", "Q4_K_M")}
    store(
        archive(thread("What is the rent?", REPLY), "open", title="Deposit and first rent"),
        archive(thread("Hi", "Hello"), "old", title="An old chat", archived=True),
        archive(thread("Hi", "Hello"), "gone", title="A deleted chat", trashed=1.0),
    )
    (lease := tmp_path / "The lease of the flat.txt").write_text("The rent is 875.")
    async with launch() as user:
        walk, services = Walk(user), user.services
        remote = Remote(address="http://a-server-in-the-cellar.test:8080/v1", models=("big",))
        services.settings.change(server=ServerSettings(on=True, port=0), remotes=(remote,))
        await services.tools.servers.put("helper", STANDIN)
        project = services.projects.create("Flat hunt").id
        await user.open("Deposit and first rent")
        user.pane.choose_model(MODEL)
        user.chat.state.set_settings(ChatSettings(tools=("helper",)))
        await user.send('call:helper__echo {"text": "Hi"}')
        await until(lambda: user.pane.findChildren(ApprovalCard))
        await user.drop(lease, on=user.pane.box.editor)
        for text_size, four_panes in (100, [(720, 480), (900, 700)]), (200, [(900, 700)]):
            walk.use(720, 480, text_size)
            await walk_pages(walk, project)
            await walk_chat(walk)
            await walk_panes(walk, [(*size, text_size) for size in four_panes])
        assert not walk.faults, "\n".join(walk.faults)


async def test_replies_files_and_notices_are_not_cut_off_in_a_narrow_pane(launch, tmp_path):
    store(archive(thread("What is the rent?", REPLY), title="Deposit"))
    async with launch() as user:
        walk = Walk(user)
        await user.open("Deposit")
        export = {"conversations.json": [chatgpt("Trip", "Where?", "Here."), chatgpt("Empty")]}
        await user.drop(zipped(tmp_path / "export", export))
        user.window.panes.split()
        await user.ask("fail")
        user.window.panes.split()
        await user.drop(long_lease(tmp_path / "lease.pdf"), on=user.pane.box.editor)
        await until(lambda: any("do not fit" in text for text in user.reads()))
        walk.use(900, 700, 100)
        await walk.look("a long file")
        await user.ask("How much notice?")
        user.window.panes.split()
        await user.drop(tmp_path / "lease.pdf", on=user.pane.box.editor)
        await until(lambda: any("do not fit" in text for text in user.reads(user.pane.box)))
        walk.use(900, 700, 200)
        await walk.look("a long file in one of four panes")
        walk.use(900, 700, 100)
        user.click("Remove lease.pdf")
        await user.send("forever")
        user.type("A message that waits until the reply has ended")
        user.press("Return")
        user.window.panes.all[1].edit_last()
        user.window.shell.notice.warn("The disk is full. " * 5, "Quit anyway", print)
        await walk.look("replies")
        user.window.panes.all[3].stop()
        for closing in (3, 0, 0):
            user.window.panes.activate(user.window.panes.all[closing])
            user.window.panes.close_active()
        walk.use(720, 480, 200)
        await walk.look("a long file")
        await walk.run(Command.IMPORT)
        await walk.run(Command.CHAT_LIST)
        user.sidebar.chats.selectAll()
        await walk.look("selected chats")
        assert not walk.faults, "\n".join(walk.faults)


async def test_the_first_run_is_not_cut_off(launch, home, hub, monkeypatch):
    monkeypatch.setattr(guide, "has_network", lambda: True)
    shutil.rmtree(home / "models")
    async with launch() as user:
        walk = Walk(user)
        walk.use(720, 480, 200)
        await until(lambda: user.pane.welcome.first_run)
        await walk.look("first run")
        user.click("Use a server…")
        await walk.look("the form for a server")
        connect = user.pane.welcome.guide.server.button
        await until(lambda: connect.visibleRegion().boundingRect() == connect.rect())
        error = StartupErrorWindow("The history is damaged. " * 9, home, set_aside=print)
        error.show()
        await walk.look("an error at launch", error)
        error.deleteLater()
        assert not walk.faults, "\n".join(walk.faults)


def test_cut_text_and_overlaps_are_found(qtbot):
    qtbot.addWidget(window := QWidget())
    row = QHBoxLayout(window)
    row.addWidget(button := Button("A button with many words"))
    row.addWidget(label := Label("A label with many words"))
    window.show()
    assert faults(window) == []
    window.setFixedWidth(150)
    assert [" is (" in fault for fault in faults(window)] == [True, True]
    button.setGeometry(QRect(label.pos(), button.sizeHint()))
    assert {"sticks", "overlaps"} <= {*" ".join(faults(window)).split()}


@pytest.mark.parametrize("remembered", [False, True])
async def test_the_window_opens_inside_the_screen(qapp, tmp_path, remembered):
    theme, screen = Theme(qapp), qapp.primaryScreen().availableGeometry()
    if remembered:
        frame = WindowFrame(theme, Settings(), tmp_path)
        frame.setGeometry(500, 500, 2400, 1400)
        await frame.leave()
    frame = WindowFrame(theme, Settings(), tmp_path)
    await frame.appear()
    assert screen.adjusted(0, 0, 2, 0).contains(frame.geometry())  # The border is 2 pixels.
    await frame.leave()


async def test_the_models_name_is_the_last_thing_to_leave_the_header(launch):
    add_scripted_models(MODEL)
    async with launch(MODEL) as user:
        user.window.projects.new_chat(user.services.projects.create("Flat hunt").id)
        await until(lambda: user.chat.chat.value.project)
        await user.ask("Deposit")
        assert user.pane.header.project.text() == "Flat hunt"
        assert user.reads(user.pane.header)[-2:] == ["›", "Deposit"]
        header, counts = user.pane.header, []
        name = header.picker.title
        least = header.picker.width_of_name() + header.menu_button.width() + 18
        for width in (800, least + 80, least):
            header.resize(width, header.height())
            assert name.width() >= name.sizeHint().width()
            assert faults(header) == []
            counts.append(sum(button.isVisible() for button in header.buttons.values()))
        assert (counts[0], counts[-1]) == (2, 0)
        user.click("More", header)
        assert {"Project settings", "Chat settings", "Split"} <= {
            action.text() for action in user.popup.actions()
        }
        user.popup.close()


async def test_the_search_icon_and_the_arrows_grow_with_the_text(launch):
    question, answer = thread("Why?", "So.")
    store(archive([question, replace(answer, steps=(ReasoningStep("Hm.", 2),))], title="Thought"))
    async with launch() as user:
        await user.open("Thought")
        search, picker = user.sidebar.search, user.pane.header.picker
        arrow, fold = picker.findChildren(Label)[-1], user.pane.findChild(Button, "reasoning")

        def sizes():
            icon = search.grab(QRect(4, 4, search.textMargins().left(), search.height() - 8))
            ink = QRegion(icon.createMaskFromColor(icon.toImage().pixelColor(0, 0)))
            return ink.boundingRect().width(), arrow.pixmap().width(), fold.iconSize().height()

        assert sizes() == (pytest.approx(14, abs=1), 11, 12)
        Walk(user).use(1400, 900, 200)
        await until(lambda: search.height() > 40)
        assert sizes() == (pytest.approx(27, abs=1), 22, 24)


async def test_a_panel_with_no_room_covers_the_chat_until_the_chat_is_wanted(launch):
    async with launch() as user:
        Walk(user).use(720, 480, 200)
        user.press("Ctrl+;")
        assert not user.pane.isVisible()
        user.press("Ctrl+L")
        user.type("Hi")
        assert (user.pane.isVisible(), user.pane.box.editor.text()) == (True, "Hi")
        assert user.window.panels.panel is None
