"""The About box."""

from importlib.resources import files

from PySide6.QtCore import Qt, QUrl, qVersion
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QDialog, QVBoxLayout, QWidget

from inglenook import __version__
from inglenook.ui.widgets.columns import ScrollingColumn
from inglenook.ui.widgets.controls import Button, Label

WIDTH = 480
LICENCES = files("inglenook_resources") / "licences.txt"
"""The third-party licences. The file exists only in installers, which bundle those libraries."""


class AboutDialog(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(self.tr("About Inglenook"))
        icon = Label()
        icon.setPixmap(self.windowIcon().pixmap(64))
        built = self.tr("Built on llama.cpp (MIT) and Qt {} with PySide6 (LGPL 3).")
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(body := ScrollingColumn(side=24, top=32))
        column = body.column
        column.setSpacing(8)
        close = Button(self.tr("Close"))
        for label in (
            icon,
            Label("Inglenook", "title"),
            Label(self.tr("Version {}").format(__version__), "dim"),
            Label(self.tr("Chat with language models on your own computer, offline.")),
            Label(self.tr("Free software under the MIT licence."), "small"),
            Label(built.format(qVersion()), "small"),
        ):
            label.setWordWrap(True)
            label.setAlignment(Qt.AlignmentFlag.AlignHCenter)
            column.addWidget(label)
        if LICENCES.is_file():
            licences = Button(self.tr("Licences of bundled software"), "link")
            url = QUrl.fromLocalFile(str(LICENCES))
            licences.clicked.connect(lambda: QDesktopServices.openUrl(url))
            licences.setAutoDefault(False)
            column.addWidget(licences, alignment=Qt.AlignmentFlag.AlignHCenter)
        column.addSpacing(12)
        column.addWidget(close, alignment=Qt.AlignmentFlag.AlignHCenter)
        close.clicked.connect(self.close)
        body.size_window(WIDTH)
