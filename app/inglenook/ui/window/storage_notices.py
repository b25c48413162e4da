"""Tells the user what cannot be saved, and what was found damaged."""

from collections.abc import Callable

from PySide6.QtCore import QObject

from inglenook.ui.window.shell import Shell, follow

MOST_FAULTS = 3
"""How many faults the banner shows at once. The log has them all."""


class StorageNotices(QObject):
    def __init__(self, shell: Shell, parent: QObject) -> None:
        super().__init__(parent)
        self._notice, services = shell.notice, shell.services
        self._sources = services.chats.problem, services.settings.problem
        self._unsaved = ""
        self._faults_seen = 0
        self._showing: list[str] = []
        for source in self._sources:
            follow(self, source, self._show_unsaved)
        follow(self, services.faults, self._show_faults)

    def confirm_quit(self, leave: Callable[[], object]) -> None:
        """Call `leave`, after asking if some changes cannot be saved."""
        if self._unsaved:
            words = self.tr("{} If you quit now, the latest changes are lost.")
            self._notice.warn(words.format(self._unsaved), self.tr("Quit anyway"), leave)
        else:
            leave()

    def _show_unsaved(self, _: object) -> None:
        before = self._unsaved
        self._unsaved = next((source.value for source in self._sources if source.value), "")
        if self._unsaved and self._unsaved != before:
            self._warn([])
        elif before and not self._unsaved:
            self._notice.tell(self.tr("Everything is saved again."))

    def _show_faults(self, faults: tuple[str, ...]) -> None:
        if new := list(faults[self._faults_seen :]):
            self._faults_seen = len(faults)
            self._warn(new)

    def _warn(self, new: list[str]) -> None:
        """Show `new` faults, with the earlier ones if the banner still shows those."""
        still_up = "" if self._notice.isHidden() else self._notice.label.text()
        self._showing = [*(words for words in self._showing if words in still_up), *new]
        lines = [self._unsaved, *self._showing[:MOST_FAULTS]]
        if len(self._showing) > MOST_FAULTS:
            lines.append(self.tr("The log has more: see Help."))
        self._notice.warn("\n\n".join(filter(None, lines)))
