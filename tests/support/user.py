"""Works the window as a person does: with keys and clicks."""

import asyncio
from contextlib import asynccontextmanager

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel
from shiboken6 import isValid

from inglenook.services import open_services
from inglenook.ui.startup.garbage_collection import collecting_between_events
from inglenook.ui.startup.window_frame import FIRST_SIZE, WindowFrame
from inglenook.ui.style.theme import Theme
from inglenook.ui.window.actions import Command
from inglenook.ui.window.main_view import MainView
from tests.support.waiting import until


@asynccontextmanager
async def launched(machine, model=None, early="", early_keys=None):
    """An error in any of the loop's callbacks, or any unexpected one in a task, fails the test.

    `early` is typed before the window is filled, after the shortcut `early_keys`.
    """
    errors = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context))
    theme = Theme(QApplication.instance())
    with collecting_between_events():
        async with open_services(machine) as services:
            frame = WindowFrame(theme, services.settings.value, services.folders.data)
            if not (services.folders.data / "window.geometry").exists():
                frame.resize(FIRST_SIZE)  # The offscreen platform's screen is only 800 pixels wide.
            await frame.appear()
            if early_keys:
                keys = QKeySequence(early_keys)[0]
                QTest.keyClick(frame.box.editor, keys.key(), keys.keyboardModifiers())
            QTest.keyClicks(frame.box.editor, early)
            window = MainView(services, theme, frame)
            await window.start(model)
            user = User(window)
            window.activateWindow()
            await until(window.isActiveWindow)
            await until(lambda: not window.shell.tasks)
            try:
                yield user
                assert "Something went wrong" not in user.notice
            finally:
                await window.shut_down()
                await frame.leave()
        await until(lambda: not isValid(window))
    theme.choose("system")
    assert errors == []


class User:
    def __init__(self, window):
        self.window = window
        self.services = window.shell.services
        self.sidebar = window.side.sidebar

    @property
    def pane(self):
        return self.window.panes.active

    @property
    def chat(self):
        return self.pane.conversation

    @property
    def texts(self):
        return [message.text for message in self.chat.branch]

    @property
    def notice(self):
        notice = self.window.shell.notice
        return notice.label.text() if notice.isVisible() else ""

    @property
    def listed(self):
        rows = self.sidebar.chats.model()
        return [rows.index(row).data() for row in range(rows.rowCount())]

    @property
    def popup(self):
        return QApplication.activePopupWidget()

    @property
    def focus(self):
        holder = self.popup or self.window.frame
        return holder.focusWidget() or holder

    def type(self, text):
        QTest.keyClicks(self.focus, text)

    def paste(self, text):
        QApplication.clipboard().setText(text)
        self.press("Ctrl+V")

    def press(self, *keys):
        for key in keys:
            combination = QKeySequence(key)[0]
            QTest.keyClick(self.focus, combination.key(), combination.keyboardModifiers())

    def click(self, name, within=None):
        """Click the last button that has this text, or this name for a screen reader."""
        buttons = [
            button
            for button in (within or self.window).findChildren(QAbstractButton)
            if button.isVisible() and name in (button.text().strip(), button.accessibleName())
        ]
        QTest.mouseClick(buttons[-1], Qt.MouseButton.LeftButton)

    def reads(self, within=None):
        labels = (within or self.window).findChildren(QLabel)
        return [label.text() for label in labels if label.isVisible()]

    def open_settings(self, title):
        self.window.pages.go(Command.SETTINGS)
        tabs = self.window.pages.currentWidget().tabs
        tabs.setCurrentIndex([*map(tabs.tabText, range(tabs.count()))].index(title))

    async def command(self, words):
        self.press("Ctrl+Shift+P")
        await self.pick(words)

    async def pick(self, words):
        """Type into the pop-up that is open, and press Enter."""
        popup = self.popup
        self.type(words)
        self.press("Return")
        await until(lambda: not isValid(popup))
        if not self.popup and not QApplication.activeModalWidget():
            self.window.activateWindow()
            await until(self.window.isActiveWindow)

    async def open(self, title):
        chats = self.sidebar.chats
        box = chats.visualRect(chats.model().index(self.listed.index(title)))
        QTest.mouseClick(chats.viewport(), Qt.MouseButton.LeftButton, pos=box.center())
        await until(lambda: self.chat.chat.value.title == title)

    async def send(self, text):
        before = len(self.chat.branch)
        self.type(text)
        self.press("Return")
        await until(lambda: len(self.chat.branch) > before)

    async def ask(self, text):
        await self.send(text)
        await self.chat.finished()

    async def drop(self, path, on=None):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(path)])
        how = Qt.DropAction.CopyAction | Qt.DropAction.MoveAction
        keys = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
        spot = (on or self.pane.header).mapTo(self.window, QPointF(5, 5))
        for event in (
            QDragEnterEvent(spot, how, data, *keys),
            QDropEvent(spot, how, data, *keys),
        ):
            QApplication.sendEvent(self.window.frame.windowHandle(), event)
        await self.window.shell.critical_tasks.wait()
