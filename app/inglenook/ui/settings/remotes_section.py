"""The servers whose models appear in the picker."""

from inglenook.models.remote import base_address, key_variable
from inglenook.settings import Settings
from inglenook.ui.settings.section import ServerList, SettingsSection, line_edit
from inglenook.ui.window.shell import Shell, follow


class RemotesSection(SettingsSection):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self._remote = shell.services.models.remote
        self.introduce(
            self.tr("Remote models"),
            self.tr(
                "Add an OpenAI-compatible server, such as llama-server, vLLM or another Inglenook. "
                "What you send to its models goes to that server, and only https encrypts it."
            ),
            self.tr("provider endpoint connection base URL API key cloud Ollama OpenRouter"),
        )
        self.servers = ServerList(
            {self.tr("Refresh"): self._ask, self.tr("Remove"): self._remove_soon}
        )
        self.address = line_edit(self.tr("Address of a remote server"), "http://host:8080/v1")
        self.key = line_edit(self.tr("Its key, if it has one"), secret=True)
        self.column.addWidget(self.servers)
        self.add_entry_row(
            self.tr("Add the remote server"),
            lambda: self._ask(self.address.text(), self.key.text()),
            self.address,
            self.key,
        )
        follow(self, shell.services.settings, self._show)

    def _show(self, settings: Settings) -> None:
        def count(number: int) -> str:
            if not number:
                return self.tr("Off until you press Refresh")
            return self.tr("1 model") if number == 1 else self.tr("{:,} models").format(number)

        self.servers.show_servers({r.address: count(len(r.models)) for r in settings.remotes})

    def _ask(self, typed: str, key: str = "") -> None:
        async def add() -> str:
            kept = await self._remote.add(typed, key)
            if self.address.text() == typed:
                self.address.clear()
                self.key.clear()
            if kept:
                return self.tr("Its models are in the picker.")
            return self.no_keyring(key_variable(base_address(typed)))

        self.say(self.tr("Asking for its models…"))
        self.attempt(add)

    def _remove_soon(self, address: str) -> None:
        self.say("")
        self.shell.critical_tasks.start(self._remote.remove(address))
