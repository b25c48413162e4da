"""Decides which requests run, and what goes in the next batch. It knows nothing of tensors."""

from typing import NamedTuple

from inglenook_engine.batching.model import Capabilities, Chunk
from inglenook_engine.batching.prefix import common_prefix
from inglenook_engine.batching.prompt_cache import PromptCache, Slot
from inglenook_engine.batching.request_state import EDITED_TAIL, RequestState
from inglenook_engine.batching.step_timer import StepTimer
from inglenook_engine.images.spans import after_span
from inglenook_engine.options import LiveSettings
from inglenook_engine.requests import Priority

_WORTH_SHARING = 64
"""The shortest common prefix, in tokens, that is worth waiting for or checkpointing."""


class ScheduledChunk(NamedTuple):
    state: RequestState
    slot: Slot
    chunk: Chunk


class Scheduler:
    def __init__(self, cache: PromptCache, capabilities: Capabilities, cells: int) -> None:
        self.settings = LiveSettings()
        self.timer = StepTimer(capabilities)
        self.waiting: list[RequestState] = []
        self.running: list[RequestState] = []
        self._cache = cache
        self._capabilities = capabilities
        self._recurrent = capabilities.memory == "recurrent"
        self.cells = cells
        """The size of the KV cache."""
        self._full_at: Priority | None = None
        """Set when the KV cache fills. Until a request ends, only more urgent ones may start."""
        self._image_went_last = False

    def add(self, state: RequestState) -> None:
        self.waiting.append(state)
        self.waiting.sort(key=_rank)

    def remove(self, state: RequestState) -> None:
        if state.slot:
            self._full_at = None
            self._cache.release(state.slot)
            self.running.remove(state)
            state.slot = None
        else:
            self.waiting.remove(state)

    def next_to_start(self) -> RequestState | None:
        """The waiting request to start now, if any. Less urgent ones are suspended for it."""
        for state in [state for state in self.waiting if state.ready]:
            if state.priority == Priority.BACKGROUND and self.running:
                return None
            if self._prefix_is_coming(state):
                continue
            while self.running:
                last = max(self.running, key=_rank)
                if last.priority != Priority.BACKGROUND and self._has_room(state):
                    break
                if last.priority <= state.priority:
                    return None
                self._suspend(last)
            return state
        return None

    def start(self, state: RequestState) -> None:
        state.ensure_sampler()
        memory = self._capabilities.memory
        shared = self._cache.longest_shared(state.tokens) if memory != "plain" else 0
        # The last token is always decoded, since its logits are not kept. A sliding window that was
        # read ahead steps back to the anchor, where the retry and the next turn need a checkpoint.
        to_anchor = memory == "window" and not (state.prefill_only or state.generated)
        slot = self._cache.take(
            state.tokens[: state.anchor if to_anchor else -1], state.request.chat
        )
        self.waiting.remove(state)
        self.running.append(state)
        state.start(slot)
        if not state.prefill_only and len(slot.tokens) + _WORTH_SHARING < shared < state.anchor:
            # Other chats share this prefix.
            state.checkpoint_positions.add(after_span(state.tokens, shared))
        if memory != "plain" and len(slot.tokens) + 2 * EDITED_TAIL < state.anchor:
            state.checkpoint_positions.add(after_span(state.tokens, state.anchor - EDITED_TAIL))
        if to_anchor and len(slot.tokens) == state.anchor:
            self._cache.checkpoint(slot, lasting=True)

    def cells_wanted(self) -> int:
        """The cells for all the requests that the settings let run at once."""
        urgent = [state for state in self.waiting if state.priority != Priority.BACKGROUND]
        states = [state for state in self.running if state.priority != Priority.BACKGROUND]
        states = [*states, *urgent][: self._most_running]
        unshared = sum(state.cells_needed for state in states)
        if unshared <= self.cells:
            return unshared
        return unshared - sum(len(state.tokens) for state in states) + _cells_of(states)

    @property
    def _most_running(self) -> int:
        return min(self.settings.replies_at_once, self._capabilities.max_sequences)

    def make_room(self) -> None:
        """The KV cache is full: evict an idle chat, or else suspend the least urgent request."""
        if not self._cache.evict_one():
            if len(self.running) == 1:
                raise RuntimeError("the cache is full, though it holds less than the context")
            last = max(self.running, key=_rank)
            self._suspend(last)
            self._cache.evict_one()
            self._full_at = last.priority

    def prefilling(self) -> list[RequestState]:
        """The running requests that have more of their prompts to read, the first served first."""
        prefilling = (state for state in self.running if not state.decoding)
        return sorted(prefilling, key=lambda state: (state.priority, state.pending))

    def batch(self) -> list[ScheduledChunk]:
        """A token for each decoding request, then prefill chunks as time allows.

        An image's cells are a batch of their own, which takes turns with the replies' tokens.
        """
        decoding = [state for state in self.running if state.decoding]
        room = self.timer.chunk_size(while_decoding=bool(decoding)) - len(decoding)
        prefilling = [state for state in self.prefilling() if state.tile or not state.span]
        replies_turn, self._image_went_last = decoding and self._image_went_last, False
        if prefilling and prefilling[0].span and not replies_turn:
            self._image_went_last = True
            return [self._schedule_tile(prefilling[0], room + len(decoding))]
        batch = [self._schedule(state, 1) for state in decoding]
        for state in [state for state in prefilling if not state.span]:
            size = min(max(room, 1), state.chunk_limit())
            batch.append(self._schedule(state, size))
            room -= size
            if room <= 0:
                break
        return batch

    def _schedule(self, state: RequestState, size: int) -> ScheduledChunk:
        assert state.slot
        at = len(state.slot.tokens)
        outputs = int(size == state.pending and not state.prefill_only)
        chunk = Chunk(state.slot.sequence, at, state.tokens[at : at + size], outputs, state.lag)
        return ScheduledChunk(state, state.slot, chunk)

    def _schedule_tile(self, state: RequestState, room: int) -> ScheduledChunk:
        span = state.span
        assert span
        whole = span.tile.whole
        item = self._schedule(state, span.tile.cells if whole else min(room, state.chunk_limit()))
        offset = item.chunk.position - span.start
        chunk = item.chunk._replace(tile=state.tile, tile_offset=offset, whole=whole)
        return item._replace(chunk=chunk)

    def _has_room(self, state: RequestState) -> bool:
        blocked = self._full_at is not None and state.priority >= self._full_at
        if len(self.running) >= self._most_running or blocked:
            return False
        return _cells_of([*self.running, state]) < self.cells

    def _prefix_is_coming(self, state: RequestState) -> bool:
        """Whether a running prefill will soon have cached a long prefix of this prompt."""
        return not self._recurrent and any(
            common_prefix(state.tokens, other.tokens) - (len(other.tokens) - other.pending)
            > _WORTH_SHARING
            for other in self.running
            if not other.decoding
        )

    def _suspend(self, state: RequestState) -> None:
        self.remove(state)
        self.add(state)


def _cells_of(states: list[RequestState]) -> int:
    """The cells that these requests' tokens take, counting a common prefix once."""
    cells = 0
    for at, state in enumerate(states):
        shared = (common_prefix(state.tokens, other.tokens) for other in states[:at])
        cells += len(state.tokens) - max(shared, default=0)
    return cells


def _rank(state: RequestState) -> tuple[int, bool, int]:
    return state.priority, state.prefill_only, state.ticket
