"""The frame of every pop-up that is not a menu."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFrame, QWidget

from inglenook.ui.widgets.columns import SCREEN_SHARE

EDGE = 4


class Popup(QFrame):
    """It closes at Escape or at a click outside it, and is then deleted."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

    def show_at(self, corner: QPoint) -> None:
        """Show it at `corner`, or as near to it and as large as that point's screen allows."""
        screen = (QGuiApplication.screenAt(corner) or self.screen()).availableGeometry()
        self.setMinimumSize(1, 1)  # Otherwise its layout would make it larger again.
        self.resize(self.size().boundedTo(screen.size() * SCREEN_SHARE))
        self.move(
            max(screen.left(), min(corner.x(), screen.right() - EDGE - self.width())),
            max(screen.top(), min(corner.y(), screen.bottom() - EDGE - self.height())),
        )
        self.show()
        self.setFocus()
