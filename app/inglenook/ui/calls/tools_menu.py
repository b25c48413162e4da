"""The menu that turns tools on for the chat or for new chats."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QMenu, QWidget

from inglenook.chats.conversation import Conversation
from inglenook.tools.records import FILES, PYTHON
from inglenook.ui.window.actions import Command
from inglenook.ui.window.shell import Shell
from inglenook_engine.errors import InglenookError


class ToolsMenu(QMenu):
    """A click or Space ticks an item and leaves the menu open for the next. Enter closes it too."""

    def __init__(self, shell: Shell, conversation: Conversation, parent: QWidget) -> None:
        super().__init__(parent)
        self.setObjectName("chatToolsMenu")
        self._shell, self._conversation = shell, conversation
        ticked = conversation.chat.value.settings.tools
        for name, (words, usable) in self._choices().items():
            item = self._add_tick(words.replace("&", "&&"), partial(self._switch, name))
            item.setChecked(name in ticked)
            item.setEnabled(usable or name in ticked)
        self.addSeparator()
        self._required = self._add_tick(self.tr("Start each reply with a call"), self._require)
        self._default = self._add_tick("", self._make_default)
        self.addSeparator()
        self.addAction(self.tr("Add or manage servers…"), shell.actions[Command.TOOLS].trigger)
        self._show_options()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self._tick(self.actionAt(event.position().toPoint())):
            super().mouseReleaseEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not (event.key() == Qt.Key.Key_Space and self._tick(self.activeAction())):
            super().keyPressEvent(event)

    def _tick(self, item: QAction | None) -> bool:
        if not (item and item.isCheckable()):
            return False
        item.trigger()
        return True

    def _add_tick(self, words: str, change: Callable[[bool], object]) -> QAction:
        item = self.addAction(words)
        item.setCheckable(True)
        item.triggered.connect(lambda: change(item.isChecked()))
        item.triggered.connect(self._show_options)
        return item

    def _show_options(self) -> None:
        """Update the two items that depend on which tools are ticked."""
        settings = self._conversation.chat.value.settings
        any_on, defaults = bool(settings.tools), self._shell.services.settings.value.default_tools
        self._required.setChecked(settings.require_call)
        self._required.setEnabled(any_on or settings.require_call)
        these, none = self.tr("Use these tools in new chats"), self.tr("Use no tools in new chats")
        self._default.setText(none if defaults and not any_on else these)
        self._default.setChecked(any_on and set(defaults) == set(settings.tools))
        self._default.setEnabled(any_on or bool(defaults))

    def _choices(self) -> dict[str, tuple[str, bool]]:
        """By source: its words in the menu, and whether it can be turned on."""
        choices = {
            PYTHON: (self.tr("Python\tIn a sandbox"), True),
            FILES: (self.tr("Attached files\tSearch and read"), True),
        }
        for source in self._shell.services.tools.sources.value:
            place = source.place if source.enabled else self.tr("Switched off")
            choices.setdefault(source.name, (f"{source.name}\t{place}", source.enabled))
        for name in self._conversation.chat.value.settings.tools:
            choices.setdefault(name, (self.tr("{}\tRemoved").format(name), False))
        return choices

    def _switch(self, name: str, on: bool) -> None:
        others = [each for each in self._conversation.chat.value.settings.tools if each != name]
        self._change(tools=(*others, name) if on else tuple(others))
        if on and name != FILES and not self._shell.services.tools.known([name]).tools:
            self._shell.tasks.start(self._list_tools(name))

    async def _list_tools(self, name: str) -> None:
        """Start a server that was never listed, so that the meter can count its tools."""
        if problems := (await self._shell.services.tools.offer([name])).problems:
            raise InglenookError(" ".join(problems))

    def _require(self, on: bool) -> None:
        self._change(require_call=on)

    def _make_default(self, on: bool) -> None:
        tools = self._conversation.chat.value.settings.tools
        self._shell.change_settings(default_tools=tools if on else ())

    def _change(self, **values: Any) -> None:
        settings = self._conversation.chat.value.settings
        self._conversation.state.set_settings(replace(settings, **values))
