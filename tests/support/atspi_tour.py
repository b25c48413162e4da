"""Opens every page, panel and pop-up of the window, and prints as JSON what AT-SPI shows of each.

Run it under `xvfb-run` and `dbus-run-session`, with an empty INGLENOOK_HOME.
"""

import asyncio
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

from PySide6.QtCore import QEvent
from PySide6.QtGui import QAccessible
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QPushButton, QTabBar, QWidget
from qasync import QEventLoop

from inglenook.chats.records import ChatSettings
from inglenook.folders import Folders
from inglenook.ui.startup.app import application
from inglenook.ui.transcript.actions import MESSAGE_ACTIONS
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.window.actions import Command
from tests.support import atspi
from tests.support.hub_standin import HubStandIn
from tests.support.image_files import plain
from tests.support.mcp_servers import STANDIN
from tests.support.model_files import gguf_bytes
from tests.support.scripted_app import ScriptedMachine, add_scripted_models
from tests.support.user import launched
from tests.support.waiting import until

LEAVE_THE_WINDOW = {Command.QUIT, Command.LOGS}
REPLY = "<think>Hm.</think>[Link](https://example.com)\n```svg\n<svg/>\n```\n|A|B|\n|-|-|\n|1|2|"


class Tour:
    def __init__(self, user, reader):
        self.user, self._reader = user, reader
        self.scenes = {}
        self.not_run = [command for command in Command if command not in LEAVE_THE_WINDOW]

    async def look(self, scene):
        shell = self.user.window.shell
        await until(lambda: not (shell.tasks or shell.critical_tasks))
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        for dialog in QApplication.topLevelWidgets():
            if isinstance(dialog, QFileDialog):  # A desktop supplies its own.
                dialog.reject()
        pop_up = self.user.popup and QAccessible.queryAccessibleInterface(self.user.popup)
        found = asyncio.to_thread(
            self._reader.newly_showing, pop_up and QAccessible.uniqueId(pop_up)
        )
        self.scenes.setdefault(scene, []).extend(await found)

    async def look_at_tabs(self, scene):
        await self.look(scene)
        for bar in self.user.window.findChildren(QTabBar):
            for number in range(bar.count() if bar.isVisible() else 0):
                bar.setCurrentIndex(number)
                await self.look(f"{scene}: {bar.tabText(number)}")

    async def press(self, name):
        self.user.click(name)
        await self.look(name)

    async def run_commands(self, last_first=False):
        for command in self.not_run[:: -1 if last_first else 1]:
            await self.return_to_chat()
            if (action := self.user.window.shell.actions[command]).isEnabled():
                self.not_run.remove(command)
                action.trigger()
                await self.look_at_tabs(command.title)

    async def return_to_chat(self):
        """Close whatever is open, and leave a chat that has a reply and a project."""
        user = self.user
        for window in QApplication.topLevelWidgets():
            if window.isVisible() and window is not user.window.frame:
                window.reject() if isinstance(window, QDialog) else window.close()
        user.window.pages.go(None)
        if not user.chat.branch:
            project = user.services.projects.all[0].id
            settings = ChatSettings(tools=("standin",))
            user.pane.open(user.services.chats.new("first", settings, project))
            await user.chat.send("Hello")
            await user.chat.finished()

    async def ask_for_approval(self):
        await self.return_to_chat()
        await self.user.chat.finished()
        await self.user.chat.send('call:standin__echo {"text": "Hi"}')
        await until(lambda: self.user.services.chats.asking.value)
        await self.look("An approval")


async def visit_everything(tour, hub):
    user = tour.user
    services, pages = user.services, user.window.pages
    await tour.look("First run")
    await tour.press("Use a server…")
    add_scripted_models()
    await services.library.scan()
    await services.tools.servers.put("standin", STANDIN)
    user.window.shell.actions[Command.NEW_PROJECT].trigger()
    await user.pick("A project")
    await until(lambda: services.projects.all)
    await tour.run_commands()

    for action in MESSAGE_ACTIONS:
        await tour.return_to_chat()
        await user.chat.finished()
        (display,) = user.pane.transcript.newest(1)
        if action.is_usable(display):
            user.pane.transcript.act(display.message.id, action)
            await tour.look(action.title)
    await tour.ask_for_approval()
    user.pane.box.setFocus()
    user.pane.box.editor.set_text("Next")
    user.pane.box.send_requested.emit()
    await tour.look("A queued message")
    await tour.run_commands(last_first=True)  # Go to the call before Stop ends it.

    pages.show_model("first")
    await tour.look("A model")
    pages.currentWidget().show_get_models()
    hub.faults = ["stall"]
    pages.currentWidget().get_models.search.setText("gemma")
    await tour.press("Use a Hugging Face token")
    services.downloads.start("ggml-org/gemma-4-E4B-it-GGUF:Q4_0")
    await tour.look("A download")
    for name in ("Add a server…", "Paste JSON…"):
        pages.go(Command.TOOLS)
        await tour.press(name)
        user.click("Cancel")
    for command in (Command.ARCHIVE, Command.DELETE):
        await tour.return_to_chat()
        user.window.shell.actions[command].trigger()
        await tour.look(f"After {command.title}")
    for page in (Command.ARCHIVED, Command.TRASH):
        pages.go(page)
        await tour.look(f"{page.title}, with a chat")
    user.window.shell.actions[Command.SEARCH].trigger()
    user.sidebar.search.setText("Hello")
    await until(lambda: user.sidebar.search.found)
    await tour.look("Search results")
    await tour.return_to_chat()
    for name, content in (("notes.txt", b"Some notes."), ("red.png", plain())):
        (file := Folders.create().data / name).write_bytes(content)
        user.pane.tray.attach([file])
    await until(lambda: len(user.chat.chat.value.attached) == 2)
    await tour.look("Attachments")

    # This is a window of its own, because the reader names each widget only once.
    (other := QDialog(user.window)).show()
    announce(other, "Words to speak")
    await until(lambda: any(each.isVisible() for each in other.findChildren(QWidget)))
    await tour.look("An announcement")
    other.close()
    planted = QPushButton(user.window)
    planted.setToolTip("<p>Tags</p>")
    planted.show()
    await tour.look("Planted faults")


async def main():
    hub = HubStandIn()
    hub.repos["ggml-org/gemma-4-E4B-it-GGUF"] = {"gemma-Q4_0.gguf": gguf_bytes(values=50_000)}
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    os.environ.update(HF_ENDPOINT=hub.url, no_proxy="127.0.0.1")
    (Folders.create().data / "settings.json").write_text('{"write_titles": false}')
    machine = ScriptedMachine()
    machine.scripts["first"].reply = REPLY
    reader = await asyncio.to_thread(atspi.Reader)
    async with launched(machine) as user, asyncio.timeout(200):
        first = None
        while not first:  # Qt registers with the accessibility bus soon after it starts.
            first = await asyncio.to_thread(reader.newly_showing)
        tour = Tour(user, reader)
        tour.scenes["First run"] = first
        await visit_everything(tour, hub)
    print(json.dumps({"scenes": tour.scenes, "not_run": [each.title for each in tour.not_run]}))


if __name__ == "__main__":
    app = application()
    with asyncio.Runner(loop_factory=QEventLoop) as runner:
        runner.get_loop().set_default_executor(ThreadPoolExecutor())
        runner.run(main())
