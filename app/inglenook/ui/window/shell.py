"""What every part of the window is handed, and how a part follows the services."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QUrl
from PySide6.QtGui import QDesktopServices

from inglenook.services import Services
from inglenook.tasks import Tasks
from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.notice import Notice
from inglenook.ui.window.actions import Actions
from inglenook_engine.status import Watched

T = TypeVar("T")


@dataclass(frozen=True)
class Shell:
    services: Services
    theme: Theme
    actions: Actions
    notice: Notice
    errands: Tasks
    """Short work that changes something. The window waits for it before it closes."""
    chores: Tasks
    """Work that only shows something, and is cancelled when the window closes."""

    def change_settings(self, **values: Any) -> None:
        settings = self.services.settings
        if any(getattr(settings.value, name) != value for name, value in values.items()):
            settings.change(**values)
            self.errands.start(asyncio.to_thread(settings.save, *values))


class Latest:
    """A chore of which only the newest matters. It ends with its owner."""

    def __init__(self, owner: QObject, shell: Shell) -> None:
        self._chores = shell.chores
        self._task: asyncio.Task[None] | None = None
        owner.destroyed.connect(lambda: self.cancel())

    @property
    def running(self) -> bool:
        return self._task is not None and not self._task.done()

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        self.cancel()
        self._task = self._chores.start(work)

    def cancel(self) -> None:
        if self.running and self._task:
            self._task.cancel()
        self._task = None


def follow(owner: QObject, watched: Watched[T], show: Callable[[T], object]) -> None:
    """Call `show` now and at each change, for as long as `owner` lives."""
    leave = watched.listen(show)
    owner.destroyed.connect(lambda: leave())
    show(watched.value)


def open_folder(folder: Path) -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(folder))
