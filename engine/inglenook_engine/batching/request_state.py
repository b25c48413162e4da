"""One request inside the engine: its tokens, its text and its timings."""

import secrets
from collections.abc import Callable
from concurrent.futures import Future
from typing import Protocol, TypeVar

from msgspec.structs import replace

from inglenook_engine.batching.logprobs import AnswerLogprobs
from inglenook_engine.batching.model import Model, Sampler
from inglenook_engine.batching.prompt_cache import Slot
from inglenook_engine.events import (
    CallEnded,
    CallEvent,
    Event,
    Finished,
    FinishReason,
    Started,
    Text,
)
from inglenook_engine.images.spans import TileSpan, after_span
from inglenook_engine.images.vision import EncodedTile
from inglenook_engine.protocol import Submit
from inglenook_engine.reply_timer import ReplyTimer
from inglenook_engine.text.detokenizer import Detokenizer
from inglenook_engine.text.prompt import Prompt
from inglenook_engine.text.tool_calls.detokenizer import CallDetokenizer
from inglenook_engine.text.tool_calls.requests import callable_tools

REWRITTEN_TAIL = 8
"""A template may render this many of a prompt's last tokens differently in the next turn."""
TYPED_TAIL = 16
"""How many of a prompt's last tokens may change when it ends in a message still being typed."""
EDITED_TAIL = 512
"""A long prompt gets a second checkpoint this far from its end, for edits of its question."""
_WORTH_A_CHECKPOINT = 128
"""A shared prefix of fewer tokens than this is cheap to prefill again."""
_CELLS_AHEAD = 64
"""The context grows this many tokens before a reply reaches its end, to leave room for a draft."""
T = TypeVar("T")


class Executor(Protocol):
    def __call__(self, function: Callable[[], T], /) -> Future[T]:
        """Run a slow function on another thread, and wake the engine's when it ends."""


class RequestState:
    def __init__(self, submit: Submit, prompt: Prompt, model: Model) -> None:
        self.ticket, self.request = submit.ticket, submit.request
        self.prefill_only, self.priority = submit.prefill_only, submit.priority
        self.tokens = list(prompt.tokens)
        """The prompt, then the reply."""
        tail = TYPED_TAIL if self.prefill_only else REWRITTEN_TAIL
        self.anchor = after_span(self.tokens, max(0, len(self.tokens) - tail))
        """How many of the prompt's tokens the chat's next prompt is expected to start with."""
        self.checkpoint_positions = set() if model.capabilities.memory == "plain" else {self.anchor}
        """The positions at which the prefill pauses to take a checkpoint."""
        if self.checkpoint_positions and prompt.spans:
            # So that another question about the last image need not read that again.
            self.checkpoint_positions.add(prompt.spans[-1].end)
        if self.checkpoint_positions and prompt.shared >= _WORTH_A_CHECKPOINT:
            self.checkpoint_positions.add(prompt.shared)
        self.tile: EncodedTile | None = None
        """The embeddings of `span`, once they are ready."""
        self.slot: Slot | None = None
        self.events: list[Event] = []
        """Events that the engine has not yet passed on."""
        self.finish_reason: FinishReason | None = None
        self.generated = 0
        self._reasoning_tokens = 0

        self._model = model
        self._prompt = prompt
        self._sampling = self.request.sampling.over(model.info.sampling)
        self.repeatable = self._sampling.seed is not None or self._sampling.temperature == 0
        """Whether the caller can expect the same reply again.

        llama.cpp's rounding depends on the size of the batch. So the batches that produce such a
        reply must not depend on measured time, or on whether its prompt was cached.
        """
        if self._sampling.seed is None:
            self._sampling = replace(self._sampling, seed=secrets.randbelow(2**31))
        room = model.info.context - len(self.tokens)
        self.max_tokens = min(self._sampling.max_tokens or room, room)
        kind = CallDetokenizer if callable_tools(self.request) else Detokenizer
        self._flushed = self._called = False
        self._detokenizer = kind(model.vocabulary, prompt, self.request)
        self._sampler: Sampler | None = None
        self._sampler_future: Future[Sampler] | None = None
        self._logprobs = AnswerLogprobs()
        self._timer = ReplyTimer(submit.time)

    @property
    def pending(self) -> int:
        """How many of `tokens` are not yet in the KV cache."""
        return len(self.tokens) - len(self.slot.tokens if self.slot else ())

    @property
    def next_span(self) -> TileSpan | None:
        """The first span that is not yet wholly in the KV cache."""
        read = len(self.tokens) - self.pending
        return next((span for span in self._prompt.spans if span.end > read), None)

    @property
    def span(self) -> TileSpan | None:
        """The span that the prefill has reached, if the next cell is an image's."""
        span = self.next_span
        return span if span and span.start <= len(self.tokens) - self.pending else None

    @property
    def lag(self) -> int:
        """How many fewer positions than cells the spans in the KV cache have."""
        read = len(self.tokens) - self.pending
        tiles = (span.tile for span in self._prompt.spans if span.end <= read)
        return sum(tile.cells - tile.positions for tile in tiles)

    @property
    def cells_needed(self) -> int:
        """How large the KV cache must be for its next steps."""
        left = 0 if self.prefill_only else self.max_tokens - self.generated
        return len(self.tokens) + min(left, _CELLS_AHEAD)

    @property
    def decoding(self) -> bool:
        """Whether its prefill is over, so that each step generates a token."""
        return self.generated > 0 and self.pending == 1

    @property
    def ready(self) -> bool:
        return not self._sampler_future or self._sampler_future.done()

    def limit_to(self, cells: int) -> None:
        """End the reply when it and the prompt have `cells` tokens."""
        self.max_tokens = min(self.max_tokens, cells - len(self._prompt.tokens))

    def chunk_limit(self) -> int:
        """The most tokens that the next prefill chunk may have."""
        ends = {len(self.tokens), *self.checkpoint_positions}
        if span := self.next_span:
            ends |= {span.start, span.end}
        if self.repeatable and not self.prefill_only and not self.generated:
            # Decode the last token apart from the rest, as happens when the prompt is cached.
            ends.add(len(self.tokens) - 1)
        position = len(self.tokens) - self.pending
        return min(end for end in ends if end > position) - position

    def make_sampler_in_background(self, executor: Executor) -> None:
        """A grammar can take seconds to compile, and other replies must not wait for it."""
        has_grammar = self.request.json_schema is not None or self._prompt.call_format
        if not self.prefill_only and has_grammar:
            self._sampler_future = executor(self._make_sampler)

    def ensure_sampler(self) -> None:
        """Make or collect the sampler. A bad schema raises here, so call this before `start`."""
        if not self.prefill_only and not self._sampler:
            future, self._sampler_future = self._sampler_future, None
            self._sampler = future.result() if future else self._make_sampler()

    def start(self, slot: Slot) -> None:
        """Begin to run in `slot`. Called again when a suspended request resumes."""
        self.slot = slot
        slot.anchor, slot.prefill_only = self.anchor, self.prefill_only
        slot.settled = min(slot.settled, len(slot.tokens)) if self.prefill_only else self.anchor
        if self._timer.queue_seconds is None:
            self._timer.started()
            started = Started(self._prompt.text, len(self.tokens), len(slot.tokens), self._sampling)
            if not self.prefill_only:
                self.events.append(started)

    def sample(self, row: int) -> int:
        """Sample the next token from that row of the batch, and add it to the reply."""
        assert self._sampler
        token = self._sampler.sample(row)
        self._timer.token()
        self.tokens.append(token)
        self.generated += 1
        if self._model.vocabulary.is_end(token):
            self._flush(cut=False)
            self.finish_reason = "tool_calls" if self._called else "stop"
            return token
        if self.request.logprobs is not None:
            self._logprobs.waiting.append(self._sampler.logprob(token, self.request.logprobs))
        self._emit(self._detokenizer.events(token))
        if self._detokenizer.stopped:
            self.finish_reason = "tool_calls" if self._called else "stop"
        elif self.generated >= self.max_tokens:
            self.finish_reason = "length"
        return token

    def close(self) -> None:
        """Free the sampler, and emit any text that was held back."""
        if self._sampler_future and not self._sampler_future.cancel():
            self._sampler_future.add_done_callback(_close_when_made)
        if self._sampler:
            self._sampler.close()
            self._sampler = None
        if self.generated:
            self._flush(cut=True)

    def finished(self, finish_reason: FinishReason) -> Finished:
        return replace(
            self._timer.finished(finish_reason, self.generated),
            reasoning_tokens=self._reasoning_tokens,
            stop_string=self._detokenizer.stop_string,
        )

    def _make_sampler(self) -> Sampler:
        return self._model.sampler(self.request, self._sampling, self._prompt)

    def _flush(self, cut: bool) -> None:
        if not self._flushed:
            self._flushed = True
            self._emit(self._detokenizer.last_events(cut))

    def _emit(self, events: list[Text | CallEvent]) -> None:
        logprobs = self._logprobs
        for event in events:
            if not isinstance(event, Text):
                logprobs.waiting.clear()  # They belong to the answer's tokens alone.
                self._called |= isinstance(event, CallEnded) and event.complete
                self.events.append(event)
            elif event.answer or event.reasoning:
                if event.reasoning:
                    self._reasoning_tokens = self.generated
                self.events.append(logprobs.attach(event) if logprobs.waiting else event)


def _close_when_made(made: Future[Sampler]) -> None:
    if not made.exception():
        made.result().close()
