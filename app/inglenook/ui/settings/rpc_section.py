"""The RPC servers over which a model's layers may be split."""

import asyncio

from PySide6.QtGui import QShowEvent

from inglenook.ui.settings.section import ServerList, SettingsSection, line_edit
from inglenook.ui.window.shell import Shell, follow
from inglenook_engine.errors import InglenookError
from inglenook_engine.transports.rpc import answers, rpc_address


class RpcSection(SettingsSection):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self._services = shell.services
        self._states: dict[str, str] = {}
        self.introduce(
            self.tr("RPC servers"),
            self.tr(
                "Run one model over several computers: llama.cpp’s RPC servers hold its layers. "
                "They have no password and no encryption, so use a trusted network "
                "or an SSH tunnel."
            ),
            self.tr("distributed cluster split"),
        )
        self.servers = ServerList({self.tr("Check"): self._check, self.tr("Remove"): self._remove})
        self.address = line_edit(self.tr("Address of an RPC server"), "192.168.1.20:50052")
        self.off = ServerList({self.tr("Turn on"): self._use, self.tr("Remove"): self._remove})
        self.column.addWidget(self.servers)
        self.column.addWidget(self.off)
        self.add_entry_row(self.tr("Add the RPC server"), self._add, self.address)
        follow(self, self._services.settings, self._show)
        follow(self, self._services.models.status, self._show)

    def showEvent(self, event: QShowEvent) -> None:
        self._states.clear()
        self._show()

    @property
    def _addresses(self) -> tuple[str, ...]:
        return self._services.settings.value.rpc_servers

    def _show(self, _: object = None) -> None:
        off = self._services.settings.value.rpc_servers_off
        self.off.show_servers(dict.fromkeys(off, self.tr("Off")))
        used = self._services.models.rpc_servers_in_use()
        for address in self._addresses:
            if address in used:
                self._states.pop(address, None)  # Check it again once no model uses it.
            elif address not in self._states and self.isVisible():
                self._states[address] = self.tr("Checking…")
                self.shell.tasks.start(self._probe(address))
        self.servers.show_servers(
            {
                a: self.tr("In use") if a in used else self._states.get(a, "")
                for a in self._addresses
            }
        )

    async def _probe(self, address: str) -> None:
        up = await asyncio.to_thread(answers, address)
        self._states[address] = self.tr("Answers") if up else self.tr("Does not answer")
        self._show()

    def _check(self, address: str) -> None:
        self._states.pop(address, None)
        self._show()

    def _add(self) -> None:
        try:
            address = rpc_address(self.address.text())
        except InglenookError as error:
            self.say(str(error), "error")
            return
        self.say("")
        self.address.clear()
        self._use(address)

    def _use(self, address: str) -> None:
        off = self._services.settings.value.rpc_servers_off
        self.shell.change_settings(rpc_servers_off=tuple(a for a in off if a != address))
        self._states.pop(address, None)
        self.shell.change_settings(rpc_servers=tuple(dict.fromkeys((*self._addresses, address))))
        self._show()

    def _remove(self, address: str) -> None:
        off = self._services.settings.value.rpc_servers_off
        self.shell.change_settings(
            rpc_servers=tuple(a for a in self._addresses if a != address),
            rpc_servers_off=tuple(a for a in off if a != address),
        )
