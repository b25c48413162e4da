"""The field that a message is written in: it grows, knows the send key and folds huge pastes."""

import math
from pathlib import Path

from PySide6.QtCore import QMimeData, QRectF, Qt, QUrl, Signal
from PySide6.QtGui import (
    QGuiApplication,
    QImage,
    QInputMethodEvent,
    QKeyEvent,
    QPainter,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextImageFormat,
)
from PySide6.QtWidgets import QFrame, QTextEdit, QWidget

from inglenook.ui.widgets.pasted_images import holds_image, image_reader

MOST_LINES = 10
MOST_CHARACTERS = 30_000
LONGEST_PARAGRAPH = 10_000
"""The longest paragraph left unfolded.

Qt lays a paragraph out again at each key press, and typing lags beyond this length.
"""
NEVER_FOLDED = 2_000
OBJECT = "\ufffc"


def files_in(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]


class Editor(QTextEdit):
    submitted = Signal()
    files_pasted = Signal(list)
    image_pasted = Signal(object)
    """Emitted with a function that gives the image's bytes. See `image_reader`."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.enter_sends = True
        self.composing = False
        self._folded: dict[str, str] = {}
        self.setAcceptRichText(False)
        self.setTabChangesFocus(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.document().setDocumentMargin(2)
        self.document().documentLayout().documentSizeChanged.connect(self._grow)
        self._grow()

    def text(self) -> str:
        whole = QTextCursor(self.document())
        whole.select(QTextCursor.SelectionType.Document)
        return self._unfolded(whole)

    def set_text(self, text: str) -> None:
        self.clear()
        self._folded.clear()
        # Insert the first and last lines separately, so that text typed around a huge paste stays
        # editable and is not folded into the paste's chip.
        start = text.find("\n", 0, NEVER_FOLDED) + 1
        end = text.rfind("\n", max(start, len(text) - NEVER_FOLDED))
        end = len(text) if end < 0 else end
        for part in (text[:start], text[start:end], text[end:]):
            self.insert_text(part)
        self.document().clearUndoRedoStacks()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif not self.composing:
            held = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
            if held == Qt.KeyboardModifier.ControlModifier or (self.enter_sends and not held):
                self.submitted.emit()
            else:
                self.insert_text("\n")

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        self.composing = bool(event.preeditString())
        super().inputMethodEvent(event)

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        """Refuse dropped files and images, so that the window attaches or imports them."""
        pasted = source is QGuiApplication.clipboard().mimeData()
        return pasted if files_in(source) or holds_image(source) else source.hasText()

    def insertFromMimeData(self, source: QMimeData) -> None:
        if files := files_in(source):
            self.files_pasted.emit(files)
        elif holds_image(source):
            self.image_pasted.emit(image_reader(source))
        else:
            self.insert_text(source.text())

    def createMimeDataFromSelection(self) -> QMimeData:
        selection = QMimeData()
        selection.setText(self._unfolded(self.textCursor()))
        return selection

    def insert_text(self, text: str) -> None:
        characters_left = MOST_CHARACTERS - self.document().characterCount()
        fits = len(text) <= characters_left and max(map(len, text.split("\n"))) <= LONGEST_PARAGRAPH
        if fits or len(text) <= NEVER_FOLDED:
            self.textCursor().insertText(text, QTextCharFormat())
        else:
            name = f"paste:{len(self._folded)}"
            self._folded[name] = text
            self.document().addResource(
                QTextDocument.ResourceType.ImageResource, QUrl(name), self._chip(text)
            )
            chip = QTextImageFormat()
            chip.setName(name)
            chip.setVerticalAlignment(QTextCharFormat.VerticalAlignment.AlignBottom)
            self.textCursor().insertImage(chip)
        self.ensureCursorVisible()

    def _unfolded(self, selection: QTextCursor) -> str:
        first, *rest = selection.selectedText().replace("\u2029", "\n").split(OBJECT)
        parts = [first]
        found = QTextCursor(self.document())
        found.setPosition(selection.selectionStart())
        for part in rest:
            found = self.document().find(OBJECT, found)
            parts += self._folded.get(found.charFormat().toImageFormat().name(), OBJECT), part
        return "".join(parts)

    def _chip(self, text: str) -> QImage:
        caption = self.tr("Pasted text · {:,} characters").format(len(text))
        metrics, scale = self.fontMetrics(), self.devicePixelRatioF()
        box = QRectF(0, 0, metrics.horizontalAdvance(caption) + 24, metrics.height() + 2)
        image = QImage((box.size() * scale).toSize(), QImage.Format.Format_ARGB32_Premultiplied)
        image.setDevicePixelRatio(scale)
        image.fill(Qt.GlobalColor.transparent)
        with QPainter(image) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(self.font())
            painter.setPen(self.palette().accent().color())
            painter.drawRoundedRect(box.adjusted(2.5, 0.5, -2.5, -0.5), 6, 6)
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, caption)
        return image

    def _grow(self) -> None:
        line = self.fontMetrics().lineSpacing()
        most = max(3 * line, min(MOST_LINES * line, self.window().height() // 4))
        wanted = math.ceil(self.document().size().height())
        self.setFixedHeight(max(line + 4, min(wanted, most)))
        self.setVerticalScrollBarPolicy(
            Qt.ScrollBarPolicy.ScrollBarAsNeeded
            if wanted > most
            else Qt.ScrollBarPolicy.ScrollBarAlwaysOff
        )
