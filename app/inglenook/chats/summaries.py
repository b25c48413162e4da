"""Writes and keeps the summaries that stand in for the oldest messages of a long chat."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from inglenook.chats.prompt.builder import BuiltPrompt, PromptSource, build
from inglenook.chats.prompt.context_sizes import ContextSizes
from inglenook.chats.prompt.summary_request import SummaryRequest, next_summary
from inglenook.chats.records import Activity, Message, Summary, last_report
from inglenook.chats.state import ChatState
from inglenook.chats.workspace import Workspace
from inglenook.documents.prompt_text import FEWEST_PASSAGES, PASSAGE_TOKENS
from inglenook.tasks import LatestTask
from inglenook_engine.errors import InglenookError, PromptTooLongError, UnavailableError
from inglenook_engine.events import FinishReason, PromptProgress, Text
from inglenook_engine.options import UNASKED_CONTEXT
from inglenook_engine.requests import Request, Turn, check_message_size
from inglenook_engine.status import Watched
from inglenook_engine.text.tokens import well_formed

if TYPE_CHECKING:
    from inglenook_engine.connector import Connector

SKIPPED = "You skipped it."
_UP_TO_LAST_SENTENCE = re.compile(r".*(?:[.!?](?=\s)|[。！？\n])", re.DOTALL)


class Summarised(NamedTuple):
    source: PromptSource
    """With every summary that there is now."""
    built: BuiltPrompt
    problem: str
    """Why messages are left out and not summarised, if that was tried."""


@dataclass
class _Begun:
    """A summary that is being written, or that was interrupted."""

    last: str
    asked: object
    text: str = ""


class Summaries:
    """A summary is kept on the last message that it covers, so it belongs to the branches that go
    through that message. Each one is written from the one before and the messages since."""

    def __init__(self, workspace: Workspace, state: ChatState) -> None:
        self.progress = Watched[float | None](None)
        """How much of a summary is written. None unless the model is writing one."""
        self.problem = Watched("")
        """Why the last attempt failed, if it did."""
        self.changes = Watched(0)
        """Goes up when the next prompt may have changed: after an attempt, or an edit."""
        self.edits = 0
        """How many times the user has changed or discarded a summary."""
        self._workspace, self._state = workspace, state
        self._preparing = LatestTask(partial(workspace.start, state.id))
        self._writing: asyncio.Task[None] | None = None
        self._given_up: dict[tuple[object, ...], str] = {}
        """Why a summary failed, by `_attempt`, so that it is not tried with every message."""
        self._begun: _Begun | None = None

    async def for_reply(
        self,
        source: PromptSource,
        context: ContextSizes,
        connector: "Connector",
        show: Callable[[Activity], object],
    ) -> Summarised:
        """Build a reply's prompt, after writing any summary that it still lacks."""
        await self._preparing.ended()
        leave = self.progress.listen(
            lambda share: show(Activity("queued" if share is None else "summarising", share))
        )
        try:
            return await self._complete(source, context, connector, early=False)
        finally:
            leave()

    async def prepare(
        self,
        source: PromptSource,
        built: BuiltPrompt,
        context: ContextSizes,
        connector: "Connector",
    ) -> bool:
        """Start on a summary that is due soon. Returns whether one is being written."""
        if not source.settings.summarise or self._is_remote:
            return False
        if not self._preparing.running and self._attempt(built, True) not in self._given_up:
            with suppress(PromptTooLongError):
                if await self._due(built, connector, early=True):
                    self._preparing.start(self._prepare(source, context, connector))
        return self._preparing.running

    def cancel(self) -> None:
        """Stop preparing. The text so far is kept, and the next attempt goes on from it."""
        self._preparing.cancel()

    def skip(self) -> None:
        """Let the reply that waits for a summary go on without it."""
        if self._writing:
            self._writing.cancel()

    async def ended(self) -> None:
        await self._preparing.ended()

    def on_branch(self) -> list[tuple[int, Message]]:
        """The message whose summary is in use, and then those with one that is prepared. Each
        comes with its place in the branch, counted from 1."""
        branch = self._state.tree.branch
        report = last_report(branch)
        found: list[tuple[int, Message]] = []
        cut_is_ahead = bool(report and report.first_sent)
        for number, message in enumerate(branch, 1):
            cut_is_ahead = cut_is_ahead and not (report and message.id == report.first_sent)
            if message.summary:
                found = [*([] if cut_is_ahead else found), (number, message)]
        return found

    def edit(self, message: str, text: str) -> None:
        """Put the user's text in place of a summary's."""
        check_message_size(text)
        if not text.strip():
            raise InglenookError("A summary cannot be empty, so the last text is kept.")
        if (old := self._state.tree.messages[message].summary) and old.text != text:
            self.put(message, replace(old, text=well_formed(text), edited=True, cut_short=False))

    def put(self, message: str | None, summary: Summary | None) -> None:
        """Replace a message's summary. With None, the model writes it again when it is needed.

        Later summaries on the branch were made from the old one, so they go too, unless edited.
        """
        self.cancel()
        self.edits += 1
        self._given_up.clear()
        self._begun = None
        self.problem.set("")
        ids = [each.id for each in self._state.tree.branch]
        if message and message in self._state.tree.messages:
            after = ids.index(message) + 1 if message in ids else len(ids)
            for later in self._state.tree.branch[after:]:
                if later.summary and not later.summary.edited:
                    self._state.change_message(later.id, summary=None)
            self._state.change_message(message, summary=summary)
        self.changes.set(self.changes.value + 1)

    @property
    def _is_remote(self) -> bool:
        return bool(self._workspace.models.remote.named(self._state.model or ""))

    def _attempt(self, built: BuiltPrompt, early: bool) -> tuple[object, ...]:
        return built.selection.first_sent, self._state.model, early

    async def _due(
        self, built: BuiltPrompt, connector: "Connector", early: bool
    ) -> SummaryRequest | None:
        # Old messages must leave room for passages of the files that do not fit.
        passages = min(FEWEST_PASSAGES * PASSAGE_TOKENS, built.selection.history.budget // 2)
        begun = self._begun.last if self._begun else None
        due = await next_summary(built.selection, passages if built.too_long else 0, early, begun)
        if due and early and (info := await connector.describe()).grows:
            # As with reading ahead, work that nobody has asked for must not take much more memory.
            most = max(info.allocated_context, min(info.context_at_full_speed, UNASKED_CONTEXT))
            return due if due.tokens + (due.request.sampling.max_tokens or 0) <= most else None
        return due

    async def _prepare(
        self, source: PromptSource, context: ContextSizes, connector: "Connector"
    ) -> None:
        try:
            await self._complete(source, context, connector, early=True)
        except InglenookError:  # Send would meet the same error, and reports it.
            return
        self.changes.set(self.changes.value + 1)

    async def _complete(
        self, source: PromptSource, context: ContextSizes, connector: "Connector", early: bool
    ) -> Summarised:
        first, model, watched = None, self._state.model, self._state.viewers
        try:
            while True:
                source = replace(source, branch=[*map(self._with_summary, source.branch)])
                built = await build(source, context, connector.count_tokens)
                attempt = self._attempt(built, early)
                if not source.settings.summarise or attempt in self._given_up:
                    return Summarised(source, built, self._given_up.get(attempt, ""))
                try:
                    due = await self._due(built, connector, early)
                except PromptTooLongError as error:
                    return Summarised(source, built, str(error))
                if not due:
                    return Summarised(source, built, "")
                if early and (model != self._state.model or (watched and not self._state.viewers)):
                    # A long import can take many requests. They go on when it is opened again.
                    raise UnavailableError("The chat was closed, or has another model.")
                first = due.covered.start if first is None else first
                if problem := await self._try(due, connector, first):
                    self._given_up[attempt] = problem
                    return Summarised(source, built, problem)
        finally:
            self.progress.set(None)

    def _with_summary(self, message: Message) -> Message:
        now = self._state.tree.messages.get(message.id, message).summary
        return message if now is message.summary else replace(message, summary=now)

    async def _try(self, due: SummaryRequest, connector: "Connector", first: int) -> str:
        """Write one summary, in a task that `skip` can cancel. Returns why not, if it failed."""

        def show(share: float) -> None:
            done = due.covered.start - first + share * len(due.covered)
            self.progress.set(round(done / (due.end - first), 2))

        show(0)
        # Not `Tasks`: this ends with the call, and its error must reach the caller.
        self._writing = writing = asyncio.ensure_future(self._write(due, connector, show))
        try:
            await writing
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            self.problem.set(SKIPPED)
        except InglenookError as error:
            self.problem.set(str(error))
        else:
            self.problem.set("")
        return self.problem.value

    async def _write(
        self, due: SummaryRequest, connector: "Connector", show: Callable[[float], None]
    ) -> None:
        model, request = self._state.model, due.request
        asked, begun = (model, request.messages), self._begun
        if not begun or begun.asked != asked or self._is_remote:  # Few servers continue a turn.
            begun = self._begun = _Begun(due.last, asked)
        room = request.sampling.max_tokens or 1

        async def generate(request: Request) -> FinishReason:
            async with await connector.submit(request) as generation:
                async for event in generation:
                    if isinstance(event, PromptProgress):
                        show(0.3 * event.done / max(event.total, 1))
                    elif isinstance(event, Text):
                        begun.text = "" if event.answer_was_reasoning else begun.text + event.answer
                        show(0.3 + 0.7 * min(len(begun.text) / (4 * room), 0.99))
                return (await generation.result()).finish_reason

        if begun.text:
            request = replace(request, messages=(*request.messages, Turn("assistant", begun.text)))
            left = room + due.tokens - await connector.count_tokens(request)
            request = replace(request, sampling=replace(request.sampling, max_tokens=max(left, 1)))
        if (reason := await generate(request)) == "tool_calls":
            begun.text = ""
            reason = await generate(replace(due.request, tool_choice="none", id=Request().id))
        if reason == "cancelled":
            raise UnavailableError("It was called off.")
        text, self._begun = begun.text.strip(), None
        if not text:
            raise InglenookError("The model wrote nothing, or only its reasoning.")
        cut_short = reason == "length"
        if cut_short and (whole := _UP_TO_LAST_SENTENCE.match(text, len(text) // 2)):
            text = text[: whole.end()].rstrip()
        summary = Summary(text, model or "", cut_short=cut_short, incomplete=due.incomplete)
        self._state.change_message(due.last, summary=summary)
