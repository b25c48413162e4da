"""Adds a draft to a step when that is expected to pay, and takes back the wrong part of it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache

from inglenook_engine.batching.model import FollowedReply, Model, Predictor
from inglenook_engine.batching.prompt_cache import PromptCache
from inglenook_engine.batching.request_state import RequestState
from inglenook_engine.batching.scheduler import ScheduledChunk
from inglenook_engine.drafting.costs import CostMeter, DraftCosts
from inglenook_engine.drafting.drafter import Drafter
from inglenook_engine.drafting.length import Pricing
from inglenook_engine.drafting.neural import NeuralDrafter
from inglenook_engine.drafting.ngrams import NgramDrafter
from inglenook_engine.log import log

_LEAST_GAIN = 1.04
"""Chances and costs are estimates, so a smaller expected speed-up is not worth the risk."""
_SHORTEST_HORIZON = 12
_WORTH = 0.7
"""The share of this step's expected speed-up that later steps are expected to keep."""
_STEPS_REMEMBERED = 16_384


@dataclass
class _Draft:
    drafter: Drafter
    guessed: list[int] = field(default_factory=list)
    length: int = 0
    """How many of the guesses the step verifies."""
    snapshot: bytearray | None = None


class Speculator:
    def __init__(self, model: Model, cache: PromptCache) -> None:
        self._model, self._cache = model, cache
        self._modelled = model.capabilities.draft_costs
        self._meter = CostMeter(self._modelled)
        self._first_measured = lru_cache(_STEPS_REMEMBERED)(lambda *_: self._measured_costs())
        """By a prompt's hash and a position in its reply, the costs when that was first written."""
        self._prompt_hash = 0
        self._state: RequestState | None = None
        """The request that the drafters follow."""
        self._ngrams = NgramDrafter([])
        self._neural: NeuralDrafter | None = None
        self._following: tuple[Predictor | None, FollowedReply] | None = None
        self._draft: _Draft | None = None

    def extend(self, item: ScheduledChunk) -> ScheduledChunk:
        """Add a draft, if one is worth it, to the one token of the only running request."""
        state, slot, chunk = item
        self._follow(state)
        self._draft = None
        capabilities = self._model.capabilities
        if not (costs := self._costs(state)):
            return item
        most = min(
            capabilities.max_outputs - 1,
            state.max_tokens - state.generated - 1,
            self._model.info.allocated_context - len(state.tokens),
        )
        rewinds = capabilities.rollback if capabilities.memory == "recurrent" else most
        with self._optional():
            self._draft = self._make_draft(state, Pricing(costs, rewinds), most)
        if not (draft := self._draft) or not draft.length:
            return item
        if draft.length > rewinds:
            began = time.perf_counter()
            draft.snapshot = self._model.save(slot.sequence, partial=True)
            self._meter.record("snapshot", time.perf_counter() - began)
        tokens = [*chunk.tokens, *draft.guessed[: draft.length]]
        return item._replace(chunk=chunk._replace(tokens=tokens, outputs=len(tokens)))

    def decoded(self, batch: list[ScheduledChunk], seconds: float) -> None:
        """Call this after each batch that was decoded, before the next."""
        if len(batch) == 1 and batch[0].state.decoding:
            self._meter.record(len(batch[0].chunk.tokens), seconds)
        if predictor := self._model.predictor:
            with self._optional():
                predictor.observe([item.chunk for item in batch])

    def settle(self, item: ScheduledChunk, accepted: int) -> None:
        """After sampling, remove the wrong guesses from the KV cache, and tell their drafter."""
        state, slot, chunk = item
        draft, self._draft = self._draft, None
        if not draft or state is not self._state or not draft.guessed:
            return
        # The token sampled last also checks the first guess that was left out of the batch.
        one_more = draft.guessed[accepted : accepted + 1] == state.tokens[-1:]
        checked = min(len(draft.guessed), draft.length + 1)
        draft.drafter.record(checked, accepted + one_more)
        if accepted < draft.length:
            keep = chunk.position if draft.snapshot else len(state.tokens) - 1
            model, sequence = self._model, slot.sequence
            restored = not draft.snapshot or model.restore(sequence, draft.snapshot, partial=True)
            if restored and model.rewind(sequence, keep - chunk.lag):
                del slot.tokens[keep:]
            else:
                self._cache.repair(slot, keep)

    def discard(self) -> None:
        """The batch was not decoded, so its draft shows nothing."""
        self._draft = None

    def _costs(self, state: RequestState) -> DraftCosts | None:
        """The costs to choose this step's draft by, or None if it is to have none."""
        if state.request.sampling.seed is not None:
            return self._modelled
        if state.repeatable:
            # A greedy request that is sent again gets the same drafts, and so the same rounding.
            return self._first_measured(self._prompt_hash, state.generated)
        return self._measured_costs()

    def _measured_costs(self) -> DraftCosts | None:
        return None if self._meter.needs_plain_step else self._meter.costs()

    def _follow(self, state: RequestState) -> None:
        """Start afresh for a new request, and for a model whose context was made again."""
        assert state.slot
        if self._model.capabilities.draft_costs != self._modelled:
            self._modelled = self._model.capabilities.draft_costs
            self._meter = CostMeter(self._modelled)
        predictor = self._model.predictor
        prompt = len(state.tokens) - state.generated
        reply = FollowedReply(state.tokens, prompt, state.slot.sequence, state.repeatable)
        if state is not self._state:
            self._state, self._ngrams, self._following = state, NgramDrafter(state.tokens), None
            self._prompt_hash = hash(tuple(state.tokens[:prompt]))
        if (predictor, reply) != self._following:
            self._following = (predictor, reply)
            with self._optional():
                self._neural = NeuralDrafter(predictor, reply) if predictor else None

    def _make_draft(self, state: RequestState, pricing: Pricing, most: int) -> _Draft | None:
        drafters: list[Drafter] = [self._ngrams, *([self._neural] if self._neural else [])]
        speeds = {drafter: pricing.speed(drafter, most) for drafter in drafters}
        # A reply is expected to go on for about as long as it has gone on.
        horizon = min(max(state.generated, _SHORTEST_HORIZON), state.max_tokens - state.generated)
        for drafter in sorted(drafters, key=speeds.__getitem__, reverse=True):
            if (speed := speeds[drafter]) < _LEAST_GAIN:
                break
            if backlog := drafter.backlog():
                if backlog * pricing.costs.read > horizon * (1 - 1 / speed):
                    continue
                # One part in each step, so that the reply never stalls for long.
                began = time.perf_counter()
                if read := drafter.catch_up():
                    self._meter.record("read", (time.perf_counter() - began) / read)
                if drafter.backlog():
                    continue
            began = time.perf_counter()
            draft = _Draft(drafter, *pricing.draft(drafter, most, 1 + _WORTH * (speed - 1)))
            if draft.guessed and not drafter.free:
                self._meter.record("guess", (time.perf_counter() - began) / len(draft.guessed))
            return draft
        return None

    @contextmanager
    def _optional(self) -> Iterator[None]:
        """A predictor that fails is dropped, and the reply goes on without it."""
        try:
            yield
        except Exception as error:
            log.exception("drafting failed")
            self._neural = None
            self._model.drop_predictor(str(error))
