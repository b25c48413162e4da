"""Parts that the Settings sections share: a heading, fields, a server list and an error line."""

from collections.abc import Awaitable, Callable, Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QVBoxLayout, QWidget

from inglenook.ui.settings.matching import matches
from inglenook.ui.widgets.controls import Button, ElidedLabel, Label, LabelKind, set_kind
from inglenook.ui.widgets.setting_row import SettingRow
from inglenook.ui.widgets.wrapping_row import WrappingRow
from inglenook.ui.window.shell import Shell
from inglenook_engine.errors import InglenookError

CONTROL_WIDTH = 9


def line_edit(name: str, example: str = "", secret: bool = False) -> QLineEdit:
    line = QLineEdit(placeholderText=example or name)
    line.setAccessibleName(name)
    if secret:
        line.setEchoMode(QLineEdit.EchoMode.Password)
    return line


class SettingsSection(QWidget):
    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self.shell = shell
        self.note = Label(wrap=True)
        self.note.hide()
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(0, 12, 0, 0)
        self.column.setSpacing(12)
        self.search_text = ""
        """Words that find the whole section."""
        self._entry: QWidget = self

    def introduce(self, title: str, about: str = "", keywords: str = "") -> None:
        self.search_text = f"{title} {about} {keywords}"
        words = QVBoxLayout()
        words.setSpacing(2)
        words.addWidget(Label(title, "heading", wrap=True))
        if about:
            words.addWidget(Label(about, "small", wrap=True))
        self.column.addLayout(words)

    def narrow(self, query: str) -> int:
        """Show only the rows that `query` finds, and count them. With no rows, it counts as one."""
        rows = self.findChildren(SettingRow)
        for row in rows:
            row.setVisible(matches(query, f"{self.search_text} {row.search_text}"))
        return sum(not row.isHidden() for row in rows) if rows else matches(query, self.search_text)

    def focus_first(self) -> None:
        controls = [row.control for row in self.findChildren(SettingRow) if not row.isHidden()]
        (controls[0] if controls else self._entry).setFocus(Qt.FocusReason.TabFocusReason)

    def add_button_row(
        self, title: str, hint: str, text: str, press: Callable[[], object], keywords: str
    ) -> None:
        button = Button(text)
        button.setAccessibleName(f"{title}: {text}")
        button.clicked.connect(lambda: press())
        self.column.addWidget(SettingRow(title, hint, button, CONTROL_WIDTH, keywords))

    def add_entry_row(self, name: str, add: Callable[[], object], *fields: QLineEdit) -> None:
        """Fields for a new server, with an Add button that screen readers call `name`."""
        button, row = Button(self.tr("Add")), WrappingRow()
        row.setSpacing(8)
        self._entry = fields[0]
        button.setAccessibleName(name)
        button.clicked.connect(lambda: add())
        for field in fields:
            row.addWidget(field, 3 if field is fields[0] else 2)
            field.returnPressed.connect(button.click)
        row.addWidget(button)
        self.column.addLayout(row)
        self.column.addWidget(self.note)

    def no_keyring(self, variable: str) -> str:
        words = self.tr("There is no keyring, so the key lasts until you quit. {} keeps one.")
        return words.format(variable)

    def say(self, text: str, kind: LabelKind = "small") -> None:
        set_kind(self.note, kind)
        self.note.setText(text)
        self.note.setVisible(bool(text))

    def attempt(self, work: Callable[[], Awaitable[str]]) -> None:
        """Run `work` in the background, and show the text that it returns or its error."""

        async def run() -> None:
            try:
                self.say(await work())
            except InglenookError as error:
                self.say(str(error), "error")

        self.shell.tasks.start(run())


class ServerList(QWidget):
    """A list of servers. Each row has an address, its state, and the same set of buttons."""

    def __init__(self, actions: Mapping[str, Callable[[str], object]]) -> None:
        super().__init__()
        self._actions = actions
        self._rows: dict[str, tuple[QWidget, Label]] = {}
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(0)

    def show_servers(self, states: Mapping[str, str]) -> None:
        for address in self._rows.keys() - states.keys():
            row, _ = self._rows.pop(address)
            row.hide()
            row.deleteLater()
        for address, state in states.items():
            if address not in self._rows:
                self._rows[address] = self._row(address)
            self._rows[address][1].setText(state)
        self.setHidden(not states)

    def _row(self, address: str) -> tuple[QWidget, Label]:
        row, state = QWidget(), Label(kind="small")
        line = WrappingRow(row)
        line.setContentsMargins(0, 0, 0, 0)
        line.setSpacing(8)
        line.addWidget(ElidedLabel(address))
        line.addWidget(state, 1)
        for title, act in self._actions.items():
            button = Button(title, "quiet")
            button.setAccessibleName(f"{title} {address}")
            button.clicked.connect(lambda _=False, act=act: act(address))
            line.addWidget(button)
        self._column.addWidget(row)
        return row, state
