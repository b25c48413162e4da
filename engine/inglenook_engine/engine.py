"""The synchronous engine: add requests, then step until they end."""

import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Literal, NamedTuple

from msgspec.structs import replace

from inglenook_engine.batching.growth import ContextGrower, read_ahead_limit
from inglenook_engine.batching.interrupts import Interrupts
from inglenook_engine.batching.model import Model
from inglenook_engine.batching.prompt_cache import PromptCache
from inglenook_engine.batching.request_state import Executor, RequestState
from inglenook_engine.batching.scheduler import ScheduledChunk, Scheduler
from inglenook_engine.drafting.speculator import Speculator
from inglenook_engine.errors import Failure, PromptTooLongError
from inglenook_engine.events import Failed, Final, Finished, PromptProgress
from inglenook_engine.images.encoder import TileEncoder
from inglenook_engine.options import DiskCache, LiveSettings, ModelInfo
from inglenook_engine.protocol import RequestEvent, Submit
from inglenook_engine.requests import Request
from inglenook_engine.text.prompt import PromptRenderer
from inglenook_engine.thread_tuner import ThreadTuner

_LONG_CHUNK = 64
_READ_AHEAD_GRACE = 1.0
"""Seconds for which a cancelled read-ahead's tile goes on encoding, since Send often follows."""


class _Held(NamedTuple):
    """A request that waits for the projector to load."""

    submit: Submit
    executor: Executor
    loading: Future[None]


class Engine:
    def __init__(
        self,
        model: Model,
        disk_cache: DiskCache | None = None,
        wake: Callable[[], object] | None = None,
        on_growth: Callable[[], object] = lambda: None,
    ) -> None:
        """`wake` is called when a tile has been encoded. Without it, a step waits for the tile.
        `on_growth` is called before the context is replaced.
        """
        self._renderer = PromptRenderer(model.vocabulary, model.template, model.vision)
        self._encoder = TileEncoder(model.vision, wake)
        self._held: dict[int, _Held] = {}
        self._described: ModelInfo | None = None
        self.interrupts = Interrupts(model)
        self._model = model
        self._cache = PromptCache(model, disk_cache)
        self._scheduler = Scheduler(self._cache, model.capabilities, model.info.allocated_context)
        self._grower = ContextGrower(model, self._scheduler, self._cache, on_growth)
        self._threads = ThreadTuner()
        self._speculator = Speculator(model, self._cache)
        self._requests: dict[int, RequestState] = {}
        self._reports: list[RequestEvent] = []

    @property
    def info(self) -> ModelInfo:
        """The same object, until the model's own description changes."""
        if self._described is not (own := self._model.info):
            notes = (*own.notes, *self._renderer.notes)
            self._info = replace(own, notes=notes, **self._renderer.abilities._asdict())
            self._described = own
        return self._info

    @property
    def busy(self) -> bool:
        """Whether a step has work to do."""
        loaded = any(held.loading.done() for held in self._held.values())
        return loaded or any(state.ready for state in self._requests.values())

    @property
    def has_waiting(self) -> bool:
        """Whether any request has yet to start."""
        return bool(self._held or self._scheduler.waiting)

    def configure(self, settings: LiveSettings, models: int = 1) -> None:
        """Apply the settings. `models` is how many are working at once, and share the CPU."""
        self._scheduler.settings = settings
        self._threads.configure(settings.threads, models)
        self._model.set_threads(self._threads.usual)
        if self._model.vision:
            self._model.vision.threads = self._threads.usual

    def reserve(self, others: Mapping[str, int]) -> None:
        self._model.reserve(others)

    def count_tokens(self, request: Request) -> int:
        """The length of the request's prompt. Unlike the other methods, it is thread-safe."""
        return len(self._renderer.build(request, None).tokens)

    def add(self, submit: Submit, executor: Executor | None = None) -> None:
        self.interrupts.added(submit.ticket)
        vision, turns = self._model.vision, submit.request.messages
        if executor and vision and not vision.loaded and any(turn.images for turn in turns):
            earlier = next(iter(self._held.values()), None)
            loading = earlier.loading if earlier else executor(vision.load)
            self._held[submit.ticket] = _Held(submit, executor, loading)
        else:
            self._add(submit, executor)

    def _add(self, submit: Submit, executor: Executor | None) -> None:
        try:
            limit = read_ahead_limit(self.info) if submit.prefill_only else self.info.context
            prompt = self._renderer.build(submit.request, limit)
            state = RequestState(submit, prompt, self._model)
            if executor:
                state.make_sampler_in_background(executor)
        except Exception as error:
            self._reports.append(RequestEvent(submit.ticket, Failed(Failure.of(error))))
            return
        for other in list(self._requests.values()):
            if other.prefill_only and other.request.chat == state.request.chat:
                self.cancel(other.ticket)
        self._requests[state.ticket] = state
        self._scheduler.add(state)

    def cancel(self, ticket: int) -> None:
        self.interrupts.cancelled(ticket)
        if state := self._requests.get(ticket):
            self._end(state, state.finished("cancelled"))
        elif self._held.pop(ticket, None):
            self._reports.append(RequestEvent(ticket, Finished("cancelled")))

    def forget(self, chat: str) -> None:
        held = (each.submit for each in self._held.values())
        requests: list[RequestState | Submit] = [*self._requests.values(), *held]
        for each in requests:
            if each.request.chat == chat:
                self.cancel(each.ticket)
        self._encoder.forget()
        self._cache.forget(chat)

    def admit(self) -> None:
        """Start the waiting requests that there is room for, growing the context if need be."""
        for ticket, (submit, executor, loading) in list(self._held.items()):
            if loading.done():
                del self._held[ticket]
                if error := loading.exception():
                    self._reports.append(RequestEvent(ticket, Failed(Failure.of(error))))
                else:
                    self._add(submit, executor)
        for too_long in self._grower.grow_for_requests():
            self._fit_to_context(too_long)
        self._grower.grow_to_run_together()
        while state := self._scheduler.next_to_start():
            self._grower.grow_to_restore(state)
            with self._isolated(state):
                self._scheduler.start(state)

    def step(self) -> bool:
        """Run the model on one batch, made from the running requests, and record the results.

        Return False if nothing can be done until a tile is encoded or a command comes.
        """
        waiting = self._fetch_tiles()
        if batch := self._scheduler.batch():
            self._run(batch)
        return bool(batch) or not waiting

    def _fetch_tiles(self) -> bool:
        """Hand out the tiles that are ready. Return whether another is being encoded."""
        wanted = [(state, span) for state in self._scheduler.prefilling() if (span := state.span)]
        # A tile can take a minute, so one that has begun is finished while any request wants it.
        wanted.sort(key=lambda each: not self._encoder.is_encoding(each[1]))
        if not (wanted and self._encoder.is_encoding(wanted[0][1])):
            self._encoder.stop()
        waiting = False
        for state, span in wanted:
            with self._isolated(state):
                state.tile = self._encoder.kept(span) if waiting else self._encoder.tile(span)
                waiting |= state.tile is None
        return waiting

    def _run(self, batch: list[ScheduledChunk]) -> None:
        speculate = self._scheduler.settings.speculate
        # A draft would slow any other running request.
        if speculate and len(self._scheduler.running) == 1 and batch[0].state.decoding:
            with self.interrupts.during(batch, drafting=True):
                batch = [self._speculator.extend(batch[0])]
        with self.interrupts.during(batch, drafting=batch[0].chunk.outputs > 1):
            began = time.perf_counter()
            outcome = self._decode(batch)
        if outcome != "done":
            self._speculator.discard()
        elif speculate:
            self._speculator.decoded(batch, time.perf_counter() - began)
        if outcome == "full":
            self._scheduler.make_room()
        elif outcome == "aborted":
            for item in batch:
                self._cache.repair(item.slot, item.chunk.position)
        else:
            rows = 0
            for item in batch:
                rows += len(item.chunk.tokens)
                with self._isolated(item.state):
                    self._record(item, rows - item.chunk.outputs)
            self._scheduler.timer.record(rows, time.perf_counter() - began)

    def take_reports(self) -> list[RequestEvent]:
        for state in self._scheduler.running:
            self._report(state)
        reports, self._reports = self._reports, []
        return reports

    def drop_requests(self) -> None:
        """End every request, flushing its held-back text. The connector sends the final events."""
        for state in list(self._requests.values()):
            self._end(state, None)

    def close(self, save: bool) -> None:
        self._encoder.close()
        self._cache.close(save)

    def _fit_to_context(self, state: RequestState) -> None:
        """The context could not grow, so the request must end where the present one does."""
        cells = self.info.allocated_context
        if len(state.tokens) < cells:
            state.limit_to(cells)
        elif state.generated:
            self._end(state, state.finished("length"))
        else:
            error = PromptTooLongError(
                f"The prompt has {len(state.tokens):,} tokens, and memory ran out for a context of "
                f"more than {cells:,}. Shorten it, close other programs, or choose a smaller model."
            )
            self._end(state, Failed(Failure.of(error)))

    def _decode(self, batch: list[ScheduledChunk]) -> Literal["done", "full", "aborted"]:
        """Run the model, on as many threads as suit the computer's load."""
        chunks = [item.chunk for item in batch]
        tokens = sum(len(chunk.tokens) for chunk in chunks)
        must_repeat = any(item.state.repeatable for item in batch)
        adapt = not (must_repeat and self._model.capabilities.threads_change_rounding)
        self._model.set_threads(self._threads.choose(tokens) if adapt else self._threads.usual)
        began = time.perf_counter()
        outcome = self._model.decode(chunks)
        if adapt and outcome == "done":
            self._threads.record(tokens, time.perf_counter() - began)
        return outcome

    def _record(self, item: ScheduledChunk, row: int) -> None:
        """Apply a decoded chunk whose logits start at `row`: sample, and verify any draft."""
        state, slot, chunk = item
        slot.tokens.extend(chunk.tokens)
        if self._model.capabilities.memory != "plain":
            self._checkpoint_if_due(item)
        if chunk.outputs:
            draft = chunk.tokens[len(chunk.tokens) - chunk.outputs + 1 :]
            accepted = 0
            while True:
                token = state.sample(row + accepted)
                if state.finish_reason or accepted == len(draft) or token != draft[accepted]:
                    break
                accepted += 1
            self._speculator.settle(item, accepted)
        elif state.prefill_only:
            state.finish_reason = None if state.pending else "stop"
        elif not state.generated:
            state.events.append(PromptProgress(len(slot.tokens), len(state.tokens)))
        if state.finish_reason:
            self._end(state, state.finished(state.finish_reason))

    def _checkpoint_if_due(self, item: ScheduledChunk) -> None:
        """Checkpoint at a planned position, or after a long chunk so that an abort loses little."""
        state, slot, chunk = item
        capabilities = self._model.capabilities
        abort_loses_state = capabilities.memory == "recurrent" and capabilities.interruptible
        if len(slot.tokens) in state.checkpoint_positions:
            unsent = state.prefill_only and len(slot.tokens) == state.anchor
            self._cache.checkpoint(slot, lasting=not unsent)
        elif abort_loses_state and len(chunk.tokens) >= _LONG_CHUNK:
            self._cache.checkpoint(slot, lasting=False)

    @contextmanager
    def _isolated(self, state: RequestState) -> Iterator[None]:
        """Turn an error into the failure of this one request, so that the others go on."""
        try:
            yield
        except Exception as error:
            if state.slot:
                self._cache.repair(state.slot, 0)
            self._end(state, Failed(Failure.of(error)))

    def _end(self, state: RequestState, final: Final | None) -> None:
        if (span := state.span) and self._encoder.is_encoding(span):
            self._encoder.stop(_READ_AHEAD_GRACE if state.prefill_only else 0)
        state.close()
        del self._requests[state.ticket]
        self._scheduler.remove(state)
        if not self.busy:
            self._threads.rest()
        state.events += [final] if final else []
        self._report(state)

    def _report(self, state: RequestState) -> None:
        self._reports += [RequestEvent(state.ticket, event) for event in state.events]
        state.events.clear()
