"""The message box's Tools button, which counts the tools that are on and opens their menu."""

from PySide6.QtCore import QPoint, Signal
from PySide6.QtGui import QIcon

from inglenook.chats.conversation import Conversation
from inglenook.ui.calls.tools_menu import ToolsMenu
from inglenook.ui.widgets.controls import Button, set_kind, set_style_property, set_tooltip
from inglenook.ui.window.actions import Command, pop_up
from inglenook.ui.window.shell import Shell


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
        menu = ToolsMenu(self._shell, self._conversation, self)
        pop_up(menu, self.mapToGlobal(QPoint(0, -menu.sizeHint().height() - 4)))
