"""Offers the servers that other apps on this computer have configured. It starts none."""

import asyncio

from msgspec import structs
from PySide6.QtWidgets import QVBoxLayout, QWidget

from inglenook.tools.config import ServerConfig
from inglenook.tools.importing import Found, add_found, in_other_apps, is_added
from inglenook.tools.typed import described
from inglenook.ui.tools.text_box import TextBox
from inglenook.ui.widgets.cards import CardList, ItemCard
from inglenook.ui.widgets.controls import Label
from inglenook.ui.window.shell import Shell, follow


class OtherAppsOffer(QWidget):
    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._shell, self._servers = shell, shell.services.tools.servers
        self._found: dict[str, Found] = {}
        self.offers = CardList[ItemCard](self.tr("In your other apps"))
        self._problems = Label(kind="small", wrap=True)
        self._problems.setMinimumWidth(1)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.offers)
        column.addWidget(self._problems)
        follow(self, self._servers, lambda _: self._show())

    async def look(self) -> None:
        self._found = await asyncio.to_thread(in_other_apps)
        self._show()

    def _show(self) -> None:
        # The key covers the settings, so a card is replaced if its command changes.
        offered = {
            f"{app}/{name}/{config.identity}": (app, name, config)
            for app, found in self._found.items()
            for name, config in found.servers.items()
            if not is_added(name, config, self._servers)
        }
        self.offers.keep(offered, lambda key: self._card(*offered[key]))
        problems = [f"{app}: {p}" for app, found in self._found.items() for p in found.problems]
        self._problems.setText("\n".join(problems))
        self._problems.setVisible(bool(problems))
        self.setHidden(not (offered or problems))

    def _card(self, app: str, name: str, config: ServerConfig) -> ItemCard:
        card = ItemCard(name, config.source(name).place)
        origin = self.tr("From {}") if config.enabled else self.tr("From {}, where it is off")
        card.detail.setText(origin.format(app))
        command = TextBox(self.tr("How {} is started").format(name))
        command.show_text(described(config))
        card.column.addWidget(command)
        found = Found({name: structs.replace(config, enabled=True)})
        add = card.add_button(
            self.tr("Add"), lambda: self._shell.critical_tasks.start(self._add(found))
        )
        add.setAccessibleName(self.tr("Add {}").format(name))
        return card

    async def _add(self, found: Found) -> None:
        outcome = await add_found(found, self._servers)
        if words := " ".join([*outcome.problems, *outcome.notes]):
            self._shell.notice.warn(words)
