"""Writes one reply: builds a request, follows its events, and repeats after each round of calls.

The writer knows nothing of the history or the window. Its owner watches `message`.
"""

import asyncio
import os
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from inglenook.chats.calls.limits import MOST_ROUNDS, halved, room_for_result
from inglenook.chats.calls.runner import CallRunner
from inglenook.chats.calls.step import CallStep
from inglenook.chats.prompt.builder import BuiltPrompt, PromptSource, build
from inglenook.chats.prompt.context_sizes import ContextSizes
from inglenook.chats.prompt.files import FileReader
from inglenook.chats.prompt.history_cut import prompt_budget
from inglenook.chats.prompt.images import Sight
from inglenook.chats.records import (
    Activity,
    MessageState,
    Problem,
    ReplyReport,
    with_calls_ended,
)
from inglenook.chats.reply_steps import ReplySteps
from inglenook.documents.search import PassageSearch
from inglenook.tasks import Tasks
from inglenook.tools.records import ToolOffer
from inglenook_engine.cores import usable_cores
from inglenook_engine.errors import PromptTooLongError
from inglenook_engine.events import (
    CallArguments,
    CallEnded,
    CallStarted,
    Event,
    Failed,
    Finished,
    FinishReason,
    PromptProgress,
    Started,
    Text,
)
from inglenook_engine.options import ModelInfo
from inglenook_engine.status import ModelState, Watched

if TYPE_CHECKING:
    from inglenook.chats.summaries import Summaries
    from inglenook_engine.connector import Connector
    from inglenook_engine.generation import Generation

UseModel = Callable[[Callable[[float], None]], AbstractAsyncContextManager["Connector"]]
"""Lends the model for one request. It is given a function to call with the load's progress."""

GATHER_SECONDS = 0.2
"""How long tokens are collected before they are shown, when the model uses every core.

Each decode step waits for its slowest thread, so time spent drawing is lost to the model.
"""
STATES: dict[FinishReason, MessageState] = {
    "stop": "complete",
    "length": "length",
    "cancelled": "stopped",
}


class ReplyWriter:
    """Writes the last message of the source's branch, after any steps that it already has."""

    def __init__(
        self,
        source: PromptSource,
        use_model: UseModel,
        search: PassageSearch,
        *,
        explain: Callable[[Exception, bool], Problem] = lambda error, _: Problem(str(error)),
        runner: CallRunner | None = None,
        sight: Callable[[ModelInfo], Sight] = lambda _: Sight(),
        summaries: "Summaries | None" = None,
        gather: bool = False,
    ) -> None:
        """`explain` is given the error that ends the reply, and whether the model had loaded."""
        self.message = Watched(source.branch[-1])
        self.activity = Watched[Activity | None](Activity("queued"))
        """None once the reply has ended."""
        self.prompt = Watched[str | None](None)
        """Exactly what the model saw in the current request. None until the request starts."""
        self.error: Exception | None = None
        """What made the reply fail, if it did."""
        self._source, self._use_model, self._search = source, use_model, search
        self._explain, self._runner, self._gather = explain, runner, gather
        self._sight, self._summaries, self._summary_problem = sight, summaries, ""
        self._offer = ToolOffer()
        self._report = self.message.value.report or ReplyReport()
        self._steps = ReplySteps(self.message.value.steps, self._report.thinking_seconds)
        self._generation: Generation | None = None
        self._loaded = False

    def start(self, tasks: Tasks) -> asyncio.Task[None]:
        """However the task ends, the message has ended too."""
        self.task = tasks.start(self._write())
        self.task.add_done_callback(lambda _: self._end("stopped"))
        return self.task

    def stop(self) -> None:
        """End the message at once. The task may stay a moment, for the engine's token counts."""
        self._end("stopped")
        if self._generation:
            self._generation.cancel()
        else:
            self.task.cancel()

    @property
    def _running(self) -> bool:
        return self.activity.value is not None

    async def _write(self) -> None:
        try:
            if self._runner and self._source.settings.tools:
                self._show(Activity("tools"))
                self._offer = await self._runner.offer(self._source)
            for _ in range(MOST_ROUNDS):
                reason = await self._request()
                if reason != "tool_calls" or not (self._running and self._runner):
                    self._end(STATES.get(reason, "complete"))
                    return
                await self._run_calls(self._runner)
            self._record(out_of_rounds=True)
            self._end("length")
        except Exception as error:
            self.error = error
            self._end("failed", self._explain(error, self._loaded))

    async def _run_calls(self, runner: CallRunner) -> None:
        """Run the request's calls in order, since a later one may rely on an earlier's effect."""
        room = room_for_result(self._report, len(self._steps.calls))
        for index, call in enumerate(self._steps.calls):
            if call.state == "queued":
                show = partial(self._show_call, index)
                show(await runner.run(call, room, show))

    async def _request(self) -> FinishReason:
        self._loaded = False
        self.prompt.set(None)
        async with self._use_model(self._show_loading) as connector:
            self._loaded = True
            info = await connector.describe()
            try:
                return await self._ask(connector, info)
            except PromptTooLongError:
                if (now := await connector.describe()).context >= info.context:
                    raise
            # The context could not grow as far as expected, so cut the chat to what there is.
            return await self._ask(connector, now)

    async def _build(self, connector: "Connector", info: ModelInfo) -> BuiltPrompt:
        """Build the next request, cutting the newest results further if they leave no room."""
        tools = tuple(tool.for_model for tool in self._offer.tools)
        reader, context = FileReader(connector, self._search, self._show), ContextSizes.of(info)
        while True:
            branch = [*self._source.branch[:-1], self.message.value]
            source = replace(self._source, branch=branch, tools=tools, sight=self._sight(info))
            built = None
            if self._summaries:
                source, built, self._summary_problem = await self._summaries.for_reply(
                    source, context, connector, self._show
                )
            if not built or built.too_long:
                built = await build(source, context, connector.count_tokens, reader)
            fits = built.selection.tokens <= prompt_budget(built.selection.request, info.context)
            if fits or (shorter := list(map(halved, self._steps.calls))) == self._steps.calls:
                return built
            self._steps.calls = shorter
            self._show_steps()

    async def _ask(self, connector: "Connector", info: ModelInfo) -> FinishReason:
        self._show(Activity("queued"))
        built = await self._build(connector, info)
        # Moving layers off the GPU to make room loads the weights again.
        moves = info.grows and built.selection.tokens >= info.context_at_full_speed
        self._show(Activity("loading" if moves else "queued"))
        earlier = self.message.value.report or ReplyReport()
        self._report = ReplyReport(
            context=info.context,
            messages_sent=built.selection.sent,
            messages_left_out=built.selection.left_out,
            messages_summarised=built.selection.summarised,
            summary_problem=self._summary_problem if built.selection.left_out else "",
            first_sent=built.selection.first_sent,
            thinking=self._source.settings.thinking,
            thinking_seconds=earlier.thinking_seconds,
            completion_tokens=earlier.completion_tokens,
            coverage=built.coverage,
            tools=tuple(tool.name for tool in self._offer.tools),
            images_sent=built.selection.images,
            images_unseen=built.selection.images_unseen,
            tool_problems=self._offer.problems,
            made_to_answer=built.selection.request.tool_choice == "none",
        )
        async with await connector.submit(built.selection.request) as generation:
            on_every_core = usable_cores() >= (os.cpu_count() or 1)
            if self._gather and info.gpu_layers < info.layers and on_every_core:
                generation.gather_seconds = GATHER_SECONDS
            self._generation = generation
            stop_watching = connector.status.model.listen(self._show_reloading)
            try:
                async for event in generation:
                    self._take(event)
            finally:
                stop_watching()
                self._generation = None
            assert isinstance(generation.final, Finished)
            return generation.final.reason

    def _take(self, event: Event) -> None:
        match event:
            case Started() if self._running:
                self._steps.begin_request()
                self.prompt.set(event.prompt)
                self._record(
                    prompt_tokens=event.prompt_tokens,
                    cached_tokens=event.cached_tokens,
                    sampling=event.sampling,
                )
                self._show(Activity("reading", event.cached_tokens / max(event.prompt_tokens, 1)))
            case PromptProgress():
                self._show(Activity("reading", event.done / max(event.total, 1)))
            case Text() if self._running:
                self._steps.add_text(event)
                if event.answer or self._steps.thinking:
                    self._show(Activity("thinking" if self._steps.thinking else "writing"))
                self._show_steps()
            case CallStarted() | CallArguments() | CallEnded() if self._running:
                self._steps.add_to_call(event)
                call = self._steps.calls[-1]
                if self._runner and isinstance(event, CallStarted):
                    call = self._runner.described(call)
                self._show_call(-1, call)
            case Finished() if self._report.prompt_tokens:
                self._steps.end_reasoning()
                self._show_steps()
                self._record(
                    prompt_tokens=event.prompt_tokens or self._report.prompt_tokens,
                    cached_tokens=event.cached_tokens or self._report.cached_tokens,
                    completion_tokens=self._report.completion_tokens + event.completion_tokens,
                    first_token_seconds=event.first_token_seconds,
                    tokens_per_second=event.tokens_per_second,
                )
            case Failed():
                raise event.failure.exception()

    def _show_call(self, index: int, call: CallStep) -> None:
        self._steps.calls[index] = call
        self._show(Activity("asking" if call.state == "asking" else "calling"))
        self._show_steps()

    def _show_steps(self) -> None:
        if self._running:
            self._change(steps=self._steps.all)
            if self._steps.thinking_seconds != self._report.thinking_seconds:
                self._record(thinking_seconds=self._steps.thinking_seconds)

    def _record(self, **values: Any) -> None:
        self._report = replace(self._report, **values)
        self._change(report=self._report)

    def _change(self, **values: Any) -> None:
        self.message.set(replace(self.message.value, **values))

    def _show_loading(self, progress: float) -> None:
        if not self._loaded:
            self._show(Activity("loading", progress))

    def _show_reloading(self, model: ModelState) -> None:
        now = self.activity.value
        if model.reload_progress is not None:
            self._show(Activity("loading", model.reload_progress))
        elif now and now.phase == "loading" and now.progress is not None:
            self._show(Activity("queued"))

    def _show(self, activity: Activity) -> None:
        if self._running:
            self.activity.set(activity)

    def _end(self, state: MessageState, problem: Problem | None = None) -> None:
        if self._running:
            self._steps.end_reasoning()
            self._show_steps()
            steps = with_calls_ended(self._steps.all, "stopped")
            self._change(steps=steps, state=state, problem=problem)
            self.activity.set(None)
