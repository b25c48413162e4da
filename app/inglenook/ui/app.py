"""Starting the window, and ending it cleanly however it is asked to end."""

import asyncio
import gc
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, contextmanager
from importlib.resources import files
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication, QWidget
from qasync import QEventLoop

from inglenook import __version__
from inglenook.folders import Folders
from inglenook.services import open_services
from inglenook.ui.caret import RestingCaret
from inglenook.ui.collector import collecting_between_events
from inglenook.ui.instance import Instance, Launch
from inglenook.ui.theme import Theme
from inglenook.ui.trouble import Trouble
from inglenook.ui.window import Window
from inglenook_engine.errors import InglenookError
from inglenook_engine.log import log


def run(model: str | None = None) -> int:
    app = application()
    folders = Folders.create()
    instance = Instance(folders.data)
    if not instance.claim(Launch(model)):
        return 0
    try:
        with (
            collecting_between_events(),
            asyncio.Runner(loop_factory=lambda: QEventLoop(app)) as runner,
        ):
            # qasync's own pool starts ten threads at once.
            runner.get_loop().set_default_executor(ThreadPoolExecutor(thread_name_prefix="files"))
            return runner.run(_live(app, folders, instance, Launch(model)))
    finally:
        instance.release()


def application() -> QApplication:
    app = QApplication(["inglenook"])
    app.setApplicationName("Inglenook")
    app.setApplicationVersion(__version__)
    app.setDesktopFileName("inglenook")
    app.setWindowIcon(QIcon(str(files("inglenook_resources") / "icon.svg")))
    # The loop must outlive the window, to stop the replies and store them.
    app.setQuitOnLastWindowClosed(False)
    RestingCaret(app)
    return app


async def _live(app: QApplication, folders: Folders, instance: Instance, launch: Launch) -> int:
    ending = asyncio.Event()
    _end_on_signals(ending.set)
    theme = Theme(app)
    while not ending.is_set():
        async with AsyncExitStack() as stack:
            try:
                services = await stack.enter_async_context(open_services())
            except (InglenookError, OSError) as error:
                log.error("could not start", exc_info=error)
                print(error, file=sys.stderr)
                trouble = Trouble(str(error), folders.data)
                instance.launched.connect(trouble.raise_)
                await trouble.wait(ending)
                continue
            window = Window(services, theme)
            stack.push_async_callback(window.shut_down)
            stack.enter_context(_reporting_errors(window.shell.notice.report))
            window.closing.connect(ending.set)
            await window.start(launch.model)
            instance.launched.connect(lambda again, window=window: _relaunch(window, again))
            # What start-up made is never garbage, and need not be searched for it again.
            gc.freeze()
            await ending.wait()
            instance.stop_answering()
            return 0
    return 1


def _relaunch(window: Window, launch: Launch) -> None:
    bring_forward(window)
    if launch.model:
        window.start_chat_with(launch.model)


def bring_forward(window: QWidget) -> None:
    window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
    window.raise_()
    window.activateWindow()


def _end_on_signals(end: Callable[[], object]) -> None:
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        if sys.platform == "win32":
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(end))
        else:
            loop.add_signal_handler(number, end)


@contextmanager
def _reporting_errors(show: Callable[[BaseException], object]) -> Iterator[None]:
    """An error in a slot or a callback is logged and shown, and the window lives on."""

    def in_slot(kind: object, error: BaseException, traceback: object) -> None:
        log.error("unhandled error", exc_info=error)
        show(error)

    def in_loop(loop: object, context: dict[str, Any]) -> None:
        in_slot(None, context.get("exception") or RuntimeError(context["message"]), None)

    loop = asyncio.get_running_loop()
    usual, sys.excepthook = sys.excepthook, in_slot
    loop.set_exception_handler(in_loop)
    try:
        yield
    finally:
        sys.excepthook = usual
        loop.set_exception_handler(None)
