"""The window's commands for a code block: the one whose button has the focus, or the nearest."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import QObject, QPoint
from PySide6.QtWidgets import QWidget

from inglenook.ui.code.actions import CodeActions
from inglenook.ui.panes.pane import Pane
from inglenook.ui.transcript.code_blocks import CodeBlock
from inglenook.ui.transcript.decorations import box_of
from inglenook.ui.transcript.message_text import MessageText
from inglenook.ui.window.shell import Shell


class Found(NamedTuple):
    text: MessageText
    block: CodeBlock
    top: int
    """The height of its header in the transcript's viewport."""


class CodeCommands(QObject):
    def __init__(self, shell: Shell, window: QWidget) -> None:
        super().__init__(window)
        self._shell, self._actions = shell, CodeActions(shell, window)

    def copy(self, pane: Pane) -> None:
        if found := self._find(pane, self.tr("Scroll to a code block first.")):
            found.text.overlays.copy(found.block)
            self._shell.notice.tell(self.tr("The code is copied."))

    def save(self, pane: Pane) -> None:
        if found := self._find(pane, self.tr("Scroll to a code block first.")):
            found.text.overlays.save(found.block)

    def toggle_preview(self, pane: Pane) -> None:
        missing = self.tr("Scroll to an SVG code block first.")
        if found := self._find(pane, missing, lambda block: block.is_svg):
            if not 0 <= found.top < pane.transcript.viewport().height():
                bar = pane.transcript.verticalScrollBar()
                bar.setValue(bar.value() + found.top - bar.singleStep())
            found.text.overlays.toggle_preview(found.block)

    def toggle_wrapping(self) -> None:
        self._actions.toggle_wrapping()
        wraps, scrolls = self.tr("Long lines of code wrap."), self.tr("Code scrolls sideways.")
        self._shell.notice.tell(wraps if self._shell.theme.wrap_code else scrolls)

    def _find(
        self, pane: Pane, missing: str, suits: Callable[[CodeBlock], bool] = lambda _: True
    ) -> Found | None:
        """Without the focus, it is the last block that begins above the screen's foot."""
        viewport, focus = pane.transcript.viewport(), pane.window().focusWidget()
        found = []
        for text in viewport.findChildren(MessageText):
            y = text.mapTo(viewport, QPoint()).y()
            for block in filter(suits, text.writer.code_blocks if text.isVisible() else ()):
                top = y + round(box_of(text.writer.blocks[block.first]).top())
                found.append(Found(text, block, top))
                if text.overlays.header_has(block, focus):
                    return found[-1]
        if not found:
            self._shell.notice.tell(missing)
            return None
        foot = viewport.height()
        return min(found, key=lambda each: (each.top >= foot, abs(each.top - foot)))
