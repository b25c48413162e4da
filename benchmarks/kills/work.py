"""What the app does in the process that is killed, and how it reports what it has saved."""

import asyncio
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial

from PySide6.QtWidgets import QApplication
from qasync import QEventLoop

from benchmarks.kills import samples, script
from inglenook.chats.records import ChatSettings
from inglenook.chats.sending import send_to_all
from inglenook.chats.store import store
from inglenook.cli.backup import backup
from inglenook.cli.importing import import_chats
from inglenook.cli.restore import restore
from inglenook.services import open_services
from inglenook.transfer.backup.writing import write_backup
from inglenook.transfer.importing.job import ImportJob
from inglenook_engine.helper.call import run_in_helper
from tests.support.mcp_servers import standin
from tests.support.scripted import Script
from tests.support.scripted_app import ScriptedMachine
from tests.support.user import launched
from tests.support.waiting import until

SAVE_SECONDS = 0.01
"""Far less than the app's own, so that even a short reply is saved many times."""


class Life:
    """One run of the app. It writes what it knows to a journal, which outlives it."""

    def __init__(self, history, chance, signals):
        self.history, self.chance, self._signals = history, chance, signals
        self._journal = os.open(history.journal, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        self._told = {}
        self.saved = {}
        """By id, each message as it was when a save that has succeeded began."""

    def tell(self, *event):
        os.write(self._journal, pickle.dumps(event))

    def begin(self):
        os.write(self._signals, b"<")

    def end(self):
        os.write(self._signals, b">")

    def question(self):
        return f"q{self.chance.getrandbits(32):08x}"

    def files(self):
        return samples.files(f"file-{self.chance.getrandbits(32):08x}")

    def follow(self, chat):
        """Report what the chat holds in memory, whenever the app takes that to be on disk."""
        save_now = store.Store.save_now

        def report(messages, queued=()):
            for message in queued:
                self.tell("queued", message.text)
            for message in messages:
                if self.saved.get(message.id) is not message:
                    self.tell("saved", chat.id, message)
                    self.saved[message.id] = message

        def save_and_report(self):
            messages, saving = list(chat.state.tree.messages.values()), save_now(self)
            queued = chat.queue.messages
            saving.add_done_callback(lambda _: saving.result() and report(messages, queued))
            return saving

        def report_question(activity):
            if activity and activity.phase == "reading":  # It is saved before the model gets it.
                report(chat.branch[-2:-1])

        self.saved = chat.state.tree.messages.copy()
        store.Store.save_now = save_and_report
        chat.activity.listen(report_question)


def live(work, life):
    """Do the work, and then stay until killed."""
    store.SAVE_SECONDS = SAVE_SECONDS
    if not asyncio.iscoroutinefunction(work):
        work(life)
        life.end()
        return
    QApplication(["inglenook"])
    with asyncio.Runner(loop_factory=QEventLoop) as runner:
        runner.get_loop().set_default_executor(ThreadPoolExecutor())
        runner.run(work(life))


@asynccontextmanager
async def _window(life, transport="thread", context=4096):
    machine = ScriptedMachine()
    machine.transport = transport
    machine.scripts["first"] = Script(
        script.reply, token_seconds=0.0001, context=context, sees_images=True
    )
    async with launched(machine) as user:
        user.services.faults.listen(lambda faults: life.tell("fault", faults[-1]))
        for fault in user.services.faults.value:
            life.tell("fault", fault)
        yield user
        life.end()
        await asyncio.Event().wait()


async def _show(life, user, title, **settings):
    """Open the chat with this title, which earlier lives have left as they were killed."""
    chats = user.services.chats
    if listed := [each.id for each in chats.all.value if each.title == title]:
        chat = await chats.open_chat(listed[0])
    else:
        chat = chats.new("first", ChatSettings(**settings))
        chats.rename(chat.id, title)
    await chat.state.loaded()
    user.window.panes.open(chat)
    life.follow(chat)
    return chat


async def _ask(life, chat):
    """Continue the reply that was cut, or send a new question."""
    if chat.branch and chat.branch[-1].state == "interrupted" and life.chance.random() < 0.5:
        await chat.continue_reply()
    else:
        await chat.send(life.question())
    await _answered(life, chat)


async def _answered(life, chat):
    await chat.finished()
    assert chat.branch[-1].state == "complete", chat.branch[-1].problem
    await until(lambda: life.saved.get(chat.branch[-1].id) == chat.branch[-1])


async def reply(life, transport="thread"):
    async with _window(life, transport) as user:
        chat = await _show(life, user, "Replies", summarise=False)
        attached = life.files()
        async with user.services.models.use("first"):
            life.begin()
        for document in attached:
            chat.files.add(document)
        await _ask(life, chat)


async def reply_in_helper(life):
    await reply(life, "process")


async def queue(life):
    """Send two messages with files during a reply, behind any that the last kill left queued."""
    async with _window(life) as user:
        chat = await _show(life, user, "Queue", summarise=False)
        drafts = [life.files() for _ in range(3)]
        async with user.services.models.use("first"):
            life.begin()
        chat.queue.resume()
        for attached in drafts[len(chat.queue.messages) :]:
            for document in attached:
                chat.files.add(document)
            await send_to_all(user.services.chats.workspace, [chat], life.question(), chat)
        await until(lambda: not chat.queue.messages)
        await _answered(life, chat)


async def deletion(life):
    """Delete a message that has files, undo that, and delete its whole branch."""
    async with _window(life) as user:
        chats = user.services.chats
        chat = await _show(life, user, "Deletions", summarise=False)
        for document in life.files():
            chat.files.add(document)
        await _ask(life, chat)
        asked = chat.branch[-2].id

        async def save():
            life.tell("version", chat.id, list(chat.state.tree.messages.values()))
            assert await chats.save()
            life.tell("version saved")

        await save()
        life.begin()
        await chats.deletions.delete(chat, asked)
        await save()
        await chats.deletions.undo(chat)
        await save()
        await chats.deletions.delete(chat, asked, branch=True)
        await save()


async def tool_calls(life, from_the_start=False):
    async with _window(life, context=8192) as user:
        tools = user.services.tools
        if "box" not in tools.servers.value.servers:
            await tools.servers.put("box", standin("--record", str(life.history.calls)))
        chat = await _show(life, user, "Calls", tools=("box",), summarise=False)

        def allow(activity):
            if activity and activity.phase == "asking":
                decide = partial(chat.waiting_call.decide, chat.branch[-1].calls[-1].id, "once")
                asyncio.get_running_loop().call_soon(decide)

        chat.activity.listen(allow)
        if not from_the_start:
            await tools.offer(["box"])
        life.begin()
        await _ask(life, chat)


async def tool_server(life):
    await tool_calls(life, from_the_start=True)


async def summary(life):
    async with _window(life, context=1024) as user:
        chat = await _show(life, user, "Summaries")
        earlier, began = {each.id for each in chat.branch if each.summary}, asyncio.Event()

        def begin(share):
            if share is not None and not began.is_set():
                began.set()
                life.begin()

        async def talk():
            while True:
                await _ask(life, chat)

        def is_saved():
            return any(m.summary and m.id not in earlier for m in life.saved.values())

        chat.summaries.progress.listen(begin)
        talking = asyncio.ensure_future(talk())
        await until(lambda: is_saved() or (talking.done() and talking.result()))


async def import_in_window(life):
    async with _window(life) as user:
        life.begin()
        await ImportJob(user.services.chats, [life.history.source.path]).run(
            lambda step: life.tell("imported", step.changed)
        )


async def backup_in_window(life):
    async with _window(life):
        life.begin()
        await run_in_helper("The backup", partial(write_backup, life.history.backup))


def import_command(life):
    _command(life, import_chats, life.history.source.path)


def restore_command(life):
    _command(life, restore, life.history.source.path)


def backup_command(life):
    _command(life, backup, life.history.backup)


def _command(life, command, path):
    life.begin()
    command.main([str(path)], standalone_mode=False)


def open_history(life):
    """The start of the app, from its first touch of the history until that is recovered."""
    open_store = store.Store.open

    async def begin_and_open(self):
        life.begin()
        await open_store(self)

    async def start():
        async with open_services(ScriptedMachine()) as services:
            await services.chats.workspace.tasks.wait()
            life.end()
            await asyncio.Event().wait()

    store.Store.open = begin_and_open
    asyncio.run(start())
