"""Decides, between steps, when the KV cache must grow. The model decides how."""

from collections.abc import Callable, Iterator

from inglenook_engine.batching.model import Model
from inglenook_engine.batching.prompt_cache import PromptCache
from inglenook_engine.batching.request_state import RequestState
from inglenook_engine.batching.scheduler import Scheduler
from inglenook_engine.batching.step_timer import StepTimer
from inglenook_engine.options import UNASKED_CONTEXT, ModelInfo
from inglenook_engine.requests import Priority


def read_ahead_limit(info: ModelInfo) -> int:
    """The user may never send what is read ahead, so it must cost no speed and little memory."""
    return max(info.allocated_context, min(info.context_at_full_speed, UNASKED_CONTEXT))


class ContextGrower:
    def __init__(
        self,
        model: Model,
        scheduler: Scheduler,
        cache: PromptCache,
        on_growth: Callable[[], object],
    ) -> None:
        self._model, self._scheduler, self._cache = model, scheduler, cache
        self._on_growth = on_growth

    @property
    def _cells(self) -> int:
        return self._model.info.allocated_context

    def grow_for_requests(self) -> Iterator[RequestState]:
        """Grow for each request that is too long alone. Yield those that still do not fit."""
        for state in [*self._scheduler.running, *self._scheduler.waiting]:
            if state.cells_needed > self._cells and state.ready and not self._held_back(state):
                self._grow(state.cells_needed, may_move=not state.prefill_only)
                if state.cells_needed > self._cells:
                    yield state

    def grow_to_run_together(self) -> None:
        """Grow so that requests run side by side and do not take turns, if that costs no speed."""
        most = self._model.info.context_at_full_speed
        if self._cells < most and (wanted := self._scheduler.cells_wanted()) > self._cells:
            self._grow(min(wanted, most), may_move=False)

    def grow_to_restore(self, state: RequestState) -> None:
        """A saved chat can be longer than the prompt that resumes it, as it is for a retry."""
        most = read_ahead_limit(self._model.info)
        wanted = self._cache.cells_to_restore(state.tokens) if self._cells < most else 0
        if self._cells < wanted <= most:
            self._grow(wanted, may_move=False)

    def _held_back(self, state: RequestState) -> bool:
        """Whether it is background work that waits for others, whom a growth would pause."""
        if state.priority != Priority.BACKGROUND or state.slot:
            return False
        first = self._scheduler.waiting[0]
        return bool(self._scheduler.running) or first.priority != Priority.BACKGROUND

    def _grow(self, cells: int, may_move: bool) -> None:
        model, before = self._model, self._model.info
        self._on_growth()
        if not model.grow(cells, may_move):
            self._cache.start_over()
        if model.info.allocated_context > before.context_at_full_speed:
            # Layers have moved off the GPU, so the measured times no longer hold.
            self._scheduler.timer = StepTimer(model.capabilities)
        self._scheduler.cells = self._cells
