"""The two ways to give a server: a form, and pasted JSON. Both open in place, on the page."""

import asyncio

from msgspec import structs
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QPlainTextEdit, QVBoxLayout, QWidget

from inglenook.tools.config import LONGEST_TIMEOUT, ServerConfig
from inglenook.tools.importing import add_found, read_text
from inglenook.tools.typed import from_fields, is_url, pairs_text
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.widgets.controls import Button, Label
from inglenook.ui.widgets.wrapping_row import WrappingRow
from inglenook.ui.window.shell import Shell
from inglenook_engine.errors import InglenookError

EXAMPLE = """{
  "mcpServers": {
    "time": {"command": "uvx", "args": ["mcp-server-time"]}
  }
}"""


class _Editor(QFrame):
    """What is typed stays until it is saved or cancelled, so an error loses none of it."""

    closed = Signal()

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self.setProperty("kind", "card")
        self.shell = shell
        self.heading, self.problem = Label(kind="heading"), Label(kind="error", wrap=True)
        self.problem.setMinimumWidth(1)
        self.save, cancel = Button("", "primary"), Button(self.tr("Cancel"))
        self.fields, buttons = QVBoxLayout(), WrappingRow()
        buttons.addWidget(self.save)
        buttons.addWidget(cancel)
        buttons.addStretch()
        column = QVBoxLayout(self)
        column.setContentsMargins(16, 12, 16, 16)
        column.setSpacing(12)
        column.addWidget(self.heading)
        column.addLayout(self.fields)
        column.addWidget(self.problem)
        column.addLayout(buttons)
        self._saving = False
        self.save.clicked.connect(self.submit)
        cancel.clicked.connect(self.dismiss)
        self.hide()

    def submit(self) -> None:
        if not self._saving:
            self._saving = True
            self.shell.critical_tasks.start(self._attempt())

    def dismiss(self) -> None:
        self.clear()
        self.hide()
        self.closed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.dismiss()
        else:
            super().keyPressEvent(event)

    def clear(self) -> None:
        """Empty the fields, which may hold secrets."""
        for line in self.findChildren(QLineEdit):
            line.setText("")  # Unlike clear(), this also empties the undo history.
        for area in self.findChildren(QPlainTextEdit):
            area.clear()

    async def store(self) -> str:
        """Save what is typed, and return anything that the user should know."""
        raise NotImplementedError

    async def _attempt(self) -> None:
        try:
            note = await self.store()
        except InglenookError as error:
            self.problem.setText(str(error))
            self.problem.show()
            announce(self, str(error))
        else:
            self.dismiss()
            if note:
                self.shell.notice.warn(note)
        finally:
            self._saving = False


class ServerForm(_Editor):
    added = Signal(str)

    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self._replacing: str | None = None
        self._old = ServerConfig()
        self.name, self.target, self.folder, self.timeout = (QLineEdit() for _ in range(4))
        self.pairs = _text_area(3)
        self.name.setPlaceholderText("time")
        self.target.setPlaceholderText(self.tr("uvx mcp-server-time, or https://example.com/mcp"))
        self.folder.setPlaceholderText(self.tr("Your home folder"))
        secrets = self.tr("One on each line. Keys and passwords are moved to the system’s keyring.")
        self._pairs_field = _Field("", self.pairs, secrets)
        self._folder_field = _Field(self.tr("Working folder"), self.folder)
        warning = self.tr("A command runs with your rights, so add only one that you trust.")
        self.fields.addWidget(_Field(self.tr("Name"), self.name))
        self.fields.addWidget(_Field(self.tr("Command or URL"), self.target, warning))
        self.fields.addWidget(self._pairs_field)
        last = WrappingRow()
        last.addWidget(self._folder_field, 2)
        last.addWidget(_Field(self.tr("Timeout of a call, in seconds"), self.timeout), 1)
        self.fields.addLayout(last)
        self.setFocusProxy(self.name)
        self.target.textChanged.connect(self._show_kind)
        for line in (self.name, self.target, self.folder, self.timeout):
            line.returnPressed.connect(self.submit)

    def open(self, name: str | None = None) -> None:
        """Show an empty form, or that of the named server."""
        self._replacing = name
        self._old = (
            self.shell.services.tools.servers.value.servers[name] if name else ServerConfig()
        )
        self.heading.setText(self.tr("Edit server") if name else self.tr("Add a server"))
        self.name.setText(name or "")
        self.target.setText(self._old.target if name else "")
        self.target.setCursorPosition(0)
        self.pairs.setPlainText(pairs_text(self._old))
        self.folder.setText(self._old.cwd)
        self.timeout.setText(str(self._old.timeout_seconds))
        self._show_kind()
        self.problem.hide()
        self.show()

    async def store(self) -> str:
        seconds, name = self.timeout.text().strip(), self.name.text().strip()
        if not (seconds.isdecimal() and len(seconds) < 9 and 1 <= int(seconds) <= LONGEST_TIMEOUT):
            words = self.tr("The timeout must be a whole number of seconds, from 1 to {:,}.")
            raise InglenookError(words.format(LONGEST_TIMEOUT))
        servers = self.shell.services.tools.servers
        old = servers.value.servers.get(self._replacing or "", self._old)
        config = from_fields(old, self.target.text(), self.pairs.toPlainText(), self.folder.text())
        config = structs.replace(config, timeout_seconds=int(seconds))
        note = await servers.put(name, config, replacing=self._replacing)
        if self._replacing:
            await self.shell.services.tool_choices.rename(self._replacing, name)
        else:
            self.added.emit(name)
        return note

    def _show_kind(self) -> None:
        remote = is_url(self.target.text())
        self._pairs_field.rename(self.tr("Headers") if remote else self.tr("Environment variables"))
        self.pairs.setPlaceholderText("Authorization: Bearer …" if remote else "API_KEY=…")
        self._folder_field.setVisible(not remote)
        add = self.tr("Add and connect") if remote else self.tr("Add and start")
        self.save.setText(self.tr("Save") if self._replacing else add)


class JsonPaste(_Editor):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self.heading.setText(self.tr("Paste JSON"))
        self.save.setText(self.tr("Add"))
        self.text = _text_area(9)
        self.text.setPlaceholderText(EXAMPLE)
        hint = self.tr("As a server’s manual gives it. Nothing starts until you use it.")
        self.fields.addWidget(_Field(self.tr("Servers"), self.text, hint))
        self.setFocusProxy(self.text)

    def open(self) -> None:
        self.problem.hide()
        self.show()

    async def store(self) -> str:
        found = await asyncio.to_thread(read_text, self.text.toPlainText())
        if not (found.servers or found.problems):
            raise InglenookError(self.tr("That lists no servers under mcpServers."))
        outcome = await add_found(found, self.shell.services.tools.servers)
        if outcome.problems or not outcome.servers:
            added = [self.tr("Added {}.").format(name) for name in outcome.servers]
            raise InglenookError("\n".join([*outcome.problems, *added, *outcome.notes]))
        return " ".join(outcome.notes)


class _Field(QWidget):
    def __init__(self, title: str, control: QWidget, hint: str = "") -> None:
        super().__init__()
        self._title, self._control = Label(), control
        self.rename(title)
        control.setAccessibleDescription(hint)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(4)
        column.addWidget(self._title)
        column.addWidget(control)
        if hint:
            column.addWidget(Label(hint, "small", wrap=True))

    def rename(self, title: str) -> None:
        self._title.setText(title)
        self._control.setAccessibleName(title)


def _text_area(lines: int) -> QPlainTextEdit:
    area = QPlainTextEdit(tabChangesFocus=True)
    area.setObjectName("toolInput")
    area.setFixedHeight(lines * area.fontMetrics().lineSpacing() + 20)
    return area
