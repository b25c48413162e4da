"""Where the user gives a Hugging Face token, for gated and private repositories."""

import asyncio

from PySide6.QtCore import QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QHBoxLayout, QLineEdit

from inglenook import keys
from inglenook.models.hub import client
from inglenook.ui.widgets.cards import ItemCard
from inglenook.ui.widgets.controls import Button
from inglenook.ui.window.shell import Shell


class TokenCard(ItemCard):
    saved = Signal()

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._tasks = shell.critical_tasks
        self.title.setText(self.tr("Hugging Face token"))
        self.detail.setText(
            self.tr("Gated and private models need one. A token that can only read is enough.")
        )
        self.add_button(self.tr("Make one"), lambda: open_page("settings/tokens"), "link")
        self.field = QLineEdit(placeholderText="hf_…", echoMode=QLineEdit.EchoMode.Password)
        self.field.setAccessibleName(self.title.text())
        self.save, self.forget = Button(self.tr("Save")), Button(self.tr("Forget"), "quiet")
        entry = QHBoxLayout()
        entry.setSpacing(8)
        for part in (self.field, self.save, self.forget):
            entry.addWidget(part)
        self.column.insertLayout(1, entry)
        self.field.returnPressed.connect(self._save)
        self.save.clicked.connect(self._save)
        self.forget.clicked.connect(lambda: self._tasks.start(self._keep("")))

    def _save(self) -> None:
        if token := self.field.text().strip():
            self._tasks.start(self._keep(token))
        else:
            self.set_note(self.tr("Paste a token first."))

    async def _keep(self, token: str) -> None:
        lasting = await asyncio.to_thread(keys.keep, client.TOKEN, token)
        self.field.clear()
        if not token:
            self.set_note(self.tr("Inglenook now keeps no token."), "good")
            return
        if lasting:
            self.set_note(self.tr("Kept in your system’s keyring."), "good")
        else:
            self.set_note(
                self.tr(
                    "There is no keyring to keep it in, so it lasts until you quit. "
                    "Set HF_TOKEN to make it stay."
                )
            )
        self.saved.emit()


def open_page(path: str) -> None:
    QDesktopServices.openUrl(QUrl(client.page_of(path)))
