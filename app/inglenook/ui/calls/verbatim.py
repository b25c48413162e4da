"""Shows a call's arguments or result exactly as they are, with no Markdown."""

from PySide6.QtWidgets import QWidget

from inglenook.chats.markdown.typed import fence_for
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.message_text import MessageText


class Verbatim(MessageText):
    def __init__(self, theme: Theme, parent: QWidget, name: str, *, quiet: bool = False) -> None:
        super().__init__(theme, parent, plain=True, quiet=quiet)
        self.setAccessibleName(name)

    def show_code(self, text: str, language: str = "") -> None:
        self.show_text(text, fence=fence_for(text) + language)

    def place(self, left: int, top: int, width: int) -> int:
        """Wrap the text at `width`, and return where it ends."""
        height = self.fit(width)
        self.setGeometry(left, top, width, height)
        return top + max(0, height - self.writer.formats.leading)
