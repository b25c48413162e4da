"""One request inside the engine: its tokens, its text and its timings."""

import secrets
import time
from collections.abc import Callable
from concurrent.futures import Future

from msgspec.structs import replace

from inglenook_engine.batching.cache import Slot
from inglenook_engine.batching.logprobs import AnswerLogprobs
from inglenook_engine.batching.model import Model, Sampler
from inglenook_engine.batching.speculation import Drafter
from inglenook_engine.events import Event, Finished, FinishReason, Started, Text
from inglenook_engine.messages import Submit
from inglenook_engine.text.prompt import Prompt
from inglenook_engine.text.reply import ReplyText

REWRITTEN_TAIL = 8
"""Templates may write this many of a prompt's last tokens differently in the next turn."""
DRAFT_TAIL = 16
"""The same for a prompt that ends in a message still being typed."""
Aside = Callable[[Callable[[], Sampler]], Future[Sampler]]
"""Makes a sampler on another thread."""


class Job:
    def __init__(self, submit: Submit, prompt: Prompt, model: Model) -> None:
        self.ticket, self.request, self.ahead = submit.ticket, submit.request, submit.ahead
        self.priority = submit.priority
        self.tokens = list(prompt.tokens)
        """The prompt, then the reply."""
        self.anchor = max(0, len(self.tokens) - (DRAFT_TAIL if self.ahead else REWRITTEN_TAIL))
        self.landmarks = {self.anchor} if model.traits.memory == "recurrent" else set()
        """Where a recurrent model pauses for a checkpoint."""
        self.slot: Slot | None = None
        self.drafter = Drafter(self.tokens)
        self.events: list[Event] = []
        """Not yet reported."""
        self.reason: FinishReason | None = None
        self.written = 0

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
        self.most = min(self._sampling.max_tokens or room, room)
        self._text = ReplyText(model.vocabulary, prompt, self.request)
        self._sampler: Sampler | None = None
        self._coming: Future[Sampler] | None = None
        self._logprobs = AnswerLogprobs()
        self._submitted = submit.time
        self._started: float | None = None
        self._first_token: float | None = None
        self._last_token = 0.0

    @property
    def unread(self) -> int:
        return len(self.tokens) - len(self.slot.tokens if self.slot else ())

    @property
    def writing(self) -> bool:
        return self.written > 0 and self.unread == 1

    @property
    def ready(self) -> bool:
        return not self._coming or self._coming.done()

    def chunk_limit(self) -> int:
        """The most tokens that the next prefill chunk may have."""
        ends = {len(self.tokens), *self.landmarks}
        if self.repeatable and not self.ahead:
            # Decode the last token apart from the rest, as happens when the prompt is cached.
            ends.add(len(self.tokens) - 1)
        position = len(self.tokens) - self.unread
        return min(end for end in ends if end > position) - position

    def prepare_aside(self, aside: Aside) -> None:
        """A grammar can take seconds to make, and the other replies must not wait for it."""
        if not self.ahead and self.request.json_schema is not None:
            self._coming = aside(self._make_sampler)

    def prepare(self) -> None:
        """A request can still be refused here, so this comes before it takes a chat's slot."""
        if not self.ahead and not self._sampler:
            coming, self._coming = self._coming, None
            self._sampler = coming.result() if coming else self._make_sampler()

    def start(self, slot: Slot) -> None:
        """Called again if the job had to give its slot up for a while."""
        self.slot = slot
        slot.anchor, slot.ahead = self.anchor, self.ahead
        slot.settled = min(slot.settled, len(slot.tokens)) if self.ahead else self.anchor
        if self._started is None:
            self._started = time.monotonic()
            started = Started(self._prompt.text, len(self.tokens), len(slot.tokens), self._sampling)
            if not self.ahead:
                self.events.append(started)

    def write(self, row: int) -> int:
        """Sample the next token from that row of the batch, and add it to the reply."""
        assert self._sampler
        token = self._sampler.sample(row)
        self._last_token = time.monotonic()
        self._first_token = self._first_token or self._last_token
        self.tokens.append(token)
        self.written += 1
        if self._model.vocabulary.is_end(token):
            self.reason = "stop"
            return token
        if self.request.logprobs is not None:
            self._logprobs.waiting.append(self._sampler.logprob(token, self.request.logprobs))
        self._say(self._text.feed(token))
        if self._text.stopped:
            self.reason = "stop"
        elif self.written >= self.most:
            self.reason = "length"
        return token

    def close(self) -> None:
        """Give up the text that was held back, and the sampler."""
        if self._coming and not self._coming.cancel():
            self._coming.add_done_callback(_close_when_made)
        if self._sampler:
            self._sampler.close()
            self._sampler = None
        if self.written:
            self._say(self._text.flush())

    def finished(self, reason: FinishReason) -> Finished:
        def since_submission(moment: float | None) -> float | None:
            return None if moment is None else moment - self._submitted

        writing = self._last_token - (self._first_token or 0)
        return Finished(
            reason,
            completion_tokens=self.written,
            queue_seconds=since_submission(self._started),
            first_token_seconds=since_submission(self._first_token),
            tokens_per_second=(self.written - 1) / writing if writing else None,
        )

    def _make_sampler(self) -> Sampler:
        return self._model.sampler(self.request, self._sampling, self._prompt)

    def _say(self, text: Text) -> None:
        if text.answer or text.reasoning:
            self.events.append(self._logprobs.attach(text) if self._logprobs.waiting else text)


def _close_when_made(made: Future[Sampler]) -> None:
    if not made.exception():
        made.result().close()
