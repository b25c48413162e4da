"""`Shell`, the shared objects that every widget is given, and `follow`, to watch a value."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QUrl
from PySide6.QtGui import QDesktopServices

from inglenook.services import Services
from inglenook.tasks import LatestTask, Tasks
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
    critical_tasks: Tasks
    """Short tasks that change stored data. The window waits for them before it closes."""
    tasks: Tasks
    """Tasks that only update the display. They are cancelled when the window closes."""

    def change_settings(self, **values: Any) -> None:
        settings = self.services.settings
        if any(getattr(settings.value, name) != value for name, value in values.items()):
            settings.change(**values)
            self.critical_tasks.start(settings.keep_quietly(*values))

    def latest_task(self, owner: QObject) -> LatestTask:
        """A task of which each run cancels the last. It is cancelled when `owner` is destroyed."""
        task = LatestTask(self.tasks.start)
        owner.destroyed.connect(lambda: task.cancel())
        return task


def follow(owner: QObject, watched: Watched[T], show: Callable[[T], object]) -> None:
    """Call `show` now and at each change, for as long as `owner` lives."""
    leave = watched.listen(show)
    owner.destroyed.connect(lambda: leave())
    show(watched.value)


def open_folder(folder: Path) -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(folder))
