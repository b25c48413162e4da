"""The switch for the server, where it listens, how to reach it, and what it has answered."""

from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QVBoxLayout, QWidget

from inglenook.server.in_app import KEY_VARIABLE, ServerState
from inglenook.settings import Settings
from inglenook.ui.settings.client_setup import ClientSetup, CopyTextButton
from inglenook.ui.settings.recent_requests import RecentRequestList
from inglenook.ui.settings.section import CONTROL_WIDTH, SettingsSection
from inglenook.ui.widgets.controls import Button, Label, set_kind
from inglenook.ui.widgets.forms import DropDown, Form, FormRow
from inglenook.ui.widgets.setting_row import SettingRow
from inglenook.ui.widgets.wrapping_row import WrappingRow
from inglenook.ui.window.shell import Shell, follow

FIELD_WIDTH = 13


class ServerSection(SettingsSection):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self._settings, self._switch = shell.services.settings, shell.services.server
        where = self._settings.value.server
        self.introduce(self.tr("Server"))
        switch = FormRow(
            "on",
            self.tr("Local API server"),
            self.tr("Agents and editors use your models as they would OpenAI’s or Anthropic’s."),
            keywords=self.tr("developer endpoint compatible REST HTTP Claude Code Codex logs"),
        )
        self.form = Form(where, [switch], CONTROL_WIDTH)
        self.column.addWidget(self.form)
        self._add_state()
        self._add_fields()
        self.setup, self.recent = ClientSetup(shell), RecentRequestList(shell)
        self._while_on = QWidget()
        parts = QVBoxLayout(self._while_on)
        parts.setContentsMargins(0, 0, 0, 0)
        parts.addWidget(self.setup)
        parts.addWidget(self.recent)
        self.column.addWidget(self._while_on)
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

    def narrow(self, query: str) -> int:
        found = super().narrow(query)
        self._while_on.setHidden(self.form.fields["on"].isHidden())
        return found

    def _add_state(self) -> None:
        self.state = Label(wrap=True)
        self.state.setMinimumWidth(1)
        self.state.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._copy = CopyTextButton(self.tr("Copy the address"))
        self._address = QWidget()
        row = WrappingRow(self._address)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.state, 1)
        row.addWidget(self._copy)
        self.column.addWidget(self._address)
        self.column.addWidget(self.note)

    def _add_fields(self) -> None:
        self.host, self.port = QLineEdit(placeholderText="127.0.0.1"), QLineEdit()
        self.key = QLineEdit(echoMode=QLineEdit.EchoMode.Password)
        self.origins = QLineEdit(placeholderText="http://localhost:3000, …")
        self.hosts = QLineEdit(placeholderText="host.docker.internal, …")
        self.fallback = DropDown()
        self._add_row(
            self.host,
            self.tr("Host"),
            self.tr("127.0.0.1 serves this computer only, and 0.0.0.0 your network too."),
            self.tr("listen bind IP address LAN expose local"),
        )
        self._add_row(self.port, self.tr("Port"), self.tr("Change it if another program uses it."))
        key = self._add_row(
            self.key,
            self.tr("API key"),
            self.tr("Clients must send it. Needed for any host but 127.0.0.1."),
            self.tr("token password authentication security"),
        )
        self._forget = Button(self.tr("Remove the key"), "link")
        key.column.addWidget(self._forget, 0, Qt.AlignmentFlag.AlignRight)
        self._add_row(
            self.origins,
            self.tr("CORS origins"),
            self.tr("The web pages that may call the server."),
            self.tr("allowed cross-origin browser"),
        )
        self._add_row(
            self.hosts,
            self.tr("Trusted hosts"),
            self.tr("Other names by which clients reach this computer."),
            self.tr("allowed Docker proxy"),
        )
        self._add_row(
            self.fallback,
            self.tr("Fallback model"),
            self.tr("It answers, in place of an error, when a client names a model that you lack."),
            self.tr("default unknown names alias"),
        )

    def _add_row(self, control: QWidget, title: str, hint: str, keywords: str = "") -> SettingRow:
        row = SettingRow(title, hint, control, FIELD_WIDTH, keywords)
        self.column.addWidget(row)
        return row

    def _show_settings(self, settings: Settings) -> None:
        self.form.show_record(settings.server)
        self._address.setVisible(settings.server.on)
        self.recent.setVisible(settings.server.on)
        self._show_fallback()

    def _show_fallback(self) -> None:
        chosen = self._settings.value.server.fallback_model
        names = [model.name for model in self.shell.services.library.models.value if model.can_chat]
        self.fallback.clear()
        self.fallback.addItem(self.tr("None"), None)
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
        if serving.network_address:
            working += "\n" + self.tr("For other computers: {}").format(serving.network_address)
        self.state.setText(serving.problem or working or self.tr("Starting…"))
        self._copy.copied = serving.address
        for part in (self._copy, self.setup):
            part.setVisible(bool(serving.address))
        self._forget.setVisible(serving.has_key)
        self.key.setPlaceholderText(self.tr("A key is set") if serving.has_key else "")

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
        if not key:
            return ""
        return self.tr("The key is saved.") if kept else self.no_keyring(KEY_VARIABLE)


def _listed(line: QLineEdit) -> tuple[str, ...]:
    return tuple(line.text().replace(",", " ").split())
