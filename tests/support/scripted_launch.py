"""The whole app on scripted models, in a process of its own, worked by lines on standard input."""

import asyncio
import gc
import sys
import threading
from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from inglenook import services
from inglenook.ui.startup import app
from inglenook.ui.startup.error_window import StartupErrorWindow
from inglenook.ui.window.main_view import MainView
from tests.support.scripted_app import ScriptedMachine
from tests.support.user import User
from tests.support.waiting import until

machine = ScriptedMachine()
machine.scripts["first"].token_seconds = 0.002
collected_on = set()


def showing(kind):
    windows = QApplication.allWidgets()
    return next((each for each in windows if isinstance(each, kind) and each.isVisible()), None)


async def obey(line):
    await until(
        lambda: showing(
            StartupErrorWindow
            if line in ("reason", "again", "anew")
            else MainView | StartupErrorWindow
        )
    )
    user = showing(MainView) and User(showing(MainView))
    match line.split():
        case ["reason"]:
            return showing(StartupErrorWindow).reason.text()
        case ["again" | "anew"]:
            window = showing(StartupErrorWindow)
            (window.again if line == "again" else window.start_anew).click()
            await until(lambda: showing(MainView))
        case ["send", text]:
            await user.send(text)
            await until(lambda: user.texts[-1])
        case ["model", name]:
            await until(lambda: user.chat.model == name)
        case ["close"]:
            showing(MainView | StartupErrorWindow).window().close()
        case ["quit"]:
            QApplication.quit()
        case ["raise"]:
            QTimer.singleShot(0, lambda: 1 / 0)
            await until(lambda: user.notice)
            return user.notice
        case ["litter"]:
            gc.callbacks.append(lambda *_: collected_on.add(threading.current_thread().name))
            litter = await asyncio.to_thread(lambda: [[] for _ in range(50_000)])
            await until(lambda: litter and collected_on)
            return ",".join(collected_on)
    return "done"


async def answer(line):
    print(await obey(line), flush=True)


def read_orders(loop):
    for line in open(0):  # noqa: SIM115
        asyncio.run_coroutine_threadsafe(answer(line.strip()), loop).result()


class Obedient(app.AppLifecycle):
    async def run(self):
        loop = asyncio.get_running_loop()
        threading.Thread(target=read_orders, args=[loop], daemon=True).start()
        return await super().run()


if __name__ == "__main__":
    app.AppLifecycle = Obedient
    services.open_services = partial(services.open_services, machine)
    sys.exit(app.run(*sys.argv[1:]))
