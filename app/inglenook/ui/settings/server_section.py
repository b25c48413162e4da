"""The switch for the server, where it listens, how to reach it, and what it has answered."""

from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QFormLayout, QHBoxLayout, QLineEdit, QWidget

from inglenook.server.in_app import KEY_VARIABLE, ServerState
from inglenook.settings import Settings
from inglenook.ui.settings.client_setup import ClientSetup, CopyTextButton
from inglenook.ui.settings.recent_requests import RecentRequestList
from inglenook.ui.settings.section import SettingsSection, line_edit
from inglenook.ui.widgets.controls import Button, Label, set_kind, set_tooltip
from inglenook.ui.widgets.forms import DropDown, Form, FormRow
from inglenook.ui.window.shell import Shell, follow


class ServerSection(SettingsSection):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self._settings, self._switch = shell.services.settings, shell.services.server
        where = self._settings.value.server
        self.introduce(
            self.tr("Server"),
            self.tr(
                "Agents and editors can use your models as they would OpenAI’s or Anthropic’s."
            ),
        )
        self.form = Form(where, [FormRow("on", self.tr("Serve other programs"))], control_width=9)
        self.state = Label(wrap=True)
        self.state.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.host = line_edit(self.tr("Listen on"), "127.0.0.1")
        self.port = line_edit(self.tr("Port"))
        self.key = line_edit(self.tr("API key"), secret=True)
        self.origins = line_edit(self.tr("Web pages allowed"), "http://localhost:3000, …")
        self.hosts = line_edit(self.tr("Other names of this computer"), "host.docker.internal, …")
        self._forget = Button(self.tr("Remove the key"), "quiet")
        self._copy = CopyTextButton(self.tr("Copy the address"))
        self.fallback = DropDown()
        self.fallback.setAccessibleName(self.tr("Model for unknown names"))
        set_tooltip(self.fallback, self.tr("Some clients always ask for a model that you lack."))
        self.fallback.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.setup, self.recent = ClientSetup(shell), RecentRequestList(shell)
        self._details = QWidget()
        self._arrange()
        self.host.setText(where.host)
        self.port.setText(str(where.port))
        self.origins.setText(", ".join(where.origins))
        self.hosts.setText(", ".join(where.hosts))
        # Apply the address when editing ends, or the server would try every half-typed one.
        for line in (self.host, self.port, self.origins, self.hosts):
            line.editingFinished.connect(self._apply)
        self.key.editingFinished.connect(self._take_key)
        self._forget.clicked.connect(lambda: self.attempt(lambda: self._set_key("")))
        self.form.changed.connect(lambda server: shell.change_settings(server=server))
        self.fallback.activated.connect(self._choose_fallback)
        follow(self, shell.services.library.models, lambda _: self._show_fallback())
        follow(self, self._settings, self._show_settings)
        follow(self, self._switch.state, self._show_state)

    def _arrange(self) -> None:
        key = QHBoxLayout()
        key.addWidget(self.key, 1)
        key.addWidget(self._forget)
        rows = QFormLayout(self._details)
        rows.setContentsMargins(0, 0, 0, 0)
        rows.setHorizontalSpacing(16)
        rows.setVerticalSpacing(8)
        address = QHBoxLayout()
        address.addWidget(self.state, 1)
        address.addWidget(self._copy)
        rows.addRow(address)
        for line in (self.host, self.port, self.key, self.origins, self.hosts):
            title = Label(line.accessibleName())
            if line is self.key:
                rows.addRow(title, key)
            else:
                rows.addRow(title, line)
        rows.addRow(Label(self.fallback.accessibleName()), self.fallback)
        for part in (self.form, self._details, self.note, self.setup, self.recent):
            self.column.addWidget(part)

    def _show_settings(self, settings: Settings) -> None:
        self.form.show_record(settings.server)
        self._details.setVisible(settings.server.on)
        self.recent.setVisible(settings.server.on)
        self._show_fallback()

    def _show_fallback(self) -> None:
        chosen = self._settings.value.server.fallback_model
        names = [model.name for model in self.shell.services.library.models.value if model.can_chat]
        self.fallback.clear()
        self.fallback.addItem(self.tr("None: refuse the request"), None)
        for name in names:
            self.fallback.addItem(name, name)
        if chosen and chosen not in names:
            self.fallback.addItem(self.tr("{} (missing)").format(chosen), chosen)
        self.fallback.setCurrentIndex(self.fallback.findData(chosen) if chosen else 0)

    def _choose_fallback(self) -> None:
        where = replace(self._settings.value.server, fallback_model=self.fallback.currentData())
        self.shell.change_settings(server=where)

    def _show_state(self, serving: ServerState) -> None:
        set_kind(self.state, "error" if serving.problem else "")
        working = self.tr("Serving at {}").format(serving.address) if serving.address else ""
        self.state.setText(serving.problem or working or self.tr("Starting…"))
        self._copy.copied = serving.address
        for part in (self._copy, self.setup):
            part.setVisible(bool(serving.address))
        self._forget.setVisible(serving.has_key)
        needed = self.tr("Needed for any address but 127.0.0.1")
        self.key.setPlaceholderText(self.tr("A key is set") if serving.has_key else needed)

    def _apply(self) -> None:
        port = self.port.text().strip()
        if not (port.isdecimal() and len(port) <= 5 and int(port) < 2**16):
            self.say(self.tr("Enter a port from 1 to 65,535."), "error")
            return
        self.say("")
        where = replace(
            self._settings.value.server,
            host=self.host.text().strip() or self.host.placeholderText(),
            port=int(port),
            origins=_listed(self.origins),
            hosts=_listed(self.hosts),
        )
        self.shell.change_settings(server=where)

    def _take_key(self) -> None:
        if key := self.key.text():
            self.key.clear()
            self.attempt(lambda: self._set_key(key))

    async def _set_key(self, key: str) -> str:
        kept = await self._switch.set_key(key)
        return "" if kept or not key else self.no_keyring(KEY_VARIABLE)


def _listed(line: QLineEdit) -> tuple[str, ...]:
    return tuple(line.text().replace(",", " ").split())
