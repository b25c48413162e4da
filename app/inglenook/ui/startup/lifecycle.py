"""Opens the window and the services, and closes them in order however the app is ended."""

import asyncio
import gc
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from functools import partial
from importlib import import_module
from typing import Any

from inglenook.folders import Folders
from inglenook.settings import SettingsFile
from inglenook.ui.startup.single_instance import LaunchRequest, SingleInstance
from inglenook.ui.startup.window_frame import WindowFrame
from inglenook.ui.style.theme import Theme
from inglenook_engine.errors import InglenookError
from inglenook_engine.log import log
from inglenook_engine.status import Watched


class AppLifecycle:
    def __init__(
        self, theme: Theme, folders: Folders, instance: SingleInstance, launch: LaunchRequest
    ) -> None:
        self._theme, self._folders, self._instance = theme, folders, instance
        self._model = launch.model
        self._ending = asyncio.Event()
        self._start_chat: Callable[[str], object] | None = None
        instance.launched.connect(self._relaunch)

    async def run(self) -> int:
        """Run the app until it is asked to end, and return the exit status."""
        _end_on_signals(self._ending.set)
        while not self._ending.is_set():
            async with AsyncExitStack() as stack:
                try:
                    await self._open(stack)
                except (InglenookError, OSError) as error:
                    await stack.aclose()
                    await self._explain(error)
                else:
                    await self._ending.wait()
                    self._instance.stop_answering()
                    return 0
        return 1

    async def _open(self, stack: AsyncExitStack) -> None:
        settings = SettingsFile(self._folders.settings_file).value
        self._theme.choose(settings.theme, settings.text_size)
        self._theme.choose_layout(settings.chat_width, wrap_code=settings.wrap_code)
        frame = WindowFrame(self._theme, settings, self._folders.data)
        stack.push_async_callback(frame.leave)
        frame.close_requested.connect(self._ending.set)
        self._instance.launched.connect(frame.bring_forward)
        await frame.appear()

        # This import takes most of the launch time. It does not use Qt, so it can run on a thread
        # while the window takes typing.
        await asyncio.to_thread(import_module, "inglenook.services")
        from inglenook.services import open_services
        from inglenook.ui.window.main_view import MainView

        # Objects created by imports live for ever, so exclude them from garbage collection.
        gc.freeze()
        services = await stack.enter_async_context(open_services())
        window = MainView(services, self._theme, frame)
        stack.push_async_callback(window.shut_down)
        stack.enter_context(_reporting_errors(window.shell.notice.report))
        await window.start(self._model)
        frame.close_requested.disconnect(self._ending.set)
        window.closing.connect(self._ending.set)
        self._start_chat = window.start_chat_with
        window.shell.tasks.start(_import_the_logger(services.models.status))

    async def _explain(self, error: Exception) -> None:
        from inglenook.chats.store.database import DamagedHistoryError, history_path, set_aside
        from inglenook.ui.startup.error_window import StartupErrorWindow

        print(f"inglenook: {error}", file=sys.stderr)
        damaged = isinstance(error, DamagedHistoryError)
        remedy = partial(set_aside, history_path(self._folders)) if damaged else None
        error_window = StartupErrorWindow(str(error), self._folders.data, remedy)
        self._instance.launched.connect(error_window.raise_)
        await error_window.wait(self._ending)

    def _relaunch(self, launch: LaunchRequest) -> None:
        self._model = launch.model or self._model
        if launch.model and self._start_chat:
            self._start_chat(launch.model)


async def _import_the_logger(models: Watched[Any]) -> None:
    """Import structlog while the first model loads, so that no launch or reply waits for it."""
    await models.after(models.snapshot.version)
    await asyncio.to_thread(import_module, "structlog")


def _end_on_signals(end: Callable[[], object]) -> None:
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        if sys.platform == "win32":
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(end))
        else:
            loop.add_signal_handler(number, end)


@contextmanager
def _reporting_errors(show: Callable[[BaseException], object]) -> Iterator[None]:
    """Log and show any unhandled error in a Qt slot or asyncio callback, and keep running."""

    def in_slot(kind: object, error: BaseException, traceback: object) -> None:
        log.error("unhandled error", exc_info=error)
        show(error)

    def in_loop(loop: object, context: dict[str, Any]) -> None:
        in_slot(None, context.get("exception") or RuntimeError(context["message"]), None)

    loop = asyncio.get_running_loop()
    previous_hook, sys.excepthook = sys.excepthook, in_slot
    loop.set_exception_handler(in_loop)
    try:
        yield
    finally:
        sys.excepthook = previous_hook
        loop.set_exception_handler(None)
