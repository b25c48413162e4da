"""Starting the app: one instance, on an event loop that Qt and asyncio share."""

import asyncio
import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication
from qasync import QEventLoop

from inglenook import __version__
from inglenook.folders import Folders
from inglenook.ui.startup.garbage_collection import collecting_between_events
from inglenook.ui.startup.lifecycle import AppLifecycle
from inglenook.ui.startup.single_instance import LaunchRequest, SingleInstance
from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.caret_blink import CaretBlinkStopper
from inglenook.ui.widgets.screen_reader import FieldFocusReporter
from inglenook_engine.errors import InglenookError


def run(model: str | None = None) -> int:
    app, folders, launch = application(), Folders.create(), LaunchRequest(model)
    instance = SingleInstance(folders.data)
    if not instance.claim(launch):
        return 0
    # Objects created by imports live for ever, so exclude them from garbage collection.
    gc.freeze()
    try:
        with collecting_between_events(), asyncio.Runner(loop_factory=QEventLoop) as runner:
            # Replace qasync's default thread pool, which starts ten threads at once.
            runner.get_loop().set_default_executor(ThreadPoolExecutor(thread_name_prefix="files"))
            return runner.run(AppLifecycle(Theme(app), folders, instance, launch).run())
    finally:
        instance.release()


def application() -> QApplication:
    # Without a display Qt aborts, with a message that blames a missing library.
    displays = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(map(os.environ.get, displays)):
        raise InglenookError(
            "The window needs a display, and neither DISPLAY nor WAYLAND_DISPLAY is set. "
            "To chat in this terminal, run `inglenook chat`."
        )
    app = QApplication(["inglenook"])
    app.setApplicationName("Inglenook")
    app.setApplicationVersion(__version__)
    app.setDesktopFileName("inglenook")
    app.setWindowIcon(QIcon(str(files("inglenook_resources") / "icon.svg")))
    # The event loop must outlive the window, so that replies can be stopped and saved.
    app.setQuitOnLastWindowClosed(False)
    CaretBlinkStopper(app)
    FieldFocusReporter(app)
    return app
