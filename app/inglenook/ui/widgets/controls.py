"""Small controls that the whole window shares. None of them reads its text as HTML."""

import html
from typing import Literal

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QLabel,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QWidget,
)

from inglenook.ui.style.icons import draw_glyph
from inglenook.ui.style.theme import Theme

ButtonKind = Literal["", "primary", "quiet", "link"]
LabelKind = Literal["", "title", "heading", "dim", "small", "error"]


def set_tooltip(widget: QWidget, text: str) -> None:
    """Set a plain-text tooltip. It is sent as escaped HTML if it must wrap or looks like HTML."""
    as_html = len(text) > 60 or "<" in text or "&" in text
    # A widget with no description is described by its tooltip, whose tags would be read aloud.
    if widget.accessibleDescription() in ("", widget.property("plainTip")):
        widget.setAccessibleDescription(text if as_html else "")
    widget.setProperty("plainTip", text)
    spacing = "pre-wrap" if len(text) > 60 else "pre"
    rich = f'<p style="white-space:{spacing}">{html.escape(text)}</p>'
    widget.setToolTip(rich if as_html else text)


def set_kind(widget: QWidget, kind: str) -> None:
    """Change the `kind` that style sheets select on, also after the widget is shown."""
    set_style_property(widget, "kind", kind)


def set_style_property(widget: QWidget, name: str, value: object) -> None:
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().unpolish(widget)
        widget.style().polish(widget)
        widget.update()


def add_clear_button(field: QLineEdit) -> None:
    """Qt's own button for clearing a field has no name."""
    field.setClearButtonEnabled(True)
    field.findChildren(QToolButton)[-1].setAccessibleName(field.tr("Clear"))


class Label(QLabel):
    def __init__(
        self,
        text: str = "",
        kind: LabelKind = "",
        parent: QWidget | None = None,
        *,
        wrap: bool = False,
    ) -> None:
        super().__init__(parent)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("kind", kind)
        self.setWordWrap(wrap)
        self.setText(text)


class ElidedLabel(Label):
    """A one-line label that ends in an ellipsis when its text does not fit."""

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        box = self.contentsRect()
        text = self.fontMetrics().elidedText(
            self.text(), Qt.TextElideMode.ElideRight, box.width() + 1
        )
        with QPainter(self) as painter:
            painter.drawText(box, self.alignment().value | Qt.TextFlag.TextSingleLine.value, text)


class Button(QPushButton):
    def __init__(self, text: str, kind: ButtonKind = "", parent: QWidget | None = None) -> None:
        super().__init__(text, parent)
        self.setProperty("kind", kind)
        # Take the focus by Tab only, so that a click leaves the text cursor where it was and draws
        # no focus ring.
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)


class IconButton(QToolButton):
    """`icon` is a Phosphor name. `label` is the tooltip, and what a screen reader says."""

    def __init__(self, theme: Theme, icon: str, label: str, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._theme = theme
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAutoRaise(True)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.change(icon, label)
        self._fit_text_size()
        theme.changed.connect(self._fit_text_size)

    def change(self, icon: str, label: str, colour: str = "dim") -> None:
        self.setIcon(self._theme.icon(icon, colour))
        self.setAccessibleName(label)
        set_tooltip(self, label)

    def _fit_text_size(self) -> None:
        side = round(self._theme.font.pointSizeF() * self.logicalDpiY() / 72 * 1.32)
        self.setIconSize(QSize(side, side))


class SearchField(QLineEdit):
    """It draws its own icon, because an icon that Qt places does not grow with the text."""

    def __init__(self, theme: Theme, name: str = "") -> None:
        super().__init__(placeholderText=name)
        self._theme = theme
        self.setAccessibleName(name)
        self._fit_text_size()
        theme.changed.connect(self._fit_text_size)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        box = QRect(10, 0, self._theme.icon_size, self.height())
        with QPainter(self) as painter:
            draw_glyph(painter, "magnifying-glass", box, self._theme.colour("dim"))

    def _fit_text_size(self) -> None:
        self.setTextMargins(self._theme.icon_size + 10, 0, 0, 0)


class ThinProgress(QProgressBar):
    STEPS = 1000

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setTextVisible(False)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.set_fraction(0)

    def set_fraction(self, fraction: float | None) -> None:
        """Set the progress. None starts an endless animation, so hide the bar when work ends."""
        self.setRange(0, 0 if fraction is None else self.STEPS)
        self.setValue(round(min(max(fraction or 0, 0), 1) * self.STEPS))
