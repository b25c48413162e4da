"""One of a server's tools: what it says of itself, and whether it is always allowed."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QGridLayout, QWidget

from inglenook.tools.records import OfferedTool
from inglenook.ui.widgets.controls import ElidedLabel, Label
from inglenook.ui.window.shell import Shell


class ToolRow(QWidget):
    def __init__(self, shell: Shell, server: str, name: str) -> None:
        super().__init__()
        self._shell, self._server, self._name = shell, server, name
        self._tool: OfferedTool | None = None
        self._description, self._note = Label(kind="small", wrap=True), Label(wrap=True)
        self._description.setMinimumWidth(1)  # Otherwise one long word would widen the page.
        self._description.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._note.setObjectName("cardNote")
        self._note.setProperty("kind", "warning")
        self.allowed = QCheckBox(self.tr("Always allow"))
        self.allowed.setAccessibleName(self.tr("Always allow {}").format(name))
        self.allowed.clicked.connect(lambda on: shell.critical_tasks.start(self._allow(on)))
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 4, 0)
        grid.setVerticalSpacing(0)
        grid.setColumnStretch(0, 1)
        grid.addWidget(ElidedLabel(name), 0, 0)
        grid.addWidget(self.allowed, 0, 1)
        grid.addWidget(self._description, 1, 0, 1, 2)
        grid.addWidget(self._note, 2, 0, 1, 2)

    def show_tool(self, tool: OfferedTool | None) -> None:
        """`tool` is None if the user allowed it but it is not in the server's last listing."""
        servers, self._tool = self._shell.services.tools.servers, tool
        granted = self._name in servers.value.allowed.get(self._server, {})
        self.allowed.setChecked(servers.allows(tool) if tool else granted)
        self._description.setText(
            tool.description.strip() if tool else self.tr("It is not in the server’s last listing.")
        )
        self._note.setText(self.tr("It has changed since you allowed it, so it asks again."))
        self._note.setVisible(granted and not self.allowed.isChecked())

    async def _allow(self, on: bool) -> None:
        servers = self._shell.services.tools.servers
        try:
            await (
                servers.allow(self._tool)
                if on and self._tool
                else servers.revoke(self._server, self._name)
            )
        except Exception:
            self.show_tool(self._tool)  # The box must not show a change that was not saved.
            raise
