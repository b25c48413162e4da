"""A column of widgets that is as high as they need, up to a limit. Past that, it scrolls."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QScrollArea, QVBoxLayout, QWidget


class CappedScroller(QScrollArea):
    def __init__(self) -> None:
        super().__init__()
        self._most = self.maximumHeight()
        self.sheet = sheet = QWidget()
        self.column = QVBoxLayout(sheet)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.setObjectName("scrollingColumn")
        self.setWidgetResizable(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setWidget(sheet)
        sheet.setAutoFillBackground(False)

    def limit_height(self, most: int) -> None:
        self._most = most
        self._fit()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Qt has a scroll area filter the events of its content."""
        if event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Resize):
            self._fit()
        return super().eventFilter(watched, event)

    def _fit(self) -> None:
        if self.column.hasHeightForWidth():
            wanted = self.column.totalHeightForWidth(self.width())
        else:
            wanted = self.column.totalSizeHint().height()
        self.setFixedHeight(min(wanted, self._most))
