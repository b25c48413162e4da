"""The form that adds a server's models. The server is not called before Connect is pressed."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFrame, QGridLayout, QLineEdit

from inglenook.models.remote import base_address, key_variable
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.widgets.controls import Button, Label, LabelKind, set_kind
from inglenook.ui.widgets.forms import DropDown
from inglenook.ui.window.shell import Shell
from inglenook_engine.errors import InglenookError

USUAL_ADDRESSES = {
    "Ollama": "localhost:11434",
    "LM Studio": "localhost:1234",
    "llama-server": "localhost:8080",
}


class ServerForm(QFrame):
    connected = Signal(str)
    """Emitted with the name of the server's first model for chatting."""

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self.setProperty("kind", "card")
        self._shell = shell
        self._connecting = shell.latest_task(self)
        self.kind = DropDown()
        self.kind.setAccessibleName(self.tr("Kind of server"))
        self.kind.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.kind.addItems([*USUAL_ADDRESSES, self.tr("Another server")])
        self.address = QLineEdit(placeholderText="http://host:8080/v1")
        self.address.setAccessibleName(self.tr("Address"))
        self.key = QLineEdit(placeholderText=self.tr("API key, if it has one"))
        self.key.setAccessibleName(self.key.placeholderText())
        self.key.setEchoMode(QLineEdit.EchoMode.Password)
        self.button = Button(self.tr("Connect"), "primary")
        self.note = Label(wrap=True)
        self.note.setMinimumWidth(1)  # Otherwise one long word would widen the pane.
        grid = QGridLayout(self)
        grid.setContentsMargins(12, 12, 12, 12)
        grid.setSpacing(8)
        grid.addWidget(self.kind, 0, 0)
        grid.addWidget(self.address, 0, 1)
        grid.addWidget(self.key, 1, 0)
        grid.addWidget(self.button, 1, 1)
        grid.addWidget(self.note, 2, 0, 1, 2)
        for column in range(2):
            grid.setColumnStretch(column, 1)
        self.kind.currentTextChanged.connect(self._fill_address)
        self.button.clicked.connect(lambda: self._connecting.start(self._connect()))
        for field in (self.address, self.key):
            field.returnPressed.connect(self.button.click)
        self._fill_address(self.kind.currentText())

    def _fill_address(self, kind: str) -> None:
        self.address.setText(USUAL_ADDRESSES.get(kind, ""))
        self.note.hide()

    def _say(self, text: str, kind: LabelKind) -> None:
        set_kind(self.note, kind)
        self.note.setText(text)
        self.note.show()
        announce(self, text)

    async def _connect(self) -> None:
        remote, typed = self._shell.services.models.remote, self.address.text()
        self._say(self.tr("Asking for its models…"), "dim")
        try:
            key_kept = await remote.add(typed, self.key.text())
        except InglenookError as error:
            self._say(str(error), "error")
            return
        self.note.hide()
        self.key.clear()
        address = base_address(typed)
        models = [model for model in remote.all if model.address == address]
        # Servers list their embedding models too, and only the name tells those apart.
        first = min(models, key=lambda model: "embed" in model.id.casefold())
        words = [self.tr("Connected. This chat uses {}.").format(first.id)]
        if models[1:]:
            words.append(self.tr("Click its name for the others."))
        if not key_kept:
            no_keyring = self.tr("With no keyring, the key lasts until you quit. {} keeps one.")
            words.append(no_keyring.format(key_variable(address)))
        self.connected.emit(first.name)
        self._shell.notice.tell(" ".join(words))
