"""The reply that a chat is writing: starts its writer, and copies its progress into the chat."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

from inglenook.chats.attachments import ChatFiles
from inglenook.chats.calls.runner import CallRunner
from inglenook.chats.calls.waiting import WaitingCall
from inglenook.chats.problems import explain
from inglenook.chats.project import with_project_files
from inglenook.chats.prompt.builder import PromptSource
from inglenook.chats.prompt.history_cut import estimate_branch
from inglenook.chats.records import Activity, Message
from inglenook.chats.state import ChatState
from inglenook.chats.summaries import Summaries
from inglenook.chats.workspace import Workspace
from inglenook.chats.writer import ReplyWriter
from inglenook_engine.errors import InglenookError
from inglenook_engine.requests import Priority
from inglenook_engine.status import Watched

if TYPE_CHECKING:
    from inglenook_engine.connector import Connector


class CurrentReply:
    def __init__(
        self, workspace: Workspace, state: ChatState, files: ChatFiles, summaries: Summaries
    ) -> None:
        self.activity = Watched[Activity | None](None)
        self.waiting_call = WaitingCall()
        self._workspace, self._state = workspace, state
        self._files, self._summaries = files, summaries
        self._writer: ReplyWriter | None = None

    @property
    def running(self) -> bool:
        return self._writer is not None

    def start(self, reply: str, on_end: Callable[[Message, bool], None]) -> None:
        """Have the model write `reply`, the id of the message that ends the branch.

        `on_end` gets the reply and whether it was cancelled, unless another has taken its place.
        """
        if self._writer:  # It is stopped, and must not write its token counts over the new reply.
            self._writer.task.cancel()
        state = self._state
        writer = self._writer = self._new_writer()
        writer.message.listen(partial(_copy_progress, state))
        writer.prompt.listen(lambda prompt: state.store_prompt(reply, prompt) if prompt else None)
        leave = writer.activity.listen(self._set_activity)
        writer.start(self._workspace.tasks).add_done_callback(partial(self._ended, leave, on_end))
        loaded = self._workspace.models.ready(state.model or "")
        writer.activity.set(Activity("queued" if loaded else "loading"))
        self._set_activity(writer.activity.value)

    def stop(self) -> None:
        if self._writer:
            self._writer.stop()

    async def finished(self) -> None:
        while self._writer:
            await asyncio.wait([self._writer.task])

    def _new_writer(self) -> ReplyWriter:
        workspace, state = self._workspace, self._state
        chat, model = state.chat.value, state.model
        branch = with_project_files(state.tree.branch, workspace.project(chat.project))
        priority = Priority.VISIBLE if state.viewers else Priority.NORMAL
        return ReplyWriter(
            PromptSource(branch, workspace.in_force(chat), self._files.load, chat.id, priority),
            partial(_use_model, workspace, model, estimate_branch(branch)),
            workspace.search,
            explain=partial(explain, workspace.models, model),
            runner=CallRunner(
                workspace.tools,
                workspace.search,
                self.waiting_call.ask,
                self._save,
                keep_image=partial(workspace.images.keep, chat.id),
                is_on=lambda name: name in state.chat.value.settings.tools,
            ),
            sight=partial(workspace.images.sight, model),
            summaries=self._summaries,
            gather=True,
        )

    async def _save(self) -> bool:
        await self._workspace.store.save()
        return self._state.id not in self._workspace.store.failed

    def _set_activity(self, activity: Activity | None) -> None:
        chat, writing = {self._state.id}, self._workspace.writing
        writing.set(writing.value | chat if activity else writing.value - chat)
        asking, asks = self._workspace.asking, activity == Activity("asking")
        asking.set(asking.value | chat if asks else asking.value - chat)
        if activity is None:
            self._workspace.store.save_now()
        self.activity.set(activity)

    def _ended(
        self,
        leave: Callable[[], None],
        on_end: Callable[[Message, bool], None],
        task: asyncio.Task[None],
    ) -> None:
        leave()
        if self._writer and self._writer.task is task:
            reply, self._writer = self._writer.message.value, None
            on_end(reply, task.cancelled())


@asynccontextmanager
async def _use_model(
    workspace: Workspace, model: str | None, tokens: int, on_progress: Callable[[float], None]
) -> AsyncIterator["Connector"]:
    # The user's message is saved first, so that a crash in the model cannot lose it.
    await workspace.store.save()
    if model is None:
        raise InglenookError("No model is chosen for this chat. Choose one.")
    async with workspace.models.use(model, on_progress, tokens=tokens) as connector:
        yield connector


def _copy_progress(state: ChatState, reply: Message) -> None:
    """Copy only what the writer decides, since the user may pin or switch the reply meanwhile."""
    state.change_message(
        reply.id, steps=reply.steps, state=reply.state, report=reply.report, problem=reply.problem
    )
