"""The window shows what has just changed, without being asked to look."""

import shutil
import threading

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from tests.support.scripted import Script, ScriptedModel
from tests.support.waiting import until


async def test_a_model_that_arrived_meanwhile_is_listed_when_the_user_returns(launch, home):
    async with launch() as user:
        await user.ask("Hi")
        await user.services.library.scan()
        shutil.copy(home / "models/first.gguf", home / "models/third.gguf")
        assert not user.services.library.named("third")
        QApplication.instance().applicationStateChanged.emit(Qt.ApplicationState.ApplicationActive)
        await until(lambda: user.services.library.named("third"))


async def test_a_new_chat_ends_a_search_so_that_the_list_shows_it(launch):
    async with launch() as user:
        user.press("Ctrl+K")
        user.type("flour")
        user.press("Ctrl+N")
        await user.ask("Hi")
        assert user.sidebar.chats.isVisible()
        assert user.sidebar.search.text() == ""


async def test_a_growth_that_loads_the_weights_again_shows_its_progress(
    launch, machine, monkeypatch
):
    load, grow, may_end, reporters = Script.__call__, ScriptedModel.grow, threading.Event(), []

    def remember_reporter(script, progress):
        reporters.append(progress)
        return load(script, progress)

    def reload(*arguments):
        reporters[-1](0.4)
        may_end.wait(30)
        return grow(*arguments)

    monkeypatch.setattr(Script, "__call__", remember_reporter)
    monkeypatch.setattr(ScriptedModel, "grow", reload)
    async with launch() as user:
        script = machine.scripts["first"]
        script.first_context, script.context = 256, 8192
        await user.chat.send("a" * 1000)
        await until(lambda: "40%" in user.reads(user.pane))
        assert user.sidebar.status.text.text() == "Growing the context · 40%"
        assert user.services.models.ready("first")
        may_end.set()
        await user.chat.finished()
        assert user.texts[-1] == "Hello there."
        assert user.sidebar.status.text.text().startswith("CPU")
