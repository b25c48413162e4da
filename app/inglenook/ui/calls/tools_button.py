"""The message box's Tools button, whose menu turns tools on for the chat or for new chats."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import QPoint, Signal
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QMenu

from inglenook.chats.conversation import Conversation
from inglenook.tools.records import FILES, PYTHON
from inglenook.ui.widgets.controls import Button, set_kind, set_style_property, set_tooltip
from inglenook.ui.window.actions import Command, pop_up
from inglenook.ui.window.shell import Shell
from inglenook_engine.errors import InglenookError


class ToolsButton(Button):
    touched = Signal()
    """Emitted as the menu opens, so that its pane becomes the active one."""

    def __init__(self, shell: Shell, conversation: Conversation) -> None:
        super().__init__("", "quiet")
        self.setObjectName("chatTools")
        self._shell, self._roomy = shell, True
        self.clicked.connect(self.open_menu)
        self.show_chat(conversation)

    def show_chat(self, conversation: Conversation) -> None:
        self._conversation = conversation
        count = len(names := conversation.chat.value.settings.tools)
        words = self.tr("Tools · {}").format(count) if count else self.tr("Tools")
        self.setText(words if self._roomy else "")
        icon = self._shell.theme.icon("wrench", "accent" if count else "dim")
        self.setIcon(QIcon() if self._roomy else icon)
        state = self.tr("On: {}").format(", ".join(names)) if count else self.tr("All are off")
        self.setAccessibleName(Command.CHAT_TOOLS.title)
        self.setAccessibleDescription(state)
        set_tooltip(self, f"{Command.CHAT_TOOLS.tip}\n{state}")
        set_kind(self, "chosen" if count else "quiet")

    def show_words(self, roomy: bool) -> None:
        """In a narrow pane, an icon stands for the words."""
        if roomy != self._roomy:
            self._roomy = roomy
            self.show_chat(self._conversation)
            set_style_property(self, "iconOnly", not roomy)

    def open_menu(self) -> None:
        self.touched.emit()
        services, settings = self._shell.services, self._conversation.chat.value.settings
        menu = QMenu(self)
        menu.setObjectName("chatToolsMenu")

        def add(words: str, on: bool, change: Callable[[bool], object], usable: bool) -> None:
            action = menu.addAction(words.replace("&", "&&"))
            action.setCheckable(True)
            action.setChecked(on)
            action.setEnabled(usable or on)
            action.toggled.connect(change)

        for name, (words, usable) in self._choices().items():
            add(words, name in settings.tools, partial(self._switch, name), usable)
        menu.addSeparator()
        any_on, defaults = bool(settings.tools), services.settings.value.default_tools
        add(self.tr("Start each reply with a call"), settings.require_call, self._require, any_on)
        if any_on or not defaults:
            are_default = any_on and set(defaults) == set(settings.tools)
            add(self.tr("Use these tools in new chats"), are_default, self._make_default, any_on)
        else:
            add(self.tr("Use no tools in new chats"), False, self._make_default, True)
        menu.addSeparator()
        menu.addAction(
            self.tr("Add or manage servers…"), self._shell.actions[Command.TOOLS].trigger
        )
        pop_up(menu, self.mapToGlobal(QPoint(0, -menu.sizeHint().height() - 4)))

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
