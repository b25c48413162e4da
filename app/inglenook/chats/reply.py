"""Writing one reply: load the model, choose the prompt, and follow the engine's events."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from inglenook.chats.briefing import Briefing, Load
from inglenook.chats.records import (
    Activity,
    ChatSettings,
    Message,
    MessageState,
    Problem,
    ReplyReport,
)
from inglenook.chats.workspace import Workspace
from inglenook.models.library import MissingModelError
from inglenook_engine.cores import usable_cores
from inglenook_engine.errors import (
    InglenookError,
    PromptTooLongError,
    RefusedError,
    UnavailableError,
)
from inglenook_engine.events import Event, Failed, Finished, PromptProgress, Started, Text
from inglenook_engine.log import log
from inglenook_engine.requests import Request

if TYPE_CHECKING:
    from inglenook_engine.connector import Connector
    from inglenook_engine.generation import Generation


GATHER_SECONDS = 0.2
"""A model waits for its slowest thread, so with no CPU to spare it loses the time of drawing."""
_STATES: dict[str, MessageState] = {"stop": "complete", "length": "length", "cancelled": "stopped"}


class Owner(Struct, frozen=True):
    """How a reply tells its chat."""

    changed: Callable[..., None]
    """Takes new values for the message's fields."""
    active: Callable[[Activity | None], None]
    prompted: Callable[[str], None]
    load: Load


class Reply:
    """Writes into the last message of `branch`, adding to any text that it already has."""

    def __init__(
        self,
        workspace: Workspace,
        owner: Owner,
        request: Request,
        settings: ChatSettings,
        branch: Sequence[Message],
    ) -> None:
        self.running = True
        self._workspace = workspace
        self._owner = owner
        self._request = request
        self._settings = settings
        self._branch = branch
        self._model = branch[-1].model
        self._text, self._reasoning = branch[-1].text, branch[-1].reasoning
        self._earlier = branch[-1].report or ReplyReport()
        self._report = ReplyReport()
        self._thinking_since: float | None = None
        self._generation: Generation | None = None
        self._loaded = False
        self.task = workspace.tasks.start(self._run())

    def stop(self) -> None:
        """End it at once. The task lingers only to hear the engine's figures."""
        self._end("stopped")
        if self._generation:
            self._generation.cancel()
        else:
            self.task.cancel()

    async def _run(self) -> None:
        try:
            await self._workspace.store.save()
            if self._model is None:
                raise InglenookError("No model is chosen for this chat. Choose one.")
            async with self._workspace.models.use(self._model, self._loading) as connector:
                self._loaded = True
                await self._write(connector)
        except asyncio.CancelledError:
            self._end("stopped")
            raise
        except InglenookError as error:
            self._end("failed", self._problem(error))
        except Exception as error:
            log.error("reply failed", exc_info=error)
            self._end("failed", Problem(f"The reply failed: {error!r}. Try again."))
        finally:
            self._generation = None

    async def _write(self, connector: "Connector") -> None:
        self._active(Activity("queued"))
        info = await connector.describe()
        size = info.context
        count, search = connector.count_tokens, self._workspace.search
        briefing = Briefing(self._branch, self._settings, size, count, self._owner.load)
        chosen, coverage = await briefing.compose(
            connector, search, self._request.chat, self._active
        )
        self._active(Activity("queued"))
        self._report = ReplyReport(
            context=size,
            messages_sent=chosen.sent,
            messages_left_out=chosen.left_out,
            first_sent=chosen.first_sent,
            thinking=self._settings.thinking,
            thinking_seconds=self._earlier.thinking_seconds,
            coverage=coverage,
        )
        request = replace(self._request, messages=chosen.turns)
        async with await connector.submit(request) as generation:
            self._generation = generation
            if info.gpu_layers < info.layers and usable_cores() >= (os.cpu_count() or 1):
                generation.gather_seconds = GATHER_SECONDS
            async for event in generation:
                self._take(event)

    def _take(self, event: Event) -> None:
        match event:
            case Started() if self.running:
                self._owner.prompted(event.prompt)
                self._note(
                    prompt_tokens=event.prompt_tokens,
                    cached_tokens=event.cached_tokens,
                    sampling=event.sampling,
                )
                self._active(Activity("reading", event.cached_tokens / max(event.prompt_tokens, 1)))
            case PromptProgress():
                self._active(Activity("reading", event.done / max(event.total, 1)))
            case Text() if self.running:
                self._add(event)
            case Finished():
                if self._report.prompt_tokens:
                    self._note(
                        prompt_tokens=event.prompt_tokens or self._report.prompt_tokens,
                        cached_tokens=event.cached_tokens or self._report.cached_tokens,
                        completion_tokens=self._earlier.completion_tokens + event.completion_tokens,
                        first_token_seconds=event.first_token_seconds,
                        tokens_per_second=event.tokens_per_second,
                    )
                self._end(_STATES[event.reason])
            case Failed():
                raise event.failure.exception()

    def _add(self, event: Text) -> None:
        if event.reasoning and self._thinking_since is None:
            self._thinking_since = time.monotonic()
        if event.answer:
            self._stop_thinking()
        self._text += event.answer
        self._reasoning += event.reasoning
        self._active(Activity("writing" if self._text else "thinking"))
        self._owner.changed(text=self._text, reasoning=self._reasoning)

    def _stop_thinking(self) -> None:
        if self._thinking_since is not None:
            seconds, self._thinking_since = time.monotonic() - self._thinking_since, None
            self._note(thinking_seconds=(self._report.thinking_seconds or 0) + seconds)

    def _note(self, **values: Any) -> None:
        self._report = replace(self._report, **values)
        self._owner.changed(report=self._report)

    def _loading(self, progress: float) -> None:
        if not self._loaded:
            self._active(Activity("loading", progress))

    def _active(self, activity: Activity) -> None:
        if self.running:
            self._owner.active(activity)

    def _end(self, state: MessageState, problem: Problem | None = None) -> None:
        if self.running:
            self.running = False
            self._stop_thinking()
            self._owner.changed(state=state, problem=problem)
            self._owner.active(None)

    def _problem(self, error: InglenookError) -> Problem:
        if isinstance(error, PromptTooLongError):
            remote = self._workspace.models.remote.named(self._model)
            return Problem(str(error), "choose_model" if remote else "raise_context")
        if isinstance(error, UnavailableError) and self._model:
            on_gpu = self._workspace.models.crashed_on_gpu(self._model)
            return Problem(str(error), "use_cpu" if on_gpu else "retry")
        if self._loaded or isinstance(error, RefusedError):
            return Problem(str(error), "retry")
        if isinstance(error, MissingModelError):
            gone = "It may have been deleted, or be on a drive that is not connected."
            return Problem(f"{self._model} is not on this computer. {gone}", "choose_model")
        return Problem(str(error), "choose_model")
