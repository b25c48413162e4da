"""One server on the Tools page: its state, its command, its tools and its error output."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QHBoxLayout

from inglenook.tools.config import ServerConfig
from inglenook.tools.records import ServerStatus
from inglenook.tools.secrets import masked
from inglenook.tools.typed import described
from inglenook.ui.tools.text_box import TextBox
from inglenook.ui.tools.tool_row import ToolRow
from inglenook.ui.widgets.cards import CardList, ItemCard
from inglenook.ui.widgets.controls import Button, IconButton
from inglenook.ui.window.shell import Shell

OUTPUT_LINES = 10


class ServerCard(ItemCard):
    edit_wanted = Signal(str)

    def __init__(self, shell: Shell, name: str) -> None:
        super().__init__(name)
        self._shell, self._name, self._tools = shell, name, shell.services.tools
        self._active = False
        self.run = self.add_button(self.tr("Start"), self._start_or_stop)
        self.enabled = QCheckBox(self.tr("Enabled"))
        self.enabled.setAccessibleName(self.tr("{} is enabled").format(name))
        edit = IconButton(shell.theme, "pencil-simple", self.tr("Edit {}").format(name))
        remove = IconButton(shell.theme, "trash", self.tr("Remove {}").format(name))
        self.row.addSpacing(4)
        for control in (self.enabled, edit, remove):
            self.row.addWidget(control)
        self.command = TextBox(self.tr("How {} is started").format(name))
        self.output = TextBox(self.tr("Error output of {}").format(name), OUTPUT_LINES)
        self.tool_rows = CardList[ToolRow]()
        self._tools_fold = self._fold("")
        self._output_fold = self._fold(self.tr("Error output"))
        self.column.insertWidget(1, self.command)
        for fold, part in ((self._tools_fold, self.tool_rows), (self._output_fold, self.output)):
            row = QHBoxLayout()
            row.addWidget(fold)
            row.addStretch()
            self.column.addLayout(row)
            self.column.addWidget(part)
        self.enabled.clicked.connect(lambda on: shell.critical_tasks.start(self._switch(on)))
        edit.clicked.connect(lambda: self.edit_wanted.emit(name))
        remove.clicked.connect(lambda: shell.critical_tasks.start(_remove(shell, name)))

    def refresh(self) -> None:
        if not (config := self._tools.servers.value.servers.get(self._name)):
            return
        status = self._tools.statuses.value.get(self._name, ServerStatus())
        self._active = status.phase in ("starting", "running")
        self.tag.setText(config.source(self._name).place)
        self.enabled.setChecked(config.enabled)
        self.command.show_text(described(masked(config)))
        self._show_state(config, status)
        self._show_tools(config)
        self._output_fold.setVisible(bool(status.error_output))
        self.output.setVisible(bool(status.error_output) and self._output_fold.isChecked())
        if not self.output.isHidden():
            self.output.show_text(status.error_output.rstrip())
        for fold in (self._tools_fold, self._output_fold):
            fold.setIcon(
                self._shell.theme.icon("caret-down" if fold.isChecked() else "caret-right")
            )

    def start(self) -> None:
        self._tools_fold.setChecked(True)
        self._shell.tasks.start(self._tools.offer([self._name]))

    def _fold(self, text: str) -> Button:
        button = Button(text, "quiet")
        button.setObjectName("toolFold")
        button.setCheckable(True)
        button.setAccessibleDescription(self._name)
        button.toggled.connect(lambda: self.refresh())
        return button

    def _show_state(self, config: ServerConfig, status: ServerStatus) -> None:
        remote = bool(config.url)
        states = {
            "stopped": self.tr("Connects on first use")
            if remote
            else self.tr("Starts on first use"),
            "starting": self.tr("Connecting…") if remote else self.tr("Starting…"),
            "running": self.tr("Connected") if remote else self.tr("Running"),
            "failed": self.tr("Failed"),
        }
        state = states[status.phase] if config.enabled else self.tr("Switched off")
        self.set_verdict(state, {"running": "good", "failed": "warning"}.get(status.phase, "dim"))
        self.set_note(status.problem)
        start = self.tr("Connect") if remote else self.tr("Start")
        stop = self.tr("Disconnect") if remote else self.tr("Stop")
        self.run.setText(
            stop if self._active else self.tr("Try again") if status.problem else start
        )
        self.run.setVisible(config.enabled)

    def _show_tools(self, config: ServerConfig) -> None:
        listed = self._tools.listings.of(self._name, config)
        tools = {tool.own_name: tool for tool in listed or ()}
        granted = self._tools.servers.value.allowed.get(self._name, {})
        allowed = sum(n not in tools or self._tools.servers.allows(tools[n]) for n in granted)
        count = self.tr("1 tool") if len(tools) == 1 else self.tr("{} tools").format(len(tools))
        parts = [count] if listed is not None else []
        parts += [self.tr("{} always allowed").format(allowed)] if allowed else []
        self._tools_fold.setText(" · ".join(parts))
        self._tools_fold.setVisible(bool(parts))
        shown = {**tools, **granted} if self._tools_fold.isChecked() else {}
        self.tool_rows.keep(shown, lambda name: ToolRow(self._shell, self._name, name))
        for name, row in self.tool_rows.cards.items():
            row.show_tool(tools.get(name))

    def _start_or_stop(self) -> None:
        if self._active:
            self._shell.tasks.start(self._tools.stop(self._name))
        else:
            self.start()

    async def _switch(self, on: bool) -> None:
        try:
            await self._tools.servers.switch(self._name, on)
        except Exception:
            self.refresh()  # The box must not show a change that was not saved.
            raise


async def _remove(shell: Shell, name: str) -> None:
    """Not a method, since the card is gone before this ends."""
    put_back = await shell.services.tools.servers.remove(name)
    places = await shell.services.tool_choices.turn_off(name)

    async def undo() -> None:
        await put_back()
        await shell.services.tool_choices.turn_on(name, places)

    notice = shell.notice
    removed = notice.tr("Removed {}.").format(name)
    notice.offer_undo(removed, lambda: shell.critical_tasks.start(undo()))
