"""The lines that point a client at the server, ready to copy."""

from PySide6.QtCore import QSignalBlocker, QTimer
from PySide6.QtGui import QGuiApplication, QShowEvent
from PySide6.QtWidgets import QComboBox, QVBoxLayout, QWidget

from inglenook.server.client_setups import CLIENTS, Target
from inglenook.ui.tools.text_box import TextBox
from inglenook.ui.widgets.controls import Button, Label
from inglenook.ui.widgets.forms import DropDown
from inglenook.ui.widgets.wrapping_row import WrappingRow
from inglenook.ui.window.shell import Shell, follow


class CopyTextButton(Button):
    """Copies `copied`, and says so for a moment."""

    def __init__(self, name: str) -> None:
        super().__init__("")
        self.copied = ""
        self.setAccessibleName(name)
        self._reset()
        self.clicked.connect(self._copy)

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(self.copied)
        self.setText(self.tr("Copied"))
        QTimer.singleShot(1500, self, self._reset)

    def _reset(self) -> None:
        self.setText(self.tr("Copy"))


class ClientSetup(QWidget):
    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._services = shell.services
        self._sizing = shell.latest_task(self)
        self.client, self.model = DropDown(), DropDown()
        self.client.setAccessibleName(self.tr("Client to set up"))
        self.client.addItems([*CLIENTS])
        self.model.setAccessibleName(self.tr("Model for the client"))
        self.model.setPlaceholderText(self.tr("No model yet"))
        self.model.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self._copy = CopyTextButton(self.tr("Copy the set-up lines"))
        self.lines = TextBox(self.tr("Set-up lines"))
        self.lines.setObjectName("setupLines")
        row = WrappingRow()
        row.setSpacing(8)
        row.addWidget(Label(self.tr("Set up")))
        row.addWidget(self.client)
        row.addWidget(self.model, 1)
        row.addWidget(self._copy)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 8, 0, 0)
        column.addLayout(row)
        column.addWidget(self.lines)
        for box in (self.client, self.model):
            box.currentIndexChanged.connect(self._show)
        follow(self, self._services.library.models, self._list_models)
        follow(self, self._services.server.state, self._show)
        # A model's context is only an estimate until the model has loaded.
        follow(self, self._services.models.status, self._find_context)

    def showEvent(self, event: QShowEvent) -> None:
        self._show()

    def _list_models(self, _: object) -> None:
        names = [model.name for model in self._services.library.models.value if model.can_chat]
        wanted = self.model.currentText() or self._services.settings.value.last_model
        with QSignalBlocker(self.model):
            self.model.clear()
            self.model.addItems(names)
            self.model.setCurrentIndex(names.index(wanted) if wanted in names else 0)
        self._show()

    def _show(self, _: object = None) -> None:
        self._write(None)
        self._find_context()

    def _find_context(self, _: object = None) -> None:
        if self.isVisible():  # Working out a context looks at the hardware, which is slow.
            self._sizing.start(self._add_context())

    async def _add_context(self) -> None:
        for model in self._services.library.models.value:
            if model.name == self.model.currentText():
                self._write((await self._services.models.expected.of(model)).context)

    def _write(self, context: int | None) -> None:
        state, model = self._services.server.state.value, self.model.currentText() or "MODEL"
        target = Target(state.address, model, state.has_key, context)
        lines = CLIENTS[self.client.currentText()](target)
        self.lines.show_text(lines)
        self._copy.copied = lines
